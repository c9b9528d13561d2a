"""Starting a team, and rebuilding one. Both make whatever is missing, and nothing else."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from mesh_core.base import bus
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.tmux import SESSION, TARGET, command
from mesh_core.fleet import capacity, launch, names, session, start_up, teams
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.launch import Launch
from mesh_core.fleet.teams import LEADER, Standing, Team, Worker
from mesh_core.mail.endpoint import Endpoint
from mesh_core.work.events import TeamEvent
from mesh_core.work.listing import first_few
from mesh_core.work.plans import actions
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import PlanHeader
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.teams import files, layout, set_up, stop
from mesh_core.work.teams.remote import mirror
from mesh_core.work.teams.remote.workers import RemoteWorkers
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class Caller:
    """Who starts or resumes a team."""

    starter: actions.Starter
    pane: str  # its pane in the fleet, if it has one
    tell: Callable[[str], None]
    on_look: Callable[[View, Collection[str]], None]  # is shown the instances that are being waited for
    keep_dispatching: Callable[[], None]

    def remote_workers(self, fleet: Fleet, team: Team) -> RemoteWorkers:
        return RemoteWorkers(fleet.workspace, team, self.keep_dispatching, self.tell)

    @property
    def as_leader(self) -> str:
        """The instance that leads. An agent that has only joined is outside the fleet, so it cannot."""
        return "" if Endpoint.stored("", self.starter.instance).is_joined else self.starter.instance


def refuse_if_taken(fleet: Fleet, team: Team, starting_point: teams.Start | None) -> None:
    workspace, name = fleet.workspace, team.name
    earlier = teams.find(workspace, name)
    if earlier and earlier.standing is not Standing.STOPPED:
        raise MeshError(f"the name {name} is in use. Choose another, or: mesh-team resume {name}, or stop {name}.")
    if headless := next((worker.id for worker in team.workers if worker.id in fleet.settings.headless), None):
        raise MeshError(f"the name {headless} is in use, by a headless agent. Choose another name for the team.")
    hosted = (worker for worker in earlier.workers if mirror.record(workspace, worker).read()) if earlier else ()
    if still_hosted := next(iter(hosted), None):
        raise MeshError(
            f"the name {name} is in use, by the worktree of {still_hosted.id} on {still_hosted.remote}. "
            f"Choose another, or first: mesh-team stop {name}"
        )
    workers = dict.fromkeys(team.workers + (earlier.workers if earlier else ()))
    with_worktrees = [worker for worker in workers if worker.worktree]
    if with_worktrees and (left := Trees(workspace, team, starting_point).leftovers(with_worktrees)):
        how = (
            f"mesh-team merge {name} and stop {name}, or stop {name} --discard"
            if earlier
            else "remove those, if you no longer need them"
        )
        raise MeshError(f"the name {name} is in use, by {first_few(left)}. Choose another, or first: {how}.")


def refuse_unless_installed(fleet: Fleet, team: Team) -> None:
    environment = user_environment(fleet.workspace)
    kinds = (worker.kind for worker in team.workers if not worker.remote)
    for name in filter(None, dict.fromkeys((*kinds, team.policy.leader_kind))):
        launch.check(fleet, fleet.kind(name), environment)


def start(fleet: Fleet, team: Team, starting_point: teams.Start | None, parsed: ParsedPlan, caller: Caller) -> Team:
    """The caller holds the team's lock, and has made the refusals. If this fails, it is rolled back."""
    workspace, had_fleet = fleet.workspace, bool(_look(fleet))
    if earlier := teams.find(workspace, team.name):
        files.remove(workspace, earlier)
    try:
        if starting_point:
            teams.start_file(workspace, team.name).write(starting_point)
        files.save(workspace, team)
        seconds = parsed.settings.get("timeout_seconds", PlanHeader.timeout_seconds)
        commands, remote_workers = set_up.Commands(parsed.setup, "", seconds), caller.remote_workers(fleet, team)
        set_up.all_worktrees(Trees(workspace, team), commands, caller.tell)
        for worker in remote_workers:
            remote_workers.open(worker, commands, is_patient=True)
        team, problems = _build(fleet, team, caller, all_or_none=True)
        if problems:
            raise MeshError("\n".join(problems))
    except BaseException as error:
        kept = _roll_back(fleet, teams.find(workspace, team.name) or team, caller, had_fleet)
        listed = "".join(f"\nKept {what}: {why}." for what, why in kept.items())
        if not isinstance(error, MeshError):
            caller.tell(f"team {team.name} was rolled back.{listed}")
            raise
        raise MeshError(f"team {team.name} could not start, and was rolled back. {error}{listed}") from None
    starter = caller.starter if caller.starter.instance else replace(caller.starter, instance=team.leader)
    actions.start(Journal(workspace, team.plan), parsed, starter, team.name, is_merged=team.policy.worktrees)
    return _now_running(fleet, team)


