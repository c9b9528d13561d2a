"""Looking at processes as macOS allows it: one at a time, and with no /proc."""

import json
import os
import signal
import subprocess
import sys

import pytest

from mesh_core.base import processes
from tests.macos.imitation import DENIAL
from tests.support.checks import send_and_see_it_held
from tests.support.waiting import wait_until

LOOK = """
import dataclasses, json, sys
from mesh_core.base import processes
found = processes.find(int(sys.argv[1]))
print(json.dumps(found and dataclasses.asdict(found) | {"is_prompt": found.is_prompt}))
"""


def look(mesh, pid):
    return mesh.execute("python", "-c", LOOK, pid).json


def calls(macos):
    return (macos / "calls").read_text().splitlines()


@pytest.mark.parametrize("layout", ["known", "changed"])
def test_a_process_is_seen_as_it_runs_is_suspended_and_ends(mesh, macos, layout):
    (macos / "calls").touch()
    if layout == "changed":
        (macos / "layout").touch()
    pane = mesh.new_shell("work")
    shell = int(mesh.format(pane, "#{pane_pid}"))
    assert look(mesh, shell)["is_prompt"]

    mesh.type_line(pane, "sh -c 'read line' 'two words'")
    front = wait_until(lambda: {look(mesh, shell)["foreground"]} - {shell}).pop()
    wait_until(lambda: look(mesh, front)["argv"] == ["sh", "-c", "read line", "two words"])
    assert not look(mesh, front)["stopped"]
    os.kill(front, signal.SIGSTOP)
    wait_until(lambda: look(mesh, front)["stopped"])
    os.kill(front, signal.SIGKILL)
    wait_until(lambda: look(mesh, front) is None)

    assert any(call.startswith("/bin/ps ") for call in calls(macos)) == (layout == "changed")
    assert not any(" -A" in call for call in calls(macos))


def test_a_process_that_nobody_has_waited_for_has_ended(mesh):
    with subprocess.Popen(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert look(mesh, child.pid) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start another user's process")
def test_another_users_process_is_known_by_its_name_and_is_not_taken_for_a_prompt(mesh):
    with subprocess.Popen(["/bin/sh", "-c", "read line"], user=65534, stdin=subprocess.PIPE) as child:
        found = look(mesh, child.pid)

    assert found["argv"] == ["sh"] and not found["is_prompt"]


def test_a_process_that_may_not_be_looked_at_is_not_gone(mesh):
    result = mesh.execute("python", "-c", LOOK, os.getpid(), env={DENIAL: "exec"})

    assert result.code and "Sandboxed: the fleet cannot be seen" in result.err


def test_the_boot_id_is_what_the_release_stored(mesh, macos):
    (macos / "calls").touch()
    printed = mesh.execute("python", "-c", "from mesh_core.base import processes; print(processes.boot_id())").out

    assert printed.strip() == processes.boot_id() and len(processes.boot_id()) == 8
    assert calls(macos) == ["/usr/sbin/sysctl -n kern.bootsessionuuid"]


def test_a_round_starts_no_program_to_look_at_processes(mesh, macos):
    codex = mesh.open("codex")
    codex.set(busy=True)
    send_and_see_it_held(mesh, codex, "busy")
    (macos / "calls").touch()

    codex.set(busy=False)
    wait_until(lambda: any(event["event"] == "delivered" for event in mesh.bus_events()))

    assert calls(macos) and [call for call in calls(macos) if not call.startswith("F_FULLFSYNC")] == []


def test_a_note_and_its_bus_line_reach_the_disk_itself(mesh, macos):
    (macos / "calls").touch()
    mesh.send("operator", "Keep this", sender="script")

    synced = [call.removeprefix("F_FULLFSYNC ") for call in calls(macos)]
    note = next(at for at, path in enumerate(synced) if path.startswith(f"{mesh.workspace}/memory/handoff/"))
    assert str(mesh.bus) in synced[note:]


def test_the_other_end_of_a_socket_is_known(mesh):
    script = "import os, socket; from mesh_core.base import system; ends = socket.socketpair()"
    script += "; print([system.peer_pid(ends[0]), os.getpid()])"

    peer, own = json.loads(mesh.execute("python", "-c", script).out)

    assert peer == own


def test_linux_never_loads_psutil():
    script = "import os, sys; from mesh_core.base import processes, system"
    script += "; assert processes.find(os.getpid()); assert ('psutil' in sys.modules) == system.HAS_LAUNCHD"

    subprocess.run([sys.executable, "-c", script], check=True)
