"""Finding and showing a team, merging its work, and stopping it."""

import contextlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from mesh_core.api import dispatching, plan_lookup, team_lock
from mesh_core.api.handle import Mesh
from mesh_core.api.overview import Glance, Overview
from mesh_core.api.person import is_a_person
from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.fleet import addresses, later_keys, teams
from mesh_core.fleet.teams import Standing, Team
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans import actions, report, step_actions
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Phase
from mesh_core.work.plans.step import StepStatus
from mesh_core.work.teams import diff as diffing
from mesh_core.work.teams import merge as merging
from mesh_core.work.teams import sources, worktrees
from mesh_core.work.teams import stop as stopping
from mesh_core.work.teams.clear_away import Cleared
from mesh_core.work.teams.remote.workers import RemoteWorkers

Tell = Callable[[str], None]  # is given each line for a person, as it comes


@dataclass(frozen=True)
class TeamReport:
    team: Team
    glance: Glance
    plan: dict[str, Any] | None  # its form in JSON, once it is stored
    start: teams.Start | None  # if it has worktrees

    @property
    def phase(self) -> Phase:
        return Phase(self.plan["phase"]) if self.plan else Phase.PLAN

    def describe(self) -> dict[str, Any]:
        rows = self.glance.rows
        leader = next((row.agent.id for row in rows if row.leads), OPERATOR)
        policy = later_keys.only_if_set(asdict(self.team.policy), "leader_profile")
        return {
            "name": self.team.name,
            "phase": self.phase,
            "standing": self.team.standing,
            "policy": policy | {"allow_edits": bool(self.start and self.start.allow_edits)},
            "started_from": self.start and {"tree": self.start.checkout.tree, "branch": self.start.branch or None},
            "leader": {"id": leader, "pane": self.team.leader_pane or None},
            "workers": [row.describe() for row in rows if row.worker],
            "plan": self.plan,
            "overview": self.glance.describe(),
        }


def find(mesh: Mesh, name: str | None = None) -> Team:
    """With no name: the caller's team, or the only one."""
    workspace = mesh.workspace
    if name:
        return teams.get(workspace, addresses.pick(name, teams.names(workspace)) or name)
    if own := plan_lookup.own_team(mesh):
        return own
    may_be_running = [*(team.name for team in teams.running(workspace)), *teams.unreadable(workspace)]
    known = may_be_running or teams.names(workspace)
    if not known:
        raise MeshError("there is no team. To start one: mesh-team start NAME --workers codex,claude")
    if len(known) > 1:
        raise MeshError(f"there are several teams. Name one: {', '.join(known)}.")
    return teams.get(workspace, known[0])


def status(mesh: Mesh, team: Team, has_waited: bool = False) -> TeamReport:
    """To a caller that has waited for the end, this report takes the place of the end's notice."""
    team = teams.find(mesh.workspace, team.name) or team
    glance = Overview(mesh).look(team)
    plan = None
    if glance.plans:
        (journal := Journal(mesh.workspace, team.plan)).read()
        plan = report.describe(journal, mesh.store)
        notice = mesh.store.find(journal.plan.header.notice)
        if has_waited and notice and notice.is_unread and mesh.caller.is_operator:
            glance = replace(glance, inbox=glance.inbox - 1)
    start = teams.start_of(mesh.workspace, team.name) if team.policy.worktrees else None
    return TeamReport(team, glance, plan, start)


def workers_on_remotes(mesh: Mesh, team: Team, tell: Tell) -> RemoteWorkers:
    return RemoteWorkers(mesh.workspace, team, partial(dispatching.start, mesh), tell)


def diff(mesh: Mesh, team: Team, step: str | None = None, tell: Tell = lambda _: None) -> list[diffing.Diff]:
    if not mesh.workspace.private.is_writable():
        raise MeshError("a team's diff cannot be made in a sandbox. Use the team_diff tool, or a terminal.")
    plan = Journal(mesh.workspace, team.plan).read()
    if step not in {completed.id for completed in plan.listed(StepStatus.COMPLETED)}:
        workers_on_remotes(mesh, team, tell).bring_home()
    is_the_teams_name = step == team.name and step not in plan.steps  # as the other actions take it in this place
    if step is None or is_the_teams_name:
        return diffing.of_team(mesh.workspace, team, plan)
    return [diffing.of_step(mesh.workspace, team, plan, step_actions.named(plan, step))]


def has_work_to_merge(mesh: Mesh, team: Team) -> bool | None:
    """None if git cannot be asked, as from a sandbox."""
    if not mesh.workspace.private.is_writable():
        return None
    with contextlib.suppress(MeshError, OSError):
        trees = worktrees.Trees(mesh.workspace, team)
        return bool(sources.unmerged(trees, sources.plan_of(trees), trees.target()))
    return None


def merge(mesh: Mesh, team: Team, tell: Tell) -> merging.Merge:
    """Merge all of its finished work, or none. Raises merge.Conflicted."""
    with team_lock.for_a_change(mesh, team.name):
        workers_on_remotes(mesh, team, tell).bring_home()
        try:
            return merging.merge(mesh.workspace, team, tell)
        except merging.Conflicted as error:
            conflict, step = error.conflict, ""
            if teams.get(mesh.workspace, team.name).standing is Standing.RUNNING:
                step = actions.hand_over_conflict(Journal(mesh.workspace, team.plan), mesh.store, conflict)
                dispatching.nudge(mesh)
            raise merging.Conflicted(conflict, step) from None


def stop(mesh: Mesh, team: Team, discard: bool = False, tell: Tell = lambda _: None) -> Cleared:
    with team_lock.for_a_change(mesh, team.name):
        if discard and not is_a_person(mesh):
            raise MeshError("only a person may discard a team's work; nothing was done. Drop --discard.")
        team = teams.get(mesh.workspace, team.name)
        remote_workers = workers_on_remotes(mesh, team, tell)
        cleared = stopping.stop(mesh.fleet, team, mesh.store, remote_workers, mesh.fleet.tmux.own_pane, discard)
    bus.wake(mesh.workspace)
    return cleared
