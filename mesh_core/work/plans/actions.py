"""What people and agents do to a plan. All but `start` with checks work from a sandbox.

None of these starts the dispatcher: the caller does, afterwards.
"""

import itertools
import os
from dataclasses import dataclass, replace

from mesh_core.base import bus, clock, fleet_file
from mesh_core.base.errors import MeshError, suggest
from mesh_core.fleet.registry import Record
from mesh_core.mail import events, outbox
from mesh_core.mail.endpoint import Via
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, fresh_steps, planfile, prompts, trusted_commands
from mesh_core.work.plans.assign import Assignee, Assigner
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import REPLAN, Change, Plan, Stage, Step, StepStatus, TrustedCommands
from mesh_core.work.plans.planfile import ParsedPlan

_CANCELLED = "its plan was cancelled"


@dataclass(frozen=True)
class Starter:
    instance: str = ""  # empty for the operator
    parent: str = ""  # the request that it is working on
    is_a_person: bool = False


def validated(assigner: Assigner, parsed: ParsedPlan, present: list[Record]) -> ParsedPlan:
    most = assigner.fleet.settings.limits.plan_steps
    if (planner := parsed.settings.get("planner")) and (wrong := assigner.wrong_with_planner(planner, present)):
        parsed = replace(parsed, faults=(*parsed.faults, f"planner: {wrong}"))
    return planfile.validate(parsed, assigner.plan.listed(), lambda to: assigner.wrong_with(to, present), most)


def start(journal: Journal, parsed: ParsedPlan, starter: Starter, team: str = "") -> None:
    """Store a plan that has been validated."""
    can_store_commands = journal.workspace.private.is_writable()
    if parsed.checks and not can_store_commands:
        raise MeshError(
            f"step {next(iter(parsed.checks))} has a check, and a check runs outside this sandbox; nothing was sent. "
            "Run the plan from a terminal, or leave its checks out."
        )
    header = parsed.settings | {"started": clock.stamp(), "starter": starter.instance, "parent": starter.parent}
    header |= {"checked": list(parsed.checks), "team": team}
    trusted = TrustedCommands(parsed.checks, os.environ.get("PATH", "") if can_store_commands else "", team)
    if starter.is_a_person:
        fresh_steps.seal(journal.private, parsed.steps)
    journal.create(Change(PlanEvent.PLAN_STARTED, decisions.added(parsed).steps, header), trusted)


def add(
    journal: Journal, assigner: Assigner, row: dict[str, object], present: list[Record], by_a_person: bool = False
) -> Step:
    """`row` is a step as a file has it, but with no check. With no id, it gets the next free number."""
    with journal.locked() as plan:
        if plan.header.cancelled:
            raise MeshError(f"plan {plan.id} was cancelled. To go on with it: mesh-task resume {plan.id}")
        parsed = planfile.from_table({"steps": [row | {"id": row.get("id") or _free_number(plan), "check": None}]})
        try:
            parsed = validated(assigner, parsed, present)
        except MeshError as error:
            name = plan.trusted.team or plan.header.name or plan.id
            raise MeshError(f"nothing was added to plan {name}: {error}") from None
        if by_a_person:
            fresh_steps.seal(journal.private, parsed.steps)
        journal.activate()
        journal.commit(decisions.added(parsed))
        return plan.steps[parsed.steps[0].id]


