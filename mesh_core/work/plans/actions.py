"""What people and agents do to a plan. All but `start` with checks work from a sandbox.

None of these starts the dispatcher: the caller does, afterwards.
"""

import itertools
import os
from dataclasses import dataclass, replace
from functools import partial

from mesh_core.base import bus, clock, fleet_file
from mesh_core.base.errors import MeshError, suggest
from mesh_core.fleet.registry import Record
from mesh_core.mail import events, outbox
from mesh_core.mail.endpoint import Via
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import (
    conflicts,
    decisions,
    fresh_steps,
    later_checks,
    planfile,
    prompts,
    remote_steps,
    reviews,
    trusted_commands,
)
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.decisions import Assignee
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import (
    FINAL,
    REPLAN,
    Change,
    Conflict,
    Plan,
    Stage,
    Step,
    StepStatus,
    Terms,
    TrustedCommands,
    is_internal,
)
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.trusted_commands import Gate

_CANCELLED = "its plan was cancelled"
_STOPPING_SECONDS = 60.0  # how long a reassigned step waits if the command that stops its agent is killed


@dataclass(frozen=True)
class Starter:
    instance: str = ""  # empty for the operator
    parent: str = ""  # the request that it is working on
    is_a_person: bool = False


def validated(assigner: Assigner, parsed: ParsedPlan, present: list[Record], replaces: str = "") -> ParsedPlan:
    """`replaces` is a step of the plan that one of these is to take the place of."""
    fleet, faults = assigner.fleet, list(parsed.faults)
    if (planner := parsed.settings.get("planner")) and (wrong := assigner.wrong_with_planner(planner, present)):
        faults.append(f"planner: {wrong}")
    for step in (step for step in parsed.steps if step.id in parsed.reviews):
        reviewed = replace(step, to="") if step.to == planfile.ANYONE else step
        wrongs = (assigner.wrong_with_reviewer(reviewed, to, present) for to in parsed.reviews[step.id].reviewers)
        faults += [f"step {step.id}, review: {wrong}" for wrong in wrongs if wrong]
    for step in (step for step in parsed.steps if step.id in parsed.checks or step.id in assigner.plan.checks):
        wrongs = (assigner.wrong_with_commands("" if to == planfile.ANYONE else to) for to in step.choices)
        faults += [f"step {step.id} has a check, and {wrong}" for wrong in dict.fromkeys(wrongs) if wrong]
    others = [step for step in assigner.plan.listed() if step.id != replaces]
    wrong_with, most = partial(assigner.wrong_with, present=present), fleet.settings.limits.plan_steps
    return planfile.validate(replace(parsed, faults=tuple(faults)), others, wrong_with, most, fleet.kinds)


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
    header |= {"sealed": sealed} if (sealed := _sealed(parsed)) else {}
    trusted = TrustedCommands(parsed.checks, os.environ.get("PATH", "") if can_store_commands else "", team)
    if starter.is_a_person:
        fresh_steps.seal(journal.private, parsed.steps)
    steps = {step.id: planfile.stored_fields(step) for step in parsed.steps}
    journal.create(Change(PlanEvent.PLAN_STARTED, steps, header), trusted, _terms(parsed, is_merged))


def _terms(parsed: ParsedPlan, is_merged: bool = False) -> Terms:
    check_remotes = remote_steps.check_remotes(parsed)
    return Terms(parsed.reviews, parsed.setup, parsed.check, is_merged, check_remotes=check_remotes)


def add(
    journal: Journal, assigner: Assigner, row: dict[str, object], present: list[Record], by_a_person: bool = False
) -> Step:
    """`row` is a step as a file has it. With no id, it gets the next free number."""
    with journal.locked() as plan:
        _refuse_if_cancelled(plan)
        parsed = planfile.from_table({"steps": [row | {"id": row.get("id") or _free_number(plan)}]})
        try:
            parsed = validated(assigner, parsed, present)
        except MeshError as error:
            name = plan.trusted.team or plan.header.name or plan.id
            raise MeshError(f"nothing was added to plan {name}: {error}") from None
        if parsed.checks:
            later_checks.add(journal, parsed, by_a_person)
        if by_a_person:
            fresh_steps.seal(journal.private, parsed.steps)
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
        if plan.held:
            raise MeshError(f"nothing can be claimed, since {plan.held}")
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


