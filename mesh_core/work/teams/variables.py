"""Pointing a user's variables at a worktree, where they lead into the tree that its team was started from.

With an activated `.venv`, a check would otherwise test the user's code, and a setup would install into that venv.
"""

import glob
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from mesh_core.base.system import real_path

_LISTS = ("PATH", "PYTHONPATH")


def _counterpart(path: str, home: str, worktree: str) -> str:
    """The same place in the worktree as `path` is in the user's tree. Empty if it is not in that tree."""
    real = Path(real_path(path))
    is_in_home = (
        os.path.isabs(path) and real.is_relative_to(home) and not real.is_relative_to(os.path.dirname(worktree))
    )
    return str(worktree / real.relative_to(home)) if is_in_home else ""


def adapted(home: str, worktree: str, variables: Mapping[str, str], is_setup: bool = False) -> dict[str, str]:
    """The variables for a command in a worktree. The user's own tools stay as a fallback, except for a setup."""
    result = dict(variables)
    for name in (name for name in _LISTS if variables.get(name)):
        entries = []
        for entry in variables[name].split(os.pathsep):
            own = _counterpart(entry, home, worktree)
            keeps_the_users = not own or not is_setup
            entries += [own] if own else []
            entries += [entry] if keeps_the_users else []
        result[name] = os.pathsep.join(entries)
    if own := _counterpart(variables.get("VIRTUAL_ENV", ""), home, worktree):
        if os.path.isdir(own):
            result["VIRTUAL_ENV"] = own
        elif is_setup:
            del result["VIRTUAL_ENV"]
    sources = [own for path in _added_by_pth(variables) if (own := _counterpart(path, home, worktree))]
    if sources and not is_setup:
        result["PYTHONPATH"] = os.pathsep.join(filter(None, [*dict.fromkeys(sources), result.get("PYTHONPATH")]))
    return result


def _in_site_packages(variables: Mapping[str, str], pattern: str) -> Iterator[Path]:
    """The files that match a pattern in the site-packages of each Python on PATH."""
    for folder in filter(os.path.isabs, variables.get("PATH", "").split(os.pathsep)):
        prefix = glob.escape(os.path.dirname(folder.rstrip("/")))
        found = glob.glob(os.path.join(prefix, "lib", "python*", "site-packages", pattern))
        yield from (Path(file) for file in sorted(found) if os.path.isfile(file) and os.access(file, os.R_OK))


def _added_by_pth(variables: Mapping[str, str]) -> list[str]:
    return [
        line for file in _in_site_packages(variables, "*.pth") for line in os.fsdecode(file.read_bytes()).splitlines()
    ]


def has_editable_install(home: str, variables: Mapping[str, str]) -> bool:
    """Whether a Python on PATH imports the project from the user's own tree."""
    folders = _added_by_pth(variables)
    for file in _in_site_packages(variables, os.path.join("*.dist-info", "direct_url.json")):
        try:
            origin = json.loads(file.read_bytes())
            folders += [unquote(origin["url"].removeprefix("file://"))] if origin["dir_info"]["editable"] else []
        except (ValueError, LookupError, TypeError):
            continue
    return any(os.path.isabs(folder) and Path(real_path(folder)).is_relative_to(home) for folder in folders)
