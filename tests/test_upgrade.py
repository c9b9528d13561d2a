"""Processes of the last release that are still running when pip has replaced their files.

`tests/agents/test_upgrade.py` upgrades a whole fleet of real agents.
"""

import fcntl
import json
import os
import re
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZipFile

import pytest

from mesh_core.work.teams.step_git import StepGit
from tests.support.checks import arrives_once_and_alone, inbox, send_and_see_it_held
from tests.support.release import Installation, Wheels
from tests.support.stage import Result
from tests.support.waiting import PATIENCE, wait_until
from tests.work.plans import support as plans
from tests.work.plans.support import outcomes, step
from tests.work.teams import support as teams

UNTIL_GO = "until [ -e {0}/go ]; do sleep 0.05; done"
NO_HEARTBEAT = 3600  # a dispatcher looks for new code only at a heartbeat


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return Wheels.build(tmp_path_factory.mktemp("wheels"))


@pytest.fixture
def release(machine, wheels):
    return Installation(machine.root / "venv", wheels)


@pytest.fixture
def installed(mesh, release):
    """The release, first on PATH."""
    for command in release.commands():
        (mesh.bin / command.name).symlink_to(command)
    return release


def with_slow_headless_agent(mesh):
    script = f"{UNTIL_GO.format(mesh.home)}; echo DONE: 42"
    runtime = {"launch_command": "sh", "headless_flags": ["-c", script]}
    mesh.configure(runtimes={"script": runtime}, headless={"bot": {"runtime": "script"}})


def go(mesh):
    (mesh.home / "go").touch()


def is_waiting_for_mail(mesh):
    """A waiter has loaded all that it loads at its start once it holds its mailbox's lock."""
    for path in mesh.state.glob("run/mailboxes/*"):
        with path.open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
    return False


def upgrade_and_end_the_dispatcher(mesh, installed):
    """With no fleet there is no restart loop, so the next dispatcher is one that a waiter has started."""
    installed.upgrade()
    assert mesh.kill_dispatcher()
    go(mesh)


def ending(process):
    out, err = process.communicate(timeout=PATIENCE)
    assert "Traceback" not in err, err
    return Result(process.args, process.returncode, out, err)


def has_had_no_fault(mesh):
    log = mesh.state / "run/dispatcher.log"
    return "fault" not in inbox(mesh) and not (log.exists() and "Traceback" in log.read_text())


def test_the_files_that_the_releases_agents_were_launched_with_are_still_there(wheels):
    with ZipFile(wheels.release) as old, ZipFile(wheels.checkout) as new:
        pointed_at = {name for name in old.namelist() if re.match(r"mesh_core/fleet/(hook|gemini-policy)", name)}
        assert len(pointed_at) == 6 and pointed_at <= set(new.namelist())


def test_the_old_dispatcher_starts_a_headless_run_and_a_teams_git_work_from_the_new_files(mesh, installed):
    mesh.configure(heartbeat_seconds=NO_HEARTBEAT, headless={"bot": {"runtime": "claude"}})
    mesh.stage.on("Count", reply="DONE: 42")
    mesh.stage.on("Do first", run=f"{UNTIL_GO.format(mesh.home)}; echo 1 > first.txt", reply="DONE: ok")
    mesh.stage.on("Do second", run="cp first.txt second.txt", reply="DONE: ok")
    steps = [step("first", "codex"), step("second", "pi", ["first"], check="test -s second.txt")]
    teams.start(mesh, "codex,pi", "--worktree", steps=steps)
    wait_until(lambda: plans.prompts(mesh, "Do first"))
    started = (mesh.state / "run/dispatcher.lock").stat().st_mtime_ns

    installed.upgrade()
    go(mesh)

    assert mesh.send("bot", "Count", "--wait")["reply"]["summary"] == "DONE: 42"
    assert outcomes(plans.finish(mesh, "fix")) == {"first": ("completed", 1), "second": ("completed", 1)}
    mesh.json("team", "merge", "fix")
    assert teams.tracked(mesh) == ["first.txt", "second.txt"]
    assert (mesh.state / "run/dispatcher.lock").stat().st_mtime_ns == started, "it was the old dispatcher throughout"
    assert has_had_no_fault(mesh)


def test_a_step_that_the_old_dispatcher_saved_and_did_not_live_to_complete_is_not_done_again(mesh):
    mesh.stage.on("Do first", run=f"echo 1 > first.txt; {UNTIL_GO.format(mesh.home)}", reply="DONE: ok")
    team = teams.start(mesh, "codex", "--worktree", steps=[step("first", "codex", check="test -s first.txt")])
    wait_until((teams.trees(team)[0] / "first.txt").exists)
    as_the_release_asks = StepGit("saving", str(mesh.workspace), "fix", team["workers"][0]["id"], "first", "First", {})
    assert mesh.execute(*as_the_release_asks.command()).code == 0

    go(mesh)

    assert outcomes(plans.finish(mesh, "fix")) == {"first": ("completed", 1)}
    mesh.json("team", "merge", "fix")
    assert teams.tracked(mesh) == ["first.txt"]


