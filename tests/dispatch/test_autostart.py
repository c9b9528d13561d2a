"""A dispatcher that is slow to start gets no rivals, each of which would slow it further."""

import sys

import pytest

from tests.support.waiting import wait_until

# The CLI, but each dispatcher that it starts adds a line to one file, and loads only once another file exists.
# One that still waits when the test's folder is removed ends.
WITH_SLOW_DISPATCHERS = """
import sys
import agent_mesh
from mesh_core.dispatch import autostart

starts, go, *words = sys.argv[1:]
script = 'echo >>"$1"; until [ -e "$2" ]; do [ -e "$1" ] || exit; sleep 0.05; done; shift 2; exec "$@"'
slowly = ["/bin/sh", "-c", script, "sh", starts, go]
own_command = autostart.own_command
autostart.own_command = lambda *words: [*slowly, *own_command(*words)]
sys.exit(agent_mesh.main(words))
"""


@pytest.mark.parametrize("has_fleet", [False, True])
def test_commands_that_wait_for_a_slow_dispatcher_start_no_second_one(mesh, has_fleet):
    mesh.configure(runtimes={"script": {"launch_command": "echo", "headless_flags": ["DONE"]}})
    mesh.configure(headless={"bot": {"runtime": "script"}})
    if has_fleet:
        mesh.open("codex")
        mesh.stop_dispatching()
    starts, go = mesh.machine.root / "starts", mesh.machine.root / "go"

    def send():
        words = ("send", "--json", "--from", "operator", "--timeout", "2", "bot", "hello")
        return mesh.execute(sys.executable, "-c", WITH_SLOW_DISPATCHERS, starts, go, *words).json

    try:
        sent = [send(), send()]
        assert starts.read_text() == "\n"
    finally:
        go.touch()

    wait_until(lambda: {message["id"] for message in sent} <= delivered(mesh))  # with no command to start another


def delivered(mesh):
    return {event["id"] for event in mesh.bus_events() if event["event"] == "delivered"}
