"""A plan, its steps, and how changes fold into it. Pure.

What is ready, running or blocked is derived and kept up to date, so a step costs the same in a plan of any size.
"""

import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from mesh_core.base import schema
from mesh_core.work.events import PlanEvent

FIX_ROUNDS = 3
REPLANS = 2
REVIEW_ROUNDS = 3
# The planner's turn, each review, and the test of the whole result are steps too, under ids that no file can give.
REPLAN = "(replan)"
FINAL = "(final)"
_REVIEW = re.compile(r"\(review ([0-9]{1,2}) of (.+)\)")


def review_id(step: str, number: int) -> str:
    return f"(review {number} of {step})"


def is_internal(step: str) -> bool:
    return step in (REPLAN, FINAL) or bool(_REVIEW.fullmatch(step))


class StepStatus(StrEnum):
    PENDING = "pending"  # waiting for its dependencies, for an agent, or for its next attempt
    IN_PROGRESS = "in_progress"  # taken; `stage` says how far it has got
    COMPLETED = "completed"
    FAILED = "failed"  # out of retries, or cancelled
    BLOCKED = "blocked"  # it depends on a step that failed


class Stage(StrEnum):
    PREPARING = "preparing"  # its dependencies' commits are being merged into a worktree
    WORKING = "working"  # its message is on its way, or with the agent
    UNDECIDED = "undecided"  # it was answered with no verdict and has no check, so it waits for a person
    CHECKING = "checking"
    SAVING = "saving"  # its work is being committed in a worktree; or after a review, that worktree is put back
    REVIEWING = "reviewing"  # its reviewers have it
    UNAPPROVED = "unapproved"  # its reviewers have not approved it, and are asked no more, so it waits for a person
    APPROVED = "approved"  # its worktree is being put back to what was approved


class Phase(StrEnum):
    PLAN = "team-plan"  # no steps yet
    EXEC = "team-exec"  # some are pending or in progress
    FIX = "team-fix"  # only failures remain, and a fix round is left
    COMPLETE = "complete"
    FAILED = "failed"


@dataclass(frozen=True)
class Step:
    id: str
    action: str
    body: str = ""
    to: str = ""  # empty: any worker of the team, or whoever claims it
    fallbacks: tuple[str, ...] = ()  # who is next, if `to` is limited or missing
    dependencies: tuple[str, ...] = ()
    timeout_seconds: float = 0.0  # 0: the plan's
    fresh: bool = False  # each attempt begins a new conversation
    status: StepStatus = StepStatus.PENDING
    attempts: int = 0
    failures: int = 0  # the attempts that spent a retry, since it was last opened
    pause: float = 0.0  # before its next attempt
    problem: str = ""  # why the last attempt failed
    evidence: str = ""  # and what its check printed, or its agent said
    moved: str = ""  # why it has left its last agent, whose work the next one goes on from
    rejections: int = 0  # the rounds of review that ended in a FAIL
    findings: tuple[str, ...] = ()  # the reviews that the last of those had
    is_rework: bool = False  # it has come back from its reviewers, which is no new attempt
    # The latest attempt:
    chosen: str = ""  # which of its choices it went to, if it has several
    stage: Stage = Stage.WORKING
    token: str = ""  # as the journal has it; read it as `message_id`
    assignee: str = ""
    instance: str = ""
    server: str = ""
    claimed: bool = False
    started: str = ""
    ended: str = ""
    reply: str = ""
    commit: str = ""

    @property
    def message_id(self) -> str:
        return self.token

    @property
    def choices(self) -> tuple[str, ...]:
        return (self.to, *self.fallbacks)

    @property
    def audience(self) -> str:
        """The same for steps that the same agents can take."""
        return self.id if self.reviews else ", ".join(self.choices)

    @property
    def reviews(self) -> str:
        """Of a review: the step that it is about."""
        return found[2] if (found := _REVIEW.fullmatch(self.id)) else ""

    @property
    def title(self) -> str:
        return f"the review of step {self.reviews}" if self.reviews else f"step {self.id}"

    @property
    def begins_afresh(self) -> bool:
        """Its author needs its own conversation to mend what a review has found."""
        return self.fresh and not self.is_rework

    @property
    def is_under_review(self) -> bool:
        return self.status is StepStatus.IN_PROGRESS and self.stage in (Stage.REVIEWING, Stage.UNAPPROVED)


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
    # What its trusted commands must hold. Anyone can edit these, so they only show that those are lost.
    checked: tuple[str, ...] | None = None  # the steps with a check; None in a plan that did not record them
    team: str = ""
    sealed: tuple[str, ...] | None = None  # what its file put in its terms, in words; None if it needs no terms


