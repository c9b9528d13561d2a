"""Starting a team: its window, its workers, its files, and the rollback."""

import json
import signal

import pytest

from tests.support.machine import PLAIN_RUNTIME
from tests.support.waiting import wait_until
from tests.work.plans.support import step
from tests.work.teams.support import branches, commit, panes, standins, start


def test_the_leader_is_on_the_left_the_workers_on_the_right_and_the_hud_below(mesh):
    team = start(mesh, "codex,claude:reviewer,pi")

    placed = panes(mesh)
    leader, hud, workers = placed["leader"], placed["hud"], [placed[f"worker-{n}"] for n in (1, 2, 3)]
    assert {worker["window"] for worker in (leader, hud, *workers)} == {leader["window"]}
    assert (leader["left"], leader["top"]) == (0, 0) and abs(leader["width"] - leader["window_width"] / 2) <= 1
    assert {worker["left"] for worker in workers} == {leader["width"] + 1}
    assert workers[0]["top"] < workers[1]["top"] < workers[2]["top"] < hud["top"]
    assert (hud["width"], hud["height"], hud["top"] + 10) == (hud["window_width"], 10, hud["window_height"])
    assert (team["phase"], [worker["pane"] for worker in team["workers"]]) == ("team-plan", [w["id"] for w in workers])
    agents = mesh.agents()
    assert {name: each["tool"] for name, each in agents.items()} == {
        "fix-worker-1": "codex",
        "fix-worker-2": "claude",
        "fix-worker-3": "pi",
    }
    assert len({agent["instance"] for agent in agents.values()}) == 3
    wait_until(lambda: "claude:reviewer" in mesh.screen(hud["id"]))
    folder = mesh.state / "teams/fix"
    identity = json.loads((folder / "worker-2/identity.json").read_text())
    assert {"name": "worker-2", "runtime": "claude", "role": "reviewer", "worktree": None}.items() <= identity.items()
    assert "your role is: reviewer" in (folder / "worker-2/inbox.md").read_text()
    assert json.loads((folder / "manifest.json").read_text())["version"] == 1
    assert not mesh.json("open", "codex")["reused"]


def test_the_hud_keeps_its_size_and_comes_back_and_workers_move_out_of_a_small_window(mesh):
    start(mesh, "codex,codex")
    window = panes(mesh)["hud"]["window"]

    mesh.tmux("resize-window", "-t", window, "-x", "200", "-y", "70")
    wait_until(lambda: panes(mesh)["hud"]["height"] == 10)
    mesh.tmux("resize-pane", "-Z", "-t", panes(mesh)["worker-1"]["id"])
    assert mesh.format(window, "#{window_zoomed_flag}") == "1"
    mesh.tmux("kill-pane", "-t", panes(mesh)["hud"]["id"], ";", "resize-window", "-t", window, "-y", "26")

    wait_until(lambda: panes(mesh)["worker-2"]["window"] != window and "hud" in panes(mesh))
    wait_until(lambda: panes(mesh)["worker-1"]["window"] == window)
    placed = panes(mesh)
    assert (placed["hud"]["height"], placed["hud"]["width"], placed["worker-1"]["height"]) == (10, 200, 15)
    assert sorted(mesh.agents()) == ["fix-worker-1", "fix-worker-2"]


def test_a_hud_that_keeps_ending_comes_back_only_after_a_pause_in_which_mail_gets_through(mesh):
    mesh.stage.on("Do a", reply="DONE: ok")
    start(mesh, "codex")
    for _ in range(2):
        wait_until(lambda: "hud" in panes(mesh))
        mesh.tmux("kill-pane", "-t", panes(mesh)["hud"]["id"])

    assert mesh.json("send", "--from=operator", "--wait", "fix-worker-1", "Do a")["status"] == "completed"

    assert "hud" not in panes(mesh)
    wait_until(lambda: "hud" in panes(mesh))


def test_workers_that_would_be_too_small_get_further_windows(mesh):
    start(mesh, "5", env={"AGENT_MESH_WORKER_CLI_MAP": "claude,,pi", "AGENT_MESH_WORKER_CLI": "codex:tester"})

    placed = panes(mesh)
    assert [placed[f"worker-{n}"]["window"] == placed["hud"]["window"] for n in range(1, 6)] == [True] * 3 + [False] * 2
    assert min(placed[f"worker-{n}"]["height"] for n in range(1, 6)) >= 11
    workers = mesh.json("team", "status")["workers"]
    assert [worker["tool"] for worker in workers] == ["claude", "codex", "pi", "codex", "codex"]
    assert workers[1]["role"] == "tester"


def test_an_agent_that_starts_a_team_leads_it_from_its_own_pane_and_outlives_it(mesh):
    claude = mesh.open("claude")
    before = panes(mesh)[claude.pane]

    team = claude.run("mesh-team", "start", "修復", "--workers", "1", "--json").json

    assert team["leader"] == {"id": "claude-main", "pane": claude.pane}
    assert [(worker["id"], worker["tool"]) for worker in team["workers"]] == [("修復-worker-1", "codex")]
    assert panes(mesh)["worker-1"]["window"] == before["window"]
    assert sorted(mesh.agents()) == ["claude-main", "修復-worker-1"]
    [worker] = standins(mesh, team)
    assert "is a worker" in worker.run("mesh-team", "stop").err
    assert claude.run("mesh-team", "stop").code == 0
    assert panes(mesh)[claude.pane] == before and not worker.alive
    assert list(mesh.agents()) == ["claude-main"]


