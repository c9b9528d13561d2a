"""Acting on turn signals: proof that a prompt was taken, and the reply of an agent that forgot to send one.

- A signal never makes an agent idle. Only its screen does, and an answer waits for that too.
- A turn is about a message only if its prompt was that message's line and nothing else.
- A signal's file stays until its turn has been dealt with, so a new dispatcher carries on.
"""

import re
import time
from collections.abc import Callable
from itertools import groupby

from mesh_core.base import bus, clock
from mesh_core.base.files import encode
from mesh_core.fleet import hook, registry, roster, signals
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.runtime import SignalKeys
from mesh_core.fleet.signals import Turn
from mesh_core.fleet.states import State
from mesh_core.mail.desk import Desk
from mesh_core.mail.line import box_holds
from mesh_core.mail.message import ID, MESH, QUEUED, Kind, Message, Status

_FILE = re.compile(r"\w+\.[0-9]+")
_OPENING = re.compile(rf"\s*\[mesh ({ID.pattern})\b")


class Turns:
    def __init__(self, rest: Callable[[Agent, float], None]) -> None:
        self._rest = rest  # leaves an agent alone for so many seconds from now
        self._signals: dict[str, Turn] = {}  # by file
        self.due: dict[str, float] = {}  # when to look again at each agent whose answer is waiting

    def collect(self, desk: Desk) -> None:
        """Call this before the round's look, so that no signal is newer than the screen that it is judged with."""
        workspace, known = desk.fleet.workspace, self._signals
        folder = workspace.private / hook.FOLDER
        self._signals = {}
        for file in filter(_FILE.fullmatch, folder.names()):
            if not (signal := known.get(file)):
                instance = _instance(file)
                signal = signals.read(file, folder.read(file), _keys(desk, instance))
                roster.note_conversation(workspace, instance, signal.conversation)
                if signal.answer is not None and desk.board.to(instance):
                    self.due[instance] = 0.0
            self._signals[file] = signal

    def attend(self, desk: Desk) -> None:
        self.due = {}
        if not desk.view:
            return
        for instance, files in groupby(self._signals, _instance):
            agent = desk.view.instance(instance)
            turns = signals.joined(self._signals[file] for file in files)
            for turn in turns:
                if self._deal_with(desk, agent, turn, last=turn is turns[-1]):
                    for file in turn.files:
                        (desk.fleet.workspace.private / hook.FOLDER).remove(file)

    def _deal_with(self, desk: Desk, agent: Agent | None, turn: Turn, last: bool) -> bool:
        """False while there may be more to do about this turn."""
        if not agent or not (message := _message_of(desk, agent, turn)):
            return True
        newest = agent.pane.option("pasted").startswith(f"{message.id}.")
        if message.status in (*QUEUED, Status.UNCONFIRMED):
            desk.record(bus.event("delivered", message.id, reason=""))
            if newest:
                self._rest(agent, agent.runtime.linger_seconds)
        if turn.answer is None:
            return not last
        if newest:
            self._rest(agent, 0.0)
        request = _request_served(desk, message)
        if not turn.answer.strip() or not request or request.to_instance != agent.instance or not request.awaits_reply:
            return True
        at_rest = agent.instance in desk.fresh and agent.state in (State.IDLE, State.DRAFT, State.EXITED)
        if (newest and not at_rest) or _has_unadmitted_mail(desk, agent, request):
            self.due[agent.instance] = time.monotonic() + min(max(time.time() - turn.at, 0.1) / 4, 1.0)
            return False
        working_on = turn.unfinished and message.kind is not Kind.REMINDER
        if not working_on and not _awaits_a_child(desk, request, message, turn):
            answer = encode(turn.answer.strip())[: desk.fleet.settings.limits.body_bytes].decode(errors="ignore")
            desk.send(f"automatic {request.id}", answer, kind=Kind.REPLY, reply_to=request.id, automatic=True)
        return True


def _instance(file: str) -> str:
    return file.partition(".")[0]


def _keys(desk: Desk, instance: str) -> SignalKeys:
    if desk.view and (agent := desk.view.instance(instance)):
        return agent.runtime.signal_keys
    # It is newer than the last look, or there has been no look yet.
    tool = next((each.tool for each in registry.load(desk.fleet.workspace) if each.instance == instance), "")
    return desk.fleet.runtimes[tool].signal_keys if tool in desk.fleet.runtimes else SignalKeys()


def _message_of(desk: Desk, agent: Agent, turn: Turn) -> Message | None:
    opening = _OPENING.match(turn.prompt or "")
    message = desk.ledger.find(opening[1]) if opening else None
    ours = message and message.to_instance == agent.instance and box_holds(turn.prompt, message.line)
    return message if ours else None


def _request_served(desk: Desk, message: Message) -> Message | None:
    """The request that a prompt sets an agent to work on: itself, the one it recalls, or the parent of the one
    whose outcome it brings."""
    if message.kind is Kind.REQUEST:
        return message
    about = desk.ledger.find(message.reply_to or (message.about if message.origin == MESH else ""))
    return about if not about or message.kind is Kind.REMINDER else desk.ledger.find(about.parent)


def _has_unadmitted_mail(desk: Desk, agent: Agent, request: Message) -> bool:
    """It may hold the agent's own reply, or a child."""
    own = f"instance {agent.instance}"
    return any(each.origin == own or each.reply_to == request.id for each in desk.board.unadmitted())


def _awaits_a_child(desk: Desk, request: Message, prompt: Message, turn: Turn) -> bool:
    """Whether the turn ended before the agent had heard the outcome of all that it had handed on."""
    # An agent that owes several replies may have had a child filed under another of them.
    since = (each for each in desk.board.all() if each.from_instance == request.to_instance)
    children = {each.id: each for each in since if each.number > prompt.number}
    children |= {each.id: each for each in desk.ledger.children(request.id)}
    if any(child.awaits_reply or child.untold for child in children.values()):
        return True
    if any(each.about in children or each.reply_to in children for each in desk.board.queue(request.to_instance)):
        return True
    answers = (desk.ledger.find(child.reply) for child in children.values() if child.reply != prompt.id)
    return any(answer and clock.seconds(answer.updated) > turn.at for answer in answers)
