"""A plan, and how the changes in its journal fold into it. Pure.

What is ready, running or blocked is derived and kept up to date, so a step costs the same in a plan of any size.
"""

from collections import ChainMap, Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from mesh_core.base import schema
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans.dependencies import dependents_of, waves
from mesh_core.work.plans.step import FINAL, REPLAN, Step, StepStatus, is_internal, review_id
from mesh_core.work.plans.terms import Terms, TrustedCommands

FIX_ROUNDS = 3
REPLANS = 2


class Phase(StrEnum):
    PLAN = "team-plan"  # no steps yet
    EXEC = "team-exec"  # some are pending or in progress
    FIX = "team-fix"  # only failures remain, and a fix round is left
    COMPLETE = "complete"
    FAILED = "failed"


@dataclass(frozen=True)
class PlanHeader:
    """All of a plan but its steps."""

    name: str = ""
    planner: str = ""
    retries: int = 3
    backoff_seconds: float = 2.0
    timeout_seconds: float = 3600.0
    agents_per_runtime: int = 3
    started: str = ""
    starter: str = ""  # an instance; empty for the operator
    parent: str = ""  # the request that the starter was working on
    ended: str = ""  # set once the starter has been told
    notice: str = ""  # the message that told it
    cancelled: bool = False
    paused: str = ""  # why no step is handed out
    fix_rounds: int = 0
    replans: int = 0
    replacing: tuple[str, ...] = ()  # the failures that the planner was last asked about
    replan_problem: str = ""  # why its last answer was of no use
    agents: dict[str, str] = field(default_factory=dict)  # instance -> when it was opened for us, or last answered
    opened: tuple[str, ...] = ()  # those of them that were opened for us; kept only in a plan with a fresh step
    waiting: dict[str, str] = field(default_factory=dict)  # a step's audience -> why nobody can take it
    passed_over: dict[str, str] = field(default_factory=dict)  # a runtime or an agent -> when a step had to leave it
    unsettled: str = ""  # the conflict in its whole result that an agent has tried in vain
    # What its part of the state folder must hold. Anyone can edit these, so they serve only to notice a loss there.
    checked: tuple[str, ...] | None = None  # the steps with a check; None in a plan that did not record them
    team: str = ""
    sealed: tuple[str, ...] | None = None  # what its file put in its terms, in words; None if it needs no terms


@dataclass(frozen=True)
class Change:
    """One line of a plan's journal: the fields that change, as JSON has them. A step that is None is dropped."""

    event: PlanEvent
    steps: dict[str, Any] = field(default_factory=dict)
    header: dict[str, Any] = field(default_factory=dict)


