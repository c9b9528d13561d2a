"""Keeping a workspace in order: the fleet's health, stale agents and old notes."""

import time
from dataclasses import dataclass

from mesh_core.api import looking
from mesh_core.api.handle import Mesh
from mesh_core.base import clock
from mesh_core.fleet import capacity, registry, runtime_program, start_up
from mesh_core.fleet.desktop_session import KeychainShut
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.states import State
from mesh_core.mail import history

_HEALTHY = (State.IDLE, State.BUSY, State.DRAFT)
_OVERDUE_NAMED = 10
_SECONDS_A_DAY = 86400


@dataclass(frozen=True)
class Health:
    configured: int  # agents that run, or should
    ok: int
    pending: int  # messages that are overdue
    problems: tuple[str, ...]
    notices: tuple[str, ...]  # of runtimes in the default fleet that are not installed


@dataclass(frozen=True)
class Stale:
    ids: tuple[str, ...]
    reused_ids: frozenset[str]  # those that a living agent has by now
    backup: str | None  # of the registry, if they were forgotten


@dataclass(frozen=True)
class OldNotes:
    ids: tuple[str, ...]
    archive: str


def smoke(mesh: Mesh, every_runtime: bool = False, grace_seconds: float = 0.0) -> Health:
    """Top up the default fleet, and check it. Mail that is younger than the grace is forgiven."""
    fleet = mesh.fleet
    extra = [tool for tool in fleet.runtimes if every_runtime and tool not in fleet.default_tools]
    try:
        started, failures = capacity.top_up(fleet, (*fleet.default_tools, *extra))
    except KeychainShut as error:
        return Health(configured=len(fleet.default_tools), ok=0, pending=0, problems=(str(error),), notices=())
    unready = start_up.wait_until_ready(fleet, started)
    view = looking.look(mesh)

    not_installed = {
        tool: str(error) for tool, error in failures.items() if isinstance(error, runtime_program.NotInstalled)
    }
    absent = [str(error) for tool, error in failures.items() if tool not in not_installed]
    absent += [problem for instance, problem in unready.items() if not view.instance(instance)]
    unwell = [f"{agent.id} is {agent.state}: {agent.reason}" for agent in view.agents if agent.state not in _HEALTHY]
    overdue = [message for message in mesh.store.queued() if time.time() - clock.seconds(message.sent) >= grace_seconds]
    late = (f"{mail.id} to {mail.to} is {mail.status}: {mail.reason}" for mail in overdue[:_OVERDUE_NAMED])
    return Health(
        configured=len(view.agents) + len(absent),
        ok=len(view.agents) - len(unwell),
        pending=len(overdue),
        problems=(*absent, *unwell, *late),
        notices=tuple(notice for tool, notice in not_installed.items() if tool not in extra),
    )


def prune_agents(mesh: Mesh, apply: bool) -> Stale:
    """The agents that have no pane. With `apply`, they are forgotten."""
    living = {agent.id for agent in discover(mesh.fleet).agents}
    stale, backup = registry.prune(mesh.workspace, apply)
    ids = tuple(record.id for record in stale)
    return Stale(ids, frozenset(living.intersection(ids)), backup)


def prune_notes(mesh: Mesh, days: float, apply: bool) -> OldNotes:
    """The messages that finished this long ago. With `apply`, their notes are archived."""
    old = history.old_messages(mesh.store, clock.stamp(max(time.time() - days * _SECONDS_A_DAY, 0)))
    if apply:
        history.archive(mesh.workspace, old)
    return OldNotes(tuple(old), mesh.workspace.archive.path())
