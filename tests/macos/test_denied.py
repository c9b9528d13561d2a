"""A macOS sandbox denies `ps`, `sysctl` and looking at processes. That is "cannot see", and the dispatcher helps."""

import json

import pytest

from mesh_core.base import bus
from mesh_core.base.workspace import Workspace
from tests.macos.imitation import DENIAL
from tests.support.machine import kill
from tests.support.waiting import wait_until
from tests.work.plans.support import start, step, wait_for_step
from tests.work.teams import support as teams

TMUX_ANSWERS = {
    "denied": "error connecting to $3 (Operation not permitted)",
    "hidden": "error connecting to $3 (No such file or directory)",
    "reachable": "",
}


def sandbox(mesh, agent, denial, tmux):
    """A function that runs a command as the agent would in there, and returns its JSON."""
    wait_until(lambda: bus.has_listener(Workspace(str(mesh.workspace))))  # mesh-open does not wait for it to load
    folder = mesh.machine.root / "sandbox"
    folder.mkdir()
    if TMUX_ANSWERS[tmux]:
        (folder / "tmux").write_text(f'#!/bin/sh\necho "{TMUX_ANSWERS[tmux]}" >&2\nexit 1\n')
        (folder / "tmux").chmod(0o755)
    env = agent.start["env"] | {"PATH": f"{folder}:{mesh.env['PATH']}", DENIAL: denial}

    def run(*words, stdin="", code=0):
        command = ("agent-mesh", words[0], "--json", *words[1:])
        result = mesh.execute(*command, stdin=stdin, env=env)
        assert "Traceback" not in result.err and result.code == code, result
        return result.json

    return run


@pytest.mark.parametrize("tmux", TMUX_ANSWERS)
@pytest.mark.parametrize("denial", ["exec", "status"])
def test_every_command_of_an_agent_works_where_ps_and_sysctl_are_denied(mesh, denial, tmux):
    codex = mesh.open("codex")
    codex.set(busy=True)
    run = sandbox(mesh, codex, denial, tmux)
    mesh.stage.on("Count", reply="DONE: 42")

    assert [(agent["id"], agent["state"]) for agent in run("discover")["agents"]] == [(codex.id, "busy")]
    pi = run("open", "pi")
    assert run("peek", pi["id"])["screen"]
    sent = run("send", "--body-file", "-", pi["id"], "Count", stdin="the body")
    assert run("wait", sent["id"])["reply"]["summary"] == "DONE: 42"
    assert run("show", sent["id"])["from"] == codex.id
    assert sent["id"] in json.dumps(run("log"))
    assert sent["id"] in json.dumps(run("trace", sent["id"]))

    request = mesh.send(codex, "Review")
    assert [message["id"] for message in run("inbox")["messages"]] == [request["id"]]
    run("reply", "--body-file", "-", request["id"], "DONE: fine", stdin="the findings")
    mesh.wait_for_status(request, "completed")

    plan = start(mesh, step("a", "operator"))
    run("task", "add", "--id", "b", "More")
    run("task", "claim", "b")
    assert run("task", "status")["id"] == plan
    wait_for_step(mesh, plan, "b", agent=codex.id)
    mesh.stage.on("Do c", reply="DONE: ok")
    another = json.dumps({"steps": [step("c", "pi")]})
    assert run("task", "run", "-", "--wait", stdin=another)["phase"] == "complete"


def test_so_do_the_rarer_ones(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")
    pi.set(busy=True)
    teams.start(mesh, "claude", "--worktree")
    run = sandbox(mesh, codex, "exec", "denied")

    sent = run("send", pi.id, "Later")
    assert run("cancel", sent["id"])["status"] == "cancelled"
    assert run("resend", sent["id"])["status"] == "pending"
    assert [worker["state"] for worker in run("team", "status", "fix")["workers"]] == ["idle"]
    assert [fleet["workspace"] for fleet in run("hud", "--all")["fleets"]] == [str(mesh.workspace)]


@pytest.mark.parametrize("tmux", TMUX_ANSWERS)
@pytest.mark.parametrize("denial", ["exec", "status"])
def test_with_no_dispatcher_a_fleet_that_cannot_be_seen_is_not_taken_for_gone(mesh, denial, tmux):
    codex = mesh.open("codex")
    run = sandbox(mesh, codex, denial, tmux)
    dispatcher = wait_until(mesh.dispatcher_pid)
    loop = int(mesh.execute("ps", "-o", "ppid=", "-p", dispatcher).out)
    kill(loop)  # or it would start another
    kill(dispatcher)
    wait_until(lambda: not mesh.dispatcher_pid())
    registry = (mesh.state / "agents.json").read_text()

    for words in (["discover"], ["open", "pi"], ["prune", "--apply"], ["attach", "--restore"]):
        assert "no fleet is running" not in run(*words, code=4)["error"]

    assert (mesh.state / "agents.json").read_text() == registry and len(mesh.stage.all()) == 1
    assert mesh.agents()[codex.id]["instance"] == codex.start["env"]["AGENT_MESH_INSTANCE"]