def test_a_team_that_the_release_left_half_done_goes_on_and_merges_only_finished_work(mesh, installed):
    mesh.configure(heartbeat_seconds=NO_HEARTBEAT)
    mesh.stage.on("Do first", run="echo 1 > first.txt", reply="DONE: ok")
    mesh.stage.on("Do lost", run="touch half.txt; git add -A; git commit -qm WIP", reply="FAIL: no")
    waits = UNTIL_GO.format(mesh.home)
    mesh.stage.on("Do second", run=f"{waits}; git reset -q --hard main; echo 2 > second.txt", reply="DONE: ok")
    mesh.stage.on("Do third", run="cat first.txt second.txt > third.txt", reply="DONE: ok")
    steps = [step("first", "codex"), step("lost", "claude"), step("second", "codex", ["first"])]
    teams.start(
        mesh, "codex,claude,pi", "--worktree", steps=[*steps, step("third", "pi", ["first", "second"])], retries=0
    )
    wait_until(lambda: plans.prompts(mesh, "Do second"))
    plans.wait_for_step(mesh, "fix", "lost", status="failed")

    upgrade_and_end_the_dispatcher(mesh, installed)
    go(mesh)

    assert plans.finish(mesh, "fix", code=1)["counts"]["completed"] == 3
    assert mesh.json("team", "diff", "first")["diffs"][0]["files"] == ["first.txt"]
    assert mesh.json("team", "merge", "fix")["set_aside"] == ["mesh/fix/worker-2"]
    assert teams.tracked(mesh) == ["first.txt", "second.txt", "third.txt"]
    assert has_had_no_fault(mesh)


@pytest.mark.parametrize("caller", [{}, {"AGENT_MESH_RUN": "m7k2q9x4td"}], ids=["a person", "a headless run"])
def test_an_old_mesh_wait_starts_the_new_dispatcher_and_prints_its_answer(mesh, installed, caller):
    mesh.configure(heartbeat_seconds=NO_HEARTBEAT)
    with_slow_headless_agent(mesh)
    waiter = mesh.spawn("mesh-wait", mesh.send("bot", "Count")["id"], env=caller)
    wait_until(lambda: is_waiting_for_mail(mesh))

    upgrade_and_end_the_dispatcher(mesh, installed)

    ended = ending(waiter)
    assert ended.code == 0 and "DONE: 42" in ended.out


def test_an_old_wait_for_a_plan_starts_the_new_dispatcher_and_sees_the_plan_end(mesh, installed):
    mesh.configure(heartbeat_seconds=NO_HEARTBEAT)
    with_slow_headless_agent(mesh)
    plan = plans.start(mesh, step("first", "bot"), step("second", "bot", ["first"], check="true"))
    waiter = mesh.spawn("mesh-task", "status", plan, "--wait")
    assert "step first" in waiter.stderr.readline()

    upgrade_and_end_the_dispatcher(mesh, installed)

    ended = ending(waiter)
    assert ended.code == 0 and "complete" in ended.out
    assert outcomes(plans.finish(mesh, plan)) == {"first": ("completed", 1), "second": ("completed", 1)}


def test_old_commands_that_watch_a_fleet_follow_the_new_dispatchers_work_to_its_end(mesh, installed):
    mesh.configure(heartbeat_seconds=NO_HEARTBEAT)
    mesh.stage.on("Do it", run=UNTIL_GO.format(mesh.home), reply="DONE: at last")
    mesh.stage.on("Count", run=UNTIL_GO.format(mesh.home), reply="DONE: 42")
    teams.start(mesh, "codex", steps=[step("it", None)])
    hud = teams.panes(mesh)["hud"]["id"]
    sender = mesh.spawn("mesh-send", "--from", "operator", "--wait", mesh.open("pi").id, "Count")
    log = mesh.terminal("agent-mesh", "log", "-f")
    sandboxed = mesh.spawn("mesh-team", "status", "fix", "--wait", env=without_access_to_tmux(mesh))
    assert "step it" in sandboxed.stderr.readline()
    log.wait_for("Count")
    wait_until(lambda: len(plans.prompts(mesh)) == 2)  # until then, the dispatcher takes mailboxes' locks too
    wait_until(lambda: is_waiting_for_mail(mesh) and "1 running" in mesh.screen(hud))
    (mesh.workspace / "json.py").write_text("open('ran', 'w')")

    installed.upgrade()
    old = mesh.kill_dispatcher()
    wait_until(lambda: supervised_dispatcher(mesh) not in (None, old))
    go(mesh)

    answer, team = ending(sender), ending(sandboxed)
    assert answer.code == 0 and "DONE: 42" in answer.out
    assert team.code == 0 and re.search(r"worker-1 +codex +(idle|busy)", team.out), team
    log.wait_for("DONE: at last")
    wait_until(lambda: "1 done" in mesh.screen(hud))
    assert has_had_no_fault(mesh)
    assert not (mesh.workspace / "ran").exists(), "a forwarder's process imported from the workspace"


