"""What happens next to a step, given what has happened to it. Pure: each decision is one `Change`."""

from dataclasses import replace
from typing import Any

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.mail import message as mail
from mesh_core.mail.message import Message
from mesh_core.mail.verdict import DONE, FAIL
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import planfile
from mesh_core.work.plans.plan import FIX_ROUNDS, REPLAN, REPLANS, Change, Plan, Stage, Step, StepStatus, dependents_of
from mesh_core.work.plans.planfile import AddressCheck, ParsedPlan

_LONGEST_PROBLEM = 500
_REOPENED = {"status": StepStatus.PENDING, "failures": 0, "pause": 0.0, "ended": ""}
_UNFINISHED = {"ended": "", "notice": "", "cancelled": False}
_EVENT_OF_STAGE = {
    Stage.WORKING: PlanEvent.STEP_WORKING,
    Stage.UNDECIDED: PlanEvent.STEP_UNDECIDED,
    Stage.CHECKING: PlanEvent.STEP_ANSWERED,
    Stage.SAVING: PlanEvent.STEP_SAVING,
}


def taken(
    step: Step, message_id: str, stage: Stage, assignee: str, instance: str, server: str, claimed: bool
) -> Change:
    who = {"assignee": assignee, "instance": instance, "server": server, "claimed": claimed}
    attempt = {"attempts": step.attempts + 1, "token": message_id, "started": clock.stamp(), "ended": "", "reply": ""}
    fields = {"status": StepStatus.IN_PROGRESS, "stage": stage, "pause": 0.0} | who | attempt
    return Change(PlanEvent.STEP_CLAIMED if claimed else PlanEvent.STEP_STARTED, {step.id: fields})


def after_message(plan: Plan, step: Step, message: Message, reply: Message | None, limit_pause: float) -> Change | None:
    """None while the attempt is open, or still waits for a person. `limit_pause` is how long a usage limit is left."""
    if message.status is mail.MessageStatus.CANCELLED:  # a person's decision, which a retry would overrule
        return attempt_failed(plan, step, f"its message was cancelled: {message.reason}", retry=False)
    if message.status not in (mail.MessageStatus.COMPLETED, mail.MessageStatus.FAILED):
        return None
    if not reply:
        return attempt_failed(plan, step, message.reason)
    if reply.limited:
        problem = f"{step.assignee} is limited: {reply.summary}"[:_LONGEST_PROBLEM]
        return Change(
            PlanEvent.STEP_LIMITED, {step.id: {"status": StepStatus.PENDING, "pause": limit_pause, "problem": problem}}
        )
    is_done = reply.verdict == DONE or reply.by_person
    can_be_tested = step.id in plan.trusted.checks or step.id == REPLAN  # a planner's steps are checked as a file is
    if message.status is mail.MessageStatus.FAILED or reply.verdict == FAIL:
        change = attempt_failed(plan, step, f"{reply.sender} answered {reply.summary}")
    elif is_done or can_be_tested:
        change = moved_on(step, Stage.CHECKING)
    elif step.stage is Stage.UNDECIDED:
        return None
    else:
        change = moved_on(step, Stage.UNDECIDED)
    return _with_answer(plan, step, change, reply)


def _with_answer(plan: Plan, step: Step, change: Change, reply: Message) -> Change:
    if fields := change.steps[step.id]:
        fields["reply"] = reply.id
    in_a_pane = {"agents": plan.header.agents | {step.instance: clock.stamp()}} if step.server else {}
    return replace(change, header=change.header | in_a_pane)


def moved_on(step: Step, stage: Stage) -> Change:
    return Change(_EVENT_OF_STAGE[stage], {step.id: {"stage": stage}})


def completed(step: Step, commit: str = "") -> Change:
    fields = {"status": StepStatus.COMPLETED, "ended": clock.stamp(), "commit": commit, "problem": "", "evidence": ""}
    return Change(PlanEvent.STEP_COMPLETED, {step.id: fields})


def attempt_failed(plan: Plan, step: Step, problem: str, evidence: str = "", retry: bool = True) -> Change:
    problem = problem[:_LONGEST_PROBLEM]
    if step.id == REPLAN:  # each turn of the planner's is one replan, so it has no retries
        return Change(PlanEvent.REPLAN_FAILED, {REPLAN: None}, {"replan_problem": f"{problem}\n{evidence}".strip()})
    fields: dict[str, Any] = {"failures": step.failures + 1, "problem": problem, "evidence": evidence}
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
    """No agent could be opened for it, which counts as an attempt."""
    change = attempt_failed(plan, step, problem)
    if fields := change.steps[step.id]:
        fields |= {"attempts": step.attempts + 1, "assignee": "", "instance": "", "reply": ""}
    return change


def replan_due(plan: Plan) -> Change | None:
    """Steps that are still retrying are waited for, so that failures with one cause use one replan."""
    header = plan.header
    needs_a_replan = plan.counts[StepStatus.FAILED] and not header.cancelled and REPLAN not in plan.steps
    has_rounds_left = header.replans < REPLANS and header.fix_rounds < FIX_ROUNDS
    if not (header.planner and needs_a_replan and has_rounds_left):
        return None
    if any(plan.steps[name].failures for name in (*plan.running, *plan.retrying)):
        return None
    failed = [step.id for step in plan.listed(StepStatus.FAILED)]
    step = {"action": f"Replan {header.name or plan.id}: {', '.join(failed)} failed", "to": header.planner}
    rounds = {"replans": header.replans + 1, "fix_rounds": header.fix_rounds + 1, "replacing": failed}
    return Change(PlanEvent.REPLAN_ASKED, {REPLAN: step}, rounds)


