"""Who takes a plan's steps, and where they work. This is the fleet's answer; a team gives its own."""

import contextlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Protocol

from mesh_core.base import clock
from mesh_core.base.errors import MeshError, NoFleet, suggest
from mesh_core.base.settings import Isolation
from mesh_core.fleet import addresses, capacity, environment, launch, participation
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR, Endpoint, EndpointKind
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import outcome_text, remote_steps
from mesh_core.work.plans.decisions import Assignee
from mesh_core.work.plans.jobs import Command
from mesh_core.work.plans.plan import Plan, Stage, Step, is_internal
from mesh_core.work.plans.planfile import ANYONE
from mesh_core.work.plans.remote_steps import FarPlace

_FINISHING_SECONDS = 30  # an agent replies from within its turn, so it is still busy for a moment


class Availability(Enum):
    """Of one of a step's choices, best first."""

    USABLE = auto()  # it may be busy
    LIMITED = auto()
    MISSING = auto()


@dataclass(frozen=True)
class Shortage:
    """Why nobody takes a step."""

    trouble: str = ""  # what needs a person; empty if it is only a matter of waiting
    to_open: str = ""  # a runtime or a profile that one more agent should be opened of


class Worktrees(Protocol):
    """What a plan asks of a team whose steps are done in worktrees."""

    def folder(self, step: Step) -> str:
        """Where a step is done, or a review takes place."""

    def inside(self, step: Step, argv: list[str], seconds: float) -> Command:
        """A command that runs on the project as a step's worktree has it."""

    def git_command(self, step: Step) -> Command:
        """The git work of a step's stage."""

    def is_used_by_another(self, step: Step) -> bool:
        """Whether another step's review takes place in its worktree."""

    def note_completed(self, step: Step) -> None:
        """Its worktree no longer holds unfinished work."""


def _is_kept(agent: Agent, kind: str) -> bool:
    """For the person who has been chatting with it. A step that gives a profile names the agent of that name too."""
    is_named_by_the_step = bool(agent.profile) and agent.id == kind
    return participation.has_chatted(agent) and not is_named_by_the_step


