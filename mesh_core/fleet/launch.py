"""Starting an agent in a pane."""

import os
import re
import shlex
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mesh_core.base.errors import MeshError
from mesh_core.base.installation import own_module
from mesh_core.base.tmux import command, set_pane_options
from mesh_core.base.workspace import digest
from mesh_core.fleet import (
    accepted_flags,
    added_flags,
    channel_files,
    handed_variables,
    hook_files,
    kinds,
    launch_options,
    participation,
    primer,
    profile_instructions,
    relaunch,
    runtime_program,
    unasked,
    working_folder,
)
from mesh_core.fleet.environment import commands_folder, is_a_persons
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.kinds import Kind
from mesh_core.fleet.launch_options import fill as fill
from mesh_core.fleet.panes import OPTIONS, set_options
from mesh_core.fleet.runtime import Addition

_MAY_REOPEN = re.compile(r"-[cr]$|--(continue|resume|session|fork)|(resume|fork)$")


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
    persons_variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # if a person opens it
    added: tuple[str, ...] = ()  # the names of the flags that only the mesh gave
    has_hooks: bool = False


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
    own = runtime_program.command(kind.runtime, environment.get("PATH", os.defpath), fleet.workspace.root)
    place, users_flags = _working_folder(fleet, kind, folder), (*own[1:], *kind.flags, *flags)
    if kind.instructions:
        given = [
            addition
            for addition in kind.runtime.additions
            if launch_options.resolve(addition, users_flags, place, environment) is not None
        ]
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
    persons_variables = environment if is_a_persons() else {}
    runtime, instance, environment = kind.runtime, instance or os.urandom(6).hex(), environment | kind.variables
    path, root = environment.get("PATH", os.defpath), fleet.workspace.root
    own, place = runtime_program.command(runtime, path, root), _working_folder(fleet, kind, folder, worktree)
    resumes = bool(runtime.resume_flags and relaunch.CONVERSATION.fullmatch(conversation))
    conversation = conversation if resumes else str(uuid.uuid4())
    address = _address_mark(instance)
    values: dict[str, object] = {
        **placeholders(fleet),
        "address": address,
        "primer": primer.for_agent(runtime.tool, role, address, kind.instructions),
        "signal": hook_files.signal_program(fleet.workspace),
        "conversation": conversation,
        **launch_options.caller("AGENT_MESH_INSTANCE", instance),
    }
    theirs, additions = fill((*kind.flags, *flags), {"address": address}), runtime.additions
    after: tuple[str, ...] = ()  # the mesh's flags that follow the user's
    if place != root:
        taken, instead = launch_options.away_from_the_root(runtime, (*own[1:], *theirs), place, environment)
        after, additions = fill(taken, values), (*additions, *instead)
    after += fill(runtime.resume_flags, values) if resumes else ()
    last = (*theirs, *after)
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
        added += fill(wiring.flags, values | {"channel": channel})
        defaults += fill(wiring.variables, values | {"channel": channel})
    before = (*fill(runtime.mesh_flags, values), *unasked.flags(runtime.allow_flags), *added)
    lacked = accepted_flags.judge(own, added_flags.optional(runtime, (*before, *after)), root, environment).lacked
    before, after = accepted_flags.without(before, lacked), accepted_flags.without(after, lacked)
    wrapper = own_module(wiring.wrapper, channel) if wiring and wiring.wrapper else []
    argv = (*wrapper, *fill(own, {"address": address}), *before, *theirs, *after)
    their_names = accepted_flags.names((*own, *theirs))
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
        kind,
        instance,
        place,
        argv,
        variables,
        tuple(defaults),
        tuple(flags),
        named,
        bool(wiring),
        reopens,
        folder,
        persons_variables,
        added=tuple(name for name in accepted_flags.names((*before, *after)) if name not in their_names),
        has_hooks=any(str(values["signal"]) in word for word in (*argv, *variables, *defaults)),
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
    stamps["hooks"] = "1" if launch.has_hooks else ""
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
        command("set-option", "-pq", "-t", pane, "allow-set-title", "on"),  # titles say who is busy
        command("respawn-pane", "-k", "-t", pane, "/bin/sh", "-c", script),
        *set_options(pane, stamps),
        *set_pane_options(pane, **{added_flags.OPTION: " ".join(launch.added)}),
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
        return f'{{ [ -n "${name}" ] || {{ {line("export", variable)}; {handed_variables.mark_as_own([name])}; }}; }}'

    own_names = [*launch.kind.variables, *(variable.partition("=")[0] for variable in launch.variables)]
    steps = handed_variables.hand_over(
        fleet.workspace, launch.instance, launch.persons_variables, launch.kind.variables
    )
    steps.append(handed_variables.mark_as_own(own_names))
    steps.append(line("cd", launch.folder))
    if launch.chosen_folder or launch.kind.folder:  # a link may have taken its place since it was checked
        steps.append(f'[ "$(pwd -P)" = {line(launch.folder)} ]')
    steps += [line("export", *launch.variables), *map(unless_set, launch.defaults)]
    return " && ".join((*steps, line("exec", *launch.argv)))