def undecided(plan: Plan, name: str, store: MessageStore) -> Step:
    """The step of that name, if `accept` can apply to it."""
    step = named(plan, name)
    if plan.held:
        raise MeshError(f"nothing can be accepted, since {plan.held}")
    if step.is_under_review:
        return step
    if step.id in plan.checks and step.status is not StepStatus.COMPLETED:
        raise MeshError(f"step {step.id} has a check, and only that check can pass it. See: mesh-task status")
    if step.status is not StepStatus.IN_PROGRESS:
        raise MeshError(f"step {step.id} is {step.status}, so it has no answer to accept. See: mesh-task status")
    request = store.find(step.message_id)
    was_answered_plainly = step.stage is Stage.WORKING and request is not None and bool(request.remarks)
    if step.stage is not Stage.UNDECIDED and not was_answered_plainly:
        raise MeshError(f"step {step.id} does not wait for a verdict: it is {step.stage}. See: mesh-task status")
    return step


def approve(journal: Journal, step: Step) -> None:
    """A person's word takes the place of a step's review."""
    with journal.locked():
        trusted_commands.record_pass(journal.private, step, Gate.REVIEW)
        journal.activate()


def named(plan: Plan, name: str) -> Step:
    step = plan.steps.get(str(planfile.as_id(name)))
    if not step or is_internal(step.id):
        hint = suggest(name, [step.id for step in plan.listed()])
        raise MeshError(f"plan {plan.id} has no step {name!r}.{hint} See: mesh-task status")
    return step


def reassign(
    journal: Journal,
    store: MessageStore,
    assigner: Assigner,
    name: str,
    to: list[str],
    present: list[Record],
    by_a_person: bool,
) -> Message | None:
    """Give a step other choices. Returns the message that was withdrawn: the step then waits for `go_on`."""
    with journal.locked() as plan:
        _refuse_if_cancelled(plan)
        step = named(plan, name)
        if step.status is StepStatus.COMPLETED:
            raise MeshError(f"step {step.id} is completed, so there is nothing to reassign. For more: mesh-task add")
        row = {"id": step.id, **planfile.stored_fields(step), "to": to}
        parsed = planfile.from_table({"steps": [{key: value for key, value in row.items() if key != "fallbacks"}]})
        try:
            [changed] = validated(assigner, replace(parsed, reviews=plan.terms.reviews), present, step.id).steps
        except MeshError as error:
            raise MeshError(f"nothing was reassigned: {error}") from None
        if by_a_person:
            fresh_steps.seal(journal.private, [changed])
        later_checks.follow(journal, changed, by_a_person)
        store.refresh()
        message = store.find(step.message_id) if step.status is StepStatus.IN_PROGRESS else None
        withdrawn = message if message and not message.reply else None
        journal.activate()
        if withdrawn:
            store.record(events.cancelled(withdrawn.id, decisions.MOVED + decisions.REASSIGNED))
        journal.commit(decisions.reassigned(plan, step, changed, _STOPPING_SECONDS if withdrawn else 0.0))
        return withdrawn and store.get(withdrawn.id)


def have_settled(journal: Journal, store: MessageStore, conflict: Conflict) -> str:
    """The step that is to settle a conflict that a merge has met. Empty if agents have tried in vain, or none may."""
    with journal.locked() as plan:
        if plan.held or plan.header.cancelled or plan.header.unsettled:
            return ""
        if not conflicts.open_step(plan):
            journal.activate()
            journal.commit(conflicts.hand_to_an_agent(journal, store, conflict))
        step = conflicts.open_step(journal.plan)
        return step.id if step and step.status is not StepStatus.FAILED else ""


def go_on(journal: Journal, name: str) -> None:
    """The agent that a step was taken from has stopped."""
    with journal.locked() as plan:
        if (step := named(plan, name)).status is StepStatus.PENDING:
            journal.commit(Change(PlanEvent.PLAN_WAITING, {step.id: {"pause": 0.0}}))


def _claimable(plan: Plan, name: str) -> Step:
    step = named(plan, name)
    if step.status is not StepStatus.PENDING:
        holder = f", with {step.assignee}" if step.status is StepStatus.IN_PROGRESS else ""
        raise MeshError(f"step {step.id} is {step.status}{holder}, so it cannot be claimed. See: mesh-task status")
    if unmet := plan.unmet(step):
        raise MeshError(f"step {step.id} waits for {', '.join(unmet)}, so it cannot be claimed yet.")
    if step.is_rework:
        raise MeshError(f"step {step.id} goes back to {step.assignee} after a review, so it cannot be claimed.")
    if step.fresh:
        raise MeshError(
            f"step {step.id} is fresh, and a claim would do it in the claimer's present conversation. "
            "The plan hands it out itself. See: mesh-task status"
        )
    return step


