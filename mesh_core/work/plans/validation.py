"""Checking a plan's steps against the fleet or the team that is to run them. Every fault is reported at once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from mesh_core.fleet.registry import Record
from mesh_core.work.plans import (
    planfile,
)
from mesh_core.work.plans.address_rules import AddressRules
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.planfile import ParsedPlan


def validated(assigner: Assigner, parsed: ParsedPlan, present: list[Record], replaces: str = "") -> ParsedPlan:
    """The steps, ready to be stored. `replaces` is a step of the plan that one of them is to take the place of."""
    fleet, rules = assigner.fleet, assigner.address_rules
    faults = [*parsed.faults, *_of_planner(rules, parsed, present), *_of_reviewers(rules, parsed, present)]
    faults += _of_checks(rules, parsed, assigner.plan)
    others = [step for step in assigner.plan.listed() if step.id != replaces]
    wrong_with, most = partial(rules.wrong_with, present=present), fleet.settings.limits.plan_steps
    return planfile.validate(replace(parsed, faults=tuple(faults)), others, wrong_with, most, fleet.kinds)


def _of_planner(rules: AddressRules, parsed: ParsedPlan, present: list[Record]) -> Iterator[str]:
    if (planner := parsed.settings.get("planner")) and (wrong := rules.wrong_with_planner(planner, present)):
        yield f"planner: {wrong}"


def _of_reviewers(rules: AddressRules, parsed: ParsedPlan, present: list[Record]) -> Iterator[str]:
    for step in (step for step in parsed.steps if step.id in parsed.reviews):
        reviewed = replace(step, to="") if step.to == planfile.ANYONE else step
        for reviewer in parsed.reviews[step.id].reviewers:
            if wrong := rules.wrong_with_reviewer(reviewed, reviewer, present):
                yield f"step {step.id}, review: {wrong}"


def _of_checks(rules: AddressRules, parsed: ParsedPlan, plan: Plan) -> Iterator[str]:
    for step in (step for step in parsed.steps if step.id in parsed.checks or step.id in plan.checks):
        refusals = (rules.wrong_with_commands("" if to == planfile.ANYONE else to) for to in step.choices)
        yield from (f"step {step.id} has a check, and {refusal}" for refusal in dict.fromkeys(refusals) if refusal)
