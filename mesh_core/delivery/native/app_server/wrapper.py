"""Runs in the agent's place. It starts the relay and becomes the TUI, or else becomes the agent as it was given."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from mesh_core.base.files import Folder, encode
from mesh_core.base.installation import own_module
from mesh_core.delivery.native.app_server import command, trust
from mesh_core.delivery.native.app_server.command import Unsupported
from mesh_core.fleet import accepted_flags
from mesh_core.fleet.channel import WHY_UNUSED

SOCKET = "socket"
LOG = "server.log"
READY = "ready"
_RELAY_MODULE = "mesh_core.delivery.native.app_server.relay"
_LONGEST_SOCKET_PATH = 103  # in bytes, on macOS


def main() -> None:
    path, *given = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    channel = Folder(path)
    channel.remove(WHY_UNUSED)
    try:
        argv = _start_relay(channel, given)
    except (Unsupported, OSError) as error:
        channel.write(WHY_UNUSED, encode(str(error)))
        argv = given
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(argv[0], list(argv))


def _start_relay(channel: Folder, given: Sequence[str]) -> Sequence[str]:
    """Returns the TUI's command, once its server has answered."""
    socket = channel.path(SOCKET)
    if len(os.fsencode(socket)) > _LONGEST_SOCKET_PATH:
        raise Unsupported(f"{socket} is too long a path for a socket; set XDG_STATE_HOME to a shorter one")
    commands = command.divide(given, socket, os.getcwd(), trust.shares_its_repositorys_trust(os.getcwd()))
    if not trust.is_decided(commands.folder, os.environ):
        raise Unsupported(f"at its launch, it had not been told whether to trust {commands.folder}")
    program, root = commands.tui[: commands.tui.index(command.REMOTE)], os.environ.get("AGENT_MESH_WORKSPACE", "")
    if accepted_flags.judge(program, [command.REMOTE], root, os.environ).lacked:
        raise Unsupported(f"this release has no {command.REMOTE}, and needs an update")
    added = json.dumps(commands.added_folders)
    with channel.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND) as log:
        relay = subprocess.Popen(
            own_module(_RELAY_MODULE, channel.path(), str(os.getpid()), added, *commands.server),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            process_group=0,  # out of reach of the pane's Ctrl-C and Ctrl-Z
        )
    assert relay.stdout
    if relay.stdout.readline().decode().strip() != READY:
        relay.wait()
        raise Unsupported(f"its app server did not start; see {channel.path(LOG)}")
    return commands.tui