class Assigner:
    worktrees: Worktrees | None = None

    def __init__(self, fleet: Fleet, plan: Plan) -> None:
        self.fleet, self.plan = fleet, plan

    def wrong_with(self, to: str, present: list[Record]) -> str:
        """What is wrong with an address in a plan, or nothing."""
        fleet, living = self.fleet, [record for record in present if record.alive]
        if not to:
            return f'to is missing. Name a runtime, an agent or "{ANYONE}"; or run the plan with mesh-team start.'
        if remote_steps.is_remote(to) and "," not in to:
            return remote_steps.wrong_with(fleet, to)
        is_running = any(addresses.answers_to(record, to, fleet.runtimes) for record in living)
        if is_running or fleet.headless_name(to) or addresses.pick(to, [OPERATOR]):
            return ""
        if kind := fleet.kind_name(to):
            return self._why_not_openable(kind)
        if "," in to:
            return f'{to!r} is one name. For several, write a list, as ["codex", "claude"], or repeat --to.'
        names = [*(record.id for record in living), *fleet.settings.headless, *fleet.kinds]
        return f"there is no agent or runtime {to!r}.{suggest(to, names)} Use one of: {', '.join(names)}."

    def _why_not_openable(self, kind: str) -> str:
        workspace = self.fleet.workspace
        try:
            if workspace.private.is_writable():  # a sandbox may hide the program
                launch.check(self.fleet, self.fleet.kinds[kind], environment.user_environment(workspace))
        except MeshError as error:
            return str(error)
        return ""

    def wrong_with_commands(self, to: str) -> str:
        """Why a check could not run where an address's agent works, if that is known."""
        with contextlib.suppress(MeshError, PermissionError):
            if remote_steps.is_remote(to) and (link := remote_steps.endpoint(self.fleet, to).link):
                return remote_steps.why_no_commands(self.fleet.workspace, link)
        return ""

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        return self.wrong_with(to, present)

    def wrong_with_reviewer(self, step: Step, to: str, present: list[Record]) -> str:
        is_one_agent = not self.fleet.means_a_kind(to)
        if is_one_agent and any(self._is_same(to, author, present) for author in step.choices):
            return f"{to} would review its own work. Name another reviewer."
        return Assigner.wrong_with(self, to, present)

    def _is_same(self, one: str, other: str, present: list[Record]) -> bool:
        if self.fleet.kind_name(other):
            return False
        named = (record for record in present if addresses.answers_to(record, one, self.fleet.runtimes))
        is_same_agent = any(addresses.answers_to(record, other, self.fleet.runtimes) for record in named)
        return is_same_agent or bool(addresses.pick(one, [other]))

    def may_claim(self, step: Step, claimer: Assignee, record: Record | None) -> bool:
        if not step.to:
            return True
        if record:
            return any(addresses.answers_to(record, to, self.fleet.runtimes) for to in step.choices)
        return any(addresses.pick(to, [claimer.name]) for to in step.choices)

    def setting(self, step: Step) -> str:
        """What a step's note says of where its agent works."""
        return ""

    def route(self, step: Step, store: MessageStore) -> dict[str, object]:
        """The fields that address an attempt's message."""
        to = Endpoint.stored(step.assignee, step.instance, step.server)
        if not to.is_remote:
            return {"to": step.assignee, "to_instance": step.instance, "server": step.server}
        earlier = self.plan.messages.get(step.id, [])[-2:-1] if step.is_rework else []
        if answered := next(map(store.find, earlier), None):  # it goes back to its author
            return {**remote_steps.bound_receiver(answered).as_fields()}
        return {**to.as_fields(), "opens": True}

    def far_place(self, step: Step, store: MessageStore) -> FarPlace | None:
        """Where the work of a step that has been answered is, unless it is here."""
        link = store.get(step.message_id).receiver.link
        return FarPlace(link) if link else None

    def note_posted(self, step: Step) -> None:
        """An attempt's note has been written."""

    def find(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        """From the first of its choices that is usable. With none, it waits for one that is only limited."""
        if not (choices := self.plan.choices(step)):
            return Shortage(f"{step.title} is no review that the plan was started with.")
        if step.is_rework and (author := self.find_author(step, queues, snapshot)):
            return author
        choice = choices[0]
        if len(choices) > 1:
            if not environment.is_ready(self.fleet.workspace):  # runtimes are looked for on its PATH
                return Shortage()
            passed_over = self.passed_over(snapshot)
            choice = min(choices, key=lambda to: self.availability(step, to, passed_over, snapshot).value)
        found = self.find_among(replace(step, to=choice, fresh=step.begins_afresh), queues, snapshot)
        if not isinstance(found, Assignee):
            return found
        if found.instance and found.instance == self.author_of(step):
            return Shortage(f"{step.title} can go only to {found.name}, its author. {self.way_past(step)}")
        return replace(found, choice=choice)

    def way_past(self, review: Step) -> str:
        return f"To take the work unreviewed: {outcome_text.command('accept', self.plan, review.reviews)}"

    def author_of(self, step: Step) -> str:
        """Of a review: the instance that may not take it."""
        return self.plan.steps[step.reviews].instance if step.reviews else ""

    def find_author(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage | None:
        """For a step that has come back from its reviewers. None if its author is gone."""
        author = Endpoint.stored(step.assignee, step.instance, step.server)
        if author.is_remote and self.load()[step.instance]:
            return Shortage()
        if author.kind is not EndpointKind.AGENT:
            return Assignee(step.assignee, step.instance, choice=step.chosen)
        if not snapshot.living(step.instance):
            return None
        return Shortage() if self.load()[step.instance] else replace(Assignee.at(author), choice=step.chosen)

    def passed_over(self, snapshot: FleetSnapshot) -> set[str]:
        """The runtimes and agents that a step has lately had to leave."""
        since = snapshot.now.epoch - self.fleet.settings.limit_retry_seconds
        return {name for name, stamp in self.plan.header.passed_over.items() if clock.seconds(stamp) > since}

    def what_is_limited(self, step: Step) -> str:
        """When its assignee is: the name by which that is passed over."""
        return self._proper_name(step.chosen or step.to)

    def _proper_name(self, to: str) -> str:
        return self.fleet.headless_name(to) or self.fleet.kind_name(to) or to

    def has_another(self, step: Step, limited: str, snapshot: FleetSnapshot) -> bool:
        """Whether a step has a usable choice besides this one."""
        passed_over, choices = self.passed_over(snapshot) | {limited}, self.plan.choices(step)
        return any(self.availability(step, to, passed_over, snapshot) is Availability.USABLE for to in choices)

    def has_lost_its_choice(self, step: Step, snapshot: FleetSnapshot) -> bool:
        """Whether its dead assignee has left nobody of its kind, while another choice is usable."""
        is_missing = step.fallbacks and self.availability(step, step.chosen, (), snapshot) is Availability.MISSING
        return bool(is_missing) and self.has_another(step, "", snapshot)

    def availability(self, step: Step, to: str, passed_over: Collection[str], snapshot: FleetSnapshot) -> Availability:
        if self._proper_name(to) in passed_over:
            return Availability.LIMITED
        if name := self.fleet.headless_name(to):
            is_isolated = self.fleet.settings.headless[name].isolation is not Isolation.NONE
            return self._if_installed("" if is_isolated else self.fleet.settings.headless[name].runtime)
        if not to or addresses.pick(to, [OPERATOR]):
            return Availability.USABLE
        if remote_steps.is_remote(to):  # one that cannot be reached is not missing
            return Availability.MISSING if remote_steps.wrong_with(self.fleet, to) else Availability.USABLE
        if kind := self.fleet.kind_name(to):
            states = self._states_of_kind(kind, snapshot)
        else:
            named = (record for record in snapshot.present if addresses.answers_to(record, to, self.fleet.runtimes))
            states = {agent.state for record in named if (agent := snapshot.agent(record.instance)) and agent.alive}
        if not states:
            return self._if_installed(kind) if kind else Availability.MISSING
        return Availability.LIMITED if State.LIMITED in states and State.IDLE not in states else Availability.USABLE

    def _states_of_kind(self, kind: str, snapshot: FleetSnapshot) -> set[State]:
        """Of the agents that a step may go to, with the limit of any that keeps one more from being opened."""
        own = (agent for agent in snapshot.agents if capacity.serves(agent, kind) and not _is_kept(agent, kind))
        alike = (agent for agent in snapshot.agents if capacity.shares_account(agent, self.fleet.kinds[kind]))
        return {agent.state for agent in own} | {agent.state for agent in alike if agent.state is State.LIMITED}

    def _if_installed(self, kind: str) -> Availability:
        can_tell = kind and environment.is_ready(self.fleet.workspace)
        is_missing = can_tell and self._why_not_openable(self.fleet.kind(kind).name)
        return Availability.MISSING if is_missing else Availability.USABLE

    def find_among(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        """Of those that its `to` names."""
        if not step.to:
            return Shortage()
        if remote_steps.is_remote(step.to):
            return self._on_a_remote(step.to)
        if name := self.fleet.headless_name(step.to):
            agent = Endpoint.headless(name)
            has_room = self.load()[agent.instance] < self.fleet.settings.headless[name].max_concurrent_runs
            return Assignee.at(agent) if has_room else Shortage()
        if addresses.pick(step.to, [OPERATOR]):
            return Assignee.at(Endpoint.mailbox())
        if kind := self.fleet.kind_name(step.to):
            return self._of_kind(kind, step, queues, snapshot)
        return self._by_name(step.to, snapshot)

    def is_only_choice(self, step: Step, snapshot: FleetSnapshot) -> bool:
        """Whether a fresh step can go to nobody but its assignee. The journal's word for who that is proves nothing."""
        to = step.chosen if step.chosen in step.fallbacks else step.to
        if not to or self.fleet.kind_name(to) or remote_steps.is_remote(to):
            return False
        try:
            return addresses.resolve(to, snapshot.present, self.fleet.runtimes).instance == step.instance
        except MeshError:
            return False

    def load(self) -> Counter[str]:
        """How many of the plan's steps each instance has in hand."""
        return Counter(step.instance for step in self.steps_in_hand())

    def steps_in_hand(self) -> list[Step]:
        """A step that waits for a person or a reviewer frees its agent, unless its work is in that agent's worktree."""
        running = (self.plan.steps[name] for name in self.plan.running)
        return [
            step for step in running if self.worktrees or not (step.is_under_review or step.stage is Stage.UNDECIDED)
        ]

    def _on_a_remote(self, to: str) -> Assignee | Shortage:
        """One step at a time for each address."""
        if wrong := remote_steps.wrong_with(self.fleet, to):
            return Shortage(wrong)
        agent = remote_steps.endpoint(self.fleet, to)
        return Shortage() if self.load()[agent.instance] else Assignee.at(agent)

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

    def _of_kind(self, kind: str, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        view, header, load = snapshot.view, self.plan.header, self.load()
        if not view:
            return Shortage(to_open=kind) if isinstance(snapshot.unseen, NoFleet) else Shortage(str(snapshot.unseen))
        author = self.author_of(step)
        agents = [agent for agent in view.agents if capacity.serves(agent, kind) and agent.instance != author]
        if sum(load[agent.instance] for agent in agents) >= header.agents_per_runtime:
            return Shortage()
        just_posted = queues.store.unadmitted_from(Origin(OriginKind.MESH))
        has_mail = {message.to_instance for message in (*queues.all(), *just_posted)}
        engaged = {*load, *has_mail, author, header.starter}  # the starter may be waiting for this very plan
        engaged |= {agent.instance for agent in agents if _is_kept(agent, kind)}
        if step.fresh:
            engaged |= {agent.instance for agent in agents if participation.has_a_person(agent)}
        for passed_over in (engaged | {agent.instance for agent in agents if agent.was_stopped}, engaged):
            if free := self._free_agent(kind, step, view, passed_over, snapshot):
                return Assignee(free.id, free.instance, view.server)
        return self._shortage_of(kind, step, agents, view)

    def _free_agent(
        self, kind: str, step: Step, view: View, engaged: set[str], snapshot: FleetSnapshot
    ) -> Agent | None:
        header, agents = self.plan.header, (agent for agent in view.agents if capacity.serves(agent, kind))
        ours = [agent for agent in agents if agent.instance not in engaged and self.is_at_hand(agent, snapshot)]
        # The one that made the last attempt, and else an idle one.
        ours.sort(key=lambda agent: (agent.instance != step.instance, agent.state is not State.IDLE))
        caller, asked_at = header.starter or OPERATOR, clock.seconds(header.started)
        request = capacity.Request(self.fleet.kinds[kind], caller, asked_at=asked_at)
        return ours[0] if ours else capacity.reusable(view, request, engaged, snapshot.now.epoch)

    def _shortage_of(self, kind: str, step: Step, agents: list[Agent], view: View) -> Shortage:
        """When none of a runtime's agents is free: wait for one, open another, or ask for a person."""
        header, load = self.plan.header, self.load()
        one_is_at_work = any(load[agent.instance] for agent in agents)
        kept = [] if step.fresh else [agent for agent in agents if _is_kept(agent, kind) and not load[agent.instance]]
        try:
            capacity.refuse_if_stuck(view, self.fleet.kinds[kind])
            capacity.refuse_if_full(self.fleet, view)
        except MeshError as error:
            return Shortage() if one_is_at_work else Shortage(f"{error}{self._about_kept(step, kept)}")
        if kept and environment.is_ready(self.fleet.workspace) and (why := self._why_not_openable(kind)):
            return Shortage() if one_is_at_work else Shortage(f"{why}{self._about_kept(step, kept)}")
        used = [agent for agent in agents if agent.instance in header.agents or load[agent.instance]]
        used = [agent for agent in used if agent not in kept]
        if step.fresh:  # those that it opened count in any case, or it could open one after another
            used = [agent for agent in used if agent.instance in header.opened or not participation.has_a_person(agent)]
        if len(used) < header.agents_per_runtime:
            one_is_starting = any(agent.state is State.STARTING for agent in agents)
            return Shortage() if one_is_starting else Shortage(to_open=kind)
        if one_is_at_work:
            return Shortage()
        if step.fresh and (taken := next(filter(participation.has_a_person, used), None)):
            return Shortage(
                f"a person has used {taken.id}, so a fresh step passes it over, and agents_per_runtime allows no more "
                f"{kind} agents. To make room: agent-mesh close {taken.id}"
            )
        return Shortage(f"none of its {len(used)} {kind} agents is free, and agents_per_runtime allows no more.")

    def _about_kept(self, step: Step, kept: list[Agent]) -> str:
        """For a step that no other agent can be opened for."""
        if not kept:
            return ""
        why = f" {kept[0].id} is passed over, since a person has been chatting with it."
        if step.reviews:
            return f"{why} {self.way_past(step)}"
        if is_internal(step.id):
            return why
        return f"{why} To give it the step: {outcome_text.command('reassign', self.plan, step.id, '--to', kept[0].id)}"

    def is_at_hand(self, agent: Agent, snapshot: FleetSnapshot) -> bool:
        """Whether it has just been opened for this plan, or has just answered it."""
        last_used = clock.seconds(self.plan.header.agents.get(agent.instance, ""))
        return snapshot.now.epoch - last_used < _FINISHING_SECONDS and agent.state in (State.IDLE, State.BUSY)
