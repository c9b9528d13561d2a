"""Finding programs to run outside a sandbox, when PATH may lead into a folder that agents write.

An activated `.venv/bin` or a `node_modules/.bin` is such a folder. Each `root` is the workspace in hand, if any.
"""

import os
import shutil
from collections.abc import Iterator, Mapping

from mesh_core.base.errors import MeshError
from mesh_core.base.system import spelled_as_stored
from mesh_core.base.workspace import Workspace, project_of, state_home

COMMANDS = "bin"  # in a workspace's state folder, from the first launch on
_MOST_LINKS = 40  # as the kernel allows


def passes_through(path: str, root: str) -> bool:
    """Whether whoever writes `root` decides what a full path leads to."""
    return root in _places(path)


def refuse_state_inside(workspace: Workspace) -> None:
    if passes_through(state_home().path(), workspace.root):
        raise MeshError(
            f"the state folder, {state_home().path()}, is inside the workspace {workspace.root}, where an agent could "
            "put commands in it; nothing was run. Set XDG_STATE_HOME to a folder outside, or work in a subfolder."
        )


def agents_can_write(path: str, root: str) -> bool:
    """True for a relative path, and for one that passes through a workspace or a worktree of it.

    Every workspace that has had agents counts, since they can plant files that change which one is found.
    """
    if not os.path.isabs(path):
        return True
    above_state = set(_places(state_home().path()))  # such as the home folder, which is never served
    places = (place for place in _places(path) if place not in above_state)
    return any(_is_workspace(folder, root) for place in places for folder in {place, project_of(place)})


def _is_workspace(folder: str, root: str) -> bool:
    return folder == root or os.path.isdir(Workspace(folder).private.path(COMMANDS))


def _places(path: str) -> Iterator[str]:
    """Each file and folder on the way. `realpath` would hide a link that leads in and another that leads out."""
    pending, here, links = path.split("/")[::-1], "/", 0
    while pending and links <= _MOST_LINKS:
        here = os.path.normpath(os.path.join(here, pending.pop()))
        try:
            target = os.readlink(here)
        except OSError:
            yield spelled_as_stored(here)
            continue
        links += 1
        pending += target.split("/")[::-1]
        here = "/" if os.path.isabs(target) else os.path.dirname(here)


def find_program(name: str, path: str) -> str | None:
    """Wherever it is, except by a relative PATH entry. To run it outside a sandbox, use `find_trusted`."""
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, path.split(os.pathsep))))


def find_trusted(name: str, path: str, root: str) -> str | None:
    """The first on PATH that no agent could have put there."""
    candidates = (find_program(name, folder) for folder in path.split(os.pathsep))
    return next((found for found in candidates if found and not agents_can_write(found, root)), None)


def passed_over(name: str, path: str) -> str:
    """For an error, once `find_trusted` has found nothing: why, if the program is on PATH after all."""
    found = find_program(name, path)
    return f"the only {name} on PATH, {found}, is in a workspace, where an agent could replace it" if found else ""


def trusted_path(path: str, root: str) -> str:
    """Never empty, which would mean the current folder."""
    kept = [folder for folder in path.split(os.pathsep) if not agents_can_write(folder, root)]
    return os.pathsep.join(kept) or os.defpath


def trusted_first(path: str, root: str) -> str:
    """The project's own tools are still found, but none of them takes the place of an installed program."""
    projects = [folder for folder in path.split(os.pathsep) if os.path.isabs(folder) and agents_can_write(folder, root)]
    return os.pathsep.join((trusted_path(path, root), *projects))


def with_trusted_first(environment: Mapping[str, str], root: str) -> dict[str, str]:
    """For what starts with no person asking: an agent could plant a program, and then ask for that start."""
    return {**environment, "PATH": trusted_first(environment.get("PATH", os.defpath), root)}


def interpreter(script: str) -> list[str]:
    """The words after `#!/usr/bin/env`, whose first is looked for on PATH. Empty for any other program."""
    try:
        with open(script, "rb") as file:
            line = os.fsdecode(file.readline(256))
    except OSError:
        return []
    launcher, *words = line.removeprefix("#!").split() or [""]
    if not line.startswith("#!") or os.path.basename(launcher) != "env":
        return []
    return words[1:] if words[:1] == ["-S"] else words
