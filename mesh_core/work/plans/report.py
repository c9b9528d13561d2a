"""A plan as `--json` shows it."""

from typing import Any

from mesh_core.mail import waiting
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.store import MessageStore
from mesh_core.mail.usage import Usage, describe_total
from mesh_core.work.plans import prompts
from mesh_core.work.plans.plan import REPLAN, Phase, Plan, Stage, Step, StepStatus

_DOING = {Stage.PREPARING: "preparing its worktree", Stage.CHECKING: "running its check", Stage.SAVING: "committing"}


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
        "paused": plan.held or None,
        "started": header.started,
        "ended": header.ended or None,
        "outcome": prompts.outcome(plan) if header.ended and plan.phase is not Phase.PLAN else None,
    }


def describe(plan: Plan, store: MessageStore) -> dict[str, Any]:
    replanning = plan.steps.get(REPLAN)
    spent = store.usage_of(message for messages in plan.messages.values() for message in messages)
    return heading(plan) | {
        "usage": describe_total(spent.values()),  # with its planner's turns, and the steps that a replan dropped
        "replanning": replanning and _described(plan, replanning, store, spent),
        "steps": [_described(plan, step, store, spent) for step in plan.listed()],
    }


def describe_step(plan: Plan, step: Step, store: MessageStore) -> dict[str, Any]:
    return _described(plan, step, store, store.usage_of(plan.messages.get(step.id, ())))


def _described(plan: Plan, step: Step, store: MessageStore, spent: dict[str, Usage | None]) -> dict[str, Any]:
    attempts = plan.messages.get(step.id, ())
    return {
        "id": step.id,
        "action": step.action,
        "to": step.to or None,
        "dependencies": list(step.dependencies),
        "check": plan.trusted.checks.get(step.id),
        "fresh": step.fresh,
        "status": step.status,
        "reason": _reason(plan, step, store),
        "attempts": step.attempts,
        "agent": step.assignee or None,
        "token": step.message_id or None,
        "reply": step.reply or None,
        "undecided": prompts.answer(store, step) if is_undecided(step) else None,
        "commit": step.commit or None,
        "started": step.started or None,
        "ended": step.ended or None,
        "usage": describe_total(spent[message] for message in attempts if message in spent),
    }


def is_undecided(step: Step) -> bool:
    return step.status is StepStatus.IN_PROGRESS and step.stage is Stage.UNDECIDED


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
            return ""


def _why_pending(plan: Plan, step: Step) -> str:
    if plan.unmet(step):
        return ""
    if trouble := plan.held or plan.header.waiting.get(step.to):
        return trouble
    if step.pause:
        return f"to be retried: {step.problem}"
    return "waiting for an agent" if step.to or plan.trusted.team else "waiting to be claimed"


def _while_in_progress(plan: Plan, step: Step, store: MessageStore) -> str:
    if plan.lost_checks:
        return plan.lost_checks
    if is_undecided(step):
        return prompts.how_to_decide(plan, step)
    message = store.find(step.message_id) if step.stage is Stage.WORKING else None
    return _while_working(message, store) if message else _DOING.get(step.stage, "")


def _doubt_about(plan: Plan, step: Step, store: MessageStore) -> str:
    """For a step that passed its check, though nobody said that it was done."""
    reply = store.find(step.reply) if step.id in plan.trusted.checks else None
    if not reply or reply.verdict or reply.by_person:
        return ""
    return f"only its check says so; {reply.sender} said: {reply.summary}"
