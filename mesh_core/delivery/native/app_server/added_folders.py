"""Gives the folders of --add-dir to each thread that the TUI opens, as a TUI with no server would. Pure.

They are workspace roots, so the user's own writable roots stay, whichever layer of the config has them.
"""

import json
from collections.abc import Sequence

_OPENING = ("thread/start", "thread/resume", "thread/fork")
_ROOTS = "runtimeWorkspaceRoots"


def put_into(message: bytes, folders: Sequence[str], servers_folder: str) -> bytes:
    """A request that names its roots, as for a fork or for making a title, stays as it is."""
    if not folders:
        return message
    request = json.loads(message)
    given = request.get("params")
    if request.get("method") not in _OPENING or given.get(_ROOTS) is not None:
        return message
    given[_ROOTS] = [given.get("cwd") or servers_folder, *folders]
    return json.dumps(request).encode()
