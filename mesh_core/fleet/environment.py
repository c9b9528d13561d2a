"""The environment that agents start in, and the mesh's commands on their PATH."""

import functools
import os
import pwd
import shlex
import subprocess

from mesh_core.base import fleet_file, programs
from mesh_core.base.files import encode
from mesh_core.base.installation import own_command
from mesh_core.base.programs import with_trusted_first
from mesh_core.base.tmux import environment_is_bare
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.fleet import Fleet

# These say who the caller is. An agent that inherited them would pass for the caller.
_CALLER = (
    "TMUX",
    "TMUX_PANE",
    "AGENT_MESH_INSTANCE",
    "AGENT_MESH_RUN",
    "AGENT_MESH_SIGNAL",
    "AGENT_MESH_PRIMER",
    "AGENT_MESH_RELAYED",
    "AGENT_MESH_WORKSPACE",
)
_LOGIN_SECONDS = 15


def user_environment(workspace: Workspace) -> dict[str, str]:
    """The caller's own, or under cron what the user's login shell would give."""
    environment = dict(os.environ)
    if environment.get("SHELL"):
        environment["SHELL"] = _trusted_shell(environment["SHELL"], workspace)
    if environment_is_bare():
        known = fleet_file.recall(workspace.private)
        environment |= _login_environment(_trusted_shell(known.shell, workspace))
        environment["PATH"] = os.pathsep.join(filter(None, (known.path, environment.get("PATH"))))
    elif "AGENT_MESH_INSTANCE" not in environment:
        fleet_file.remember(workspace, shell=environment.get("SHELL", ""), path=environment.get("PATH", ""))
    if "AGENT_MESH_INSTANCE" in environment or "AGENT_MESH_RUN" in environment:  # as through the relay, or MCP
        environment = with_trusted_first(environment, workspace.root)
    locale = environment.get("LC_ALL") or environment.get("LC_CTYPE") or environment.get("LANG", "")
    if "utf" not in locale.lower():  # agents draw, and messages hold, more than ASCII
        environment.pop("LC_ALL", None)
        environment["LC_CTYPE"] = "C.UTF-8"
    return {name: value for name, value in environment.items() if name not in _CALLER}


def _trusted_shell(shell: str, workspace: Workspace) -> str:
    """A project's environment may bring a shell of its own, which tmux would run for every window."""
    found = programs.find_trusted(shell, os.environ.get("PATH", os.defpath), workspace.root)
    return found or _account_shell()


def _account_shell() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:  # a container's user may have no account
        return "/bin/sh"


@functools.cache
def _login_environment(shell: str) -> dict[str, str]:
    # Interactive too, since that is where most people set PATH. The mark parts us from what profiles print.
    mark = os.urandom(8).hex()
    try:
        printed = subprocess.run(
            [shell, "-l", "-i", "-c", f"printf {mark}; /usr/bin/env -0"],
            env={name: value for name, value in os.environ.items() if name != "LC_ALL"} | {"SHELL": shell},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            timeout=_LOGIN_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return {}  # the remembered PATH still finds the programs
    pairs = (entry.partition("=") for entry in os.fsdecode(printed).rpartition(mark)[2].split("\0"))
    return {name: value for name, equals, value in pairs if equals and name not in ("PWD", "OLDPWD", "SHLVL", "_")}


def commands_folder(fleet: Fleet) -> str:
    """A folder of the mesh's commands, tied to this workspace, that is safe to put on an agent's PATH.

    The installation's own folder is not: it would bring its `python` along.
    """
    folder = fleet.workspace.private / programs.COMMANDS
    for name, command in {"agent-mesh": "", **fleet.catalog.short_forms}.items():
        run = shlex.join(own_command(*command.split()))
        script = encode(f'#!/bin/sh\nAGENT_MESH_WORKSPACE={shlex.quote(fleet.workspace.root)} exec {run} "$@"\n')
        folder.write_if_different(name, script, 0o700)
    return folder.path()
