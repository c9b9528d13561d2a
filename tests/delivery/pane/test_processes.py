"""Something other than the agent is in its pane, or in front of it."""

import os
import signal

import pytest

from tests.support.checks import RUNTIMES, arrives_once_and_alone, notice, send_and_see_it_held, send_and_see_it_refused
from tests.support.waiting import wait_until


@pytest.mark.parametrize("tool", RUNTIMES)
@pytest.mark.parametrize("ending", [{"exit": 0}, {"crash": ""}], ids=["quit", "crashed"])
def test_nothing_is_typed_into_the_shell_that_an_agent_left(mesh, tool, ending):
    agent = mesh.start_by_hand(tool, f"3-{tool}")
    agent.set(**ending)
    refused = send_and_see_it_refused(mesh, agent, "exited")
    assert "[mesh" not in mesh.screen(agent.pane)

    mesh.type_line(agent.pane, tool)
    successor = mesh.standin(agent.id)
    arrives_once_and_alone(mesh, successor, mesh.json("resend", refused["id"], "--from", "operator"))


def test_mail_queued_for_an_agent_that_then_quits_fails_and_never_reaches_its_shell(mesh):
    agent = mesh.start_by_hand("pi", "Pi")
    agent.set(busy=True)
    message = send_and_see_it_held(mesh, agent, "busy")
    agent.set(busy=False, exit=0)
    assert "exited" in mesh.wait_for_status(message, "failed")["reason"]
    assert "[mesh" not in mesh.screen(agent.pane)


def test_an_agent_that_quits_upon_the_paste_leaves_no_enter_for_its_shell(mesh):
    agent = mesh.start_by_hand("pi", "Pi")
    agent.set(upon="paste", exit=0)
    message = mesh.send(agent, "hello", code=None)
    assert "exited" in mesh.wait_for_status(message, "failed", "unconfirmed")["reason"]
    mesh.type_line(agent.pane, "echo $((6 * 7))")
    wait_until(lambda: "42" in mesh.screen(agent.pane))
    assert mesh.screen(agent.pane).count("zsh%") <= 2


@pytest.mark.parametrize("tool", ["claude", "pi"])
def test_mail_for_a_suspended_agent_waits_for_fg(mesh, tool):
    agent = mesh.start_by_hand(tool, f"3-{tool}")
    mesh.tmux("send-keys", "-t", agent.pane, "C-z")
    mesh.wait_for_state(agent, "blocked")
    message = send_and_see_it_held(mesh, agent, "suspended")
    assert "[mesh" not in mesh.screen(agent.pane)
    mesh.type_line(agent.pane, "fg")
    arrives_once_and_alone(mesh, agent, message)


def test_an_agent_stopped_with_its_box_on_the_screen_is_not_idle(mesh):
    agent = mesh.start_by_hand("codex", "Codex")
    os.kill(agent.pid, signal.SIGSTOP)
    message = send_and_see_it_held(mesh, agent, "suspended")
    mesh.type_line(agent.pane, "fg")
    arrives_once_and_alone(mesh, agent, message)


def test_a_dead_pane_is_refused_and_the_server_survives(mesh):
    agent = mesh.open("codex")
    mesh.tmux("set-option", "-w", "-t", agent.pane, "remain-on-exit", "on")
    agent.set(crash="")
    wait_until(lambda: mesh.format(agent.pane, "#{pane_dead}") == "1")
    refused = send_and_see_it_refused(mesh, agent, "dead")
    successor = mesh.open("codex")
    resent = mesh.json("resend", refused["id"], "--to", successor.id, "--from", "operator")
    arrives_once_and_alone(mesh, successor, resent)


@pytest.mark.parametrize(("program", "leave"), [("vi", ":q!\r"), ("less", "q")])
def test_an_editor_or_pager_in_front_gets_nothing_though_it_shows_an_input_box(mesh, program, leave):
    agent = mesh.start_by_hand("pi", "Pi")
    (mesh.workspace / "box.txt").write_text(mesh.screen(agent.pane).strip("\n"))
    mesh.tmux("send-keys", "-t", agent.pane, "C-z")
    mesh.wait_for_state(agent, "blocked")
    mesh.type_line(agent.pane, f"{program} box.txt; fg")
    wait_until(lambda: mesh.format(agent.pane, "#{pane_current_command}").startswith(program))
    message = send_and_see_it_held(mesh, agent, "blocked")
    assert "[mesh" not in mesh.screen(agent.pane)
    mesh.tmux("send-keys", "-t", agent.pane, "-l", leave)
    arrives_once_and_alone(mesh, agent, message)


def test_an_editor_that_the_agent_itself_opened_gets_nothing(mesh):
    agent = mesh.open("claude")
    (mesh.workspace / "prompt.txt").write_text("a long prompt\n")
    agent.set(after=0, foreground=["vi", "prompt.txt"])
    wait_until(lambda: "a long prompt" in mesh.screen(agent.pane))
    message = send_and_see_it_held(mesh, agent, "blocked|unknown")
    mesh.type_line(agent.pane, ":wq")
    arrives_once_and_alone(mesh, agent, message)
    assert (mesh.workspace / "prompt.txt").read_text() == "a long prompt\n"


@pytest.mark.parametrize("launched", [True, False], ids=["launched", "by hand"])
def test_an_agent_under_a_wrapper_script_takes_mail_and_replies(mesh, launched):
    wrapper = mesh.bin / "wrapped"
    wrapper.write_text('#!/usr/bin/env bash\ncodex "$@"\necho bye\n')
    wrapper.chmod(0o755)
    mesh.configure(runtimes={"codex": {"launch_command": "wrapped"}})
    mesh.stage.on("sum", reply="DONE: 42")
    agent = mesh.open("codex") if launched else mesh.start_by_hand("wrapped", "Codex")
    assert mesh.format(agent.pane, "#{pane_current_command}") == "bash"
    assert mesh.send(agent, "sum it", "--wait")["reply"]["summary"] == "DONE: 42"
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


def test_an_agent_that_stalls_after_the_paste_gets_it_once(mesh):
    agent = mesh.open("claude")
    agent.set(upon="paste", freeze=7)  # it has read the paste, and shows an empty box
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
