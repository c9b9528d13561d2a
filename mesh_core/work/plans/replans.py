"""When a plan's planner is asked, and what its answer may change. Pure."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from mesh_core.base.errors import MeshError
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, planfile, planner_answer
from mesh_core.work.plans.dependencies import dependents_of
from mesh_core.work.plans.plan import FIX_ROUNDS, REPLANS, Change, Plan
from mesh_core.work.plans.planfile import AddressCheck, ParsedPlan
from mesh_core.work.plans.step import FINAL, REPLAN, Step, StepStatus


def due(plan: Plan) -> Change | None:
    """Steps that are still retrying are waited for, so that failures with one cause use one replan."""
    header = plan.header
    needs_a_replan = plan.has_failures and not header.cancelled and REPLAN not in plan.steps
    has_rounds_left = header.replans < REPLANS and header.fix_rounds < FIX_ROUNDS
    if not (header.planner and needs_a_replan and has_rounds_left):
        return None
    if any(plan.steps[name].failures for name in (*plan.running, *plan.retrying)):
        return None
    failed = [step.id for step in plan.listed(StepStatus.FAILED)]
    step = {
        "action": f"Replan {plan.name}: {', '.join(failed) or 'its check'} failed",
        "to": header.planner,
    }
    rounds = {"replans": header.replans + 1, "fix_rounds": header.fix_rounds + 1, "replacing": failed}
    return Change(PlanEvent.REPLAN_ASKED, {REPLAN: step}, rounds)


def answered(plan: Plan, answer: str, wrong_with: AddressCheck, most: int, runtimes: Iterable[str] = ()) -> Change:
    try:
        return _replaced(plan, planner_answer.parse(answer, most), wrong_with, most, runtimes)
    except MeshError as error:
        return decisions.attempt_failed(plan, plan.steps[REPLAN], "the planner's answer was refused:", str(error))


def _replaced(plan: Plan, parsed: ParsedPlan, wrong_with: AddressCheck, most: int, runtimes: Iterable[str]) -> Change:
    """A step with a known id replaces that step, and others are added. Finished and running ones are kept."""
    kept = {step.id for step in plan.listed(StepStatus.COMPLETED, StepStatus.IN_PROGRESS)}
    given = [step for step in parsed.steps if step.id not in kept]
    named = {step.id for step in given}
    dropped = [step.id for step in plan.to_be_replaced() if step.id not in named]
    faults = [*parsed.faults, *_changes_to_terms(plan, parsed, dropped)]
    if not given:
        faults.append("it replaces nothing. Give at least one step that is not completed yet.")
    steps = {step.id: step for step in (*plan.listed(), *given) if step.id not in dropped}
    untouched = [step for step in steps.values() if step.id not in named]
    dependents = [step for step in untouched if not set(step.dependencies).isdisjoint(dropped)]
    new = [step.id for step in given if step.id not in plan.steps]
    replacements = _not_waiting_for(dependents, new or list(named), steps)
    if dependents and given and not replacements:
        faults.append(f"step {dependents[0].id} needs {', '.join(dropped)}, and nothing replaces that. Keep its id.")
    for step in dependents:
        needs = [name for name in step.dependencies if name not in dropped] + replacements
        steps[step.id] = replace(step, dependencies=tuple(dict.fromkeys(needs)))
    others = [steps[step.id] for step in untouched]
    valid = planfile.validate(ParsedPlan(steps=tuple(given), faults=tuple(faults)), others, wrong_with, most, runtimes)
    changes: dict[str, Any] = {step.id: {"dependencies": list(steps[step.id].dependencies)} for step in dependents}
    for step in valid.steps:
        before = plan.steps.get(step.id, step)
        forgotten = decisions.cleared(before, "fresh", "fallbacks", "findings", "chosen")
        changes[step.id] = forgotten | planfile.stored_fields(step) | decisions.reopened(before)
    changes |= dict.fromkeys([*dropped, REPLAN, FINAL], None)
    return Change(PlanEvent.PLAN_REPLANNED, changes, {"replan_problem": ""})


def _changes_to_terms(plan: Plan, parsed: ParsedPlan, dropped: list[str]) -> list[str]:
    """A fault for each check, review or setup that a planner's answer would add, change or drop."""
    faults = []
    for key, given, agreed in (("check", parsed.checks, plan.checks), ("review", parsed.reviews, plan.terms.reviews)):
        changed = (name for name in given if given[name] != agreed.get(name))
        faults += [f"step {name}: a replan cannot add or change a {key}. Leave `{key}` out." for name in changed]
        lost = (name for name in dropped if name in agreed)
        faults += [f"step {name} has a {key}, which a replan cannot drop. Keep its id." for name in lost]
    changed = (key for key in ("setup", "check") if getattr(parsed, key) not in ("", getattr(plan.terms, key)))
    return faults + [f"a replan cannot add or change the plan's {key}. Leave `{key}` out." for key in changed]


def _not_waiting_for(dependents: list[Step], candidates: list[str], steps: dict[str, Step]) -> list[str]:
    """The candidates that a dropped step's dependents can wait for instead, without making a cycle."""
    later_steps, behind = dependents_of(steps), [step.id for step in dependents]
    seen = set(behind)
    while behind:
        later = [name for name in later_steps.get(behind.pop(), ()) if name not in seen]
        seen.update(later)
        behind += later
    return [name for name in candidates if name not in seen]
