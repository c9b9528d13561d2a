"""What happens next to a step, given what has happened to it. Pure: each decision is one `Change`."""

from dataclasses import replace
from typing import Any

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.verdict import DONE, FAIL
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import planfile
from mesh_core.work.plans.assignee import Assignee
from mesh_core.work.plans.plan import FIX_ROUNDS, Change, Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import FINAL, REPLAN, Stage, Step, StepStatus

LONGEST_PROBLEM = 500
MOVED = "its step was moved: "  # begins the reason for which such an attempt's message is cancelled
REASSIGNED = "it was reassigned"
_BLANK = Step("", "")
_EVENT_OF_STAGE = {
    Stage.WORKING: PlanEvent.STEP_WORKING,
    Stage.UNDECIDED: PlanEvent.STEP_UNDECIDED,
    Stage.CHECKING: PlanEvent.STEP_ANSWERED,
    Stage.SAVING: PlanEvent.STEP_SAVING,
    Stage.APPROVED: PlanEvent.STEP_APPROVED,
}


def cleared(step: Step, *names: str) -> dict[str, Any]:
    """The journal's fields that reset these fields of a step.

    One that has its default already is left out, since release 0.1.0 passes over a line with a field that it lacks.
    """
    defaults = {name: getattr(_BLANK, name) for name in names if getattr(step, name) != getattr(_BLANK, name)}
    return {name: [] if value == () else value for name, value in defaults.items()}


def reopened(step: Step) -> dict[str, Any]:
    fields = {"status": StepStatus.PENDING, "failures": 0, "pause": 0.0, "ended": ""}
    return fields | cleared(step, "rejections", "is_rework")


def with_more_work(plan: Plan, event: PlanEvent, steps: dict[str, Any], header: dict[str, Any] | None = None) -> Change:
    """A change after which the plan goes on, and its whole result is tested anew."""
    unfinished = {"ended": "", "notice": "", "cancelled": False} | ({"unsettled": ""} if plan.header.unsettled else {})
    without_the_final = {FINAL: None} if FINAL in plan.steps else {}
    return Change(event, steps | without_the_final, unfinished | (header or {}))


def taken(step: Step, message_id: str, stage: Stage, to: Assignee, claimed: bool) -> Change:
    who = {"assignee": to.name, "instance": to.instance, "server": to.server, "claimed": claimed}
    who |= {"chosen": to.choice} if step.fallbacks else {}
    attempt: dict[str, Any] = {"token": message_id, "ended": "", "reply": ""}
    is_back_with_its_author = step.is_rework and to.instance == step.instance
    if not is_back_with_its_author:
        attempt |= {"attempts": step.attempts + 1, "started": clock.stamp()} | cleared(step, "is_rework")
    fields = {"status": StepStatus.IN_PROGRESS, "stage": stage, "pause": 0.0} | who | attempt
    return Change(PlanEvent.STEP_CLAIMED if claimed else PlanEvent.STEP_STARTED, {step.id: fields})