def _free_number(plan: Plan) -> str:
    numbers = map(str, itertools.count(len(plan.listed()) + 1))
    return next(number for number in numbers if number not in plan.steps)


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
        if assigner.has_worktrees and assigner.load()[claimer.instance]:
            raise MeshError(f"{claimer.name} has a step in hand, and one worktree holds one step. Reply to it first.")
        step = _claimable(plan, name) if name else _first_free(plan, assigner, claimer, record)
        if not assigner.may_claim(step, claimer, record):
            raise MeshError(f"step {step.id} is for {step.to or 'a worker of the team'}, not for {claimer.name}.")
        stage = Stage.PREPARING if assigner.has_worktrees else Stage.WORKING
        journal.activate()
        journal.commit(
            decisions.taken(step, outbox.new_id(), stage, claimer.name, claimer.instance, claimer.server, claimed=True)
        )
        step = plan.steps[step.id]
        if stage is Stage.WORKING:  # it is printed, and so never typed
            posted = prompts.compose(store, plan, step, assigner.setting(step))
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
    step = _named(plan, name)
    if plan.held:
        raise MeshError(f"nothing can be accepted, since {plan.held}")
    if step.id in plan.trusted.checks:
        raise MeshError(f"step {step.id} has a check, and only that check can pass it. See: mesh-task status")
    if step.status is not StepStatus.IN_PROGRESS:
        raise MeshError(f"step {step.id} is {step.status}, so it has no answer to accept. See: mesh-task status")
    request = store.find(step.message_id)
    was_answered_plainly = step.stage is Stage.WORKING and request is not None and bool(request.remarks)
    if step.stage is not Stage.UNDECIDED and not was_answered_plainly:
        raise MeshError(f"step {step.id} does not wait for a verdict: it is {step.stage}. See: mesh-task status")
    return step


def _named(plan: Plan, name: str) -> Step:
    step = plan.steps.get(str(planfile.as_id(name)))
    if not step or step.id == REPLAN:
        raise MeshError(f"plan {plan.id} has no step {name!r}.{suggest(name, plan.steps)} See: mesh-task status")
    return step


def _claimable(plan: Plan, name: str) -> Step:
    step = _named(plan, name)
    if step.status is not StepStatus.PENDING:
        holder = f", with {step.assignee}" if step.status is StepStatus.IN_PROGRESS else ""
        raise MeshError(f"step {step.id} is {step.status}{holder}, so it cannot be claimed. See: mesh-task status")
    if unmet := plan.unmet(step):
        raise MeshError(f"step {step.id} waits for {', '.join(unmet)}, so it cannot be claimed yet.")
    if step.fresh:
        raise MeshError(
            f"step {step.id} is fresh, and a claim would do it in the claimer's present conversation. "
            "The plan hands it out itself. See: mesh-task status"
        )
    return step


def _first_free(plan: Plan, assigner: Assigner, claimer: Assignee, record: Record | None) -> Step:
    for step in plan.listed(StepStatus.PENDING):
        if not plan.unmet(step) and not step.fresh and assigner.may_claim(step, claimer, record):
            return step
    raise MeshError(f"plan {plan.id} has no step that {claimer.name} can take now. See: mesh-task status")


def resume(journal: Journal) -> bool:
    """Reopen the failed steps, which uses a fix round. False if there were none."""
    with journal.locked() as plan:
        if plan.lost_checks:
            raise MeshError(f"plan {plan.id} was not resumed: {plan.lost_checks}")
        change = decisions.resumed(plan)
        journal.activate()
        if change:
            journal.commit(change)
        return bool(change)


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
        trusted_commands.write(journal.private, TrustedCommands(parsed.checks, os.environ.get("PATH", "")))


def _misfits(plan: Plan, parsed: ParsedPlan) -> list[str]:
    """Why a file cannot be the one that a plan was run from."""
    had_checks = plan.header.checked or ()
    faults = list(parsed.faults)
    faults += [f"step {name} had a check, and has none there." for name in had_checks if name not in parsed.checks]
    faults += [f"step {name} is not in the plan." for name in parsed.checks if name not in plan.steps]
    if not any(step.id in plan.steps for step in parsed.steps):
        faults.append("it has none of the plan's steps.")
    return faults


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
    message_ids = [journal.plan.steps[name].message_id for name in journal.plan.running]
    store.record(*(events.cancelled(message_id, reason) for message_id in message_ids))
    journal.commit(change)
