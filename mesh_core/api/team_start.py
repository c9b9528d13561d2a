"""Starting a team, and starting again what is missing of one."""

import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from mesh_core.api import dispatching, plans, posting, team_lock
from mesh_core.api.handle import Mesh
from mesh_core.api.person import is_a_person
from mesh_core.api.plans import PlanText
from mesh_core.api.teams import Tell, workers_on_remotes
from mesh_core.base.errors import MeshError, Unreachable, UsageError
from mesh_core.delivery.headless.command import edit_flags_on_offer
from mesh_core.fleet import teams
from mesh_core.fleet.discovery import View
from mesh_core.fleet.panes import last_lines, list_panes
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import Policy, Team
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.terms import TrustedCommands
from mesh_core.work.teams import files, worker_list, worktrees
from mesh_core.work.teams import start as starting
from mesh_core.work.teams.address_rules import why_commands_are_needed
from mesh_core.work.teams.assign import TeamAssigner

_DIALOG_LINES = 15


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
class Resumed:
    team: Team
    problems: tuple[str, ...]  # with each agent that did not come back; the others go on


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
    with team_lock.for_a_change(mesh, team.name):
        starting_point = None
        if policy.worktrees:
            starting_point = worktrees.starting_point(workspace, os.getcwd(), new.plan_path, new.allow_edits)
        starting.refuse_if_taken(fleet, team, starting_point)
        starting.refuse_unless_installed(fleet, team)
        workers_on_remotes(mesh, team, tell).refuse_unless_hosted(partial(why_commands_are_needed, team, parsed))
        team = starting.start(fleet, team, starting_point, parsed, _as_starter(mesh, tell))
    mesh.stored_plan = lambda: team.plan
    dispatching.start(mesh)
    for notice in _start_notices(mesh, team, starting_point, parsed):
        tell(notice)
    if not new.plan and not policy.leader_tool:
        tell(files.for_leader(team))
    if team.window and not fleet.tmux.own_pane:
        _say_where_to_watch(mesh, team, tell)
    return team


def resume(mesh: Mesh, team: Team, tell: Tell) -> Resumed:
    """Start again whatever of a team is missing."""
    with team_lock.for_a_change(mesh, team.name):
        team, problems = starting.resume(mesh.fleet, teams.get(mesh.workspace, team.name), _as_starter(mesh, tell))
    mesh.stored_plan = lambda: team.plan
    dispatching.start(mesh)
    return Resumed(team, tuple(problems))


def _refuse_needless_edits(mesh: Mesh, new: NewTeam) -> None:
    if new.allow_edits and not (new.headless and new.worktrees):
        raise UsageError(
            "--allow-edits is for headless workers in worktrees. Add --headless and --worktree, or drop it."
        )
    if new.allow_edits and not is_a_person(mesh):
        raise MeshError("only a person may give --allow-edits; no team was started. Drop it, or ask a person.")


def _start_notices(mesh: Mesh, team: Team, starting_point: teams.Start | None, parsed: ParsedPlan) -> Iterator[str]:
    if starting_point:
        where = f"{starting_point.branch or 'a detached HEAD'}, in {starting_point.checkout.tree}"
        yield f"the workers start from {where}, and their work will be merged there."
    elif parsed.setup:
        yield "the plan's setup is for worktrees, so it was not run: the workers use your own tree."
    tools = dict.fromkeys(worker.tool for worker in team.workers)
    unable = [tool for tool in tools if edit_flags_on_offer(mesh.fleet.runtime(tool))] if team.policy.headless else []
    if unable and not (starting_point and starting_point.allow_edits):
        yield (
            f"headless {' and '.join(unable)} workers cannot edit files, unless their own settings let them. "
            "To let them edit their worktrees, stop the team and start it with "
            f"{'' if starting_point else '--worktree '}--allow-edits."
        )


def _say_where_to_watch(mesh: Mesh, team: Team, tell: Tell) -> None:
    with contextlib.suppress(Unreachable):
        panes = list_panes(mesh.fleet.tmux).panes
        if pane := next((pane for pane in panes if pane.formats["window_id"] == team.window), None):
            window = f"{pane.position[0]} ({pane.formats['window_name']})"
            tell(f"to watch, enter the fleet with ta, and go to window {window}.")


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
