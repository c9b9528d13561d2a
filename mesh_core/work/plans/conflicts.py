"""Handing a conflict to an agent, as a step. The mesh picks no side."""

import itertools
from dataclasses import replace
from typing import Any

from mesh_core.mail.store import MessageStore
from mesh_core.work.events import PlanEvent
from mesh_core.work.listing import first_few
from mesh_core.work.plans import decisions, planfile, prompts, trusted_commands
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.step import FINAL, Step, StepStatus
from mesh_core.work.plans.terms import Conflict


def open_step(plan: Plan) -> Step | None:
    """A step that is to settle a conflict, and is not completed."""
    steps = (plan.steps.get(name) for name in plan.terms.conflicts)
    return next((step for step in steps if step and step.status is not StepStatus.COMPLETED), None)


def hand_to_an_agent(journal: Journal, store: MessageStore, conflict: Conflict, waiting: Step | None = None) -> Change:
    """`waiting` is the step whose worktree was being prepared. It goes on afterwards, with no attempt spent."""
    plan, steps = journal.plan, dict[str, Any]()
    name = _step_for_the_same(plan, conflict, waiting) if waiting else ""
    if not name:
        name = _free_name(plan)
        steps[name] = planfile.stored_fields(_step(plan, store, name, conflict))
        checks = {step: check for step, check in plan.terms.added_checks.items() if step != name}
        if check := _check(plan, conflict):
            checks[name] = check
        terms = replace(plan.terms, added_checks=checks, conflicts=plan.terms.conflicts | {name: conflict})
        trusted_commands.write_terms(journal.private, terms)
    if waiting:
        put_off = {"status": StepStatus.PENDING, "attempts": waiting.attempts - 1}
        steps[waiting.id] = put_off | {"dependencies": [*waiting.dependencies, name], "assignee": "", "token": ""}
    return decisions.with_more_work(plan, PlanEvent.STEP_CONFLICTED, steps, decisions.needing_terms(plan))


def _free_name(plan: Plan) -> str:
    """One that no step has had, not even one that has been dropped."""
    names = (f"conflict-{number}" for number in itertools.count(1))
    return next(name for name in names if name not in plan.steps and name not in plan.messages)


def _step_for_the_same(plan: Plan, conflict: Conflict, waiting: Step) -> str:
    """The id of a step that is to settle this conflict already. Two agents that settled it would make another."""
    between = {*conflict.our_steps, *conflict.their_steps}
    for name, earlier in plan.terms.conflicts.items():
        can_be_waited_for = name in plan.steps and name not in (waiting.id, *waiting.dependencies)
        if can_be_waited_for and {*earlier.our_steps, *earlier.their_steps} == between:
            return name
    return ""


def _sides(plan: Plan, names: tuple[str, ...]) -> list[Step]:
    return [plan.steps[name] for name in names if name in plan.steps]


def _step(plan: Plan, store: MessageStore, name: str, conflict: Conflict) -> Step:
    """It goes to an agent that wrote one side, or else to any worker."""
    ours, theirs = _sides(plan, conflict.our_steps), _sides(plan, conflict.their_steps)
    authors = list(dict.fromkeys(step.assignee for step in reversed(ours + theirs) if step.assignee))
    to, *fallbacks = [*authors[:2], ""]
    body = prompts.for_conflict(store, conflict, ours, theirs)
    return Step(name, f"Settle the conflict in {first_few(conflict.files)}", body, to, tuple(fallbacks))


def _check(plan: Plan, conflict: Conflict) -> str:
    """One command with the checks of both sides' steps, and the plan's own if no other work is left to merge."""
    checks = [plan.checks.get(name, "") for name in (*conflict.our_steps, *conflict.their_steps)]
    has_all_steps = plan.counts[StepStatus.COMPLETED] == plan.counts.total()
    if conflict.gives_whole_result and has_all_steps:
        checks.append(plan.terms.check)
    distinct = list(dict.fromkeys(filter(None, checks)))
    return distinct[0] if len(distinct) == 1 else " && ".join(f"(\n{check}\n)" for check in distinct)


def left_to_a_person(plan: Plan) -> Change | None:
    """A conflict that no step waits for fails no plan. If the agents could not settle it, `merge` lists it."""
    step = open_step(plan)
    if not step or step.status is not StepStatus.FAILED or plan.header.cancelled:
        return None
    if any(step.id in other.dependencies for other in plan.steps.values()):
        return None
    conflict = plan.terms.conflicts[step.id]
    why = f"{conflict.summary}, and {step.assignee or 'no agent'} did not settle it"
    return Change(PlanEvent.PLAN_UNSETTLED, {step.id: None, FINAL: None}, {"unsettled": f"{why}: {step.problem}"})
