"""Starting, showing, merging and stopping teams."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from mesh_core.api import dispatching, plan_lookup, plans, posting
from mesh_core.api.handle import Mesh
from mesh_core.api.overview import Glance, Overview
from mesh_core.api.person import is_a_person
from mesh_core.api.plans import PlanText
from mesh_core.base import bus, polling
from mesh_core.base.errors import MeshError, Unreachable, UsageError
from mesh_core.base.files import Descriptor
from mesh_core.delivery.headless.command import edit_flags_on_offer
from mesh_core.fleet import addresses, later_keys, teams
from mesh_core.fleet.discovery import View
from mesh_core.fleet.origin import OriginKind
from mesh_core.fleet.panes import last_lines, list_panes
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import LEADER, Policy, Standing, Team
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans import actions, report, step_actions
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Phase, Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import StepStatus
from mesh_core.work.plans.terms import TrustedCommands
from mesh_core.work.teams import diff as diffing
from mesh_core.work.teams import files, sources, worker_list, worktrees
from mesh_core.work.teams import merge as merging
from mesh_core.work.teams import start as starting
from mesh_core.work.teams import stop as stopping
from mesh_core.work.teams.address_rules import why_commands_are_needed
from mesh_core.work.teams.assign import TeamAssigner
from mesh_core.work.teams.clear_away import Cleared
from mesh_core.work.teams.remote.workers import RemoteWorkers

_DIALOG_LINES = 15
_LOCK_SECONDS = 30

Tell = Callable[[str], None]  # is given each line for a person, as it comes


@dataclass(frozen=True)
class NewTeam:
    name: str
    workers: str  # TOOL[:ROLE],... or a count
    worktrees: bool = False
    headless: bool = False
    leader_tool: str = ""  # by default the caller leads
    plan: PlanText | None = None
    plan_path: str = ""  # a file that need not be committed
    allow_edits: bool = False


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


@dataclass(frozen=True)
class Resumed:
    team: Team
    problems: tuple[str, ...]  # with each agent that did not come back; the others go on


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


def start(mesh: Mesh, new: NewTeam, tell: Tell) -> Team:
    """If this fails or is interrupted, the team is rolled back."""
    fleet, workspace = mesh.fleet, mesh.workspace
    if not teams.NAME.fullmatch(new.name):
        raise UsageError(f"{new.name!r:.80} cannot be a team's name. Use up to 32 letters, digits, '_' and '-'.")
    policy = Policy(new.worktrees, new.headless)
    if new.leader_tool:
        leader = fleet.kind(new.leader_tool)
        policy = replace(policy, leader_tool=leader.runtime.tool, leader_profile=leader.name if leader.profile else "")
    _refuse_needless_edits(mesh, new)
    workers = worker_list.workers(fleet, new.name, new.workers, policy, os.environ)
    team = Team(new.name, journals.new_id(workspace), workers, policy)
    assigner = TeamAssigner(fleet, Plan(team.plan, TrustedCommands(team=team.name)), team)
    parsed = plans.parse(mesh, new.plan, assigner) if new.plan else ParsedPlan()
    posting.check_bus(mesh)
    with _lock_for_a_change(mesh, team.name):
        origin = None
        if policy.worktrees:
            origin = worktrees.starting_point(workspace, os.getcwd(), new.plan_path, new.allow_edits)
        starting.refuse_if_taken(fleet, team, origin)
        starting.refuse_unless_installed(fleet, team)
        _remote_workers(mesh, team, tell).refuse_unless_hosted(partial(why_commands_are_needed, team, parsed))
        team = starting.start(fleet, team, origin, parsed, _as_starter(mesh, tell))
    mesh.stored_plan = lambda: team.plan
    dispatching.start(mesh)
    for notice in _start_notices(mesh, team, origin, parsed):
        tell(notice)
    if not new.plan and not policy.leader_tool:
        tell(files.for_leader(team))
    if team.window and not fleet.tmux.own_pane:
        _say_where_to_watch(mesh, team, tell)
    return team


def _remote_workers(mesh: Mesh, team: Team, tell: Tell) -> RemoteWorkers:
    return RemoteWorkers(mesh.workspace, team, partial(dispatching.start, mesh), tell)


def _say_where_to_watch(mesh: Mesh, team: Team, tell: Tell) -> None:
    with contextlib.suppress(Unreachable):
        panes = list_panes(mesh.fleet.tmux).panes
        if pane := next((pane for pane in panes if pane.formats["window_id"] == team.window), None):
            window = f"{pane.position[0]} ({pane.formats['window_name']})"
            tell(f"to watch, enter the fleet with ta, and go to window {window}.")


def _refuse_needless_edits(mesh: Mesh, new: NewTeam) -> None:
    if new.allow_edits and not (new.headless and new.worktrees):
        raise UsageError(
            "--allow-edits is for headless workers in worktrees. Add --headless and --worktree, or drop it."
        )
    if new.allow_edits and not is_a_person(mesh):
        raise MeshError("only a person may give --allow-edits; no team was started. Drop it, or ask a person.")


def _start_notices(mesh: Mesh, team: Team, origin: teams.Start | None, parsed: ParsedPlan) -> Iterator[str]:
    if origin:
        where = f"{origin.branch or 'a detached HEAD'}, in {origin.checkout.tree}"
        yield f"the workers start from {where}, and their work will be merged there."
    elif parsed.setup:
        yield "the plan's setup is for worktrees, so it was not run: the workers use your own tree."
    tools = dict.fromkeys(worker.tool for worker in team.workers)
    unable = [tool for tool in tools if edit_flags_on_offer(mesh.fleet.runtime(tool))] if team.policy.headless else []
    if unable and not (origin and origin.allow_edits):
        yield (
            f"headless {' and '.join(unable)} workers cannot edit files, unless their own settings let them. "
            "To let them edit their worktrees, stop the team and start it with "
            f"{'' if origin else '--worktree '}--allow-edits."
        )


def resume(mesh: Mesh, team: Team, tell: Tell) -> Resumed:
    """Start again whatever of a team is missing."""
    with _lock_for_a_change(mesh, team.name):
        team, problems = starting.resume(mesh.fleet, teams.get(mesh.workspace, team.name), _as_starter(mesh, tell))
    mesh.stored_plan = lambda: team.plan
    dispatching.start(mesh)
    return Resumed(team, tuple(problems))


def diff(mesh: Mesh, team: Team, step: str | None = None, tell: Tell = lambda _: None) -> list[diffing.Diff]:
    if not mesh.workspace.private.is_writable():
        raise MeshError("a team's diff cannot be made in a sandbox. Use the team_diff tool, or a terminal.")
    plan = Journal(mesh.workspace, team.plan).read()
    if step not in {completed.id for completed in plan.listed(StepStatus.COMPLETED)}:
        _remote_workers(mesh, team, tell).bring_home()
    if step is None or (step == team.name and step not in plan.steps):  # the other commands take its name so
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
    with _lock_for_a_change(mesh, team.name):
        _remote_workers(mesh, team, tell).bring_home()
        try:
            return merging.merge(mesh.workspace, team, tell)
        except merging.Conflicted as error:
            conflict, step = error.conflict, ""
            if teams.get(mesh.workspace, team.name).standing is Standing.RUNNING:
                step = actions.hand_over_conflict(Journal(mesh.workspace, team.plan), mesh.store, conflict)
                dispatching.nudge(mesh)
            raise merging.Conflicted(conflict, step) from None


def stop(mesh: Mesh, team: Team, discard: bool = False, tell: Tell = lambda _: None) -> Cleared:
    with _lock_for_a_change(mesh, team.name):
        if discard and not is_a_person(mesh):
            raise MeshError("only a person may discard a team's work; nothing was done. Drop --discard.")
        team = teams.get(mesh.workspace, team.name)
        remote_workers = _remote_workers(mesh, team, tell)
        cleared = stopping.stop(mesh.fleet, team, mesh.store, remote_workers, mesh.fleet.tmux.own_pane, discard)
    bus.wake(mesh.workspace)
    return cleared


def _lock_for_a_change(mesh: Mesh, name: str) -> Descriptor:
    """One caller changes a team at a time, and neither a sandbox nor a worker may."""
    if not mesh.workspace.private.is_writable():
        raise MeshError("a team cannot be changed from a sandbox; nothing was done. Run this at a terminal.")
    if worker := _calling_worker(mesh):
        raise MeshError(f"{worker} is a worker; nothing was done. Ask the leader: mesh-send leader '...'")
    for _ in polling.watch(_LOCK_SECONDS):
        with contextlib.suppress(BlockingIOError):
            return files.lock(mesh.workspace, name)
    raise MeshError(
        f"another command has been changing team {name} for {_LOCK_SECONDS} s; nothing was done. "
        "Let it finish, or end it, and run this again."
    )


def _calling_worker(mesh: Mesh) -> str:
    """The caller's id, if it is a worker of any team, in a pane or headless."""
    agent, origin = mesh.caller.agent, mesh.caller.origin
    if agent:
        return agent.id if agent.team and agent.id != f"{agent.team}-{LEADER}" else ""
    request = mesh.store.find(origin.detail) if origin.kind is OriginKind.RUN else None
    return request.to if request and teams.headless_worker(mesh.workspace, request.to) else ""


def _as_starter(mesh: Mesh, tell: Tell) -> starting.Caller:
    told: dict[str, State] = {}  # by instance

    def on_look(view: View, instances: Collection[str]) -> None:
        for agent in view.agents:
            if agent.instance not in instances or told.get(agent.instance) is agent.state:
                continue
            told[agent.instance] = agent.state
            text = f"{agent.id} ({agent.tool}) is {agent.state}"
            if agent.state is State.BLOCKED:
                window = f"{agent.window_number} ({agent.pane.formats['window_name']})"
                screen = last_lines(mesh.fleet.tmux, agent.pane.id, _DIALOG_LINES)
                text += f", and waits for you in window {window}. Enter the fleet with ta. It shows:\n{screen}"
            tell(text)

    return starting.Caller(
        plans.starter(mesh), mesh.fleet.tmux.own_pane, tell, on_look, partial(dispatching.start, mesh)
    )
