"""A runtime may move its session out of the pane, into a daemon of its own. The pane then only shows it.

Such a session outlives the pane, and has the variables of whichever agent started the daemon.
"""

import json
import os
import re

from mesh_core.fleet.launch_options import expand_path, fill
from mesh_core.fleet.runtime import AgentSpec

_ID = re.compile(r"\w[\w-]{0,63}")


def session_of(runtime: AgentSpec, pid: int) -> str | None:
    """The session that a process has moved to. Empty if it has not moved, and None if that cannot be told."""
    if not (moves := runtime.moves):
        return ""
    [path] = fill([expand_path(moves.file, os.environ)], {"pid": pid})
    try:
        with open(path, "rb") as file:
            facts = json.load(file)
    except (OSError, ValueError):
        return None
    if not isinstance(facts, dict):
        return None
    session = str(facts.get(moves.key) or "")
    return session if not session or _ID.fullmatch(session) else None
