"""Finding an agent for a step that names a runtime or a profile: a free one, a new one, or why there is none."""

from collections import Counter
from dataclasses import dataclass

from mesh_core.base import clock
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.fleet import capacity, environment, participation
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.queues import Queues
from mesh_core.work.plans import outcome_text
from mesh_core.work.plans.address_rules import why_not_openable
from mesh_core.work.plans.assignee import Assignee, Shortage
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Step, is_internal

_FINISHING_SECONDS = 30  # an agent replies from within its turn, so it is still busy for a moment


def is_at_hand(plan: Plan, agent: Agent, snapshot: FleetSnapshot) -> bool:
    """Whether an agent has just been opened for this plan, or has just answered it."""
    last_used = clock.seconds(plan.header.agents.get(agent.instance, ""))
    return snapshot.now.epoch - last_used < _FINISHING_SECONDS and agent.state in (State.IDLE, State.BUSY)


def _is_left_to_a_person(agent: Agent, kind: str) -> bool:
    """An agent that a person has been chatting with gets no step, unless the step's profile is that agent's own id."""
    is_named_by_the_step = bool(agent.profile) and agent.id == kind
    return participation.has_chatted(agent) and not is_named_by_the_step


def states(fleet: Fleet, kind: str, snapshot: FleetSnapshot) -> set[State]:
    """The states of the agents that a step may go to. It has LIMITED too if another agent on their account is."""
    serving = (agent for agent in snapshot.agents if capacity.serves(agent, kind))
    usable = (agent for agent in serving if not _is_left_to_a_person(agent, kind))
    on_its_account = (agent for agent in snapshot.agents if capacity.shares_account(agent, fleet.kinds[kind]))
    limited = (agent for agent in on_its_account if agent.state is State.LIMITED)
    return {agent.state for agent in (*usable, *limited)}


@dataclass(frozen=True)
class KindSearch:
    fleet: Fleet
    plan: Plan
    step: Step
    kind: str
    load: Counter[str]  # how many of the plan's steps each instance has in hand

    def find(self, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        if not (view := snapshot.view):
            has_no_fleet = isinstance(snapshot.unseen, NoFleet)
            return Shortage(to_open=self.kind) if has_no_fleet else Shortage(str(snapshot.unseen))
        author = self.plan.author_of(self.step)
        agents = [agent for agent in view.agents if capacity.serves(agent, self.kind) and agent.instance != author]
        if sum(self.load[agent.instance] for agent in agents) >= self.plan.header.agents_per_runtime:
            return Shortage()
        engaged = self._engaged(agents, queues) | {author}
        interrupted = {agent.instance for agent in agents if agent.was_stopped}
        for passed_over in (engaged | interrupted, engaged):  # one that was interrupted comes last
            if free := self._free_agent(agents, passed_over, view, snapshot):
                return Assignee(free.id, free.instance, view.server)
        return self._shortage(agents, view)

    def _engaged(self, agents: list[Agent], queues: Queues) -> set[str]:
        """The instances that have other work, or that a person is using."""
        just_posted = queues.store.unadmitted_from(Origin(OriginKind.MESH))
        has_mail = {message.to_instance for message in (*queues.all(), *just_posted)}
        engaged = {*self.load, *has_mail, self.plan.header.starter}  # the starter may be waiting for this very plan
        engaged |= {agent.instance for agent in agents if _is_left_to_a_person(agent, self.kind)}
        if self.step.fresh:
            engaged |= {agent.instance for agent in agents if participation.has_a_person(agent)}
        return engaged

    def _free_agent(self, agents: list[Agent], engaged: set[str], view: View, snapshot: FleetSnapshot) -> Agent | None:
        """One that the plan has just used, or else one that `mesh-open` would reuse."""
        header = self.plan.header
        at_hand = [
            agent for agent in agents if agent.instance not in engaged and is_at_hand(self.plan, agent, snapshot)
        ]
        if at_hand:  # the one that made the last attempt, and else an idle one
            return min(at_hand, key=lambda agent: (agent.instance != self.step.instance, agent.state is not State.IDLE))
        caller, asked_at = header.starter or OPERATOR, clock.seconds(header.started)
        request = capacity.Request(self.fleet.kinds[self.kind], caller, asked_at=asked_at)
        return capacity.reusable(view, request, engaged, snapshot.now.epoch)

    def _shortage(self, agents: list[Agent], view: View) -> Shortage:
        """When none of the agents is free: wait for one, open another, or ask for a person."""
        kind, is_fresh = self.kind, self.step.fresh
        one_is_at_work = any(self.load[agent.instance] for agent in agents)
        stepless = (agent for agent in agents if not self.load[agent.instance])
        chatting = [] if is_fresh else [agent for agent in stepless if _is_left_to_a_person(agent, kind)]
        if why := self._why_no_other(view, chatting):
            return Shortage() if one_is_at_work else Shortage(why + self._about_chatting(chatting))
        used = [agent for agent in agents if agent not in chatting and self._counts_against_the_limit(agent)]
        if len(used) < self.plan.header.agents_per_runtime:
            one_is_starting = any(agent.state is State.STARTING for agent in agents)
            return Shortage() if one_is_starting else Shortage(to_open=kind)
        if one_is_at_work:
            return Shortage()
        if is_fresh and (taken := next(filter(participation.has_a_person, used), None)):
            return Shortage(
                f"a person has used {taken.id}, so a fresh step passes it over, and agents_per_runtime allows no more "
                f"{kind} agents. To make room: agent-mesh close {taken.id}"
            )
        return Shortage(f"none of its {len(used)} {kind} agents is free, and agents_per_runtime allows no more.")

    def _why_no_other(self, view: View, chatting: list[Agent]) -> str:
        """Why one more agent cannot be opened, or an empty string."""
        try:
            capacity.refuse_if_stuck(view, self.fleet.kinds[self.kind])
            capacity.refuse_if_full(self.fleet, view)
        except MeshError as error:
            return str(error)
        can_ask = chatting and environment.is_ready(self.fleet.workspace)
        return why_not_openable(self.fleet, self.kind) if can_ask else ""

    def _counts_against_the_limit(self, agent: Agent) -> bool:
        """For `agents_per_runtime`. One that the plan opened always counts, or it would open one after another."""
        header = self.plan.header
        is_used = agent.instance in header.agents or bool(self.load[agent.instance])
        is_of_no_use = self.step.fresh and participation.has_a_person(agent)
        return is_used and (agent.instance in header.opened or not is_of_no_use)

    def _about_chatting(self, chatting: list[Agent]) -> str:
        """Names an agent that could take the step but for a person's chat, and how to go on. It begins with a space."""
        if not chatting:
            return ""
        step, agent = self.step, chatting[0]
        why = f" {agent.id} is passed over, since a person has been chatting with it."
        if step.is_review:
            return f"{why} {outcome_text.how_to_skip_review(self.plan, step)}"
        if is_internal(step.id):
            return why
        return f"{why} To give it the step: {outcome_text.command('reassign', self.plan, step.id, '--to', agent.id)}"
