"""How to run this installation of the mesh again, from a process that may have another PATH."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ENTRY_POINT = os.path.join(os.path.dirname(PACKAGE), "agent_mesh.py")
GET_MCP = "pipx inject agent-mesh mcp; or, in its virtual environment, pip install mcp"
GET_NOTIFY = "pipx inject agent-mesh apprise; or, in its virtual environment, pip install apprise"
_PYTHON = [sys.executable, "-E", "-P", "-c"]


def own_command(*arguments: str) -> list[str]:
    """As a module, since a script is compiled anew at every start."""
    return own_module("agent_mesh", *arguments)


def own_module(module: str, *arguments: str) -> list[str]:
    """Runs a module's `main`. With -E and -P, Python imports nothing from PYTHONPATH or the current folder."""
    start = f"import sys; sys.path.insert(0, sys.argv.pop(1)); import {module} as module; sys.exit(module.main())"
    return [*_PYTHON, start, os.path.dirname(PACKAGE), *arguments]


def is_own(argv: Sequence[str]) -> bool:
    """Whether `own_module` made this command."""
    return list(argv[: len(_PYTHON)]) == _PYTHON


def start_detached(argv: Sequence[str], environment: Mapping[str, str] | None = None, keep: Sequence[int] = ()) -> None:
    """Leave a process behind, with the descriptors in `keep`. The shell ends at once, so it is nobody's child."""
    quiet = subprocess.DEVNULL
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *argv],
        env=environment,
        cwd="/",
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        pass_fds=keep,
        start_new_session=True,
    )


def shell_file(name: str) -> str:
    """A wheel carries `shell/` inside the package; a checkout has it beside it."""
    folder = next(filter(os.path.isdir, (f"{PACKAGE}/shell", f"{os.path.dirname(PACKAGE)}/shell")))
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        return file.read()