def _first_free(plan: Plan, assigner: Assigner, claimer: Assignee, record: Record | None) -> Step:
    for step in plan.listed(StepStatus.PENDING):
        if not plan.unmet(step) and not (step.fresh or step.is_rework) and assigner.may_claim(step, claimer, record):
            return step
    raise MeshError(f"plan {plan.id} has no step that {claimer.name} can take now. See: mesh-task status")


def resume(journal: Journal, store: MessageStore, by_planner: bool = False, by_a_person: bool = False) -> bool:
    """Reopen the failed steps, which uses a fix round. A person also gives unapproved ones more. False with neither."""
    with journal.locked() as plan:
        if plan.lost_checks:
            raise MeshError(f"plan {plan.id} was not resumed: {plan.lost_checks}")
        changes = [change] if (change := decisions.resumed(plan, by_planner)) else []
        changes += [reviews.resumed(plan, step) for step in reviews.unapproved(plan) if by_a_person]
        journal.activate()
        turn = plan.steps.get(REPLAN)
        for change in changes:
            journal.commit(change)
        if turn and turn.message_id and REPLAN not in plan.steps:
            store.record(events.cancelled(turn.message_id, "its plan was resumed"))
        return bool(changes)


def restore_checks(journal: Journal, store: MessageStore, parsed: ParsedPlan) -> None:
    """Take a held plan's checks from its file again. Those of completed steps run again: their passes are lost too."""
    with journal.locked() as plan:
        if not plan.lost_checks:
            raise MeshError(f"plan {plan.id} has its checks, and they cannot be changed. Drop --checks-from.")
        if trusted_commands.team_of(journal.workspace, plan):
            raise MeshError(f"plan {plan.id} was not resumed: {plan.lost_checks}")
        if faults := _misfits(plan, parsed):
            raise MeshError(f"that file does not fit plan {plan.id}: {faults[0]} It is still held.")
        here = fleet_file.recall(journal.workspace.private).server
        working = (step for step in plan.listed(StepStatus.IN_PROGRESS) if step.stage is Stage.WORKING)
        elsewhere = [step for step in working if step.server not in ("", here) and _is_open(store, step)]
        if elsewhere:  # their agents are in the fleet that the project has left
            store.record(*(events.cancelled(step.message_id, "its project was moved") for step in elsewhere))
            journal.commit(decisions.taken_back(elsewhere))
        trusted_commands.write_terms(journal.private, _terms(parsed))
        trusted_commands.write(journal.private, TrustedCommands(parsed.checks, os.environ.get("PATH", "")))


def _misfits(plan: Plan, parsed: ParsedPlan) -> list[str]:
    """Why a file cannot be the one that a plan was run from."""
    had_checks = plan.header.checked or ()
    faults = list(parsed.faults)
    faults += [f"step {name} had a check, and has none there." for name in had_checks if name not in parsed.checks]
    faults += [
        f"step {name} is not in the plan." for name in (*parsed.checks, *parsed.reviews) if name not in plan.steps
    ]
    lacking = (name for name in plan.header.sealed or () if name not in _sealed(parsed))
    faults += [f"it had {name}, and has none there." for name in lacking]
    if not any(step.id in plan.steps for step in parsed.steps):
        faults.append("it has none of the plan's steps.")
    return faults


def _sealed(parsed: ParsedPlan) -> list[str]:
    """What the terms that come from this file hold, in words."""
    of_the_plan = [f"a {key} of its own" for key in ("setup", "check") if getattr(parsed, key)]
    return [*of_the_plan, *(f"a review of step {name}" for name in parsed.reviews)]


def _is_open(store: MessageStore, step: Step) -> bool:
    message = store.find(step.message_id)
    return not message or not message.reply


def cancel(journal: Journal, store: MessageStore) -> None:
    with journal.locked() as plan:
        if plan.is_at_rest:
            raise MeshError(f"plan {plan.id} is {plan.phase}, so there is nothing to withdraw.")
        journal.activate()
        _withdraw(journal, store, decisions.cancelled(plan), _CANCELLED)


def withdrawn(plan: Plan, store: MessageStore) -> dict[str, Message]:
    """Of a cancelled plan, by step: the latest message, if the cancel withdrew it."""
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
