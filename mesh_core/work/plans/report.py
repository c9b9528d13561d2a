"""A plan as `--json` shows it."""

from typing import Any

from mesh_core.mail import waiting
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.store import MessageStore
from mesh_core.mail.usage import Usage, describe_total
from mesh_core.mail.verdict import DONE
from mesh_core.work.plans import outcome_text, prompts, remote_waits, step_work
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Phase, Plan
from mesh_core.work.plans.step import FINAL, REPLAN, Stage, Step, StepStatus

_DOING = {
    Stage.PREPARING: "preparing its worktree",
    Stage.CHECKING: "running its check",
    Stage.SAVING: "committing",
    Stage.APPROVED: "approved",
}


def heading(plan: Plan) -> dict[str, Any]:
    header = plan.header
    return {
        "id": plan.id,
        "name": header.name,
        "team": plan.trusted.team or None,
        "phase": plan.phase,
        "counts": {status.value: plan.counts[status] for status in StepStatus},
        "fix_rounds": header.fix_rounds,
        "replans": header.replans,
        "cancelled": header.cancelled,
        "paused": plan.why_held or None,
        "started": header.started,
        "ended": header.ended or None,
        "outcome": outcome_text.outcome(plan) if header.ended and plan.phase is not Phase.PLAN else None,
    }


def describe(journal: Journal, store: MessageStore) -> dict[str, Any]:
    plan = journal.plan
    replanning = plan.steps.get(REPLAN)
    spent = store.usage_of(message for messages in plan.messages.values() for message in messages)
    return heading(plan) | {
        "usage": describe_total(spent.values()),  # with its planner's turns, and the steps that a replan dropped
        "setup": plan.terms.setup or None,
        "check": plan.terms.check or None,
        "checking": FINAL in plan.running,
        "replanning": replanning and _described(journal, replanning, store, spent),
        "steps": [_described(journal, step, store, spent) for step in plan.listed()],
    }


def describe_step(journal: Journal, step: Step, store: MessageStore) -> dict[str, Any]:
    return _described(journal, step, store, store.usage_of(_messages(journal.plan, step)))


def _messages(plan: Plan, step: Step) -> list[str]:
    """The messages of all of a step's attempts and reviews."""
    steps = [step, *(review for _, review in plan.reviews_of(step) if review)]
    return [message for asked in steps for message in plan.messages.get(asked.id, ())]


def _described(journal: Journal, step: Step, store: MessageStore, spent: dict[str, Usage | None]) -> dict[str, Any]:
    plan, reply = journal.plan, store.find(step.reply)
    work = step_work.of_attempt(journal.private, step)
    wait = remote_waits.of_attempt(journal.private, step.message_id) if step.id in plan.running else None
    reason = wait.reason if wait else _reason(plan, step, store)
    return {
        "id": step.id,
        "action": step.action,
        "to": step.to or None,
        "fallbacks": list(step.fallbacks),
        "dependencies": list(step.dependencies),
        "check": plan.checks.get(step.id),
        "review": _review(plan, step, store) if step.id in plan.terms.reviews else None,
        "fresh": step.fresh,
        "status": step.status,
        "reason": "its work was discarded" if work and work.is_discarded else reason,
        "attempts": step.attempts,
        "agent": step.assignee or None,
        "token": step.message_id or None,
        "reply": step.reply or None,
        "answer": reply.summary if reply else None,
        "diffstat": work.describe() if work else None,
        "undecided": _to_decide(step, store) if step.is_undecided else None,
        "commit": step.commit or None,
        "started": step.started or None,
        "ended": step.ended or None,
        "usage": describe_total(spent[message] for message in _messages(plan, step) if message in spent),
    }


def _to_decide(step: Step, store: MessageStore) -> str:
    """What a person must read to decide about a step."""
    findings = prompts.findings(store, step) if step.stage is Stage.UNAPPROVED else ""
    return findings or prompts.answer(store, step)


def _review(plan: Plan, step: Step, store: MessageStore) -> dict[str, Any]:
    def described(to: str, review: Step) -> dict[str, Any]:
        reply = store.find(review.reply) if review.status is StepStatus.COMPLETED else None
        asked = {"to": to, "agent": review.assignee or None, "token": review.message_id or None}
        return asked | {"verdict": reply and reply.verdict, "answer": reply and reply.summary}

    reviewers = [described(to, review or Step("", "")) for to, review in plan.reviews_of(step)]
    return {"rounds": plan.terms.reviews[step.id].rounds, "rejections": step.rejections, "reviewers": reviewers}


def _while_reviewed(plan: Plan, step: Step, store: MessageStore) -> str:
    reviews = (review for _, review in plan.reviews_of(step) if review and review.status is not StepStatus.COMPLETED)
    who = []
    for review in reviews:
        name = review.assignee if review.status is StepStatus.IN_PROGRESS else review.to
        who.append(f"{name} ({why})" if (why := _reason(plan, review, store)) else name)
    return f"in review, round {step.rejections + 1}: {', '.join(who)}".removesuffix(": ")


def _while_working(message: Message, store: MessageStore) -> str:
    if questions := store.open_questions(message):
        return waiting.question(questions[0])
    if message.hold or message.status in QUEUED:
        return message.reason
    progress = store.find(message.progress)
    return progress.summary if progress else ""


def _reason(plan: Plan, step: Step, store: MessageStore) -> str:
    match step.status:
        case StepStatus.PENDING:
            return _why_pending(plan, step)
        case StepStatus.IN_PROGRESS:
            return _while_in_progress(plan, step, store)
        case StepStatus.COMPLETED:
            return _doubt_about(plan, step, store)
        case StepStatus.FAILED:
            return step.problem
        case StepStatus.BLOCKED:
            settling = (plan.steps.get(name) for name in plan.unmet(step) if name in plan.terms.conflicts)
            return next((outcome_text.how_to_settle(plan, failed) for failed in settling if failed), "")


def _why_pending(plan: Plan, step: Step) -> str:
    if plan.unmet(step):
        return ""
    if trouble := plan.why_held or plan.header.waiting.get(step.audience):
        return trouble
    if step.is_rework:
        return f"rejected in review, and waiting for {step.assignee}"
    if step.moved:
        return f"waiting for an agent, since {step.moved}"
    if step.pause:
        return f"to be retried: {step.problem}"
    return "waiting for an agent" if step.to or plan.trusted.team else "waiting to be claimed"


def _while_in_progress(plan: Plan, step: Step, store: MessageStore) -> str:
    if plan.lost_checks:
        return plan.lost_checks
    if step.is_undecided:
        return outcome_text.how_to_decide(plan, step)
    if step.stage is Stage.REVIEWING:
        return _while_reviewed(plan, step, store)
    if step.is_review and step.stage in (Stage.CHECKING, Stage.SAVING):
        return "has answered"
    message = store.find(step.message_id) if step.stage is Stage.WORKING else None
    return _while_working(message, store) if message else _DOING.get(step.stage, "")


def _doubt_about(plan: Plan, step: Step, store: MessageStore) -> str:
    """Why a completed step may not be done: its agent gave no DONE, or its reviewers did not. Empty otherwise."""
    if step.id in plan.terms.reviews:
        verdicts = (store.find(review.reply) if review else None for _, review in plan.reviews_of(step))
        is_approved = all(reply and reply.verdict == DONE and not reply.inferred for reply in verdicts)
        return "" if is_approved else "a person accepted it, and its review did not"
    reply = store.find(step.reply) if step.id in plan.checks else None
    if not reply or reply.verdict or reply.by_person:
        return ""
    return f"only its check says so; {reply.sender} said: {reply.summary}"