def replanned(plan: Plan, answer: str, wrong_with: AddressCheck, most: int) -> Change:
    try:
        return _replaced(plan, planfile.parse_answer(answer, most), wrong_with, most)
    except MeshError as error:
        return attempt_failed(plan, plan.steps[REPLAN], "the planner's answer was refused:", str(error))


def _replaced(plan: Plan, parsed: ParsedPlan, wrong_with: AddressCheck, most: int) -> Change:
    """A step with a known id replaces that step, and others are added. Finished and running ones are kept."""
    kept = {step.id for step in plan.listed(StepStatus.COMPLETED, StepStatus.IN_PROGRESS)}
    given = [step for step in parsed.steps if step.id not in kept]
    named = {step.id for step in given}
    dropped = [step.id for step in plan.to_be_replaced() if step.id not in named]
    faults = [*parsed.faults, *_check_faults(plan, parsed, dropped)]
    if not given:
        faults.append("it replaces nothing. Give at least one step that is not completed yet.")
    steps = {step.id: step for step in (*plan.listed(), *given) if step.id not in dropped}
    untouched = [step for step in steps.values() if step.id not in named]
    stranded = [step for step in untouched if not set(step.dependencies).isdisjoint(dropped)]
    new = [step.id for step in given if step.id not in plan.steps]
    replacements = _not_waiting_for(stranded, new or list(named), steps)
    if stranded and given and not replacements:
        faults.append(f"step {stranded[0].id} needs {', '.join(dropped)}, and nothing replaces that. Keep its id.")
    for step in stranded:
        needs = [name for name in step.dependencies if name not in dropped] + replacements
        steps[step.id] = replace(step, dependencies=tuple(dict.fromkeys(needs)))
    others = [steps[step.id] for step in untouched]
    valid = planfile.validate(ParsedPlan(steps=tuple(given), faults=tuple(faults)), others, wrong_with, most)
    changes: dict[str, Any] = {step.id: {"dependencies": list(steps[step.id].dependencies)} for step in stranded}
    for step in valid.steps:
        was_fresh = step.id in plan.steps and plan.steps[step.id].fresh
        changes[step.id] = ({"fresh": False} if was_fresh else {}) | planfile.written_fields(step) | _REOPENED
    changes |= dict.fromkeys([*dropped, REPLAN], None)
    return Change(PlanEvent.PLAN_REPLANNED, changes, {"replan_problem": ""})


def _check_faults(plan: Plan, parsed: ParsedPlan, dropped: list[str]) -> list[str]:
    checks = plan.trusted.checks
    changed = (name for name, check in parsed.checks.items() if check != checks.get(name))
    return [
        *(f"step {name}: a replan cannot add or change a check. Leave `check` out." for name in changed),
        *(f"step {name} has a check, which a replan cannot drop. Keep its id." for name in dropped if name in checks),
    ]


def _not_waiting_for(stranded: list[Step], candidates: list[str], steps: dict[str, Step]) -> list[str]:
    """The candidates that a dropped step's dependents can wait for instead, without making a cycle."""
    dependents, behind = dependents_of(steps), [step.id for step in stranded]
    seen = set(behind)
    while behind:
        later = [name for name in dependents.get(behind.pop(), ()) if name not in seen]
        seen.update(later)
        behind += later
    return [name for name in candidates if name not in seen]


def added(parsed: ParsedPlan) -> Change:
    return Change(PlanEvent.STEPS_ADDED, {step.id: planfile.written_fields(step) for step in parsed.steps}, _UNFINISHED)


def resumed(plan: Plan) -> Change | None:
    """None if nothing has failed."""
    failed = plan.listed(StepStatus.FAILED)
    if not failed and not plan.header.cancelled:
        return None
    if REPLAN in plan.steps:
        raise MeshError(
            f"{plan.header.planner} is replanning {plan.id}. Wait for it: mesh-task status {plan.id} --wait"
        )
    if plan.header.fix_rounds >= FIX_ROUNDS:
        raise MeshError(f"plan {plan.id} has used its {FIX_ROUNDS} fix rounds. Put what is left in a new plan.")
    header = _UNFINISHED | {"fix_rounds": plan.header.fix_rounds + 1}
    return Change(PlanEvent.PLAN_RESUMED, {step.id: _REOPENED for step in failed}, header)


def cancelled(plan: Plan) -> Change:
    ended = {"status": StepStatus.FAILED, "problem": "the plan was cancelled", "evidence": "", "ended": clock.stamp()}
    steps: dict[str, Any] = {step.id: ended for step in plan.listed(StepStatus.PENDING, StepStatus.IN_PROGRESS)}
    return Change(PlanEvent.PLAN_CANCELLED, steps | {REPLAN: None}, {"cancelled": True, "waiting": {}})


def taken_back(steps: list[Step]) -> Change:
    """With no retry spent."""
    return Change(PlanEvent.STEPS_TAKEN_BACK, {step.id: {"status": StepStatus.PENDING} for step in steps})


def paused(plan: Plan, why: str) -> Change:
    return Change(
        PlanEvent.PLAN_PAUSED, {name: {"status": StepStatus.PENDING} for name in plan.running}, {"paused": why}
    )