@dataclass(frozen=True)
class TrustedCommands:
    """What no edit of the workspace may change. It is kept in the user's state folder."""

    checks: dict[str, str] = field(default_factory=dict)  # by step
    path: str = ""  # the PATH that they run with
    team: str = ""


@dataclass(frozen=True)
class Review:
    reviewers: tuple[str, ...]  # all must approve
    rounds: int = REVIEW_ROUNDS


@dataclass(frozen=True)
class Conflict:
    """Two commits that git cannot merge."""

    source: str  # what to call theirs
    ours: str
    theirs: str
    files: tuple[str, ...]
    our_steps: tuple[str, ...] = ()  # those that changed these files
    their_steps: tuple[str, ...] = ()
    gives_whole_result: bool = False  # once it is settled, nothing else is left to merge


@dataclass(frozen=True)
class Terms:
    """More that no edit of the workspace may change. It has a file of its own, which release 0.1.0 does not read."""

    reviews: dict[str, Review] = field(default_factory=dict)  # by step
    setup: str = ""
    check: str = ""  # of the whole result
    is_merged: bool = False  # its steps are done in worktrees, and only their recorded commits count
    added_checks: dict[str, str] = field(default_factory=dict)  # by step, for those that were added later
    conflicts: dict[str, Conflict] = field(default_factory=dict)  # by the step that is to settle it
    check_remotes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by step: where else its check may run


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
    def owner(self) -> str:
        """Marks its messages on the bus."""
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
        return has_a_final and FINAL not in self.steps and 0 < self.counts[StepStatus.COMPLETED] == self.counts.total()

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
        return self.phase is not Phase.EXEC and REPLAN not in self.steps

    @property
    def held(self) -> str:
        """Why nothing of it moves, or an empty string."""
        if self.lost_checks and self.phase is not Phase.COMPLETE:
            return self.lost_checks
        return self.header.paused

    def listed(self, *statuses: StepStatus) -> list[Step]:
        """The plan's own steps in order: all, or those with one of these statuses."""
        steps = (self.steps[name] for name in self.order if not is_internal(name))
        return [step for step in steps if not statuses or step.status in statuses]

    def time_limit(self, step: Step) -> float:
        return step.timeout_seconds or self.header.timeout_seconds

    def reviews_of(self, step: Step) -> list[tuple[str, Step | None]]:
        """Each of a step's reviewers, with the latest review that it was asked for."""
        reviewers = self.terms.reviews[step.id].reviewers if step.id in self.terms.reviews else ()
        return [(to, self.steps.get(review_id(step.id, number))) for number, to in enumerate(reviewers, 1)]

    def choices(self, step: Step) -> tuple[str, ...]:
        """Who may take a step, best first. Only the terms say who reviews."""
        if not step.reviews:
            return step.choices
        reviews = self.reviews_of(self.steps[step.reviews]) if step.reviews in self.steps else []
        return tuple(to for to, review in reviews if review and review.id == step.id)

    def to_be_replaced(self) -> list[Step]:
        """The failed steps that the planner was last asked about."""
        return [step for step in self.listed(StepStatus.FAILED) if step.id in self.header.replacing]

    def unmet(self, step: Step) -> list[str]:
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
        if step.message_id and not (before and before.message_id == step.message_id):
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
        """Derive everything anew, if steps were added, dropped, reopened or have failed."""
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


def dependents_of(steps: dict[str, Step]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for step in steps.values():
        for name in step.dependencies:
            found[name].append(step.id)
    return dict(found)


def waves(steps: dict[str, Step]) -> list[list[str]]:
    """The steps that can run side by side, wave after wave. Those in or behind a cycle are left out."""
    dependents, unmet = dependents_of(steps), {step.id: len(step.dependencies) for step in steps.values()}
    found, wave = [], [name for name, count in unmet.items() if not count]
    while wave:
        found.append(wave)
        wave = []
        for done in found[-1]:
            for name in dependents.get(done, ()):
                unmet[name] -= 1
                if not unmet[name]:
                    wave.append(name)
    return found
