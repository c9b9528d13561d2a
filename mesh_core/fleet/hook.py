"""What an agent's turn hook runs: it leaves the payload in the state folder, and wakes the dispatcher.

The agent may be waiting for it, so it judges nothing, imports little, and skips the interpreter's own clean-up.
"""

import faulthandler
import os
import sys
import time

from mesh_core.base import bus
from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace

FOLDER = "signals"  # each file is INSTANCE.NANOSECONDS
_MOST_SECONDS = 2


def main() -> None:
    """The payload is the last of the runtime's arguments, or stdin if there are none."""
    faulthandler.dump_traceback_later(_MOST_SECONDS, exit=True)  # to import `signal` would take as long as the rest
    workspace, private, *given = sys.argv[1:]
    name = f"{os.environ['AGENT_MESH_INSTANCE']}.{time.time_ns()}"
    (Folder(private) / FOLDER).write(name, os.fsencode(given[-1]) if given else sys.stdin.buffer.read())
    bus.wake(Workspace(workspace))
    os._exit(0)
