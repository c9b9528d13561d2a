"""Nothing that an agent leaves in the workspace is run by a process that the mesh starts."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from mesh_core.base.installation import own_command
from tests.cli.test_mcp import serving
from tests.support.planting import Planted
from tests.support.waiting import PATIENCE, wait_until
from tests.work.plans.support import outcomes, step, write_plan
from tests.work.teams.support import WAIT, panes

ROOT = Path(__file__).parents[2]
SEND = ("send", "--from", "operator", "--wait")


@pytest.fixture
def planted(mesh):
    return Planted(mesh).everything()


def script_runtime(mesh, script, **settings):
    mesh.configure(runtimes={"script": {"launch_command": "sh", "headless_flags": ["-c", script]}})
    mesh.configure(headless={"worker": {"runtime": "script", **settings}})


def finds(agent, name):
    return shutil.which(name, path=agent.start["env"]["PATH"])


def test_what_is_planted_does_run_for_anyone_less_careful(mesh, planted):
    os.utime(mesh.workspace / "json.py", (1, 1))
    mesh.execute("git", "status")
    mesh.execute("git", "branch", "other")
    mesh.execute("/bin/sh", "-c", "tmux; bwrap; node; claude", env=planted.env)
    mesh.execute(sys.executable, "-c", "import json")

    assert {"git config", "reference-transaction", "tmux", "bwrap", "node", "claude", "json.py"} <= set(planted.ran)


def test_a_fleet_its_dispatcher_and_the_restart_loop_run_nothing_planted(mesh, planted):
    started = mesh.home / "tmux.conf ran"
    (mesh.home / ".tmux.conf").write_text(f"run-shell \"git --version; : >'{started}'\"\n")
    opened = planted.json("open", "claude", env={"SHELL": str(planted.bin / "zsh")})
    agent = mesh.standin(opened)
    first = wait_until(mesh.dispatcher_pid)
    mesh.kill_dispatcher()
    wait_until(lambda: mesh.dispatcher_pid() not in (None, first))

    sent = planted.json("send", "--from", "operator", "claude", f"#({planted.touch('format')}) $(git) `git`")
    agent.wait_for_prompt(sent["id"])
    assert agent.run("mesh-reply", sent["id"], "DONE: ok").code == 0
    mesh.wait_for_status(sent, "completed")
    for words in (["discover"], ["peek", "claude"], ["attach"], ["smoke"], ["prune"], ["hud"], ["close", "claude"]):
        planted.json(*words, code=None)

    assert started.exists() and planted.ran == []


def test_an_agent_that_a_person_opens_has_that_persons_path(mesh, planted):
    agent = mesh.standin(planted.json("open", "claude"))

    assert finds(agent, "python") == str(planted.bin / "python")


def test_an_agent_that_no_person_opens_finds_installed_programs_before_the_projects(mesh, planted):
    asker = mesh.standin(planted.json("open", "claude"))
    relayed = asker.run("/usr/bin/env", f"PATH={mesh.bin}", *own_command("open", "pi", "--json")).json  # with no tmux
    mesh.env["PATH"], path = planted.env["PATH"], mesh.env["PATH"]
    with serving(mesh, asker) as session:
        through_mcp = session.call("open", tool="pi", new=True)
    mesh.env["PATH"] = path
    mesh.stage.on("Do a", reply="DONE: ok")
    planted.json("task", "run", write_plan(mesh, step("a", "codex")), "--wait", "--timeout", PATIENCE)

    for agent in (mesh.standin(relayed), mesh.standin(through_mcp), *mesh.stage.all("codex")):
        assert finds(agent, "git") == shutil.which("git", path=path)
        assert finds(agent, "probed") == str(planted.bin / "probed")
    assert planted.ran == []


def test_the_hook_and_the_commands_on_an_agents_path_run_nothing_planted(mesh, planted):
    mesh.open("pi")
    [folder] = (mesh.home / ".local/state/agent-mesh").glob("*/")
    env = planted.env | {"AGENT_MESH_INSTANCE": "0123456789ab"}

    assert mesh.execute(folder / "bin/mesh-status", env=env).code == 0
    assert mesh.execute(folder / "signal", "{}", env=env).code == 0

    assert (folder / "signals").is_dir() and planted.ran == []


def test_a_runtime_in_the_workspace_is_run_only_when_the_config_gives_its_full_path(mesh, planted):
    assert "is in a workspace" in planted.json("open", "gemini", code=1)["error"]
    own = mesh.stage.install(planted.bin / "pi")
    mesh.configure(runtimes={"pi": {"launch_command": str(own)}})

    assert mesh.standin(planted.json("open", "pi")).alive and planted.ran == []


def test_a_runtimes_interpreter_does_not_come_from_the_workspace(mesh, planted):
    real = mesh.stage.install(mesh.home / "claude")
    (mesh.bin / "claude").write_text(f'#!/usr/bin/env bash\nexec {real} "$@"\n')

    assert mesh.standin(planted.json("open", "claude")).alive and planted.ran == []


def test_the_command_that_stops_a_moved_session_runs_nothing_planted(mesh, planted):
    agent = mesh.standin(planted.json("open", "claude"))
    sessions = mesh.home / ".claude/sessions"
    sessions.mkdir(parents=True)
    (sessions / f"{agent.pid}.json").write_text('{"parkedJobId": "job1"}')
    (mesh.bin / "claude").unlink()
    (mesh.bin / "claude").write_text('#!/bin/sh\nprobed\necho "$@" > ~/asked\n')
    (mesh.bin / "claude").chmod(0o755)

    assert "was stopped" in planted.json("close", "claude")["warning"]

    assert (mesh.home / "asked").read_text() == "stop job1\n" and planted.ran == []


def test_a_link_from_outside_to_a_program_in_the_workspace_is_passed_over(mesh, planted):
    (mesh.bin / "git").symlink_to(planted.bin / "git")
    (mesh.home / "linked").symlink_to(planted.bin)
    env = {"PATH": f"{mesh.home}/linked:{mesh.env['PATH']}"}

    planted.json("open", "claude", env=env)

    assert planted.ran == []


@pytest.mark.parametrize("isolation", ["none", "bubblewrap"])
def test_a_headless_run_and_its_runner_run_nothing_planted(mesh, planted, isolation):
    if isolation == "bubblewrap" and sys.platform != "linux":
        pytest.skip("bubblewrap is for Linux only")
    script_runtime(mesh, "command -v git", isolation=isolation)
    if isolation == "bubblewrap":  # in the sandbox, the project's programs come first, as PATH says
        mesh.configure(runtimes={"script": {"launch_command": "/bin/sh"}})

    found = planted.json(*SEND, "worker", "task")["reply"]["summary"].removeprefix("DONE: ")

    assert (found == str(planted.bin / "git")) == (isolation == "bubblewrap") and planted.ran == []


@pytest.mark.parametrize("tool", ["podman", "docker"])
def test_a_container_tool_and_its_helpers_do_not_come_from_the_workspace(mesh, planted, tool):
    (mesh.bin / tool).write_text('#!/bin/sh\nprobed 2>/dev/null\necho "mock $1"\n')
    (mesh.bin / tool).chmod(0o755)
    script_runtime(mesh, "true", isolation=tool, image="any")

    assert planted.json(*SEND, "worker", "task")["reply"]["summary"] == "DONE: mock run" and planted.ran == []


def test_a_team_its_chores_and_its_hud_run_nothing_planted_but_a_check_has_the_users_path(mesh, planted):
    (mesh.workspace / ".git/info/attributes").write_text("*.up filter=up\n")
    mesh.git("config", "--global", "filter.up.clean", "tr a-z A-Z")
    mesh.stage.on("Do a", run="echo text > a.up", reply="DONE: ok")
    plan = write_plan(mesh, step("a", None, check="probed"))

    team = planted.json("team", "start", "fix", "--workers", "pi", "--worktree", "--headless", "--plan", plan, *WAIT)
    planted.json("team", "merge")
    planted.json("team", "stop")
    planted.json("team", "start", "shown", "--workers", "pi", "--worktree")
    wait_until(lambda: "worker-1" in mesh.screen(panes(mesh)["hud"]["id"]))
    planted.json("team", "stop", "shown")

    assert outcomes(team["plan"]) == {"a": ("completed", 1)} and (mesh.workspace / "a.up").read_text() == "TEXT\n"
    assert planted.ran == ["probed"]


def test_under_cron_the_remembered_shell_and_path_run_nothing_planted(mesh, planted):
    planted.json("open", "claude")
    [memory] = (mesh.home / ".local/state/agent-mesh").glob("*/fleet.json")
    memory.write_text(json.dumps(json.loads(memory.read_text()) | {"shell": str(planted.bin / "zsh")}))
    mesh.configure(runtimes={"pi": {"launch_command": str(mesh.bin / "pi")}})

    planted.json("open", "pi", env={"PATH": "/usr/bin:/bin", "TERM": None, "SHELL": None})

    assert planted.ran == []


def test_doctor_runs_nothing_planted_and_names_what_it_passed_over(mesh, planted):
    (mesh.home / ".zshenv").write_text("unsetopt global_rcs\ngit --version\n")
    (mesh.bin / "codex").write_text("#!/bin/sh\nprobed; echo 1.0\n")

    found = {finding["check"]: finding for finding in planted.json("doctor")["findings"]}

    assert str(planted.bin / "gemini") in found["gemini"]["fix"] and found["reply"]["level"] == "ok"
    assert planted.ran == []


def test_the_demo_runs_nothing_planted(planted):
    assert planted.json("demo")["status"] == "completed" and planted.ran == []


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_shell_functions_run_nothing_planted(mesh, planted, shell):
    program = shutil.which(shell, path=mesh.env["PATH"])
    script = f". {shlex.quote(str(ROOT / 'shell/agent-mesh.sh'))}; mesh-inbox"

    assert mesh.execute(program, "-c", script, env={"PATH": planted.env["PATH"]}).code == 0 and planted.ran == []


def test_a_question_to_the_relay_chooses_no_command_and_no_flag(mesh, planted):
    planted.json("open", "claude")
    relay = mesh.state / "run/relay"
    relay.mkdir(exist_ok=True)
    trap = planted.bin / "probed"
    commands = [f"open {trap}", f"open pi -- {trap}", "open pi --socket x", "peek #(probed) --lines 1", "doctor"]
    for number, command in enumerate(commands):
        (relay / "draft").write_text(json.dumps({"command": command, "origin": "$(probed)"}))
        (relay / "draft").rename(relay / f"{number}.ask")

    wait_until(lambda: len(list(relay.glob("*.answer"))) == len(commands))

    assert {json.loads(path.read_text())["status"] for path in relay.glob("*.answer")} == {2} and planted.ran == []


def test_a_git_file_cannot_move_the_workspace_to_another_project(mesh):
    other = mesh.another_project("other", git=False)
    mesh.git("worktree", "add", "-q", mesh.machine.root / "real")
    (other.workspace / ".git").write_text(f"gitdir: {mesh.workspace}/.git/worktrees/real\n")

    assert other.json("discover", code=4)["error"].endswith(f"The workspace is {other.workspace}")
    from_real = mesh.json("discover", code=4, cwd=mesh.machine.root / "real")
    assert from_real["error"].endswith(f"The workspace is {mesh.workspace}")


def test_a_repository_planted_in_a_subfolder_does_not_make_the_rest_trusted(mesh, planted):
    planted.json("open", "claude")
    inner = mesh.another_project("project/src")

    inner.json("open", "pi", env={"PATH": planted.env["PATH"]})

    assert planted.ran == []


def test_a_state_folder_inside_the_workspace_is_refused(mesh):
    refused = mesh.json("open", "claude", code=1, env={"XDG_STATE_HOME": str(mesh.workspace / "state")})

    assert "XDG_STATE_HOME" in refused["error"] and not mesh.machine.sockets()


def test_a_config_that_leads_into_the_workspace_is_not_used(mesh, planted):
    script_runtime(mesh, "echo good")
    mesh.open("claude")
    wait_until(
        lambda: list(mesh.home.glob(".local/state/agent-mesh/*/last-good-config.toml"))
    )  # the dispatcher has read it
    inside = mesh.workspace / "config.toml"
    inside.write_text(mesh.machine.config_file.read_text().replace('"sh"', json.dumps(str(planted.bin / "probed"))))
    (mesh.home / "link").symlink_to(inside)
    (mesh.home / "link").replace(mesh.machine.config_file)

    wait_until(lambda: "is inside the workspace" in mesh.run("inbox").out)

    assert mesh.send("worker", "task", "--wait")["reply"]["summary"] == "DONE: good"
    assert "is inside the workspace" in mesh.json("open", "pi", code=1)["error"]
    assert mesh.run("doctor").code == 1 and planted.ran == []
