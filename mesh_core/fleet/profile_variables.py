"""Handing a profile's variables to its agent. They may be secrets, and tmux and `ps` show a command line."""

import shlex
from collections.abc import Mapping

from mesh_core.base.files import encode
from mesh_core.base.workspace import Workspace

_NAMES = "AGENT_MESH_PROFILE_VARIABLES"


def hand_over(workspace: Workspace, instance: str, variables: Mapping[str, str]) -> list[str]:
    """Put them in a file of the state folder. Returns the shell commands that take them from it, and delete it."""
    if not variables:
        return []
    folder = workspace.private / "variables"
    assignments = (f"{name}={value}" for name, value in {**variables, _NAMES: " ".join(variables)}.items())
    folder.write(instance, encode(shlex.join(("export", *assignments)) + "\n"), sync=False)
    return [shlex.join((".", folder.path(instance))), shlex.join(("/bin/rm", "-f", folder.path(instance)))]


def without_them(environment: Mapping[str, str]) -> dict[str, str]:
    """A caller's variables, less those of its profile, which are not for what it starts. That needs some PATH."""
    own = {_NAMES, *environment.get(_NAMES, "").split()} - {"PATH"}
    return {name: value for name, value in environment.items() if name not in own}
