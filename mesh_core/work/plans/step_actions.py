"""What people and agents do to one step of a plan: add, claim, accept and reassign it.

None of these starts the dispatcher: the caller does, afterwards.
"""

import itertools
from dataclasses import replace

from mesh_core.base import bus
from mesh_core.base.errors import MeshError, suggest
from mesh_core.fleet.registry import Record
from mesh_core.mail import events, outbox
from mesh_core.mail.endpoint import Via
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import (
    decisions,
    fresh_steps,
    later_checks,
    planfile,
    prompts,
    trusted_commands,
)
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.assignee import Assignee
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.step import Stage, Step, StepStatus, is_internal
from mesh_core.work.plans.trusted_commands import Gate
from mesh_core.work.plans.validation import validated

_STOPPING_SECONDS = 60.0  # how long a reassigned step waits if the command that stops its agent is killed


def _see_status(plan: Plan) -> str:
    return f"See: mesh-task status {plan.id}"


def named(plan: Plan, name: str) -> Step:
    step = plan.steps.get(str(planfile.as_id(name)))
    if not step or is_internal(step.id):
        hint = suggest(name, [step.id for step in plan.listed()])
        raise MeshError(f"plan {plan.id} has no step {name!r}.{hint} {_see_status(plan)}")
    return step


def add(
    journal: Journal, assigner: Assigner, row: dict[str, object], present: list[Record], by_a_person: bool = False
) -> Step:
    """`row` is a step's table, as in a plan's file. With no id, the step gets the next free number."""
    with journal.locked() as plan:
        _refuse_if_cancelled(plan)
        parsed = planfile.from_table({"steps": [row | {"id": row.get("id") or _free_number(plan)}]})
        try:
            parsed = validated(assigner, parsed, present)
        except MeshError as error:
            name = plan.label
            raise MeshError(f"nothing was added to plan {name}: {error}") from None
        if parsed.checks:
            later_checks.add(journal, parsed, by_a_person)
        if by_a_person:
            fresh_steps.record_as_a_persons(journal.private, parsed.steps)
        journal.activate()
        journal.commit(decisions.added(plan, parsed))
        return journal.plan.steps[parsed.steps[0].id]


def _refuse_if_cancelled(plan: Plan) -> None:
    if plan.header.cancelled:
        raise MeshError(f"plan {plan.id} was cancelled. To go on with it: mesh-task resume {plan.id}")


def _free_number(plan: Plan) -> str:
    numbers = map(str, itertools.count(len(plan.listed()) + 1))
    return next(number for number in numbers if number not in plan.steps and number not in plan.checks)


def claim(
    journal: Journal,
    store: MessageStore,
    assigner: Assigner,
    name: str | None,
    claimer: Assignee,
    record: Record | None,
) -> Step:
    """Take a step, or with no name the first that the claimer may. In a worktree, the dispatcher prepares it first."""
    with journal.locked() as plan:
        if plan.why_held:
            raise MeshError(f"nothing can be claimed, since {plan.why_held}")
        if assigner.worktrees and assigner.load()[claimer.instance]:
            raise MeshError(f"{claimer.name} has a step in hand, and one worktree holds one step. Reply to it first.")
        step = _claimable(plan, name) if name else _first_free(plan, assigner, claimer, record)
        if not assigner.may_claim(step, claimer, record):
            raise MeshError(f"step {step.id} is for {step.to or 'a worker of the team'}, not for {claimer.name}.")
        stage = Stage.PREPARING if assigner.worktrees else Stage.WORKING
        journal.activate()
        journal.commit(decisions.taken(step, outbox.new_id(), stage, claimer, claimed=True))
        step = plan.steps[step.id]
        if stage is Stage.WORKING:  # it is printed, and so never typed
            posted = prompts.compose(store, journal, step, assigner)
            assigner.note_posted(step)
            seen = (
                events.accepted(step.message_id),
                events.delivered(step.message_id, via=Via.INBOX),
                events.read(step.message_id),
            )
            bus.append(journal.workspace, posted, *seen)
        return step


