"""For any waiting command of release 0.1.0 that outlives an upgrade, and then finds no dispatcher.

It imports this among its own modules. `mesh-task` and `mesh-team` pass the result to their own `supervisor`, which
they have loaded already, so the fleet must be that release's.
"""

import sys
from types import SimpleNamespace
from typing import Any

from mesh_core.base.errors import MeshError

_LAST_GOOD = "last-good-config.toml"


def load_fleet(workspace: Any, catalog: object, socket: str | None) -> object:
    if catalog is None:  # see our `supervisor`, which needs no more than this
        return SimpleNamespace(workspace=workspace, tmux=SimpleNamespace(socket=socket))
    released = sys.modules["mesh_core.fleet.fleet"]
    try:
        return released.load(workspace, catalog, socket)
    except MeshError:
        if _LAST_GOOD not in workspace.private.names():
            raise
        return released.load(workspace, catalog, socket, workspace.private.read(_LAST_GOOD))
