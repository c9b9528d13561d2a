"""The environment that agents start in, and the mesh's commands on their PATH."""

import os
import pwd
import shlex
import sys

from mesh_core.base import asking, fleet_file, programs, system
from mesh_core.base.background import Background
from mesh_core.base.files import encode
from mesh_core.base.installation import own_command
from mesh_core.base.programs import with_trusted_first
from mesh_core.base.tmux import BARE, environment_is_bare, for_any_shell
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import agent_only, handed_variables
from mesh_core.fleet.fleet import Fleet

FOR_A_PLAN = "AGENT_MESH_FOR_A_PLAN"  # set where the dispatcher opens an agent
# With the marks in `agent_only`, these say who the caller is. An agent that inherited them would pass for it.
_CALLER = (
    "TMUX",
    "TMUX_PANE",
    "AGENT_MESH_CHANNEL",
    "AGENT_MESH_NAME",
    "AGENT_MESH_SIGNAL",
    "AGENT_MESH_PRIMER",
    "AGENT_MESH_WORKSPACE",
    FOR_A_PLAN,
    BARE,
)
# An older macOS has no `env -0`.
_PRINT_VARIABLES = 'import os, sys; sys.stdout.buffer.write(bytes(1).join(map(b"=".join, os.environb.items())))'

_login_shells: dict[str, Background[dict[str, str]]] = {}


def user_environment(workspace: Workspace) -> dict[str, str]:
    """The caller's own, or under cron what the user's login shell would give. That may take seconds."""
    if not environment_is_bare():
        return callers_environment(workspace)
    environment = _own_environment(workspace) | _login_shell(workspace).result()
    remembered_path = fleet_file.recall(workspace.private).path
    environment["PATH"] = os.pathsep.join(filter(None, (remembered_path, environment.get("PATH"))))
    return _for_an_agent(environment, workspace)


def is_a_persons() -> bool:
    """Whether the caller's variables are a person's choice. For anyone else, a new agent has the fleet's."""
    return not (environment_is_bare() or agent_only.is_an_agents(os.environ) or FOR_A_PLAN in os.environ)


def is_ready(workspace: Workspace) -> bool:
    """Whether `user_environment` would return at once. If not, the dispatcher is woken when it would."""
    return not environment_is_bare() or _login_shell(workspace).has_ended


def callers_environment(workspace: Workspace) -> dict[str, str]:
    """With no login shell asked. A person's shell and PATH are remembered for cron."""
    environment = _own_environment(workspace)
    if not environment_is_bare() and "AGENT_MESH_INSTANCE" not in os.environ:
        fleet_file.remember(workspace, shell=environment.get("SHELL", ""), path=environment.get("PATH", ""))
    return _for_an_agent(environment, workspace)


def _own_environment(workspace: Workspace) -> dict[str, str]:
    environment = handed_variables.without_own(agent_only.without_them(os.environ))
    if environment.get("SHELL"):
        environment["SHELL"] = _trusted_shell(environment["SHELL"], workspace)
    return environment


def _for_an_agent(environment: dict[str, str], workspace: Workspace) -> dict[str, str]:
    if "AGENT_MESH_INSTANCE" in os.environ or "AGENT_MESH_RUN" in os.environ:  # as from a sandbox, or by MCP
        environment = with_trusted_first(environment, workspace.root)
    locale = environment.get("LC_ALL") or environment.get("LC_CTYPE") or environment.get("LANG", "")
    if "utf" not in locale.lower():  # agents draw, and messages hold, more than ASCII
        environment.pop("LC_ALL", None)
        environment["LC_CTYPE"] = system.UTF8_LOCALE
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


def _login_shell(workspace: Workspace) -> Background[dict[str, str]]:
    """Each shell is asked once in a process's life."""
    shell = _trusted_shell(fleet_file.recall(workspace.private).shell, workspace)
    if shell not in _login_shells:
        _login_shells[shell] = Background(workspace, lambda: _login_environment(shell, workspace.root))
    return _login_shells[shell]


def _login_environment(shell: str, root: str) -> dict[str, str]:
    """Empty if the shell does not answer. The remembered PATH still finds the programs then."""
    printed = ask_interactively(shell, root, for_any_shell(sys.executable, "-I", "-S", "-c", _PRINT_VARIABLES), "-l")
    pairs = (entry.partition("=") for entry in printed.split("\0"))
    return {name: value for name, equals, value in pairs if equals and name not in ("PWD", "OLDPWD", "SHLVL", "_")}


def ask_interactively(shell: str, root: str, script: str, *flags: str) -> str:
    """What a script prints in an interactive shell, which is where most people set their PATH and their aliases."""
    mark = os.urandom(8).hex()  # it parts us from what the start-up files print
    environment = {name: value for name, value in agent_only.without_them(os.environ).items() if name != "LC_ALL"}
    # Many start-up files start tmux, and end with it, unless they seem to be inside it.
    environment |= {"SHELL": shell, "TMUX": f"{os.devnull},0,0"}
    argv = [shell, *flags, "-i", "-c", f"printf {mark}; {script}"]
    try:
        _, printed = asking.output(argv, root, environment, with_errors=False)
    except asking.Unanswered:
        return ""
    return os.fsdecode(printed).partition(mark)[2]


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
