"""Proof that a message came from a person: a caller outside every agent's pane, run and sandbox.

The bus cannot show that, since a sandbox can write it. So the command leaves a mark in the state folder, which stays
for as long as the message is queued.
"""

from __future__ import annotations

import os

from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace


def marks(workspace: Workspace) -> Folder:
    return workspace.private / "from-a-person"


def leave_mark(workspace: Workspace, message: str) -> None:
    try:  # noqa: SIM105  # contextlib is not loaded yet: see base/quick_start.py
        marks(workspace).open(message, os.O_WRONLY | os.O_CREAT).close()
    except OSError:
        pass  # a sandbox


def has_mark(workspace: Workspace, message: str) -> bool:
    return os.path.exists(marks(workspace).path(message))
