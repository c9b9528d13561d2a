"""An agent that ends after the dispatcher's look, and before its keys."""

import sys

import pytest

from tests.support.checks import arrives_once_and_alone, notice
from tests.support.waiting import wait_until

# A dispatcher that makes a file when it is about to send a message's first key, and goes on once that is removed.
PAUSING_DISPATCHER = """
import pathlib, sys, time
import agent_mesh
from mesh_core.delivery.pane.transport import PaneTransport

paused, perform = pathlib.Path(sys.argv[1]), PaneTransport.perform

def pause_once(self, actions, fleet):
    if any(action.hands_over for action in actions):
        PaneTransport.perform = perform
        paused.touch()
        while paused.exists():
            time.sleep(0.02)
    perform(self, actions, fleet)

PaneTransport.perform = pause_once
sys.exit(agent_mesh.main(["dispatch"]))
"""


def start_pausing_dispatcher(mesh):
    mesh.stop_dispatching()
    paused = mesh.machine.root / "paused"
    dispatcher = mesh.spawn(sys.executable, "-c", PAUSING_DISPATCHER, paused)
    wait_until(lambda: mesh.dispatcher_pid() == dispatcher.pid)
    return paused


@pytest.mark.parametrize(
    ("is_busy", "flag"),
    [(False, "--no-reply"), (False, "--fresh"), (True, "--interrupt")],
    ids=["paste", "fresh", "interrupt"],
)
def test_the_same_program_started_again_in_its_shell_gets_no_key(mesh, is_busy, flag):
    agent = mesh.start_by_hand("codex", "3-codex")
    agent.set(busy=is_busy)
    mesh.wait_for_state(agent, "busy" if is_busy else "idle")
    paused = start_pausing_dispatcher(mesh)
    mesh.spawn("mesh-send", "--from", "operator", flag, agent.id, "for the first")
    wait_until(paused.exists)
    [message] = [event for event in mesh.bus_events() if event["event"] == "message"]
    seen_by_tmux = "#{pane_pid} #{pane_current_command} #{cursor_x} #{cursor_y} #{cursor_flag}"
    before = mesh.format(agent.pane, seen_by_tmux)

    agent.set(busy=False, exit=0)
    wait_until(lambda: mesh.format(agent.pane, "#{pane_current_command}") == "zsh")
    mesh.type_line(agent.pane, "codex")
    successor = mesh.stage.in_pane(mesh.socket, agent.pane)
    successor.set(busy=is_busy)
    wait_until(lambda: mesh.format(agent.pane, seen_by_tmux) == before)
    paused.unlink()

    assert "runs something else" in mesh.wait_for_status(message, "failed")["reason"]
    successor.set(busy=False)
    assert successor.typed == []
    successor.id = agent.id
    arrives_once_and_alone(mesh, successor, notice(mesh, successor))
