"""Acting on turn signals: proof that a prompt was taken, and the reply of an agent that forgot to send one.

- A signal never makes an agent idle. Only its screen does, and an answer waits for that too.
- A turn answers a message only if it had one prompt, and that was the message's line and nothing else.
- A signal's file stays until its turn has been dealt with, so a new dispatcher carries on.
"""

import contextlib
import re
import time
from collections.abc import Callable, Collection
from itertools import groupby

from mesh_core.base import bus, clock
from mesh_core.base.errors import Unreachable
from mesh_core.base.files import encode
from mesh_core.delivery import prompt_text
from mesh_core.dispatch import background_work, open_turns
from mesh_core.fleet import hook, registry, relaunch, signals
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.fleet.registry import Record
from mesh_core.fleet.runtime import SignalKeys
from mesh_core.fleet.signals import Turn
from mesh_core.fleet.states import State
from mesh_core.mail import replies
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.verdict import FAIL, verdict

_FILE = re.compile(r"\w+\.[0-9]+")


class Turns:
    def __init__(self, rest: Callable[[Agent, float], None]) -> None:
        self._rest = rest  # leaves an agent alone for so many seconds from now
        self._signals: dict[str, Turn] = {}  # by file
        self._interrupts = open_turns.Interrupts()
        self.due: dict[str, float] = {}  # when to look again at each agent whose answer or turn is waiting

    def collect(self, desk: Desk) -> None:
        """Call this before the round's look, so that no signal is newer than the screen that it is judged with."""
        workspace, known = desk.fleet.workspace, self._signals
        folder, script = workspace.private / hook.FOLDER, []
        self._signals = {}
        for file in filter(_FILE.fullmatch, folder.names()):
            if not (signal := known.get(file)):
                record = _record(desk, _instance(file))
                runtime = record and desk.fleet.runtimes.get(record.tool)
                signal = signals.read(file, folder.read(file), runtime.signal_keys if runtime else SignalKeys())
                relaunch.note_conversation(workspace, _instance(file), signal.conversation)
                agent = desk.view and desk.view.instance(_instance(file))
                script += open_turns.mark_pane(record, agent.pasted if agent else "", signal) if record else []
                if signal.answer is not None and desk.queues.to(_instance(file)):
                    self.due[_instance(file)] = 0.0
            self._signals[file] = signal
        if script:
            with contextlib.suppress(Unreachable):  # the look meets this too, and reports it
                desk.fleet.tmux.run(*script)

    def attend(self, desk: Desk) -> None:
        self.due = {}
        if not desk.view:
            return
        interrupted = self._interrupts.notice(desk)
        self.due |= self._interrupts.due
        for instance, files in groupby(self._signals, _instance):
            agent = desk.view.instance(instance)
            turns = signals.joined(self._signals[file] for file in files)
            for turn in turns:
                may_go_on = turn is turns[-1] and instance not in interrupted
                if not agent or self._deal_with(desk, agent, turn, may_go_on):
                    for file in turn.files:
                        (desk.fleet.workspace.private / hook.FOLDER).remove(file)

    def _deal_with(self, desk: Desk, agent: Agent, turn: Turn, may_go_on: bool) -> bool:
        """False while there may be more to do about this turn."""
        messages = [message for prompt in turn.prompts if (message := _message_of(desk, agent, prompt))]
        for message in (each for each in messages if each.status in (*QUEUED, MessageStatus.UNCONFIRMED)):
            desk.record(bus.event("delivered", message.id, reason=""))
            if message.id == agent.pasted:
                self._rest(agent, agent.runtime.linger_seconds)
        if turn.answer is None:
            return not (turn.is_open and may_go_on)
        if not messages or len(turn.prompts) > 1:
            return True
        [message] = messages
        newest = message.id == agent.pasted
        if newest:
            self._rest(agent, 0.0)
        request = _request_served(desk, message)
        if not request or request.to_instance != agent.instance or not turn.answer.strip():
            return True
        if not _may_answer(desk, request, message, turn.answer):
            return True
        at_rest = agent.instance in desk.fresh and agent.state in (State.IDLE, State.DRAFT, State.EXITED)
        left_running = agent.background if turn.background is None and at_rest else turn.background or ()
        if _is_put_off(desk, request, message, left_running):
            return not (may_go_on and turn.background)  # the runtime resumes the turn when that work ends
        if (newest and not at_rest) or _has_unadmitted_mail(desk, agent, request):
            self.due[agent.instance] = time.monotonic() + min(max(time.time() - turn.at, 0.1) / 4, 1.0)
            return False
        if not _awaits_a_child(desk, request, message, turn):
            answer = encode(turn.answer.strip())[: desk.fleet.settings.limits.body_bytes].decode(errors="ignore")
            key = f"automatic {request.id} {message.id}"
            desk.send(key, answer, kind=Kind.REPLY, reply_to=request.id, automatic=True)
        return True


