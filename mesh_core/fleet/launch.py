"""Starting an agent in a pane."""

import os
import re
import shlex
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mesh_core.base import programs
from mesh_core.base.errors import MeshError
from mesh_core.base.installation import own_module
from mesh_core.base.tmux import command
from mesh_core.base.workspace import digest
from mesh_core.fleet import (
    channel_files,
    hook_files,
    kinds,
    launch_options,
    participation,
    primer,
    profile_instructions,
    profile_variables,
    relaunch,
    working_folder,
)
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.kinds import Kind
from mesh_core.fleet.launch_options import fill as fill
from mesh_core.fleet.panes import OPTIONS, set_options
from mesh_core.fleet.runtime import Addition, AgentSpec

_MAY_REOPEN = re.compile(r"-[cr]$|--(continue|resume|session|fork)|(resume|fork)$")


class NotInstalled(MeshError):
    pass


class InWorkspace(NotInstalled):
    """It is installed only where an agent could replace it."""

    def __init__(self, tool: str, name: str, path: str, command: Sequence[str]) -> None:
        self.why = programs.passed_over(name, path)
        setting = f"runtimes.{tool}.launch_command"
        self.fix = f"install {name} outside the project, or to trust that one, set {setting} to: {shlex.join(command)}"
        super().__init__(f"{tool} was not started: {self.why}. To go on, {self.fix}")


@dataclass(frozen=True)
class Launch:
    kind: Kind
    instance: str
    folder: str
    argv: tuple[str, ...]
    variables: tuple[str, ...]  # NAME=value
    defaults: tuple[str, ...] = ()  # the same, set only if the pane lacks them
    flags: tuple[str, ...] = ()  # the part of argv that the caller chose
    conversation: str = ""
    has_channel: bool = False
    reopens: bool = False  # an earlier conversation
    chosen_folder: str = ""  # by the caller, from the workspace's root


def program(runtime: AgentSpec, path: str, root: str = "") -> list[str]:
    """The runtime's command, with its program's full path. Give the workspace as `root` if it is to be run.

    A program in a workspace is taken only if the user's config gives its full path.
    """
    name, *arguments = shlex.split(runtime.launch_command)
    name = os.path.expanduser(name)
    if os.path.isabs(name) and programs.find_program(name, path):
        return [*_interpreter(runtime, name, path, root), name, *arguments]
    if "/" not in name and (found := programs.find_trusted(name, path, root)):
        return [*_interpreter(runtime, found, path, root), found, *arguments]
    if "/" not in name and (found := programs.find_program(name, path)):
        raise InWorkspace(runtime.tool, name, path, [found, *arguments])
    install = f"Install it ({runtime.install})" if runtime.install else "Install it"
    raise NotInstalled(
        f"{runtime.tool} is not installed: {name} is not on PATH. "
        f"{install}, or give its full path as runtimes.{runtime.tool}.launch_command in the config."
    )


def _interpreter(runtime: AgentSpec, script: str, path: str, root: str) -> list[str]:
    """What to put before a script whose `#!/usr/bin/env node` would find the workspace's `node`."""
    name, *arguments = programs.interpreter(script) or [""]
    first = programs.find_program(name, path)
    trusted = programs.find_trusted(name, path, root)
    if first and not trusted:
        raise InWorkspace(runtime.tool, name, path, [first, *arguments, script])
    has_relative_entry = not all(map(os.path.isabs, path.split(os.pathsep)))
    env_may_find_another = trusted != first or has_relative_entry
    return [trusted, *arguments] if trusted and env_may_find_another else []


def placeholders(fleet: Fleet) -> dict[str, str]:
    """Those that a headless run has too. What they name is there, and up to date, once this returns."""
    workspace = fleet.workspace
    return {
        "bin": commands_folder(fleet),
        "state": workspace.memory.path(),
        "hooks": hook_files.hooks_folder(workspace),
    }


