"""Whether the agent has yet to ask if a folder is trusted.

A TUI with a server does ask, but then keeps the read-only sandbox that it chose before the answer.
"""

import os
import tomllib
from collections.abc import Mapping

from mesh_core.base.system import real_path
from mesh_core.base.workspace import main_checkout, nearest_checkout


def shares_its_repositorys_trust(folder: str) -> bool:
    """Whether it is a worktree or a subfolder, and not the main checkout itself."""
    real = real_path(folder)
    checkout = nearest_checkout(real)
    return bool(checkout) and main_checkout(checkout) != real


def is_decided(folder: str, environment: Mapping[str, str]) -> bool:
    home = environment.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    try:
        with open(os.path.join(home, "config.toml"), encoding="utf-8-sig") as file:
            projects = tomllib.loads(file.read()).get("projects")
    except (OSError, ValueError):
        return False
    if not isinstance(projects, dict):
        return False
    checkout = nearest_checkout(real_path(folder))
    names = [folder, real_path(folder), *([checkout, main_checkout(checkout)] if checkout else [])]
    return any(isinstance(projects.get(name), dict) and "trust_level" in projects[name] for name in names)
