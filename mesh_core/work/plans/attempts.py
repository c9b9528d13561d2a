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
from mesh_core.work.plans.plan import Change, Plan, Stage, Step
from mesh_core.work.plans.round import Round


class Attempts:
    def __init__(self) -> None:
        self._clocks: dict[str, AttemptClock] = {}  # by message

    def begin_round(self, plan: Plan) -> None:
        running = {plan.steps[name].message_id for name in plan.running}
        self._clocks = {attempt: clock for attempt, clock in self._clocks.items() if attempt in running}

    def follow(self, this: Round, step: Step) -> Change | None:
        plan, store = this.plan, this.store
        if not (message := this.queues.get(step.message_id) or store.find(step.message_id)):
            return _post(this, step)
        if change := _failed_over(this, step, message):
            return change
        if reason := self._given_up(this, step, message):
            # On the bus, so that it is the bus that decides a race with a late answer.
            this.writer.record(events.failed(message.id, reason))
        elif message.hold is Hold.STOPPED:  # it may be the starter that was stopped
            this.tell.to_person(f"{message.id} {message.hold}", lambda: f"{step.title} waits: {message.reason}")
        elif message.hold.is_stalled:
            this.tell.to_starter(f"{message.id} {message.hold}", f"{step.title} waits: {message.reason}")
        latest, limit_pause = store.get(message.id), this.snapshot.fleet.settings.limit_retry_seconds
        change = decisions.after_message(plan, step, latest, store.find(latest.reply), limit_pause)
        if change and step.reviews and _says_both(this, store.find(latest.reply)):
            return decisions.attempt_failed(plan, step, f"{step.assignee} gave no verdict: it said both DONE and FAIL")
        if change and change.event is PlanEvent.STEP_LIMITED:
            this.tell.to_starter(f"{step.id} limited", f"{step.title} waits: {step.assignee} is at a usage limit.")
        if step.stage is Stage.UNDECIDED and not change:
            waits = f"{step.title} waits, since {outcome_text.how_to_decide(plan, step)}"
            this.tell.to_person(f"{message.id} undecided", lambda: f"{waits}\n{prompts.answer(store, step)}")
        return change

    def _given_up(self, this: Round, step: Step, message: Message) -> str:
        """Why an attempt that is still open should be waited for no longer, or nothing."""
        if message.status is MessageStatus.UNCONFIRMED:  # it may have been taken, so it is given time to be answered
            if _will_not_answer(message, this.snapshot):
                return message.reason
        elif not message.awaits_reply:
            return ""
        if message.unanswered:
            return message.reason
        worked = self._clocks.setdefault(message.id, AttemptClock()).read(message, this.store, this.snapshot)
        limit = this.plan.time_limit(step)
        return f"it timed out after {limit:g} s" if worked > limit else ""


def _says_both(this: Round, reply: Message | None) -> bool:
    if not reply or reply.verdict != DONE:
        return False
    return also_says_fail(notes.text(this.journal.workspace, reply.id))


def _will_not_answer(unconfirmed: Message, snapshot: FleetSnapshot) -> bool:
    if unconfirmed.receiver.is_remote:
        return reports.was_lost(unconfirmed)
    agent = snapshot.agent(unconfirmed.to_instance)
    patience = 2 * snapshot.fleet.settings.remind_seconds
    if agent and agent.state is State.IDLE and snapshot.steady(agent) > patience:
        return True
    is_for_an_agent = unconfirmed.receiver.kind is EndpointKind.AGENT
    return is_for_an_agent and snapshot.is_dead(unconfirmed.to_instance, unconfirmed.server)


def _failed_over(this: Round, step: Step, message: Message) -> Change | None:
    """The change that takes a step from a limited or missing agent, if another can be had."""
    assigner, reply = this.assigner, this.store.find(message.reply)
    if message.orphaned and not reply and assigner.has_lost_its_choice(step, this.snapshot):
        return decisions.moved(step, f"{step.assignee} is gone")
    is_held_by_a_limit = message.awaits_reply and message.hold is Hold.LIMITED
    if not (is_held_by_a_limit or (reply and reply.limited)):
        return None
    limited, why = assigner.what_is_limited(step), f"{step.assignee} is at a usage limit"
    if this.store.has_unadmitted_reply(message.id) or not assigner.has_another(step, limited, this.snapshot):
        return None
    if is_held_by_a_limit:
        this.writer.record(events.cancelled(message.id, decisions.MOVED + why))
    if is_held_by_a_limit and message.owed:  # or it would take the step up again when its limit ends
        text = f"{message.id} was withdrawn, and another agent has it now. Do no more on it, and do not reply."
        this.writer.send(MeshMessage(f"withdrawn {message.id}", text, to=remote_steps.bound_receiver(message)))
    return decisions.moved(step, why, decisions.passing_over(this.plan, limited))


def _post(this: Round, step: Step) -> Change | None:
    """Send an attempt's message, or fail a fresh step that no retry could help."""
    workspace, private, assigner = this.journal.workspace, this.journal.private, this.assigner
    is_only_choice = step.begins_afresh and assigner.is_only_choice(step, this.snapshot)
    has_a_persons_word = is_only_choice and fresh_steps.is_sealed(private, step)
    if is_only_choice and (why := _why_not_fresh(this, step, has_a_persons_word)):
        return decisions.attempt_failed(this.plan, step, why, retry=False)
    trusted_commands.forget_passes(private, step)
    posted = prompts.compose(this.store, this.journal, step, assigner)
    if step.reviews and assigner.worktrees and Endpoint.stored(step.assignee, step.instance).is_headless:
        run_folder.choose(workspace, step.message_id, assigner.worktrees.folder(step))
    if has_a_persons_word:
        person.leave_mark(workspace, step.message_id)
    this.writer.record(posted)
    # The journal gives the id away, so another message may have taken it just before.
    if has_a_persons_word and this.store.get(step.message_id).to_instance != step.instance:
        person.marks(workspace).remove(step.message_id)
    assigner.note_posted(step)
    return None


def _why_not_fresh(this: Round, step: Step, has_a_persons_word: bool) -> str:
    header, agent = this.plan.header, this.snapshot.agent(step.instance)
    if step.instance == header.starter and this.queues.is_open(header.parent):  # each would wait for the other
        return fresh_steps.why_not_its_starter(step, header.parent)
    if agent and participation.has_a_person(agent) and not has_a_persons_word:
        return fresh_steps.why_not_sealed(this.plan, step)
    return ""
