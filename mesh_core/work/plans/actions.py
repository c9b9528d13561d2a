"""What people and agents do to a whole plan. From a sandbox, only a plan with no commands or reviews can be started.

None of these starts the dispatcher: the caller does, afterwards.
"""

import os
from dataclasses import dataclass

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.mail import events
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import (
    conflicts,
    decisions,
    file_terms,
    fresh_steps,
    planfile,
    reviews,
)
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import FINAL, REPLAN, StepStatus
from mesh_core.work.plans.terms import Conflict, TrustedCommands

_CANCELLED = "its plan was cancelled"


@dataclass(frozen=True)
class Starter:
    instance: str = ""  # empty for the operator
    parent: str = ""  # the request that it is working on
    is_a_person: bool = False


def start(journal: Journal, parsed: ParsedPlan, starter: Starter, team: str = "", is_merged: bool = False) -> None:
    """Store a plan that has been validated. `is_merged` is for a team with worktrees."""
    can_store_commands = journal.workspace.private.is_writable()
    if parsed.first_command and not can_store_commands:
        raise MeshError(
            f"{parsed.first_command}, and such a command runs outside this sandbox; nothing was sent. "
            "Run the plan from a terminal, or leave its checks and its setup out."
        )
    if parsed.reviews and not can_store_commands:
        raise MeshError(
            f"step {next(iter(parsed.reviews))} has a review, which is kept where this sandbox cannot write; nothing "
            "was sent. Run the plan from a terminal or by the task_run tool, or make the review a step of its own."
        )
    header = parsed.settings | {"started": clock.stamp(), "starter": starter.instance, "parent": starter.parent}
    header |= {"checked": list(parsed.checks), "team": team}
    if terms_in_words := file_terms.in_words(parsed):
        header["sealed"] = terms_in_words
    trusted = TrustedCommands(parsed.checks, os.environ.get("PATH", "") if can_store_commands else "", team)
    if starter.is_a_person:
        fresh_steps.record_as_a_persons(journal.private, parsed.steps)
    steps = {step.id: planfile.stored_fields(step) for step in parsed.steps}
    journal.create(Change(PlanEvent.PLAN_STARTED, steps, header), trusted, file_terms.of(parsed, is_merged))


def hand_over_conflict(journal: Journal, store: MessageStore, conflict: Conflict) -> str:
    """Have an agent settle a conflict that a merge has met, and return the id of the step for that.

    It is empty if an agent has tried in vain, or the plan is held or cancelled.
    """
    with journal.locked() as plan:
        if plan.why_held or plan.header.cancelled or plan.header.unsettled:
            return ""
        if not conflicts.open_step(plan):
            journal.activate()
            journal.commit(conflicts.hand_to_an_agent(journal, store, conflict))
        step = conflicts.open_step(journal.plan)
        return step.id if step and step.status is not StepStatus.FAILED else ""


def resume(journal: Journal, store: MessageStore, by_planner: bool = False, by_a_person: bool = False) -> bool:
    """Reopen the failed steps, which uses a fix round. Returns whether anything was reopened.

    A person's resume also gives more rounds of review to the steps that their reviewers have not approved.
    """
    with journal.locked() as plan:
        if plan.lost_checks:
            raise MeshError(f"plan {plan.id} was not resumed: {plan.lost_checks}")
        changes = [change] if (change := decisions.resumed(plan, by_planner)) else []
        if by_a_person:
            changes += [reviews.resumed(plan, step) for step in reviews.unapproved(plan)]
        journal.activate()
        replan = plan.steps.get(REPLAN)
        for change in changes:
            journal.commit(change)
        if replan and replan.message_id and REPLAN not in plan.steps:  # the planner has resumed it instead
            store.record(events.cancelled(replan.message_id, "its plan was resumed"))
        return bool(changes)


def cancel(journal: Journal, store: MessageStore) -> None:
    with journal.locked() as plan:
        if plan.is_at_rest:
            raise MeshError(f"plan {plan.id} is {plan.phase}, so there is nothing to withdraw.")
        journal.activate()
        _withdraw(journal, store, decisions.cancelled(plan), _CANCELLED)


def withdrawn(plan: Plan, store: MessageStore) -> dict[str, Message]:
    """The messages that cancelling a plan has withdrawn, by step."""
    completed = {step.id for step in plan.listed(StepStatus.COMPLETED)}
    latest = {name: store.find(ids[-1]) for name, ids in plan.messages.items() if name not in completed}
    return {
        name: message
        for name, message in latest.items()
        if message and message.status is MessageStatus.CANCELLED and message.reason == _CANCELLED
    }


def pause(journal: Journal, store: MessageStore, why: str) -> None:
    """Take every step back, with no retry spent, and hand out none until `unpause`."""
    with journal.locked() as plan:
        _withdraw(journal, store, decisions.paused(plan, why), why)


def unpause(journal: Journal) -> None:
    with journal.locked() as plan:
        journal.activate()
        if plan.header.paused:
            journal.commit(Change(PlanEvent.PLAN_UNPAUSED, header={"paused": ""}))


def _withdraw(journal: Journal, store: MessageStore, change: Change, reason: str) -> None:
    message_ids = [journal.plan.steps[name].message_id for name in journal.plan.running if name != FINAL]
    store.record(*(events.cancelled(message_id, reason) for message_id in message_ids))
    journal.commit(change)
