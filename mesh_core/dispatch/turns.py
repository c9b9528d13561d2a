"""Acting on turn signals: proof that a prompt was taken, and the reply of an agent that forgot to send one.

- A signal never makes an agent idle. Only its channel or its screen does, and an answer waits for that too.
- A turn answers a message only if it had one prompt, and that was the message and nothing else. A notice
  that steered it does not count.
- A signal's file stays until its turn has been dealt with, so a new dispatcher carries on.
"""

import contextlib
import re
from collections.abc import Collection, Sequence
from itertools import groupby

from mesh_core.base import clock
from mesh_core.base.errors import NoAnswer, Unreachable
from mesh_core.base.files import encode
from mesh_core.delivery import bundle, prompt_text
from mesh_core.delivery.pane.transport import PaneTransport
from mesh_core.dispatch import background_work, open_turns, spending
from mesh_core.fleet import hook, registry, relaunch, signals
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.fleet.runtime import SignalKeys
from mesh_core.fleet.signals import Turn
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail import events, replies, rights
from mesh_core.mail.endpoint import Via
from mesh_core.mail.faults import Faults
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore
from mesh_core.mail.verdict import FAIL, verdict
from mesh_core.mail.writer import BusWriter, MeshMessage

_FILE = re.compile(r"\w+\.[0-9]+")


class Turns:
    def __init__(self, panes: PaneTransport, queues: Queues, writer: BusWriter, faults: Faults) -> None:
        self._panes, self._queues, self._store, self._writer, self._faults = panes, queues, queues.store, writer, faults
        self._folder = queues.store.workspace.private / hook.FOLDER
        self._signals: dict[str, Turn] = {}  # by file
        self._interrupts = open_turns.Interrupts()
        self.due: dict[str, float] = {}  # when to look again at each agent whose answer or turn is waiting

    def collect(self, snapshot: FleetSnapshot) -> None:
        """Call this before the round's look, so that no signal is newer than the screen that it is judged with."""
        if isinstance(snapshot.unseen, NoAnswer):
            return  # they wait in their files until their panes can be marked
        known, self._signals = self._signals, {}
        script: list[str] = []
        for file in filter(_FILE.fullmatch, self._folder.names()):
            if file in known:
                self._signals[file] = known[file]
                continue
            with self._faults.contained(f"the signals of instance {_instance(file)}"):
                script += self._take_in(file, snapshot)
        if script:
            with contextlib.suppress(Unreachable):  # the look meets this too, and reports it
                snapshot.fleet.tmux.run(*script)

    def _take_in(self, file: str, snapshot: FleetSnapshot) -> list[str]:
        """Read a new signal. Returns the tmux steps that note it on its agent's pane."""
        instance = _instance(file)
        record, agent = _record(instance, snapshot), snapshot.agent(instance)
        runtime = snapshot.fleet.runtimes.get(record.tool) if record else None
        signal = signals.read(file, self._folder.read(file), runtime.signal_keys if runtime else SignalKeys())
        if signal.spent_on is not None:
            self._writer.record(*spending.events_for(signal, instance, self._store))
            self._folder.remove(file)
            return []
        relaunch.note_conversation(snapshot.fleet.workspace, instance, signal.conversation)
        self._signals[file] = signal
        will_report_its_end = agent and agent.channel and agent.channel.in_turn and agent.runtime.channel_reports_state
        if signal.answer is not None and self._queues.to(instance) and not will_report_its_end:
            self.due[instance] = 0.0
        return open_turns.mark_pane(record, agent.pasted if agent else "", signal) if record else []

    def settle(self, snapshot: FleetSnapshot) -> None:
        self.due = {}
        if not snapshot.view:
            return
        interrupted = self._interrupts.notice(snapshot)
        self.due |= self._interrupts.due
        for instance, files in groupby(self._signals, _instance):
            with self._faults.contained(f"the signals of instance {instance}"):
                turns = signals.joined(self._signals[file] for file in files)
                self._settle_agent(snapshot.agent(instance), turns, instance in interrupted, snapshot)

    def _settle_agent(
        self, agent: Agent | None, turns: Sequence[Turn], was_interrupted: bool, snapshot: FleetSnapshot
    ) -> None:
        for turn in turns:
            may_go_on = turn is turns[-1] and not was_interrupted
            if not agent or self._deal_with(agent, turn, may_go_on, snapshot):
                for file in turn.files:
                    self._folder.remove(file)

    def _deal_with(self, agent: Agent, turn: Turn, may_go_on: bool, snapshot: FleetSnapshot) -> bool:
        """False while there may be more to do about this turn."""
        messages = [message for prompt in turn.prompts if (message := _message_of(prompt, agent, self._store))]
        for message in messages:
            self._writer.record(*bundle.taken_with(message, self._store))
            if message.status in (*QUEUED, MessageStatus.UNCONFIRMED):
                self._writer.record(events.delivered(message.id))
                if message.id == agent.pasted:
                    self._panes.rest(agent, agent.runtime.linger_seconds, snapshot)
        if turn.answer is None:
            return not (turn.is_open and may_go_on)
        steering_notices = sum(message.steer and message.kind is Kind.NOTICE for message in messages[1:])
        if not messages or len(turn.prompts) - steering_notices > 1:
            return True
        if messages[0].id == agent.pasted:
            self._panes.rest(agent, 0.0, snapshot)
        return self._reply_for(agent, messages[0], turn, may_go_on, snapshot)

    def _reply_for(self, agent: Agent, prompt: Message, turn: Turn, may_go_on: bool, snapshot: FleetSnapshot) -> bool:
        """Send a turn's last words as the reply, if they are one. False while that cannot be told yet."""
        request, answer = rights.request_served(prompt, self._store), (turn.answer or "").strip()
        if not request or request.to_instance != agent.instance or not answer:
            return True
        if not _may_answer(request, prompt, answer, self._store):
            return True
        is_at_rest = agent.instance in snapshot.fresh and agent.state in (State.IDLE, State.DRAFT, State.EXITED)
        is_told_by_the_screen = turn.background is None and is_at_rest
        left_running = agent.background if is_told_by_the_screen else turn.background or ()
        if _is_put_off(request, prompt, left_running, snapshot):
            will_resume = may_go_on and bool(turn.background)  # the runtime goes on when that work ends
            return not will_resume
        may_still_be_working = prompt.id == agent.last_message and not is_at_rest
        if may_still_be_working or _has_unadmitted_mail(agent, request, self._store):
            since_the_turn = max(snapshot.now.epoch - turn.at, 0.1)
            self.due[agent.instance] = snapshot.now.awake + min(since_the_turn / 4, 1.0)
            return False
        if _may_be_about_another(prompt, turn, self._store):
            return True
        if not _awaits_a_child(request, prompt, turn, self._queues):
            answer = encode(answer)[: snapshot.fleet.settings.limits.body_bytes].decode(errors="ignore")
            key = f"automatic {request.id} {prompt.id}"
            self._writer.send(MeshMessage(key, answer, kind=Kind.REPLY, reply_to=request.id, automatic=True))
        return True