def _claimable(plan: Plan, name: str) -> Step:
    step = named(plan, name)
    if step.status is not StepStatus.PENDING:
        holder = f", with {step.assignee}" if step.status is StepStatus.IN_PROGRESS else ""
        raise MeshError(f"step {step.id} is {step.status}{holder}, so it cannot be claimed. {_see_status(plan)}")
    if unmet := plan.unmet(step):
        raise MeshError(f"step {step.id} waits for {', '.join(unmet)}, so it cannot be claimed yet.")
    if step.is_rework:
        raise MeshError(f"step {step.id} goes back to {step.assignee} after a review, so it cannot be claimed.")
    if step.fresh:
        raise MeshError(
            f"step {step.id} is fresh, and a claim would do it in the claimer's present conversation. "
            f"The plan hands it out itself. {_see_status(plan)}"
        )
    return step


def _first_free(plan: Plan, assigner: Assigner, claimer: Assignee, record: Record | None) -> Step:
    for step in plan.listed(StepStatus.PENDING):
        if not plan.unmet(step) and not (step.fresh or step.is_rework) and assigner.may_claim(step, claimer, record):
            return step
    raise MeshError(f"plan {plan.id} has no step that {claimer.name} can take now. {_see_status(plan)}")


def undecided(plan: Plan, name: str, store: MessageStore) -> Step:
    """The step of that name. Raises MeshError unless it waits for somebody to accept its answer."""
    step = named(plan, name)
    if plan.why_held:
        raise MeshError(f"nothing can be accepted, since {plan.why_held}")
    if step.is_under_review:
        return step
    if step.id in plan.checks and step.status is not StepStatus.COMPLETED:
        raise MeshError(f"step {step.id} has a check, and only that check can pass it. {_see_status(plan)}")
    if step.status is not StepStatus.IN_PROGRESS:
        raise MeshError(f"step {step.id} is {step.status}, so it has no answer to accept. {_see_status(plan)}")
    request = store.find(step.message_id)
    was_answered_plainly = step.stage is Stage.WORKING and request is not None and bool(request.remarks)
    if step.stage is not Stage.UNDECIDED and not was_answered_plainly:
        raise MeshError(f"step {step.id} does not wait for a verdict: it is {step.stage}. {_see_status(plan)}")
    return step


def approve(journal: Journal, step: Step) -> None:
    """A person's word takes the place of a step's review."""
    with journal.locked():
        trusted_commands.record_pass(journal.private, step, Gate.REVIEW)
        journal.activate()


def reassign(
    journal: Journal,
    store: MessageStore,
    assigner: Assigner,
    name: str,
    to: list[str],
    present: list[Record],
    by_a_person: bool,
) -> Message | None:
    """Give a step other choices. Returns the message that was withdrawn: the step then waits for `release`."""
    with journal.locked() as plan:
        _refuse_if_cancelled(plan)
        step = named(plan, name)
        if step.status is StepStatus.COMPLETED:
            raise MeshError(
                f"step {step.id} is completed, so there is nothing to reassign. "
                f"To add another: mesh-task add --plan {plan.id} --to AGENT 'what'"
            )
        row = {"id": step.id, **planfile.stored_fields(step), "to": to}
        parsed = planfile.from_table({"steps": [{key: value for key, value in row.items() if key != "fallbacks"}]})
        try:
            [changed] = validated(assigner, replace(parsed, reviews=plan.terms.reviews), present, step.id).steps
        except MeshError as error:
            raise MeshError(f"nothing was reassigned: {error}") from None
        if by_a_person:
            fresh_steps.record_as_a_persons(journal.private, [changed])
        later_checks.follow(journal, changed, by_a_person)
        store.refresh()
        message = store.find(step.message_id) if step.status is StepStatus.IN_PROGRESS else None
        withdrawn = message if message and not message.reply else None
        journal.activate()
        if withdrawn:
            store.record(events.cancelled(withdrawn.id, decisions.MOVED + decisions.REASSIGNED))
        journal.commit(decisions.reassigned(plan, step, changed, _STOPPING_SECONDS if withdrawn else 0.0))
        return withdrawn and store.get(withdrawn.id)


def release(journal: Journal, name: str) -> None:
    """Let a reassigned step be handed out, now that the agent that it was taken from has stopped."""
    with journal.locked() as plan:
        if (step := named(plan, name)).status is StepStatus.PENDING:
            journal.commit(Change(PlanEvent.PLAN_WAITING, {step.id: {"pause": 0.0}}))
