"""For a `mesh-send` or `mesh-wait` of release 0.1.0 that outlives an upgrade, and then finds no dispatcher.

It imports this among its own modules, with which ours do not work. So the dispatcher is started by its command.
"""

import sys
from typing import Any

from mesh_core.base.installation import own_command, start_detached

# Its next step would be to build a catalog, if it has none yet, out of our modules. Nothing here needs one.
if "mesh_core.commands.following" in sys.modules:
    sys.modules["mesh_core.commands.context"].Context.catalog = None


def ensure_running(fleet: Any) -> None:
    """A detached dispatcher hands over to the tmux server's restart loop, if there is a fleet."""
    is_sandboxed = not fleet.workspace.private.is_writable()
    if not is_sandboxed:
        socket = ("--socket", fleet.tmux.socket) if fleet.tmux.socket else ()
        start_detached(own_command("dispatch", "--mode", "detached", "--workspace", fleet.workspace.root, *socket))
