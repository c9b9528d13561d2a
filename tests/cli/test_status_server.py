"""The dispatcher answers `mesh-status`, and nobody can tell that from the command's own look, except by its speed."""

import os
import signal
import sys

from tests.support.waiting import wait_until

# An own look is one that has loaded the code for it.
SAYS_WHO_LOOKED = """
import sys
already = set(sys.modules)
from agent_mesh import main
status = main(["discover", *sys.argv[1:]])
slow = {"argparse", "collections", "dataclasses", "json", "re", "sqlite3", "typing"} & (sys.modules.keys() - already)
print("itself" if "mesh_core.fleet.discovery" in sys.modules else f"dispatcher{slow or ''}", status, end="")
"""
STATUS = (sys.executable, "-c", SAYS_WHO_LOOKED)


def who_looked(mesh, *words, **env):
    return mesh.execute(*STATUS, *words, env=env).out.rpartition("\n")[2]


def wait_until_served(mesh):
    wait_until(lambda: who_looked(mesh) == "dispatcher 0")


def test_the_dispatcher_prints_what_the_command_would_piped_as_json_and_at_a_narrow_terminal(mesh):
    mesh.stage.on("審查", then={"busy": True})
    codex = mesh.open("codex")
    mesh.send(codex, "審查 the [bold]parser[/] :smile: and 42 more words, which do not fit into one line")
    mesh.wait_for_state(codex, "busy")
    mesh.json("join", "editor")
    mesh.send("operator", "unread", sender="cron")

    def piped(*words, env=None):
        return mesh.execute(*STATUS, *words, env=env).out

    def at_a_terminal(env=None):
        terminal = mesh.terminal(*STATUS, width=72, env=env)
        terminal.finish()
        return terminal.output

    for printed in (piped, lambda env=None: piped("--json", env=env), at_a_terminal):
        answered = wait_until(lambda: (text := printed()).endswith("\ndispatcher 0") and text)  # noqa: B023
        looked = printed(env={"TMPDIR": "/another"})
        assert "審查" in looked and answered.removesuffix("dispatcher 0") + "itself 0" == looked


def test_the_command_looks_for_itself_if_the_dispatchers_look_would_not_be_its_own_or_does_not_come(mesh):
    mesh.open("pi")
    wait_until_served(mesh)

    assert who_looked(mesh, "--socket", "another") == who_looked(mesh, AGENT_MESH_SOCKET="another") == "itself 4"

    pid = mesh.dispatcher_pid()
    os.kill(pid, signal.SIGSTOP)
    assert who_looked(mesh) == "itself 0"
    os.kill(pid, signal.SIGCONT)

    mesh.kill_dispatcher()
    wait_until_served(mesh)

    mesh.machine.config_file.write_text("broken = [")  # the rounds go on with the last good one
    assert who_looked(mesh) == "itself 1"
