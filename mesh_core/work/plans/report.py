"""A plan as `--json` shows it."""

from typing import Any

from mesh_core.mail import waiting
from mesh_core.mail.message import QUEUED, Message
from mesh_core.mail.store import Ledger
from mesh_core.work.plans import prompts
from mesh_core.work.plans.plan import REPLAN, Phase, Plan, Stage, Status, Step

_DOING = {Stage.PREPARING: "preparing its worktree", Stage.CHECKING: "running its check", Stage.SAVING: "committing"}


def heading(plan: Plan) -> dict[str, Any]:
    head = plan.head
    return {
        "id": plan.id,
        "name": head.name,
        "team": plan.seal.team or None,
        "phase": plan.phase,
        "counts": {status.value: plan.counts[status] for status in Status},
        "fix_rounds": head.fix_rounds,
        "replans": head.replans,
        "cancelled": head.cancelled,
        "paused": plan.held or None,
        "started": head.started,
        "ended": head.ended or None,
        "outcome": prompts.outcome(plan) if head.ended and plan.phase is not Phase.PLAN else None,
    }


def describe(plan: Plan, ledger: Ledger) -> dict[str, Any]:
    replanning = plan.steps.get(REPLAN)
    return heading(plan) | {
        "replanning": replanning and describe_step(plan, replanning, ledger),
        "steps": [describe_step(plan, step, ledger) for step in plan.listed()],
    }


def describe_step(plan: Plan, step: Step, ledger: Ledger) -> dict[str, Any]:
    return {
        "id": step.id,
        "action": step.action,
        "to": step.to or None,
        "dependencies": list(step.dependencies),
        "check": plan.seal.checks.get(step.id),
        "status": step.status,
        "reason": _reason(plan, step, ledger),
        "attempts": step.attempts,
        "agent": step.assignee or None,
        "token": step.token or None,
        "reply": step.reply or None,
        "undecided": prompts.answer(ledger, step) if is_undecided(step) else None,
        "commit": step.commit or None,
        "started": step.started or None,
        "ended": step.ended or None,
    }


def is_undecided(step: Step) -> bool:
    return step.status is Status.IN_PROGRESS and step.stage is Stage.UNDECIDED


def _while_working(message: Message, ledger: Ledger) -> str:
    if questions := ledger.open_questions(message):
        return waiting.question(questions[0])
    if message.hold or message.status in QUEUED:
        return message.reason
    progress = ledger.find(message.progress)
    return progress.summary if progress else ""


def _reason(plan: Plan, step: Step, ledger: Ledger) -> str:
    if step.status is Status.IN_PROGRESS:
        if plan.unsealed:
            return plan.unsealed
        if is_undecided(step):
            return prompts.how_to_decide(plan, step)
        message = ledger.find(step.token) if step.stage is Stage.WORKING else None
        return _while_working(message, ledger) if message else _DOING.get(step.stage, "")
    if step.status is Status.COMPLETED and step.id in plan.seal.checks:
        reply = ledger.find(step.reply)
        is_by_check_alone = reply and not reply.verdict and not reply.by_person
        return f"only its check says so; {reply.sender} said: {reply.summary}" if reply and is_by_check_alone else ""
    if step.status is not Status.PENDING or plan.unmet(step):
        return step.problem if step.status is Status.FAILED else ""
    if trouble := plan.held or plan.head.waiting.get(step.to):
        return trouble
    if step.pause:
        return f"to be retried: {step.problem}"
    return "waiting for an agent" if step.to or plan.seal.team else "waiting to be claimed"
