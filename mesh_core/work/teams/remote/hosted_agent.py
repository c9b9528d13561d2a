"""The agent of a worker that this side hosts for a remote's team. It is started as a worker of a team here is."""

from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.fleet import capacity, launch, names, session, start_up
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.states import BETWEEN_TURNS, State
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work.plans.remote_waits import Wait
from mesh_core.work.teams import layout


def _among(view: View, worker: Worker) -> Agent | None:
    return next((agent for agent in view.agents if agent.id == worker.id and agent.alive), None)


def running(fleet: Fleet, worker: Worker) -> Agent | None:
    try:
        return _among(discover(fleet), worker)
    except NoFleet:
        return None


def why_not_at_rest(agent: Agent) -> Wait | None:
    """A worktree is not changed under an agent that is still at work."""
    if agent.state in BETWEEN_TURNS:  # at a draft or a limit, it is the step's message that waits
        return None
    if agent.state is State.BLOCKED:
        return Wait(f"{agent.id} is {agent.state} ({agent.reason}), and waits for you in window {agent.window_number}")
    return Wait(f"{agent.id} is {agent.state}", is_stalled=agent.state is State.FOREIGN)


def open_agent(fleet: Fleet, team: Team, worker: Worker, instructions: str) -> Wait | None:
    """Start the agent unless it is running. None once it is ready, and else what it waits for."""
    with capacity.allocating(fleet) as (view, environment):
        agent = _among(view, worker)
        instance = agent.instance if agent else _launch(fleet, team, worker, instructions, view, environment)
    if agent and agent.option("ready"):
        return None
    if not (problem := start_up.wait_until_ready(fleet, [instance]).get(instance)):
        return None
    if (agent := running(fleet, worker)) and agent.state is State.BLOCKED:
        return why_not_at_rest(agent)
    raise MeshError(problem)


def _launch(fleet: Fleet, team: Team, worker: Worker, role: str, view: View, environment: dict[str, str]) -> str:
    prepared = launch.prepare(fleet, fleet.kind(worker.kind), environment, role=role, worktree=worker.worktree)
    capacity.refuse_if_full(fleet, view)
    if stale := [place for place in layout.places(fleet, team) if place.part]:
        layout.close(fleet, team, stale, unhook=False)
    pane = session.new_window(fleet, environment, worker.id)
    ordinal = names.lowest_free(agent.ordinal for agent in view.agents)
    layout.stamp(fleet, team, pane, worker.name)
    launch.start(fleet, pane, prepared, ordinal, team=team.name, name=worker.id, part=worker.name)
    return prepared.instance