class Plan:
    def __init__(self, plan_id: str, trusted: TrustedCommands, terms: Terms | None = None) -> None:
        self.id, self.trusted, self.terms, self.header = plan_id, trusted, terms or Terms(), PlanHeader()
        self.lost_checks = ""  # why its checks cannot be found or trusted, and how to go on
        self.revision = 0  # how many changes it has had
        self.steps: dict[str, Step] = {}
        self.order: list[str] = []  # each step after its dependencies
        self.counts: Counter[StepStatus] = Counter()
        self.messages: dict[str, list[str]] = {}  # by step, a dropped one too: one for each attempt
        # Dictionaries stand for sets that keep their order.
        self.running: dict[str, None] = {}
        self.retrying: dict[str, None] = {}
        self.ready: dict[str, dict[str, None]] = {}  # by audience; those that are retrying are left out
        self._dependents: dict[str, list[str]] = {}
        self._unmet: dict[str, int] = {}
        self._stale = False

    @property
    def name(self) -> str:
        """What its file calls it, or else its id."""
        return self.header.name or self.id

    @property
    def label(self) -> str:
        """What a person knows it by: its team's name, if it has a team."""
        return self.trusted.team or self.name

    @property
    def owner(self) -> str:
        """The `owner` field of its messages on the bus."""
        return f"plan {self.id}"

    @property
    def checks(self) -> Mapping[str, str]:
        """By step. The plan's own is the final step's, unless it runs when the team's work is merged."""
        own = {FINAL: self.terms.check} if self.terms.check and not self.terms.is_merged else {}
        return ChainMap(own, self.trusted.checks, self.terms.added_checks)

    @property
    def is_final_due(self) -> bool:
        """Whether all its steps are completed, and the whole result has yet to be tested."""
        has_a_final = bool(self.terms.check or self.terms.is_merged)
        return has_a_final and FINAL not in self.steps and self.are_all_completed

    @property
    def are_all_completed(self) -> bool:
        """False for a plan with no steps."""
        completed = self.counts[StepStatus.COMPLETED]
        return completed > 0 and completed == self.counts.total()

    @property
    def phase(self) -> Phase:
        if self.header.cancelled:
            return Phase.FAILED
        is_at_work = self.counts[StepStatus.PENDING] or self.counts[StepStatus.IN_PROGRESS]
        if is_at_work or self.is_final_due or FINAL in self.running:
            return Phase.EXEC
        if self.has_failures or self.counts[StepStatus.BLOCKED]:
            can_be_fixed = self.header.fix_rounds < FIX_ROUNDS or REPLAN in self.steps
            return Phase.FIX if can_be_fixed else Phase.FAILED
        return Phase.COMPLETE if self.counts[StepStatus.COMPLETED] else Phase.PLAN

    @property
    def has_failures(self) -> bool:
        final = self.steps.get(FINAL)
        final_has_failed = final is not None and final.status not in (StepStatus.IN_PROGRESS, StepStatus.COMPLETED)
        return bool(self.counts[StepStatus.FAILED]) or final_has_failed

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing more will happen to it until somebody resumes it or adds a step."""
        return self.phase is not Phase.EXEC and REPLAN not in self.steps

    @property
    def why_held(self) -> str:
        """Why nothing of it moves, or an empty string."""
        if self.lost_checks and self.phase is not Phase.COMPLETE:
            return self.lost_checks
        return self.header.paused

    def listed(self, *statuses: StepStatus) -> list[Step]:
        """The plan's own steps in order: all, or those with one of these statuses."""
        steps = (self.steps[name] for name in self.order if not is_internal(name))
        return [step for step in steps if not statuses or step.status in statuses]

    def running_steps(self) -> list[Step]:
        """The steps that are in progress, with the reviews and the mesh's other own steps."""
        return [self.steps[name] for name in self.running]

    def retrying_steps(self) -> list[Step]:
        return [self.steps[name] for name in self.retrying]

    def time_limit(self, step: Step) -> float:
        return step.timeout_seconds or self.header.timeout_seconds

    def reviews_of(self, step: Step) -> list[tuple[str, Step | None]]:
        """Each of a step's reviewers, with the latest review that it was asked for."""
        reviewers = self.terms.reviews[step.id].reviewers if step.id in self.terms.reviews else ()
        return [(to, self.steps.get(review_id(step.id, number))) for number, to in enumerate(reviewers, 1)]

    def choices(self, step: Step) -> tuple[str, ...]:
        """Who may take a step, best first. Only the terms say who reviews."""
        if not step.is_review:
            return step.choices
        reviews = self.reviews_of(self.steps[step.reviewed_step]) if step.reviewed_step in self.steps else []
        return tuple(to for to, review in reviews if review and review.id == step.id)

    def author_of(self, review: Step) -> str:
        """The instance whose work a review is about, and which may not take it. Empty for any other step."""
        return self.steps[review.reviewed_step].instance if review.is_review else ""

    def to_be_replaced(self) -> list[Step]:
        """The failed steps that the planner was last asked about."""
        return [step for step in self.listed(StepStatus.FAILED) if step.id in self.header.replacing]

    def unmet(self, step: Step) -> list[str]:
        """The ids of a step's dependencies that are not completed."""
        needed = (self.steps.get(name) for name in step.dependencies)
        return [other.id for other in needed if other and other.status is not StepStatus.COMPLETED]

    def apply(self, steps: dict[str, Any], header_fields: dict[str, Any]) -> None:
        """All of a change, or if it is malformed, none of it and a MeshError. Call `settle` after the last."""
        header = schema.build(PlanHeader, header_fields, "plan", self.header) if header_fields else self.header
        built = {
            name: schema.build(Step, fields, name, self.steps.get(name) or Step(name, ""))
            for name, fields in steps.items()
            if fields is not None
        }
        self.header, self.revision = header, self.revision + 1
        for name in steps.keys() - built.keys():
            self.steps.pop(name, None)
            self._stale = True
        for name, step in built.items():
            self._put(replace(step, id=name))

    def _put(self, step: Step) -> None:
        before = self.steps.get(step.id)
        self.steps[step.id] = step
        is_new_attempt = not before or before.message_id != step.message_id
        if step.message_id and is_new_attempt:
            self.messages.setdefault(step.id, []).append(step.message_id)
        if self._stale or not before or not _only_moves_on(before, step):
            self._stale = True
            return
        self._untrack(before)
        self._track(step)
        if step.status is StepStatus.COMPLETED:
            for name in self._dependents.get(step.id, ()):
                self._untrack(self.steps[name])
                self._unmet[name] -= 1
                self._track(self.steps[name])

    def _track(self, step: Step) -> None:
        """Count a step, and list it as running, retrying or ready if it is."""
        if not is_internal(step.id):
            self.counts[step.status] += 1
        can_start = step.status is StepStatus.PENDING and not self._unmet[step.id] and step.id != FINAL
        if step.status is StepStatus.IN_PROGRESS:
            self.running[step.id] = None
        elif can_start and (step.pause or step.is_rework):
            self.retrying[step.id] = None
        elif can_start:
            self.ready.setdefault(step.audience, {})[step.id] = None

    def _untrack(self, step: Step) -> None:
        if not is_internal(step.id):
            self.counts[step.status] -= 1
        self.running.pop(step.id, None)
        self.retrying.pop(step.id, None)
        if (audience := step.audience) in self.ready:
            self.ready[audience].pop(step.id, None)
            if not self.ready[audience]:
                del self.ready[audience]

    def settle(self) -> None:
        """Work out the order, the counts and what is ready from the start, if a change has made them stale."""
        if not self._stale:
            return
        self._stale, self._dependents = False, dependents_of(self.steps)
        self.counts, self.running, self.retrying, self.ready = Counter(), {}, {}, {}
        order = [name for wave in waves(self.steps) for name in wave]
        reachable = set(order)
        self.order = order + [name for name in self.steps if name not in reachable]
        may_complete: set[str] = set()
        for name in self.order:
            step = self.steps[name]
            if step.status in (StepStatus.PENDING, StepStatus.BLOCKED):
                status = StepStatus.PENDING if may_complete.issuperset(step.dependencies) else StepStatus.BLOCKED
                if step.status is not status:
                    step = self.steps[name] = replace(step, status=status)
            if step.status not in (StepStatus.FAILED, StepStatus.BLOCKED):
                may_complete.add(name)
            self._unmet[name] = len(self.unmet(step))
            self._track(step)


def _only_moves_on(before: Step, after: Step) -> bool:
    """Whether a change of a step leaves the plan's order as it is, and blocks or unblocks no other step."""
    was_open = before.status in (StepStatus.PENDING, StepStatus.IN_PROGRESS)
    return was_open and after.status is not StepStatus.FAILED and after.dependencies == before.dependencies
