"""Who takes a plan's steps, and where they work. This is for the fleet; teams/assign.py has it for a team."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Protocol

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.base.settings import Isolation
from mesh_core.fleet import addresses, environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR, Endpoint, EndpointKind
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import of_a_kind, outcome_text, remote_steps
from mesh_core.work.plans.address_rules import AddressRules, why_not_openable
from mesh_core.work.plans.assignee import Assignee, Availability, Shortage
from mesh_core.work.plans.jobs import Command
from mesh_core.work.plans.of_a_kind import KindSearch
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.remote_steps import FarPlace
from mesh_core.work.plans.step import Stage, Step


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
        """Note that a step's worktree no longer holds unfinished work."""


class Assigner:
    worktrees: Worktrees | None = None

    def __init__(self, fleet: Fleet, plan: Plan) -> None:
        self.fleet, self.plan = fleet, plan
        self.address_rules = AddressRules(fleet)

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
        attempts = self.plan.messages.get(step.id, [])  # the last is the one that is being addressed
        answered = store.find(attempts[-2]) if step.is_rework and len(attempts) > 1 else None
        if answered:  # it goes back to its author
            return {**remote_steps.bound_receiver(answered).as_fields()}
        return {**to.as_fields(), "opens": True}

    def far_place(self, step: Step, store: MessageStore) -> FarPlace | None:
        """Where the work of a step that has been answered is. None if it is in this workspace."""
        link = store.get(step.message_id).receiver.link
        return FarPlace(link) if link else None

    def note_posted(self, step: Step) -> None:
        """Is called once an attempt's note has been written."""

    def find(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        """An assignee from the first of a step's choices that is usable. With none, it waits for a limited one."""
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
        if found.instance and found.instance == self.plan.author_of(step):
            way_on = outcome_text.how_to_skip_review(self.plan, step)
            return Shortage(f"{step.title} can go only to {found.name}, its author. {way_on}")
        return replace(found, choice=choice)

    def find_author(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage | None:
        """The author of a step that has come back from its reviewers, once it is free. None if it is gone."""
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
        """The name to pass over when a step's assignee is at a usage limit."""
        return self._proper_name(step.chosen or step.to)

    def _proper_name(self, to: str) -> str:
        return self.fleet.headless_name(to) or self.fleet.kind_name(to) or to

    def has_another(self, step: Step, limited: str, snapshot: FleetSnapshot) -> bool:
        """Whether a step has a usable choice besides the one called `limited`."""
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
            states = of_a_kind.states(self.fleet, kind, snapshot)
        else:
            named = (record for record in snapshot.present if addresses.answers_to(record, to, self.fleet.runtimes))
            states = {agent.state for record in named if (agent := snapshot.agent(record.instance)) and agent.alive}
        if not states:
            return self._if_installed(kind) if kind else Availability.MISSING
        is_limited = State.LIMITED in states and State.IDLE not in states
        return Availability.LIMITED if is_limited else Availability.USABLE

    def _if_installed(self, kind: str) -> Availability:
        can_tell = kind and environment.is_ready(self.fleet.workspace)
        is_missing = can_tell and why_not_openable(self.fleet, self.fleet.kind(kind).name)
        return Availability.MISSING if is_missing else Availability.USABLE

    def find_among(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        """An assignee among those that a step's `to` names."""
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
            return KindSearch(self.fleet, self.plan, step, kind, self.load()).find(queues, snapshot)
        return self._by_name(step.to, snapshot)

    def is_only_choice(self, step: Step, snapshot: FleetSnapshot) -> bool:
        """Whether a fresh step can go to nobody but its assignee. That is looked up, as a journal may be edited."""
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
        running = self.plan.running_steps()
        if self.worktrees:
            return running
        return [step for step in running if not step.is_under_review and step.stage is not Stage.UNDECIDED]

    def _on_a_remote(self, to: str) -> Assignee | Shortage:
        """Each address on a remote gets one step at a time."""
        if wrong := remote_steps.wrong_with(self.fleet, to):
            return Shortage(wrong)
        agent = remote_steps.endpoint(self.fleet, to)
        return Shortage() if self.load()[agent.instance] else Assignee.at(agent)

    def _by_name(self, to: str, snapshot: FleetSnapshot) -> Assignee | Shortage:
        """A named agent gets one step at a time, so that the rest stay free to be claimed or cancelled."""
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
