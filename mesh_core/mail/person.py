"""Proof that a message came from a person: a caller outside every agent's pane, run and sandbox.

The bus cannot show that, since a sandbox can write it. So the command leaves a mark in the state folder.
"""

from __future__ import annotations

import os

from mesh_core.base.workspace import Workspace

_FOLDER = "from-a-person"


def leave_mark(workspace: Workspace, message: str) -> None:
    try:  # noqa: SIM105  # contextlib is not loaded yet: see base/quick_start.py
        (workspace.private / _FOLDER).write(message, b"")
    except OSError:
        pass  # a sandbox


def take_mark(workspace: Workspace, message: str) -> bool:
    folder = workspace.private / _FOLDER
    if is_marked := os.path.exists(folder.path(message)):
        folder.remove(message)
    return is_marked