def choices_digest(kind: Kind, flags: Sequence[str], folder: str = "") -> str:
    """What tells agents with the same flags, the config's included, and the same chosen folder from others."""
    all_flags = (*kind.flags, *flags)
    chosen = (all_flags, folder) if folder else all_flags
    return digest(repr(chosen))[:12] if chosen else ""


def check(
    fleet: Fleet, kind: Kind, environment: Mapping[str, str], flags: Sequence[str] = (), folder: str = ""
) -> None:
    """Raises if such an agent cannot be started. Unlike `prepare`, it writes nothing."""
    environment = {**environment, **kind.variables}
    own = program(kind.runtime, environment.get("PATH", os.defpath), fleet.workspace.root)
    place, users_flags = _working_folder(fleet, kind, folder), (*own[1:], *kind.flags, *flags)
    if kind.instructions:
        additions = kind.runtime.additions
        given = [one for one in additions if launch_options.resolve(one, users_flags, place, environment) is not None]
        profile_instructions.refuse_if_lost(kind, given, environment)


def _working_folder(fleet: Fleet, kind: Kind, folder: str, worktree: str = "") -> str:
    if not folder and not kind.folder:
        return worktree or fleet.workspace.root
    try:
        return working_folder.checked(fleet.workspace, folder or kind.folder, worktree)
    except MeshError as error:
        raise MeshError(str(error) if folder else f"profiles.{kind.name}.folder: {error}") from None


def _address_mark(instance: str) -> str:
    """Stands for `{address}` until `start` knows it. A user's text may hold that placeholder, but not this."""
    return f"<address of {instance}>"


def prepare(
    fleet: Fleet,
    kind: Kind,
    environment: dict[str, str],
    flags: Sequence[str] = (),
    role: str = "",
    instance: str = "",
    conversation: str = "",
    worktree: str = "",
    folder: str = "",
) -> Launch:
    """All that can go wrong before a pane is made.

    `role` is a sentence for the primer. `instance` and `conversation` bring an earlier agent back.
    With a `worktree`, the agent works there. `folder`, from the workspace's root, takes the place of its profile's.
    """
    runtime, instance, environment = kind.runtime, instance or os.urandom(6).hex(), environment | kind.variables
    path, root = environment.get("PATH", os.defpath), fleet.workspace.root
    own, place = program(runtime, path, root), _working_folder(fleet, kind, folder, worktree)
    resumes = bool(runtime.resume_flags and relaunch.CONVERSATION.fullmatch(conversation))
    conversation = conversation if resumes else str(uuid.uuid4())
    address = _address_mark(instance)
    values: dict[str, object] = {
        **placeholders(fleet),
        "address": address,
        "primer": primer.for_agent(runtime.tool, role, address, kind.instructions),
        "signal": hook_files.signal_program(fleet.workspace),
        "conversation": conversation,
    }
    last, additions = fill((*kind.flags, *flags), {"address": address}), runtime.additions
    if place != root:
        taken, instead = launch_options.away_from_the_root(runtime, (*own[1:], *last), place, environment)
        last, additions = (*last, *fill(taken, values)), (*additions, *instead)
    last += fill(runtime.resume_flags, values) if resumes else ()
    given: list[Addition] = []
    added: list[str] = []
    defaults: list[str] = []
    for addition in additions:
        if (more := launch_options.resolve(addition, (*own[1:], *last), place, environment)) is not None:
            given.append(addition)
            added += fill(addition.flags, values | more)
            defaults += fill(addition.variables, values | more)
    if kind.instructions:
        profile_instructions.refuse_if_lost(kind, given, environment)
    wiring = None if channel_files.why_none(runtime, fleet.workspace, environment) else runtime.channel
    channel = channel_files.set_up(fleet.workspace, instance, wiring) if wiring else ""
    if wiring:
        own = [*own_module(wiring.wrapper, channel), *own] if wiring.wrapper else own
        added += fill(wiring.flags, values | {"channel": channel})
        defaults += fill(wiring.variables, values | {"channel": channel})
    argv = (*fill(own, {"address": address}), *fill(runtime.mesh_flags, values), *added, *last)
    variables = (
        f"PATH={values['bin']}{os.pathsep}{path}",
        f"AGENT_MESH_WORKSPACE={root}",
        f"AGENT_MESH_INSTANCE={instance}",
        f"AGENT_MESH_CHANNEL={channel}",
        *fill(runtime.mesh_variables, values),
    )
    named = conversation if any(conversation in word for word in argv) else ""  # else a signal may name it
    reopens = resumes or any(map(_MAY_REOPEN.match, last))
    return Launch(
        kind, instance, place, argv, variables, tuple(defaults), tuple(flags), named, bool(wiring), reopens, folder
    )


