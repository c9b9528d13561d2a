"""One step of a plan: what it says, and how far it has got."""

import re
from dataclasses import dataclass
from enum import StrEnum

# The planner's turn, each review, and the test of the whole result are steps too, under ids that no file can give.
REPLAN = "(replan)"
FINAL = "(final)"
_REVIEW = re.compile(r"\(review ([0-9]{1,2}) of (.+)\)")


def review_id(step: str, number: int) -> str:
    return f"(review {number} of {step})"


def is_internal(step: str) -> bool:
    """Whether an id is that of one of the mesh's own steps."""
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
    pause: float = 0.0  # the seconds before its next attempt
    problem: str = ""  # why the last attempt failed
    evidence: str = ""  # and what its check printed, or its agent said
    moved: str = ""  # why it has left its last agent, whose work the next one goes on from
    rejections: int = 0  # the rounds of review that ended in a FAIL
    findings: tuple[str, ...] = ()  # the messages that asked for the rejecting reviews of the last such round
    is_rework: bool = False  # it has come back from its reviewers, which is no new attempt
    # The latest attempt:
    chosen: str = ""  # which of its choices it went to, if it has several
    stage: Stage = Stage.WORKING
    token: str = ""  # its message's id, under the journal's name for that; read it as `message_id`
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
        """A key that is the same for the steps that the same agents can take."""
        return self.id if self.is_review else ", ".join(self.choices)

    @property
    def is_review(self) -> bool:
        return bool(self.reviewed_step)

    @property
    def reviewed_step(self) -> str:
        """The id of the step that this one reviews. Empty if this is no review."""
        return found[2] if (found := _REVIEW.fullmatch(self.id)) else ""

    @property
    def title(self) -> str:
        return f"the review of step {self.reviewed_step}" if self.is_review else f"step {self.id}"

    @property
    def begins_afresh(self) -> bool:
        """Whether its next attempt drops the conversation. An author needs that to mend what a review has found."""
        return self.fresh and not self.is_rework

    @property
    def is_undecided(self) -> bool:
        """Whether it waits for a person, since it was answered with no verdict or was not approved."""
        return self.status is StepStatus.IN_PROGRESS and self.stage in (Stage.UNDECIDED, Stage.UNAPPROVED)

    @property
    def is_under_review(self) -> bool:
        return self.status is StepStatus.IN_PROGRESS and self.stage in (Stage.REVIEWING, Stage.UNAPPROVED)