def after_message(plan: Plan, step: Step, message: Message, reply: Message | None, limit_pause: float) -> Change | None:
    """What follows from an attempt's message. None while that is open, or the step still waits for a person.

    `limit_pause` is how many seconds a step waits after its agent has reported a usage limit.
    """
    if message.status is MessageStatus.CANCELLED and message.reason.startswith(MOVED):
        return moved(step, message.reason.removeprefix(MOVED))
    if message.status is MessageStatus.CANCELLED:  # a person's decision, which a retry would overrule
        return attempt_failed(plan, step, f"its message was cancelled: {message.reason}", retry=False)
    if message.status not in (MessageStatus.COMPLETED, MessageStatus.FAILED):
        return None
    if not reply:
        return attempt_failed(plan, step, message.reason)
    if reply.limited:
        problem = f"{step.assignee} is limited: {reply.summary}"[:LONGEST_PROBLEM]
        return Change(
            PlanEvent.STEP_LIMITED, {step.id: {"status": StepStatus.PENDING, "pause": limit_pause, "problem": problem}}
        )
    is_done = reply.verdict == DONE or reply.by_person
    can_be_tested = step.id in plan.checks or step.id == REPLAN  # a planner's steps are checked as a file is
    if step.is_review and reply.verdict and not reply.inferred:
        change = entered(step, Stage.SAVING)
    elif step.is_review:
        said = reply.summary.removeprefix("DONE: " if reply.inferred else "")
        change = attempt_failed(plan, step, f"{reply.sender} gave no verdict: {said}")
    elif message.status is MessageStatus.FAILED or reply.verdict == FAIL:
        change = attempt_failed(plan, step, f"{reply.sender} answered {reply.summary}")
    elif is_done or can_be_tested:
        change = entered(step, Stage.CHECKING)
    elif step.stage is Stage.UNDECIDED:
        return None
    else:
        change = entered(step, Stage.UNDECIDED)
    return _with_answer(plan, step, change, reply)


def _with_answer(plan: Plan, step: Step, change: Change, reply: Message) -> Change:
    if fields := change.steps[step.id]:
        fields["reply"] = reply.id
    in_a_pane = {"agents": plan.header.agents | {step.instance: clock.stamp()}} if step.server else {}
    return replace(change, header=change.header | in_a_pane)


def entered(step: Step, stage: Stage) -> Change:
    """The step goes on to another stage of the same attempt."""
    return Change(_EVENT_OF_STAGE[stage], {step.id: {"stage": stage}})


def moved(step: Step, why: str, header: dict[str, Any] | None = None) -> Change:
    """The step is taken from its agent, to go to another, with no retry spent."""
    fields = {"status": StepStatus.PENDING, "moved": why[:LONGEST_PROBLEM], "pause": 0.0, "reply": ""}
    return Change(PlanEvent.STEP_MOVED, {step.id: fields | cleared(step, "is_rework")}, header or {})


def passing_over(plan: Plan, name: str) -> dict[str, Any]:
    """The header's fields that keep steps from a runtime or an agent for a while, as after a usage limit."""
    return {"passed_over": plan.header.passed_over | {name: clock.stamp()}}


def completed(step: Step, commit: str = "") -> Change:
    fields = {"status": StepStatus.COMPLETED, "ended": clock.stamp(), "commit": commit, "problem": "", "evidence": ""}
    return Change(PlanEvent.STEP_COMPLETED, {step.id: fields | cleared(step, "moved", "is_rework")})


def final_begun(message_id: str) -> Change:
    fields = {"status": StepStatus.IN_PROGRESS, "stage": Stage.CHECKING, "token": message_id, "started": clock.stamp()}
    return Change(PlanEvent.PLAN_CHECKING, {FINAL: fields})


def attempt_failed(plan: Plan, step: Step, problem: str, evidence: str = "", retry: bool = True) -> Change:
    problem = problem[:LONGEST_PROBLEM]
    if step.id == REPLAN:  # each turn of the planner's is one replan, so it has no retries
        return Change(PlanEvent.REPLAN_FAILED, {REPLAN: None}, {"replan_problem": f"{problem}\n{evidence}".strip()})
    fields: dict[str, Any] = {"failures": step.failures + 1, "problem": problem, "evidence": evidence}
    fields |= cleared(step, "moved", "is_rework")
    if retry and step.failures < plan.header.retries:
        pause = plan.header.backoff_seconds * 2**step.failures
        return Change(PlanEvent.STEP_RETRYING, {step.id: fields | {"status": StepStatus.PENDING, "pause": pause}})
    return Change(PlanEvent.STEP_FAILED, {step.id: fields | {"status": StepStatus.FAILED, "ended": clock.stamp()}})


def opened(plan: Plan, instance: str) -> Change:
    header: dict[str, Any] = {"agents": plan.header.agents | {instance: clock.stamp()}}
    if any(step.fresh for step in plan.steps.values()):
        header["opened"] = [*plan.header.opened, instance]
    return Change(PlanEvent.PLAN_OPENED, header=header)


