"""Handing variables to a new agent: the person's who opens it, and its profile's.

They go by a file, since they may be secrets, and tmux and `ps` show a command line.
"""

import contextlib
import os
import shlex
from collections.abc import Iterable, Mapping

from mesh_core.base.settings import VARIABLE
from mesh_core.base.workspace import Workspace

_FOLDER = "variables"  # in the state folder
_TAKEN_SECONDS = 120
# Each of these lists names.
OF_THE_FLEET = "AGENT_MESH_FLEET_VARIABLES"  # what the fleet's server was started with
_OF_THIS_AGENT = "AGENT_MESH_OWN_VARIABLES"  # what its profile and its runtime's row gave it

# These describe a terminal or a shell, and an agent has its own of each.
_OF_A_TERMINAL = {"TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERMCAP", "COLORTERM", "COLUMNS", "LINES"}
_OF_A_SHELL = {"STY", "GPG_TTY", "SSH_TTY", "PWD", "OLDPWD", "SHLVL", "_"}


def names(environment: Iterable[str]) -> list[str]:
    """Those that can be handed over."""
    return [name for name in environment if VARIABLE.fullmatch(name) and name not in _OF_A_TERMINAL | _OF_A_SHELL]


def hand_over(workspace: Workspace, instance: str, persons: Mapping[str, str], own: Mapping[str, str]) -> list[str]:
    """Put them in a file of the state folder. Returns the shell commands that take them from it, and delete it."""
    if not persons and not own:
        return []
    # What a terminal's shell lacks, its person has unset. A job with no terminal may never have had it.
    lines = [f"command unset ${OF_THE_FLEET}"] if "TERM" in persons else []
    # With `command`, a name that the shell keeps for itself does not end it.
    given = {name: persons[name] for name in names(persons)} | dict(own)
    lines += [shlex.join(("command", "export", f"{name}={value}")) for name, value in given.items()]
    folder = workspace.private / _FOLDER
    folder.write(instance, os.fsencode("\n".join((*lines, ":\n"))), sync=False)
    path = folder.path(instance)
    return [f"{shlex.join(('.', path))} 2>/dev/null", shlex.join(("/bin/rm", "-f", path))]


def remove_untaken(workspace: Workspace, now: float) -> None:
    """The files of launches that were cut short."""
    folder = workspace.private / _FOLDER
    for name in folder.names():
        with contextlib.suppress(FileNotFoundError):
            if now - os.path.getmtime(folder.path(name)) > _TAKEN_SECONDS:
                folder.remove(name)


def mark_as_own(variables: Iterable[str]) -> str:
    """The shell command that keeps these names from whatever the agent starts through the mesh."""
    return f'export {_OF_THIS_AGENT}="${_OF_THIS_AGENT} "{shlex.quote(" ".join(variables))}'


def without_own(environment: Mapping[str, str]) -> dict[str, str]:
    """A caller's variables, less those that were given to it alone. What it starts needs some PATH."""
    own = {_OF_THIS_AGENT, OF_THE_FLEET, *environment.get(_OF_THIS_AGENT, "").split()} - {"PATH"}
    return {name: value for name, value in environment.items() if name not in own}