def resume(fleet: Fleet, team: Team, caller: Caller) -> tuple[Team, list[str]]:
    """The team, and what is wrong with each agent that did not come back. The others go on without it."""
    journal = Journal(fleet.workspace, team.plan)
    try:
        plan = journal.read()
    except FileNotFoundError:
        raise MeshError(f"team {team.name} has no stored plan. Run mesh-team stop {team.name}, and start it.") from None
    refuse_unless_installed(fleet, team)
    if plan.lost_checks:
        raise MeshError(f"team {team.name} was not resumed: {plan.lost_checks}")
    trees, commands = Trees(fleet.workspace, team), set_up.Commands.of(plan)
    for worker in (worker for worker in team.workers if worker.remote and not os.path.lexists(worker.worktree)):
        mirror.note_a_change(trees, worker)
    set_up.all_worktrees(trees, commands, caller.tell)
    team, problems = _build(fleet, team, caller, all_or_none=False)
    for worker in (remote_workers := caller.remote_workers(fleet, team)):
        try:
            remote_workers.open(worker, commands, is_patient=False)
        except MeshError as error:
            problems.append(f"{worker.id}: {str(error).rstrip('.')}. That is tried again before its next step.")
    team = _now_running(fleet, team)
    actions.unpause(journal)
    return team, problems


def _now_running(fleet: Fleet, team: Team) -> Team:
    team = replace(team, standing=Standing.RUNNING)
    files.save(fleet.workspace, team)
    bus.append(fleet.workspace, bus.event(TeamEvent.STARTED, team.name, plan=team.plan))
    return team


def _look(fleet: Fleet) -> View | None:
    try:
        return discover(fleet)
    except NoFleet:
        return None


def _roll_back(fleet: Fleet, team: Team, caller: Caller, had_fleet: bool) -> dict[str, str]:
    kept = stop.take_down(fleet, team, caller.remote_workers(fleet, team), callers_pane="").kept
    if kept:
        files.save(fleet.workspace, replace(team, standing=Standing.STOPPED))
    else:
        files.remove(fleet.workspace, team)
    view = _look(fleet)
    is_fleet_empty = view is not None and len(view.panes) == 1 and not view.agents
    if is_fleet_empty and not had_fleet:  # it was started for this team
        unwatched = ("if-shell", "-F", "-t", TARGET, "#{session_attached}", "", f"kill-session -t ={SESSION}")
        fleet.tmux.run(command(*unwatched))
    return kept


def _build(fleet: Fleet, team: Team, caller: Caller, all_or_none: bool) -> tuple[Team, list[str]]:
    needs_a_window = not team.policy.headless or team.policy.leader_tool or caller.pane
    if not needs_a_window:
        for worker in team.workers:
            files.write_identity(fleet.workspace, team, worker)
        return replace(team, leader=caller.as_leader or team.leader), []
    with capacity.allocating(fleet) as (view, environment):
        team, launched = _fill_window(fleet, team, caller, view, environment)

    def on_look(seen: View) -> None:
        caller.on_look(seen, launched)

    problems = start_up.wait_until_ready(
        fleet, launched, on_look=on_look, through_dialogs=True, all_or_none=all_or_none
    )
    return team, [f"{launched[instance]}: {problem}" for instance, problem in problems.items()]


