"""Running git in a folder that others can write."""

import os
import subprocess

from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import find_program
from mesh_core.base.workspace import BUS, Workspace

_RUN_NOTHING = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")


def refuse_tracked_bus(workspace: Workspace) -> None:
    """A clone must not arrive with orders in it."""
    program = find_program("git", os.environ.get("PATH", os.defpath))
    if not program:
        return
    listed = subprocess.run(
        [program, *_RUN_NOTHING, "ls-files", "--", f"memory/mesh/{BUS}", "memory/mesh/run"],
        cwd=workspace.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=30,
    )
    if listed.stdout:
        raise MeshError(
            f"git tracks the bus, memory/mesh/{BUS}, so it may hold someone else's orders; nothing is delivered. "
            "If it is yours: git rm -r --cached memory/mesh. If it is not: git rm -rf memory/mesh."
        )