def start(
    fleet: Fleet,
    pane: str,
    launch: Launch,
    ordinal: int,
    window: str = "",
    *,
    team: str = "",
    name: str = "",
    part: str = "",
    handed: str = "",
) -> None:
    """Replace a pane's placeholder with the agent, and stamp the pane, in one step.

    The shell replaces itself, so nothing is left to run a message once the agent ends. Until the agent
    is ready its pane outlives it, so that a crash can be read. The keywords set the pane options of those names.
    """
    kind, tool = launch.kind, launch.kind.runtime.tool
    stands_for_its_profile = bool(team or kinds.profile_at(name, [kind.name]))
    stamps = dict.fromkeys(OPTIONS, "")
    stamps |= {"instance": launch.instance, "tool": tool, "ordinal": str(ordinal), "launched": f"{time.time()}"}
    stamps |= {"flags": choices_digest(kind, launch.flags, launch.chosen_folder), "handed": handed}
    stamps |= {"profile": kind.stamp if stands_for_its_profile else "", "account": kind.account}
    stamps |= {"team": team, "name": name, "part": part, "channel": "1" if launch.has_channel else ""}
    if not launch.reopens:
        stamps |= participation.NOBODY
    elif participation.had_chatted(fleet.workspace, launch.instance):
        stamps |= participation.CHATTED
    script = _script(fleet, launch, address=name or f"{tool}-{ordinal}")
    name_the_window = [
        command("rename-window", "-t", pane, window),
        command("set-option", "-w", "-t", pane, "allow-rename", "off"),
    ]
    fleet.tmux.run(
        command("set-option", "-p", "-t", pane, "remain-on-exit", "on"),
        command("set-option", "-pq", "-t", pane, "remain-on-exit-format", ""),  # it would scroll a line away
        command("respawn-pane", "-k", "-t", pane, "/bin/sh", "-c", script),
        *set_options(pane, stamps),
        command("set-option", "-p", "-F", "-t", pane, "@mesh_pid", "#{pane_pid}"),
        *(name_the_window if window else []),
    )
    if not team:
        member = relaunch.Member(
            launch.instance,
            tool,
            ordinal,
            launch.flags,
            launch.conversation,
            launched=time.time(),
            name=name,
            profile=kind.name if kind.profile else "",
            folder=launch.chosen_folder,
        )
        relaunch.add(fleet.workspace, member)


def _script(fleet: Fleet, launch: Launch, address: str) -> str:
    def line(*words: str) -> str:
        return shlex.join(word.replace(_address_mark(launch.instance), address) for word in words)

    def unless_set(variable: str) -> str:
        name = variable.partition("=")[0]
        return f'{{ [ -n "${name}" ] || {line("export", variable)}; }}'

    steps = [*profile_variables.hand_over(fleet.workspace, launch.instance, launch.kind.variables)]
    steps.append(line("cd", launch.folder))
    if launch.chosen_folder or launch.kind.folder:  # a link may have taken its place since it was checked
        steps.append(f'[ "$(pwd -P)" = {line(launch.folder)} ]')
    steps += [line("export", *launch.variables), *map(unless_set, launch.defaults)]
    return " && ".join((*steps, line("exec", *launch.argv)))