def _fill_window(
    fleet: Fleet, team: Team, caller: Caller, view: View, environment: dict[str, str]
) -> tuple[Team, dict[str, str]]:
    """Launch whoever is missing. Returns the team, and the ids of the agents that were launched, by instance."""
    keeps_leader = team.server == view.server and any(pane.id == team.leader_pane for pane in view.panes)
    launches = _prepare_workers(fleet, team, view, environment)
    if team.policy.leader_tool and not keeps_leader:
        kind = fleet.kind(team.policy.leader_kind)
        launches[LEADER] = launch.prepare(fleet, kind, environment, role=files.for_leader(team))
    capacity.refuse_if_full(fleet, view, len(launches))
    stale_parts = set(launches) if keeps_leader else {*launches, layout.HUD}
    stale = [place for place in layout.places(fleet, team) if place.part in stale_parts]
    layout.close(fleet, team, stale, unhook=False)
    if not keeps_leader:
        team = _place_leader(fleet, team, caller, view, environment)
        if LEADER in launches:
            team = replace(team, leader=launches[LEADER].instance)
        files.save(fleet.workspace, team)
    return team, _launch_all(fleet, team, launches, view, environment)


def _prepare_workers(fleet: Fleet, team: Team, view: View, environment: dict[str, str]) -> dict[str, Launch]:
    """A launch for each worker that is not running, by its name. A headless worker gets only its files."""
    living = {agent.id for agent in view.agents if agent.alive}
    missing = [worker for worker in team.workers if worker.id not in living]
    for worker in missing:
        files.write_identity(fleet.workspace, team, worker)
    if team.policy.headless:
        return {}
    return {worker.name: _prepare(fleet, team, worker, environment) for worker in missing if not worker.remote}


def _launch_all(
    fleet: Fleet, team: Team, launches: dict[str, Launch], view: View, environment: dict[str, str]
) -> dict[str, str]:
    """The window is arranged first, so that each agent starts at its final size. Returns their ids, by instance."""
    panes = {
        part: team.leader_pane if part == LEADER else _new_pane(fleet, team, part, environment) for part in launches
    }
    layout.arrange(fleet, team)
    taken, launched = [agent.ordinal for agent in view.agents], {}
    for part, prepared in launches.items():
        ordinal, name = names.lowest_free(taken), f"{team.name}-{part}"
        launch.start(fleet, panes[part], prepared, ordinal, team=team.name, name=name, part=part)
        taken.append(ordinal)
        launched[prepared.instance] = name
    return launched


def _prepare(fleet: Fleet, team: Team, worker: Worker, environment: dict[str, str]) -> Launch:
    role = files.instructions(team, worker)
    return launch.prepare(fleet, fleet.kind(worker.kind), environment, role=role, worktree=worker.worktree)


def _new_pane(fleet: Fleet, team: Team, part: str, environment: dict[str, str]) -> str:
    """It is made in a window of its own, where it stays if the team's window has no room for it."""
    name = f"team-{team.name}" if part == LEADER else f"{team.name}-{part}"
    held = part != LEADER or bool(team.policy.leader_tool)
    pane = session.new_window(fleet, environment, name, held)
    layout.stamp(fleet, team, pane, part)
    return pane


def _place_leader(fleet: Fleet, team: Team, caller: Caller, view: View, environment: dict[str, str]) -> Team:
    """The caller's own pane leads, unless its window is another team's."""
    windows = {pane.id: pane.formats["window_id"] for pane in view.panes}
    taken = {windows[pane.id] for pane in view.panes if pane.option("team") not in ("", team.name)}
    is_callers_window_free = caller.pane in windows and windows[caller.pane] not in taken
    caller_leads = is_callers_window_free and not team.policy.leader_tool
    pane = caller.pane if caller_leads else _new_pane(fleet, team, LEADER, environment)
    window = next(place.window for place in layout.places(fleet, team) if place.pane == pane)
    # An earlier leader may have been brought back, with its instance, by `ta`.
    return replace(team, leader=caller.as_leader or team.leader, server=view.server, window=window, leader_pane=pane)
