"""Fitting the mesh's flags for a headless run to the installed release and to the user's settings.

The dispatcher starts these runs, so the program is asked on a thread.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from mesh_core.base.background import Background
from mesh_core.base.settings import Headless, Isolation
from mesh_core.fleet import accepted_flags, added_flags, launch_options, runtime_program
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.runtime import AgentSpec

_FRESH_SECONDS = 5.0


@dataclass(frozen=True)
class _Answer:
    lacked: tuple[str, ...]
    at: float


_asked: dict[str, Background[_Answer]] = {}  # by runtime


def is_ready(fleet: Fleet, settings: Headless) -> bool:
    """Whether it is known which flags to drop. If not, the dispatcher is woken when it is."""
    runtime = fleet.runtimes.get(settings.runtime)
    if not runtime or not _needs_asking(runtime, settings):
        return True
    asked = _asked.get(runtime.tool)
    if not asked or (asked.has_ended and time.monotonic() - asked.result().at > _FRESH_SECONDS):
        _asked[runtime.tool] = Background(fleet.workspace, lambda: _ask(fleet, runtime))
    return _asked[runtime.tool].has_ended


def fitted(
    fleet: Fleet,
    settings: Headless,
    templates: Sequence[str],
    values: Mapping[str, object],
    run: str,
    folder: str,
    environment: Mapping[str, str],
) -> tuple[str, ...]:
    """The additions for a run, then the mesh's `templates`, filled in, less the optional flags that are lacked."""
    runtime = fleet.runtime(settings.runtime)
    asked = _asked.get(runtime.tool) if _needs_asking(runtime, settings) else None
    lacked = asked.result().lacked if asked and asked.has_ended else ()
    theirs, caller = (*runtime.flags, *settings.flags), launch_options.caller("AGENT_MESH_RUN", run)
    added: list[str] = []
    for addition in runtime.additions if _runs_on_this_system(settings) else ():
        if addition.in_runs and (more := launch_options.resolve(addition, theirs, folder, environment)) is not None:
            added += launch_options.fill(addition.flags, {**values, **caller, **more})
    return *added, *launch_options.fill(accepted_flags.without(templates, lacked, _subcommands(runtime)), values)


def _runs_on_this_system(settings: Headless) -> bool:
    return settings.isolation in (Isolation.NONE, Isolation.BUBBLEWRAP)


def _needs_asking(runtime: AgentSpec, settings: Headless) -> bool:
    return _runs_on_this_system(settings) and bool(added_flags.optional(runtime, _all_words(runtime)))


def _all_words(runtime: AgentSpec) -> tuple[str, ...]:
    return *runtime.edit_flags, *runtime.headless_flags, *runtime.headless_output.flags


def _subcommands(runtime: AgentSpec) -> list[str]:
    return list(takewhile(str.isalpha, runtime.headless_flags))


def _ask(fleet: Fleet, runtime: AgentSpec) -> _Answer:
    root = fleet.workspace.root
    try:
        environment = user_environment(fleet.workspace)
        program = runtime_program.command(runtime, environment.get("PATH", ""), root)
        flags = added_flags.optional(runtime, _all_words(runtime))
        lacked = accepted_flags.judge(program, flags, root, environment, _subcommands(runtime)).lacked
    except (runtime_program.NotInstalled, OSError):  # the run reports that; a workspace's own copy is never asked
        lacked = ()
    return _Answer(lacked, time.monotonic())