def not_started(plan: Plan, step: Step, problem: str) -> Change:
    """No agent could be opened for the step, which counts as a failed attempt."""
    change = attempt_failed(plan, step, problem)
    if fields := change.steps[step.id]:
        fields |= {"attempts": step.attempts + 1, "assignee": "", "instance": "", "reply": ""}
    return change


def added(plan: Plan, parsed: ParsedPlan) -> Change:
    steps = {step.id: planfile.stored_fields(step) for step in parsed.steps}
    checked = needing_terms(plan) | {"checked": [*(plan.header.checked or plan.trusted.checks), *parsed.checks]}
    return with_more_work(plan, PlanEvent.STEPS_ADDED, steps, checked if parsed.checks else {})


def needing_terms(plan: Plan) -> dict[str, Any]:
    """The header's field that says that the plan has terms, so that their loss is noticed."""
    return {"sealed": list(plan.header.sealed or ())}


def reassigned(plan: Plan, step: Step, to: Step, pause: float) -> Change:
    """`to` is the step with its new choices."""
    fields = {"to": to.to, "fallbacks": list(to.fallbacks)} | cleared(step, "chosen")
    if step.status is StepStatus.FAILED or step.is_under_review:
        fields |= reopened(step)
    if step.attempts:
        fields |= moved(step, REASSIGNED).steps[step.id] | {"pause": pause}
    return with_more_work(plan, PlanEvent.STEP_MOVED, {step.id: fields})


def resumed(plan: Plan, by_planner: bool = False) -> Change | None:
    """None if nothing has failed. A planner that resumes, having mended something, is asked for no replan."""
    if not plan.has_failures and not plan.header.cancelled:
        return None
    steps: dict[str, Any] = {step.id: reopened(step) for step in plan.listed(StepStatus.FAILED)}
    if REPLAN in plan.steps and by_planner:  # this takes the replan's place, and its fix round
        return with_more_work(plan, PlanEvent.PLAN_RESUMED, steps | {REPLAN: None})
    if REPLAN in plan.steps:
        raise MeshError(
            f"{plan.header.planner} is replanning {plan.id}. Wait for it: mesh-task status {plan.id} --wait"
        )
    if plan.header.fix_rounds >= FIX_ROUNDS:
        raise MeshError(f"plan {plan.id} has used its {FIX_ROUNDS} fix rounds. Put what is left in a new plan.")
    return with_more_work(plan, PlanEvent.PLAN_RESUMED, steps, {"fix_rounds": plan.header.fix_rounds + 1})


def cancelled(plan: Plan) -> Change:
    ended = {"status": StepStatus.FAILED, "problem": "the plan was cancelled", "evidence": "", "ended": clock.stamp()}
    steps: dict[str, Any] = {step.id: ended for step in plan.listed(StepStatus.PENDING, StepStatus.IN_PROGRESS)}
    reviews = (step.id for step in plan.steps.values() if step.is_review and step.reviewed_step in steps)
    dropped = dict.fromkeys([REPLAN, FINAL, *reviews], None)
    return Change(PlanEvent.PLAN_CANCELLED, steps | dropped, {"cancelled": True, "waiting": {}})


def taken_back(steps: list[Step]) -> Change:
    """The steps are pending again, with no retry spent."""
    return Change(PlanEvent.STEPS_TAKEN_BACK, {step.id: {"status": StepStatus.PENDING} for step in steps})


def paused(plan: Plan, why: str) -> Change:
    """Every running step is taken back, unless its work is with its reviewers or has their approval."""
    running = plan.running_steps()
    at_work = (step for step in running if not step.is_under_review and step.stage is not Stage.APPROVED)
    steps = {step.id: None if step.id == FINAL else {"status": StepStatus.PENDING} for step in at_work}
    return Change(PlanEvent.PLAN_PAUSED, steps, {"paused": why})
