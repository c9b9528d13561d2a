"""A step's message: sending it, waiting for its answer, and taking it from an agent that cannot go on."""

from mesh_core.delivery.headless import run_folder
from mesh_core.fleet import participation
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.link import reports
from mesh_core.mail import events, notes, person
from mesh_core.mail.endpoint import Endpoint, EndpointKind
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.verdict import DONE, also_says_fail
from mesh_core.mail.writer import MeshMessage
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, fresh_steps, outcome_text, prompts, remote_steps, trusted_commands
from mesh_core.work.plans.attempt_clock import AttemptClock
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.round import Round
from mesh_core.work.plans.step import Stage, Step


class Attempts:
    def __init__(self) -> None:
        self._clocks: dict[str, AttemptClock] = {}  # by message

    def begin_round(self, plan: Plan) -> None:
        running = {plan.steps[name].message_id for name in plan.running}
        self._clocks = {attempt: clock for attempt, clock in self._clocks.items() if attempt in running}

    def follow(self, this_round: Round, step: Step) -> Change | None:
        plan, store = this_round.plan, this_round.store
        if not (message := this_round.queues.get(step.message_id) or store.find(step.message_id)):
            return _post(this_round, step)
        if change := _failed_over(this_round, step, message):
            return change
        if reason := self._why_give_up(this_round, step, message):
            # On the bus, so that it is the bus that decides a race with a late answer.
            this_round.writer.record(events.failed(message.id, reason))
        elif message.hold is Hold.STOPPED:  # it may be the starter that was stopped
            this_round.tell.to_person(f"{message.id} {message.hold}", lambda: f"{step.title} waits: {message.reason}")
        elif message.hold.is_stalled:
            this_round.tell.to_starter(f"{message.id} {message.hold}", f"{step.title} waits: {message.reason}")
        latest, limit_pause = store.get(message.id), this_round.snapshot.fleet.settings.limit_retry_seconds
        change = decisions.after_message(plan, step, latest, store.find(latest.reply), limit_pause)
        if change and step.is_review and _says_both(this_round, store.find(latest.reply)):
            return decisions.attempt_failed(plan, step, f"{step.assignee} gave no verdict: it said both DONE and FAIL")
        if change and change.event is PlanEvent.STEP_LIMITED:
            this_round.tell.to_starter(
                f"{step.id} limited", f"{step.title} waits: {step.assignee} is at a usage limit."
            )
        if step.stage is Stage.UNDECIDED and not change:
            waits = f"{step.title} waits, since {outcome_text.how_to_decide(plan, step)}"
            this_round.tell.to_person(f"{message.id} undecided", lambda: f"{waits}\n{prompts.answer(store, step)}")
        return change

    def _why_give_up(self, this_round: Round, step: Step, message: Message) -> str:
        """Why an attempt that is still open should be waited for no longer, or nothing."""
        if message.status is MessageStatus.UNCONFIRMED:  # it may have been taken, so it is given time to be answered
            if _will_not_answer(message, this_round.snapshot):
                return message.reason
        elif not message.awaits_reply:
            return ""
        if message.unanswered:
            return message.reason
        worked = self._clocks.setdefault(message.id, AttemptClock()).read(
            message, this_round.store, this_round.snapshot
        )
        limit = this_round.plan.time_limit(step)
        return f"it timed out after {limit:g} s" if worked > limit else ""


def _says_both(this_round: Round, reply: Message | None) -> bool:
    if not reply or reply.verdict != DONE:
        return False
    return also_says_fail(notes.text(this_round.journal.workspace, reply.id))


def _will_not_answer(unconfirmed: Message, snapshot: FleetSnapshot) -> bool:
    if unconfirmed.receiver.is_remote:
        return reports.was_lost(unconfirmed)
    agent = snapshot.agent(unconfirmed.to_instance)
    patience = 2 * snapshot.fleet.settings.remind_seconds
    if agent and agent.state is State.IDLE and snapshot.steady(agent) > patience:
        return True
    is_for_an_agent = unconfirmed.receiver.kind is EndpointKind.AGENT
    return is_for_an_agent and snapshot.is_dead(unconfirmed.to_instance, unconfirmed.server)


def _failed_over(this_round: Round, step: Step, message: Message) -> Change | None:
    """The change that takes a step from a limited or missing agent, if another can be had."""
    assigner, reply = this_round.assigner, this_round.store.find(message.reply)
    if message.orphaned and not reply and assigner.has_lost_its_choice(step, this_round.snapshot):
        return decisions.moved(step, f"{step.assignee} is gone")
    is_held_by_a_limit = message.awaits_reply and message.hold is Hold.LIMITED
    if not (is_held_by_a_limit or (reply and reply.limited)):
        return None
    limited, why = assigner.what_is_limited(step), f"{step.assignee} is at a usage limit"
    if this_round.store.has_unadmitted_reply(message.id) or not assigner.has_another(
        step, limited, this_round.snapshot
    ):
        return None
    if is_held_by_a_limit:
        this_round.writer.record(events.cancelled(message.id, decisions.MOVED + why))
    if is_held_by_a_limit and message.owed:  # or it would take the step up again when its limit ends
        text = f"{message.id} was withdrawn, and another agent has it now. Do no more on it, and do not reply."
        this_round.writer.send(MeshMessage(f"withdrawn {message.id}", text, to=remote_steps.bound_receiver(message)))
    return decisions.moved(step, why, decisions.passing_over(this_round.plan, limited))


def _post(this_round: Round, step: Step) -> Change | None:
    """Send an attempt's message, or fail a fresh step that no retry could help."""
    workspace, private, assigner = this_round.journal.workspace, this_round.journal.private, this_round.assigner
    is_only_choice = step.begins_afresh and assigner.is_only_choice(step, this_round.snapshot)
    is_by_a_person = is_only_choice and fresh_steps.is_a_persons(private, step)
    if is_only_choice and (why := _why_not_fresh(this_round, step, is_by_a_person)):
        return decisions.attempt_failed(this_round.plan, step, why, retry=False)
    trusted_commands.forget_passes(private, step)
    posted = prompts.compose(this_round.store, this_round.journal, step, assigner)
    if step.is_review and assigner.worktrees and Endpoint.stored(step.assignee, step.instance).is_headless:
        run_folder.choose(workspace, step.message_id, assigner.worktrees.folder(step))
    if is_by_a_person:
        person.leave_mark(workspace, step.message_id)
    this_round.writer.record(posted)
    # The journal gives the id away, so another message may have taken it just before.
    if is_by_a_person and this_round.store.get(step.message_id).to_instance != step.instance:
        person.marks(workspace).remove(step.message_id)
    assigner.note_posted(step)
    return None


def _why_not_fresh(this_round: Round, step: Step, is_by_a_person: bool) -> str:
    """Why a fresh step may not drop its assignee's conversation, or an empty string."""
    header, agent = this_round.plan.header, this_round.snapshot.agent(step.instance)
    if step.instance == header.starter and this_round.queues.is_open(header.parent):  # each would wait for the other
        return fresh_steps.why_not_its_starter(step, header.parent)
    if agent and participation.has_a_person(agent) and not is_by_a_person:
        return fresh_steps.why_only_a_persons(this_round.plan, step)
    return ""
