"""The HUD, in a real 80 by 10 pane."""

import re

from rich.cells import cell_len

from mesh_core.cli.hud import lines
from tests.support.waiting import wait_until
from tests.work.plans.support import step, wait_for_step
from tests.work.teams.support import panes, standins, start


def test_what_needs_a_person_comes_first_and_chinese_text_fits_without_colour(mesh):
    mesh.stage.on("遷移|Do asks", then={"busy": True})
    steps = step("遷移", action="遷移[bold]資料庫\x1b[31m" * 20), step("asks", "claude"), step("last", after=["asks"])
    team = start(mesh, "codex,claude:審查", steps=steps, env={"NO_COLOR": "1"})
    for name in ("遷移", "asks"):
        mesh.wait_for_status(wait_for_step(mesh, "fix", name, status="in_progress")["token"], "delivered")
    standins(mesh, team)[1].set(dialog="approval")
    mesh.send("worker-1", "later", "--no-reply")
    hud = panes(mesh)["hud"]
    mesh.tmux("resize-window", "-t", hud["window"], "-x", "80")

    def drawn():
        rows = mesh.screen(hud["id"]).rstrip().split("\n")
        return rows if "is blocked" in rows[0] and "+1 mail" in "".join(rows) and rows[2].endswith("…") else None

    need, summary, one, two = wait_until(drawn)

    assert re.fullmatch(r"! fix-worker-2 is blocked.*, in window \d *", need)
    assert summary.startswith("fix  team-exec  2 running, 1 waiting | 1 queued")
    assert one.split()[:3] == ["worker-1", "codex", "busy"] and "遷移: 遷移[bold]資料庫" in one and cell_len(one) <= 80
    assert cell_len(one[: one.index("busy")]) == cell_len(two[: two.index("blocked")])
    assert "[3" not in mesh.tmux("capture-pane", "-p", "-e", "-t", hud["id"]).replace("庫[31m", "").replace("[39m", "")


def test_with_no_team_it_shows_the_fleet_and_how_long_each_agent_has_been_so(mesh):
    assert "No agents" in mesh.run("hud").out
    codex = mesh.open("codex")
    mesh.stage.on("Review", then={"busy": True})
    mesh.send(codex, "Review it")

    [agent] = wait_until(lambda: [each for each in mesh.json("hud")["agents"] if each["seconds"] >= 1])

    assert (agent["id"], agent["state"], agent["task"]) == ("codex-cloud", "busy", "Review it")


def test_a_crowd_is_cut_to_the_pane_and_says_how_much_is_left_out():
    idle = {"tool": "codex", "state": "idle", "seconds": 1, "queued": 0, "task": ""}
    agents = [idle | {"id": f"codex-{n}"} for n in range(20)] + [idle | {"id": "pi-main", "state": "busy"}]
    document = {"team": None, "needs": [f"need {n}" for n in range(9)], "plans": [], "queued": 0, "inbox": 2}

    rows = [line.plain for line in lines(document | {"agents": agents}, 80, 10)]

    assert rows[:6] == [
        *(f"! need {n}" for n in range(4)),
        "! and 5 more: agent-mesh hud",
        "fleet  21 agents | 2 in mesh-inbox",
    ]
    assert rows[6].startswith("pi-main") and rows[9:] == ["and 18 more agents"]
