"""A step's reviews: asking for them, and counting their verdicts.

Each review is a step of its own, so it is handed out, timed and retried as any other. The journal cannot show whom
it was sent to, since any agent can edit that, so the dispatcher notes each request in the state folder.
"""

import contextlib
from typing import Any

from mesh_core.base.files import encode
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore
from mesh_core.mail.verdict import DONE, FAIL
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, remote_steps, trusted_commands
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.step import Stage, Step, StepStatus, review_id
from mesh_core.work.plans.trusted_commands import Gate

_ASKED = "asked"
_OPEN = (StepStatus.PENDING, StepStatus.IN_PROGRESS)
_BACK_TO_ITS_AUTHOR = {"status": StepStatus.PENDING, "is_rework": True, "problem": "", "moved": "", "pause": 0.0}


def asked(plan: Plan, step: Step) -> Change:
    """Every reviewer is asked, also one that approved an earlier round."""
    steps: dict[str, Any] = {step.id: {"stage": Stage.REVIEWING, "problem": "", "evidence": ""}}
    anew = {"attempts": 0, "problem": "", "reply": "", "moved": "", "timeout_seconds": step.timeout_seconds}
    for number, reviewer in enumerate(plan.terms.reviews[step.id].reviewers, 1):
        written = {"action": f"Review step {step.id}, round {step.rejections + 1}", "to": reviewer}
        steps[review_id(step.id, number)] = written | anew | decisions.reopened(Step("", ""))
    return Change(PlanEvent.STEP_REVIEWING, steps)


def no_longer_needed(plan: Plan) -> list[Step]:
    """The open reviews whose step has been accepted, moved or failed meanwhile."""
    waiting = (next(iter(names)) for names in plan.ready.values())  # each review has an audience of its own
    steps = (plan.steps[name] for name in (*plan.running, *plan.retrying, *waiting))
    return [step for step in steps if step.is_review and not _is_being_reviewed(plan.steps.get(step.reviewed_step))]


def _is_being_reviewed(step: Step | None) -> bool:
    return step is not None and step.status is StepStatus.IN_PROGRESS and step.stage is Stage.REVIEWING


def _request(step: Step, message_id: str, instance: str) -> bytes:
    return encode(f"{step.message_id} {message_id} {instance}")


def note_asked(journal: Journal, review: Step, message_id: str, instance: str) -> None:
    request = _request(journal.plan.steps[review.reviewed_step], message_id, instance)
    (journal.private / _ASKED).write(trusted_commands.file_name(review.id), request)


def _verdict(journal: Journal, store: MessageStore, step: Step, review: Step) -> str:
    """DONE or FAIL, if the reviewer that was asked about this very attempt has said so itself. Else it is empty."""
    noted = b""
    with contextlib.suppress(FileNotFoundError):
        noted = (journal.private / _ASKED).read(trusted_commands.file_name(review.id))
    request, written = store.find(review.message_id), store.get(step.message_id)
    if not request or noted != _request(step, request.id, request.to_instance):
        return ""
    reply = store.find(request.reply)
    if not reply or reply.inferred or _is_the_authors(request, reply, written):
        return ""
    return reply.verdict


def _is_the_authors(request: Message, reply: Message, written: Message) -> bool:
    author, asked = (remote_steps.bound_receiver(message).instance for message in (written, request))
    return not reply.by_person and author in (asked, reply.from_instance)


def counted(journal: Journal, store: MessageStore, step: Step) -> Change | None:
    """What a step's reviews come to. None until all have ended, so that the author gets the findings at once."""
    plan = journal.plan
    reviews = [review for _, review in plan.reviews_of(step) if review]
    if len(reviews) < len(plan.reviews_of(step)):  # the journal was edited
        return _unapproved(step, "a review of it is missing")
    if any(review.status in _OPEN for review in reviews):
        return None
    verdicts = {review: _verdict(journal, store, step, review) for review in reviews}
    if rejecting := [review for review, verdict in verdicts.items() if verdict == FAIL]:
        return _rejected(plan, step, rejecting)
    if silent := next((review for review, verdict in verdicts.items() if verdict != DONE), None):
        why = silent.problem or f"{silent.assignee} was not the reviewer that was asked"
        return _unapproved(step, f"its review came to no verdict: {why}", findings=[])
    trusted_commands.record_pass(journal.private, step, Gate.REVIEW)
    return decisions.entered(step, Stage.APPROVED)


def _rejected(plan: Plan, step: Step, rejecting: list[Step]) -> Change:
    rounds: dict[str, Any] = {
        "rejections": step.rejections + 1,
        "findings": [review.message_id for review in rejecting],
    }
    if step.rejections + 1 < plan.terms.reviews[step.id].rounds:
        return Change(PlanEvent.STEP_REJECTED, {step.id: rounds | _BACK_TO_ITS_AUTHOR})
    who = " and ".join(review.assignee for review in rejecting)
    return _unapproved(step, f"{who} rejected it in round {step.rejections + 1}, its last", **rounds)


def _unapproved(step: Step, why: str, **fields: Any) -> Change:
    waits = {"stage": Stage.UNAPPROVED, "problem": why[: decisions.LONGEST_PROBLEM]}
    return Change(PlanEvent.STEP_UNAPPROVED, {step.id: fields | waits})


def unapproved(plan: Plan) -> list[Step]:
    return [step for step in plan.listed(StepStatus.IN_PROGRESS) if step.stage is Stage.UNAPPROVED]


def resumed(plan: Plan, step: Step) -> Change:
    """Give an unapproved step new rounds. It goes to its author if there are findings, and else to its reviewers."""
    if not step.findings:
        return asked(plan, step)
    return Change(PlanEvent.STEP_REJECTED, {step.id: {"rejections": 0} | _BACK_TO_ITS_AUTHOR})
