"""Who takes a plan's steps, and where they work. This is the fleet's answer; a team gives its own."""

from collections import Counter
from dataclasses import dataclass

from mesh_core.base import clock
from mesh_core.base.errors import MeshError, NoFleet, suggest
from mesh_core.fleet import addresses, capacity, launch, participation
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.queues import Queues
from mesh_core.work.plans.plan import Plan, Stage, Step
from mesh_core.work.plans.planfile import ANYONE

_FINISHING_SECONDS = 30  # an agent replies from within its turn, so it is still busy for a moment


@dataclass(frozen=True)
class Assignee:
    name: str
    instance: str = ""  # empty: admission finds out who has that name, or that nobody does
    server: str = ""

    @classmethod
    def at(cls, endpoint: Endpoint) -> "Assignee":
        return cls(endpoint.name, endpoint.instance, endpoint.server)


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
        fleet, living = self.fleet, [record for record in present if record.alive]
        if not to:
            return f'to is missing. Name a runtime, an agent or "{ANYONE}"; or run the plan with mesh-team start.'
        is_running = any(addresses.answers_to(record, to, fleet.runtimes) for record in living)
        if is_running or fleet.headless_name(to) or addresses.pick(to, [OPERATOR]):
            return ""
        if tool := addresses.pick(to, fleet.runtimes):
            return self._why_not_installed(tool)
        names = [*(record.id for record in living), *fleet.settings.headless, *fleet.runtimes]
        return f"there is no agent or runtime {to!r}.{suggest(to, names)} Use one of: {', '.join(names)}."

    def _why_not_installed(self, tool: str) -> str:
        workspace = self.fleet.workspace
        try:
            if workspace.private.is_writable():  # a sandbox may hide the program
                launch.program(self.fleet.runtimes[tool], user_environment(workspace).get("PATH", ""), workspace.root)
        except MeshError as error:
            return str(error)
        return ""

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        return self.wrong_with(to, present)

    def may_claim(self, step: Step, claimer: Assignee, record: Record | None) -> bool:
        if not step.to:
            return True
        if record:
            return addresses.answers_to(record, step.to, self.fleet.runtimes)
        return bool(addresses.pick(step.to, [claimer.name]))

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

    def find(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        if not step.to:
            return Shortage()
        if name := self.fleet.headless_name(step.to):
            agent = Endpoint.headless(name)
            has_room = self.load()[agent.instance] < self.fleet.settings.headless[name].max_concurrent_runs
            return Assignee.at(agent) if has_room else Shortage()
        if addresses.pick(step.to, [OPERATOR]):
            return Assignee.at(Endpoint.mailbox())
        if tool := addresses.pick(step.to, self.fleet.runtimes):
            return self._of_runtime(tool, step, queues, snapshot)
        return self._by_name(step.to, snapshot)

    def is_only_choice(self, step: Step, snapshot: FleetSnapshot) -> bool:
        """Whether a fresh step can go to nobody but its assignee. The journal's word for who that is proves nothing."""
        if not step.to or addresses.pick(step.to, self.fleet.runtimes):
            return False
        try:
            return addresses.resolve(step.to, snapshot.present, self.fleet.runtimes).instance == step.instance
        except MeshError:
            return False

    def load(self) -> Counter[str]:
        """How many of the plan's steps each instance has in hand."""
        return Counter(step.instance for step in self.steps_in_hand())

    def steps_in_hand(self) -> list[Step]:
        """A step that waits for a person frees its agent, unless its work is in that agent's worktree."""
        running = (self.plan.steps[name] for name in self.plan.running)
        return [step for step in running if self.has_worktrees or step.stage is not Stage.UNDECIDED]

    def _by_name(self, to: str, snapshot: FleetSnapshot) -> Assignee | Shortage:
        """One step at a time, so that the rest stay free to be claimed or cancelled."""
        if any(step.assignee == to for step in self.steps_in_hand()):
            return Shortage()
        try:
            record = addresses.resolve(to, snapshot.present, self.fleet.runtimes)
        except MeshError:
            return Assignee(to)
        agent = snapshot.agent(record.instance)
        if agent and agent.state in (State.FOREIGN, State.EXITED):
            return Assignee(to)
        return Shortage() if self.load()[record.instance] else Assignee(record.id, record.instance, record.server)

    def _of_runtime(self, tool: str, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        view, header, load = snapshot.view, self.plan.header, self.load()
        if not view:
            return Shortage(to_open=tool) if isinstance(snapshot.unseen, NoFleet) else Shortage(str(snapshot.unseen))
        agents = [agent for agent in view.agents if capacity.serves(agent, tool)]
        if sum(load[agent.instance] for agent in agents) >= header.agents_per_runtime:
            return Shortage()
        just_posted = queues.store.unadmitted_from(Origin(OriginKind.MESH))
        has_mail = {message.to_instance for message in (*queues.all(), *just_posted)}
        engaged = {*load, *has_mail, header.starter}  # the starter may be waiting for this very plan
        if step.fresh:
            engaged |= {agent.instance for agent in agents if participation.has_a_person(agent)}
        for passed_over in (engaged | {agent.instance for agent in agents if agent.was_stopped}, engaged):
            if free := self._free_agent(tool, step, view, passed_over, snapshot):
                return Assignee(free.id, free.instance, view.server)
        return self._shortage_of(tool, step, agents, view)

    def _free_agent(
        self, tool: str, step: Step, view: View, engaged: set[str], snapshot: FleetSnapshot
    ) -> Agent | None:
        header, agents = self.plan.header, (agent for agent in view.agents if capacity.serves(agent, tool))
        ours = [agent for agent in agents if agent.instance not in engaged and self.is_at_hand(agent, snapshot)]
        # The one that made the last attempt, and else an idle one.
        ours.sort(key=lambda agent: (agent.instance != step.instance, agent.state is not State.IDLE))
        caller, asked_at = header.starter or OPERATOR, clock.seconds(header.started)
        request = capacity.Request(self.fleet.runtimes[tool], caller, asked_at=asked_at)
        return ours[0] if ours else capacity.reusable(view, request, engaged, snapshot.now.epoch)

    def _shortage_of(self, tool: str, step: Step, agents: list[Agent], view: View) -> Shortage:
        """When none of a runtime's agents is free: wait for one, open another, or ask for a person."""
        header, load = self.plan.header, self.load()
        one_is_at_work = any(load[agent.instance] for agent in agents)
        try:
            capacity.refuse_if_stuck(view, self.fleet.runtimes[tool])
            capacity.refuse_if_full(self.fleet, view)
        except MeshError as error:
            return Shortage() if one_is_at_work else Shortage(str(error))
        used = [agent for agent in agents if agent.instance in header.agents or load[agent.instance]]
        if step.fresh:  # those that it opened count in any case, or it could open one after another
            used = [agent for agent in used if agent.instance in header.opened or not participation.has_a_person(agent)]
        if len(used) < header.agents_per_runtime:
            one_is_starting = any(agent.state is State.STARTING for agent in agents)
            return Shortage() if one_is_starting else Shortage(to_open=tool)
        if one_is_at_work:
            return Shortage()
        if step.fresh and (kept := next(filter(participation.has_a_person, used), None)):
            return Shortage(
                f"a person has used {kept.id}, so a fresh step passes it over, and agents_per_runtime allows no more "
                f"{tool} agents. To make room: agent-mesh close {kept.id}"
            )
        return Shortage(f"none of its {len(used)} {tool} agents is free, and agents_per_runtime allows no more.")

    def is_at_hand(self, agent: Agent, snapshot: FleetSnapshot) -> bool:
        """Whether it has just been opened for this plan, or has just answered it."""
        last_used = clock.seconds(self.plan.header.agents.get(agent.instance, ""))
        return snapshot.now.epoch - last_used < _FINISHING_SECONDS and agent.state in (State.IDLE, State.BUSY)
