"""The files that a launched agent's hooks and approval rules are read from, written to the state folder.

An agent holds these paths for as long as it runs, and a hook fails in silence. The state folder stays put
when the package is upgraded or rearranged.

Agents that 0.1.0 launched hold paths in the package itself, so `hooks/` and `gemini-policy.toml` must stay beside
this file. Its `signal` scripts name the module `mesh_core.fleet.hook`, which must stay too.
"""

import os
import shlex
from pathlib import Path

from mesh_core.base.files import Folder, encode
from mesh_core.base.installation import own_module
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import hook

_HERE = Path(os.path.abspath(__file__)).parent


def hooks_folder(workspace: Workspace) -> str:
    """`{hooks}`: the package's hook files and Gemini's policy, brought up to date."""
    copies = workspace.private / "hooks"
    for source in (*(_HERE / "hooks").iterdir(), _HERE / "gemini-policy.toml"):
        _copy(source, copies)
    return copies.path()


def copy_into(folder: Folder, name: str) -> None:
    """For a hook file, or a folder of them, that an agent needs a copy of its own of."""
    _copy(_HERE / "hooks" / name, folder)


def _copy(source: Path, folder: Folder) -> None:
    if source.is_dir():
        for child in source.iterdir():
            _copy(child, folder / source.name)
    else:
        folder.write_if_different(source.name, source.read_bytes())


def signal_program(workspace: Workspace) -> str:
    """`{signal}`: the hook. It is silent and succeeds, whatever happens. Words before its payload are the user's hook.

    It names this installation, so each launch also points the agents that are already running at it.
    """
    python, *arguments = own_module(hook.__name__, workspace.root, workspace.private.path())
    record = shlex.join([python, "-S", *arguments])  # it needs no package, and so not `site`
    script = f'#!/bin/sh\n{{ {record} "$@"; }} >/dev/null 2>&1\n[ $# -gt 1 ] && exec "$@"\nexit 0\n'
    workspace.private.write_if_different("signal", encode(script), 0o700)
    return workspace.private.path("signal")
