"""Having a dispatcher run, and waiting on its work."""

import contextlib
import importlib
import sys

from mesh_core.api.handle import Mesh
from mesh_core.base import bus, system
from mesh_core.base.errors import Unreachable


def start(mesh: Mesh) -> None:
    """Wake the dispatcher, or start one. Raises Unreachable if that cannot be done, as in a sandbox."""
    if not bus.wake(mesh.workspace):
        from mesh_core.dispatch import autostart, reload  # late: see base/quick_start.py

        autostart.ensure_running(reload.load_fleet(mesh.workspace, mesh.catalog, mesh.socket))


def nudge(mesh: Mesh) -> None:
    """As `start`, for an operation that has done its part and need not fail if no dispatcher can be started."""
    with contextlib.suppress(Unreachable):
        start(mesh)


def load_before_waiting(mesh: Mesh) -> None:
    """Import what is otherwise imported on first use. An upgrade in place during the wait may take it away."""
    mesh.caller  # noqa: B018  # with the catalog
    system.load_before_waiting()
    importlib.import_module("mesh_core.dispatch.autostart")  # the dispatcher may end
    importlib.import_module("mesh_core.dispatch.reload")
    importlib.import_module("cronsim")  # the config may gain a schedule
    if sys.stderr.isatty():
        importlib.import_module("rich.progress")  # the index may be rebuilt