def _instance(file: str) -> str:
    return file.partition(".")[0]


def _record(desk: Desk, instance: str) -> Record | None:
    # It may be newer than the last look, or there may have been no look yet.
    is_in_view = desk.view and desk.view.instance(instance)
    records = desk.present if is_in_view else registry.load(desk.fleet.workspace)
    return next((each for each in records if each.instance == instance), None)


def _message_of(desk: Desk, agent: Agent, prompt: str) -> Message | None:
    message = desk.store.find(prompt_text.message_in(prompt))
    ours = message and message.to_instance == agent.instance and prompt_text.box_holds(prompt, message.line)
    return message if ours else None


def _may_answer(desk: Desk, request: Message, prompt: Message, answer: str) -> bool:
    """Whether a turn's last words may stand as a reply. They add to the agent's own only if they say more."""
    if not request.awaits_reply:
        return verdict(answer) == FAIL and replies.has_no_verdict(request, desk)
    earlier = filter(None, map(desk.store.find, (*request.remarks, request.progress)))
    said = {each.kind for each in earlier if each.number > prompt.number and not each.automatic}
    if Kind.REPLY in said:  # "Done." may mean only that the reply has been sent
        return verdict(answer) == FAIL
    return Kind.PROGRESS not in said or bool(verdict(answer))


def _is_put_off(desk: Desk, request: Message, prompt: Message, left_running: Collection[str]) -> bool:
    was_reminded_anyway = prompt.kind is Kind.REMINDER and background_work.is_overdue(desk, request)
    return bool(background_work.begun_for(request, left_running)) and not was_reminded_anyway


def _request_served(desk: Desk, message: Message) -> Message | None:
    """The request that a prompt sets an agent to work on: itself, the one it recalls, or the parent of the one
    whose outcome it brings."""
    if message.kind is Kind.REQUEST:
        return message
    about = desk.store.find(message.reply_to or (message.about if message.origin.is_mesh else ""))
    return about if not about or message.kind is Kind.REMINDER else desk.store.find(about.parent)


def _has_unadmitted_mail(desk: Desk, agent: Agent, request: Message) -> bool:
    """It may hold the agent's own reply, or a child."""
    own = Origin(OriginKind.INSTANCE, agent.instance)
    return any(each.origin == own or each.reply_to == request.id for each in desk.queues.unadmitted())


def _awaits_a_child(desk: Desk, request: Message, prompt: Message, turn: Turn) -> bool:
    """Whether the turn ended before the agent had heard the outcome of all that it had handed on."""
    # An agent that owes several replies may have had a child filed under another of them.
    since = (each for each in desk.queues.all() if each.from_instance == request.to_instance)
    children = {each.id: each for each in since if each.number > prompt.number}
    children |= {each.id: each for each in desk.store.children(request.id)}
    if any(child.awaits_reply or child.untold for child in children.values()):
        return True
    if any(each.about in children or each.reply_to in children for each in desk.queues.queue(request.to_instance)):
        return True
    answers = (desk.store.find(child.reply) for child in children.values() if child.reply != prompt.id)
    return any(answer and clock.seconds(answer.updated) > turn.at for answer in answers)
