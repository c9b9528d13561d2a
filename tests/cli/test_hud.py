"""The HUD at real terminals, such as a team's 80 by 10 pane, and as a single look."""

import re

import pytest
from rich.cells import cell_len

from tests.support.waiting import wait_until
from tests.work.plans.support import step, wait_for_delivery
from tests.work.teams.support import panes, standins, start


def test_what_needs_a_person_comes_first_and_chinese_text_fits_without_colour(mesh):
    mesh.stage.on("遷移|Do asks", then={"busy": True})
    steps = step("遷移", action="遷移[bold]資料庫\x1b[31m" * 20), step("asks", "claude"), step("last", after=["asks"])
    team = start(mesh, "codex,claude:審查", steps=steps, env={"NO_COLOR": "1"})
    for name in ("遷移", "asks"):
        wait_for_delivery(mesh, "fix", name)
    standins(mesh, team)[1].set(dialog="approval")
    mesh.send("worker-1", "later", "--no-reply")
    hud = panes(mesh)["hud"]
    mesh.tmux("resize-window", "-t", hud["window"], "-x", "80")

    def drawn():
        rows = mesh.screen(hud["id"]).rstrip().split("\n")
        is_whole = "is blocked" in rows[0] and "+1 mail" in rows[1] and rows[1].endswith("…") and "quit" in rows[-1]
        return rows if is_whole else None

    need, one, two, plan, *steps, _, _, keys = wait_until(drawn)

    assert re.fullmatch(r"> ! +\d+s  fix-worker-2 is blocked.*, in window \d *", need)
    assert re.match(r"  \d:worker-1 +codex +busy", one) and "遷移: 遷移[bold]資料庫" in one and cell_len(one) <= 80
    assert cell_len(one[: one.index("busy")]) == cell_len(two[: two.index("blocked")])
    assert re.match(r"  fix +running +\d+s  2 running, 1 waiting", plan)
    assert [step.split()[:2] for step in steps] == [["遷移", "running"], ["asks", "running"], ["last", "waiting"]]
    assert keys.startswith("g go  s send")
    assert "[3" not in mesh.tmux("capture-pane", "-p", "-e", "-t", hud["id"]).replace("庫[31m", "").replace("[39m", "")

    need, summary, one, two = mesh.run("hud", "fix").out.splitlines()

    assert re.fullmatch(r"! fix-worker-2 is blocked.*, in window \d", need)
    assert summary.startswith("fix  team-exec  2 running, 1 waiting | 1 queued")
    assert one.split()[:3] == ["worker-1", "codex", "busy"] and "遷移: 遷移[bold]資料庫" in one
    assert cell_len(one[: one.index("busy")]) == cell_len(two[: two.index("blocked")])


def test_with_no_team_it_shows_the_fleet_and_how_long_each_agent_has_been_so(mesh):
    assert "No agents" in mesh.run("hud").out
    codex = mesh.open("codex")
    mesh.stage.on("Review", then={"busy": True})
    mesh.send(codex, "Review it")

    [agent] = wait_until(lambda: [agent for agent in mesh.json("hud")["agents"] if agent["seconds"] >= 1])

    assert (agent["id"], agent["state"], agent["task"]) == ("codex-cloud", "busy", "Review it")


@pytest.mark.parametrize("key", ["q", "\x03"])
def test_watching_ends_with_status_0_and_needs_only_stdout_to_be_a_terminal(mesh, key):
    watching = mesh.terminal("sh", "-c", "exec agent-mesh hud --watch </dev/null 2>/dev/null")
    watching.wait_for("No agents")

    watching.type(key)

    assert watching.finish() == 0
    assert mesh.run("hud", "--watch").code == 2


def test_from_outside_the_fleet_a_key_enters_it_and_detaching_comes_back(mesh):
    pi = mesh.open("pi")
    watching = mesh.terminal("agent-mesh", "hud", "--watch")
    watching.wait_for("interrupt")

    watching.type("g")
    wait_until(lambda: mesh.tmux("list-clients", "-F", "#{pane_id}") == pi.pane)
    watching.type("\x02d")
    wait_until(lambda: "Agents" in watching.output.partition("[detached")[2])
    watching.type("q")

    assert watching.finish() == 0 and not pi.typed