def _instance(file: str) -> str:
    return file.partition(".")[0]


def _record(instance: str, snapshot: FleetSnapshot) -> Record | None:
    # It may be newer than the last look, or there may have been no look yet.
    records = snapshot.present if snapshot.agent(instance) else registry.load(snapshot.fleet.workspace)
    return next((record for record in records if record.instance == instance), None)


def _message_of(prompt: str, agent: Agent, store: MessageStore) -> Message | None:
    message = store.find(prompt_text.message_in(prompt))
    if not message or message.to_instance != agent.instance:
        return None
    nothing_can_be_joined_to_it = message.via is Via.NATIVE
    return message if nothing_can_be_joined_to_it or prompt_text.box_holds(prompt, message.line) else None


def _may_answer(request: Message, prompt: Message, answer: str, store: MessageStore) -> bool:
    """Whether a turn's last words may stand as a reply. They add to the agent's own only if they say more."""
    if not request.awaits_reply:
        return verdict(answer) == FAIL and replies.has_no_verdict(request, store)
    earlier = filter(None, map(store.find, (*request.remarks, request.progress)))
    said_in_this_turn = {said.kind for said in earlier if said.number > prompt.number and not said.automatic}
    if Kind.REPLY in said_in_this_turn:  # "Done." may mean only that the reply has been sent
        return verdict(answer) == FAIL
    return Kind.PROGRESS not in said_in_this_turn or bool(verdict(answer))


def _may_be_about_another(prompt: Message, turn: Turn, store: MessageStore) -> bool:
    """Whether another request went to the agent before this turn ended. The signal of that may have been lost."""
    others = (other for other in store.later_mail_to(prompt.to, prompt.number) if other.id != prompt.id)
    asking = (other for other in others if other.kind in (Kind.REQUEST, Kind.REMINDER) and other.is_handed_over)
    return any(prompt.handed_over < other.handed_over < clock.stamp(turn.at) for other in asking)


def _is_put_off(request: Message, prompt: Message, left_running: Collection[str], snapshot: FleetSnapshot) -> bool:
    was_reminded_anyway = prompt.kind is Kind.REMINDER and background_work.is_overdue(request, snapshot)
    return bool(background_work.begun_for(request, left_running)) and not was_reminded_anyway


def _has_unadmitted_mail(agent: Agent, request: Message, store: MessageStore) -> bool:
    """It may hold the agent's own reply, or a child."""
    own = Origin(OriginKind.INSTANCE, agent.instance)
    return bool(store.unadmitted_from(own)) or store.has_unadmitted_reply(request.id)


def _awaits_a_child(request: Message, prompt: Message, turn: Turn, queues: Queues) -> bool:
    """Whether the turn ended before the agent had heard the outcome of all that it had handed on."""
    # An agent that owes several replies may have had a child filed under another of them.
    its_own = (sent for sent in (*queues.all(), *queues.untold()) if sent.from_instance == request.to_instance)
    children = {sent.id: sent for sent in its_own if sent.number > prompt.number}
    children |= {child.id: child for child in queues.store.children(request.id)}
    if any(child.awaits_reply or child.untold for child in children.values()):
        return True
    unread = queues.queue(request.to_instance)
    if any(outcome.about in children or outcome.reply_to in children for outcome in unread):
        return True
    answers = (queues.store.find(child.reply) for child in children.values() if child.reply != prompt.id)
    in_other_prompts = (answer for answer in answers if answer and answer.rides_with != prompt.id)
    return any(clock.seconds(answer.updated) > turn.at for answer in in_other_prompts)
