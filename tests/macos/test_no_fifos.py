"""On a file system with no FIFOs, the dispatcher polls."""

import fcntl
import os
import re

import pytest

from mesh_core.base import bus
from mesh_core.base.workspace import Workspace
from tests.macos.test_denied import sandbox
from tests.support.waiting import wait_until

WOKEN = """
import sys, time
from mesh_core.base.files import Folder
from mesh_core.base.wake_up import Listener, nudge
folder = Folder(sys.argv[1])
listener = Listener(folder, "wake")
for _ in range(2):
    assert nudge(folder, "wake")
    listener.sleep(3600)
began = time.monotonic()
listener.sleep(0.1)
assert time.monotonic() - began >= 0.1
listener.close()
assert not nudge(folder, "wake")
"""


@pytest.fixture
def tools(tools_with):
    return tools_with("no_fifos")


def is_listening(mesh):
    return bus.wake(Workspace(str(mesh.workspace)))


def test_each_nudge_ends_one_sleep(mesh):
    result = mesh.execute("python", "-c", WOKEN, mesh.home)

    assert (result.code, result.err) == (0, "") and (mesh.home / "wake").is_file()


def test_a_handoff_works_and_what_does_not_is_named(mesh):
    assert "Operation not supported" in mesh.execute("python", "-c", "import os; os.mkfifo('fifo')").err
    mesh.stage.on("Count", reply="DONE: 42")

    mesh.wait_for_status(mesh.send(mesh.open("claude"), "Count"), "completed")

    found = {finding["check"]: finding for finding in mesh.json("doctor", code=None)["findings"]}
    assert (found["dispatcher"]["level"], found["dispatcher"]["detail"]) == ("ok", "running")
    assert "no FIFOs" in found["system"]["detail"]


def test_a_state_folder_with_none_is_named_as_why_mail_is_typed(mesh):
    script = "import agent_mesh; from mesh_core.base.workspace import Workspace"
    script += "; from mesh_core.fleet import channel_files as files"
    script += "; files.real_path = lambda path: path.replace('/tmp/', '/elsewhere/')"  # the scratch home is under /tmp
    script += "; print(files.why_none(agent_mesh.AGENTS[0], Workspace('.'), {}))"

    assert "no FIFOs; set XDG_STATE_HOME" in mesh.execute("python", "-c", script).out


def test_a_sandbox_is_served_and_can_tell_when_the_dispatcher_has_gone(mesh):
    run = sandbox(mesh, mesh.open("codex"), "none", "denied")
    mesh.stage.on("Count", reply="DONE: 42")
    wait_until(lambda: is_listening(mesh))

    sent = run("send", run("open", "pi")["id"], "Count")
    assert run("wait", sent["id"])["reply"]["summary"] == "DONE: 42"

    mesh.stop_dispatching()
    assert not is_listening(mesh)
    assert re.search("cannot be used.*ask a person to run agent-mesh attach", run("discover", code=4)["error"])
    mesh.agents()
    wait_until(lambda: is_listening(mesh))


def test_a_dispatcher_listens_again_when_its_file_is_deleted_or_was_left_locked(mesh):
    mesh.open("pi")
    wait_until(lambda: is_listening(mesh))
    (mesh.state / "run/wake").unlink()
    wait_until(lambda: is_listening(mesh))

    mesh.stop_dispatching()
    with (mesh.state / "run/wake").open() as asking:  # as by a command that was suspended while it asked
        fcntl.flock(asking, fcntl.LOCK_SH)
        assert not is_listening(mesh)
        mesh.agents()
        wait_until(lambda: is_listening(mesh))
        assert not os.path.samestat(os.fstat(asking.fileno()), (mesh.state / "run/wake").stat())
