"""Who takes a plan's steps, and where they work. This is the fleet's answer; a team gives its own."""

import time
from collections import Counter
from dataclasses import dataclass

from mesh_core.base import clock
from mesh_core.base.errors import MeshError, NoFleet, suggest
from mesh_core.fleet import addresses, capacity, launch
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.fleet.states import State
from mesh_core.mail.desk import Desk
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.work.plans.plan import Plan, Stage, Step
from mesh_core.work.plans.planfile import ANYONE

_FINISHING_SECONDS = 30  # an agent replies from within its turn, so it is still busy for a moment


@dataclass(frozen=True)
class Assignee:
    name: str
    instance: str = ""  # empty: admission finds out who has that name, or that nobody does
    server: str = ""


@dataclass(frozen=True)
class Shortage:
    """Why nobody takes a step."""

    trouble: str = ""  # what needs a person; empty if it is only a matter of waiting
    to_open: str = ""  # a runtime that one more agent should be opened of


class Assigner:
    has_worktrees = False  # whether steps are prepared and saved in worktrees

    def __init__(self, fleet: Fleet, plan: Plan) -> None:
        self.fleet, self.plan = fleet, plan

    def wrong_with(self, to: str, present: list[Record]) -> str:
        """What is wrong with an address in a plan, or nothing."""
        fleet, living = self.fleet, [each for each in present if each.alive]
        if not to:
            return f'to is missing. Name a runtime, an agent or "{ANYONE}"; or run the plan with mesh-team start.'
        if to == OPERATOR or to in fleet.settings.headless or any(each.tool == to.lower() for each in living):
            return ""
        try:
            if runtime := fleet.runtimes.get(to.lower()):
                if fleet.workspace.private.is_writable():  # a sandbox may hide the program
                    launch.program(runtime, user_environment(fleet.workspace).get("PATH", ""), fleet.workspace.root)
            elif not any(to in (each.id, f"{each.tool}-{each.ordinal}") for each in living):
                names = [*(each.id for each in living), *fleet.settings.headless, *fleet.runtimes]
                return f"there is no agent or runtime {to!r}.{suggest(to, names)} Use one of: {', '.join(names)}."
        except MeshError as error:
            return str(error)
        return ""

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        return self.wrong_with(to, present)

    def may_claim(self, step: Step, claimer: Assignee, record: Record | None) -> bool:
        names = (record.id, record.tool, f"{record.tool}-{record.ordinal}") if record else (claimer.name,)
        return not step.to or step.to in names or step.to.lower() in names

    def folder(self, step: Step) -> str:
        """Where a step's check runs."""
        return self.fleet.workspace.root

    def setting(self, step: Step) -> str:
        """What a step's note says of where its agent works."""
        return ""

    def note_posted(self, step: Step) -> None:
        """An attempt's note has been written."""

    def git_command(self, step: Step, stage: Stage) -> list[str]:
        """With worktrees: the command that prepares or saves a step."""
        raise NotImplementedError

    def find(self, desk: Desk, step: Step) -> Assignee | Shortage:
        to = step.to
        if not to:
            return Shortage()
        if to == OPERATOR:
            return Assignee(to, OPERATOR)
        if agent := self.fleet.settings.headless.get(to):
            room = self.load()[Endpoint.headless(to).instance] < agent.max_concurrent_runs
            return Assignee(to, Endpoint.headless(to).instance) if room else Shortage()
        if to.lower() in self.fleet.runtimes:
            return self._of_runtime(desk, step, to.lower())
        return self._by_name(desk, to)

    def load(self) -> Counter[str]:
        """How many of the plan's steps each instance has in hand."""
        return Counter(step.instance for step in self.steps_in_hand())

    def steps_in_hand(self) -> list[Step]:
        """A step that waits for a person frees its agent, unless its work is in that agent's worktree."""
        running = (self.plan.steps[name] for name in self.plan.running)
        return [step for step in running if self.has_worktrees or step.stage is not Stage.UNDECIDED]

    def _by_name(self, desk: Desk, to: str) -> Assignee | Shortage:
        """One step at a time, so that the rest stay free to be claimed or cancelled."""
        if any(step.assignee == to for step in self.steps_in_hand()):
            return Shortage()
        try:
            record = addresses.resolve(to, desk.present, self.fleet.runtimes)
        except MeshError:
            return Assignee(to)
        agent = desk.view and desk.view.instance(record.instance)
        if agent and agent.state in (State.FOREIGN, State.EXITED):
            return Assignee(to)
        return Shortage() if self.load()[record.instance] else Assignee(record.id, record.instance, record.server)

    def _of_runtime(self, desk: Desk, step: Step, tool: str) -> Assignee | Shortage:
        view, header, load = desk.view, self.plan.header, self.load()
        if not view:
            return Shortage(to_open=tool) if isinstance(desk.unseen, NoFleet) else Shortage(str(desk.unseen))
        agents = [each for each in view.agents if capacity.serves(each, tool)]
        if sum(load[each.instance] for each in agents) >= header.agents_per_runtime:
            return Shortage()
        # The starter may be waiting for this very plan.
        engaged = {*load, header.starter, *(each.to_instance for each in desk.queues.all() if not each.untold)}
        ours = [each for each in agents if each.instance not in engaged and self.is_at_hand(each)]
        ours.sort(key=lambda each: (each.instance != step.instance, each.state is not State.IDLE))
        request = capacity.Request(
            self.fleet.runtimes[tool], header.starter or OPERATOR, asked_at=clock.seconds(header.started)
        )
        if agent := ours[0] if ours else capacity.reusable(view, request, engaged, time.time()):
            return Assignee(agent.id, agent.instance, view.server)
        try:
            capacity.refuse_if_stuck(view, request.runtime)
            capacity.refuse_if_full(self.fleet, view)
        except MeshError as error:
            return Shortage("" if any(load[each.instance] for each in agents) else str(error))
        used = [each for each in agents if each.instance in header.agents or load[each.instance]]
        if len(used) < header.agents_per_runtime:
            return Shortage(to_open="" if any(each.state is State.STARTING for each in agents) else tool)
        if any(load[each.instance] for each in used):
            return Shortage()
        return Shortage(f"none of its {len(used)} {tool} agents is free, and agents_per_runtime allows no more.")

    def is_at_hand(self, agent: Agent) -> bool:
        """Whether it has just been opened for this plan, or has just answered it."""
        recent = time.time() - clock.seconds(self.plan.header.agents.get(agent.instance, "")) < _FINISHING_SECONDS
        return recent and agent.state in (State.IDLE, State.BUSY)