def test_a_dialog_is_shown_and_waited_for_and_never_answered(mesh):
    mesh.stage.at_startup("claude", dialog="trust")
    person = mesh.terminal("mesh-team", "start", "fix", "--workers", "codex,claude")
    person.wait_for("waits for you in window 1 (team-fix)")
    person.wait_for("trust")
    [claude] = mesh.stage.all("claude")

    claude.set(dialog=None)

    assert person.finish() == 0
    assert claude.dialog_keys == []


def test_a_worker_that_cannot_start_rolls_back_what_this_start_made_and_nothing_else(mesh):
    other = mesh.open("pi")
    start(mesh, "pi", "--worktree", name="earlier")
    before = panes(mesh), branches(mesh)
    mesh.stage.at_startup("claude", crash="Error:\r\nno such model")

    error = start(mesh, "codex,claude", "--worktree", steps=[step("a")], code=1)["error"]

    assert "rolled back" in error and "fix-worker-2" in error and "no such model" in error
    assert (panes(mesh), branches(mesh)) == before and other.alive
    assert not any(standin.alive for standin in mesh.stage.all("codex"))
    assert [path.name for path in (mesh.workspace / ".mesh-worktrees").glob("*-*")] == ["earlier-worker-1"]
    assert [path.name for path in (mesh.state / "teams").iterdir() if path.is_dir()] == ["earlier"]
    assert len(mesh.json("task", "list")["plans"]) == 1
    assert start(mesh, "codex", "--worktree")["name"] == "fix"


def test_a_rollback_ends_a_fleet_that_the_start_had_made(mesh):
    mesh.stage.at_startup("codex", crash="broken")

    start(mesh, "1", "--worktree", code=1)

    mesh.json("discover", code=4)
    assert sorted(path.name for path in mesh.workspace.iterdir()) == [".git", "memory"]


def test_an_interrupted_start_rolls_back_but_keeps_what_a_worker_has_made(mesh):
    commit(mesh, {".gitignore": "*.log\n"})
    mesh.stage.at_startup("claude", dialog="trust")
    person = mesh.terminal("mesh-team", "start", "fix", "--workers", "codex,claude", "--worktree")
    person.wait_for("waits for you")
    made = mesh.workspace / ".mesh-worktrees/fix-worker-1/early.log"
    made.write_text("mine")

    person.type("\x03")

    assert person.finish() == 128 + signal.SIGINT
    assert made.read_text() == "mine" and "early.log" in person.output
    assert branches(mesh) == ["mesh/fix/worker-1"]
    assert not any(standin.alive for standin in mesh.stage.all())


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("fix", "--workers", "codx"), "Did you mean codex?"),
        (("fix", "--workers", "0"), "needs a worker"),
        (("fix", "--workers", "99"), "limits.agents"),
        (("fix", "--workers", "codex,gemini"), "gemini is not installed"),
        (("fix", "--workers", "plain", "--headless"), "no one-shot form"),
        (("../fix", "--workers", "1"), "cannot be a team's name"),
        (("fix", "--workers", "1", "--plan", "absent.toml"), "cannot read absent.toml"),
    ],
)
def test_a_bad_start_is_refused_before_anything_is_made(mesh, words, said):
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME})

    assert said in mesh.json("team", "start", *words, "--worktree", code=None)["error"]

    assert not mesh.machine.sockets() and not branches(mesh) and not (mesh.state / "teams").exists()


def test_a_repository_that_is_not_ready_is_refused_before_anything_is_made(mesh):
    project = mesh.another_project("new", git=False)

    def refusal():
        error = start(project, "1", "--worktree", code=1)["error"]
        assert not mesh.machine.sockets() and not (project.workspace / ".mesh-worktrees").exists()
        return error

    assert "not a git repository" in refusal()
    project.git("init", "-q")
    assert "no commits yet" in refusal()
    commit(project, {"a.txt": "1"})
    (project.workspace / "a.txt").write_text("2")
    (project.workspace / "新.txt").write_text("2")
    assert "dirty, and workers would not see: a.txt, 新.txt" in refusal()
    commit(project, {"a.txt": "2", "新.txt": "2"})
    project.git("branch", "mesh/fix/worker-1")
    assert "in use, by branch mesh/fix/worker-1" in refusal()


def test_a_running_teams_name_is_refused_and_a_stopped_ones_is_free(mesh):
    first = start(mesh, "claude", "--headless", "--worktree")

    assert "in use" in start(mesh, "pi", code=1)["error"]
    mesh.json("team", "stop", "fix")

    assert start(mesh, "pi", "--headless", "--worktree")["plan"]["id"] != first["plan"]["id"]