def supervised_dispatcher(mesh):
    """One that a waiter has started hands over to this, and a sandbox sees no fleet meanwhile."""
    pid = mesh.dispatcher_pid()
    return pid if pid and "--mode supervised" in mesh.execute("ps", "-ww", "-o", "args=", "-p", pid).out else None


def without_access_to_tmux(mesh):
    folder = mesh.machine.root / "sandbox"
    folder.mkdir()
    (folder / "tmux").write_text('#!/bin/sh\necho "error connecting to $3 (Operation not permitted)" >&2\nexit 1\n')
    (folder / "tmux").chmod(0o755)
    return {"PATH": f"{folder}:{mesh.env['PATH']}"}


def test_a_dispatcher_that_restarts_while_the_files_are_away_comes_back_by_itself(mesh, installed):
    agent = mesh.open("claude")
    agent.set(draft="half a thought")
    message = send_and_see_it_held(mesh, agent, "draft")

    old = mesh.dispatcher_pid()
    installed.uninstall()
    wait_until(lambda: mesh.dispatcher_pid() != old)
    installed.upgrade()
    agent.set(draft="")

    agent.wait_for_prompt(message["id"])  # before any command could start a dispatcher
    arrives_once_and_alone(mesh, agent, message)
    assert has_had_no_fault(mesh)


def old_json(mesh, release, *words):
    done = mesh.execute(release.bin / "agent-mesh", *words, "--json")
    assert (done.code, done.err) == (0, ""), done
    return done.json


def test_old_and_new_commands_take_turns_without_spoiling_each_others_files(mesh, release):
    mesh.stage.on("Do it", reply="DONE: ok")
    mesh.open("claude", "--", "--model", "large")
    teams.start(mesh, "codex", *teams.WAIT, steps=[step("it", None, check="true")])
    private = next(Path(mesh.env["XDG_STATE_HOME"]).glob("agent-mesh/*/roster.json")).parent
    stored = [private / "roster.json", private / "teams/fix.json", mesh.state / "agents.json"]

    def take_turns():
        for words in (["discover"], ["log"], ["team", "status", "fix"]):
            old_json(mesh, release, *words)
            mesh.json(*words)

    mesh.json("discover")
    before = [json.loads(path.read_text()) for path in stored]
    take_turns()
    with ExitStack() as files:
        indexes = [files.enter_context(path.open()) for path in mesh.state.glob("run/index.sqlite*") if is_index(path)]
        take_turns()
        assert indexes and all(os.fstat(index.fileno()).st_nlink for index in indexes), "an index was rebuilt"
    assert [json.loads(path.read_text()) for path in stored] == before


def is_index(path):
    return not path.name.endswith(("-wal", "-shm", "-journal"))


def test_the_release_reads_a_bus_with_todays_events_and_fields(mesh, release):
    mesh.configure(headless={"bot": {"runtime": "claude"}})
    mesh.stage.on("Count", reply="DONE: 42")
    agent = mesh.open("pi")
    asked = [mesh.send(receiver, "Count", "--wait") for receiver in (agent, "bot")]
    agent.set(draft="half a thought")
    held = send_and_see_it_held(mesh, agent, "draft")
    written = {(event["event"], event.get("via")) for event in mesh.bus_events()}
    assert {("typing", "typed"), ("starting", "headless")} <= written
    fault = {"v": 1, "ts": held["sent"], "event": "held", "id": held["id"], "reason": "a fault", "hold": "fault"}
    copy = mesh.another_project("copy")  # where no dispatcher takes the hold back
    copy.state.mkdir(parents=True)
    copy.bus.write_text(mesh.bus.read_text() + json.dumps(fault) + "\n")

    log = old_json(copy, release, "log")

    read = {message["id"]: message for message in log["messages"]}
    assert log["skipped"] == 0
    assert [read[message["id"]]["reply"]["summary"] for message in asked] == ["DONE: 42"] * 2
    assert [read[message["id"]]["status"] for message in asked] == ["completed"] * 2
    assert (read[held["id"]]["status"], read[held["id"]]["reason"]) == ("pending", "a fault")
