"""The promises of docs/architecture.md, held against what the simulated agents know to be true.

Each method is called at the step that could break its promise: a key, a prompt, or a line on a bus.
"""

import contextlib
import os
import re
from collections import Counter, defaultdict
from enum import StrEnum

from mesh_core.mail.message import QUEUED, Kind, MessageStatus
from tests.simulation.agent import Keys
from tests.simulation.plans import Plans

_PERSON_SECONDS = 3
_UNEXPLAINED_SECONDS = 30  # that mail may wait with no reason given
_FREE_SECONDS = 90  # that an agent may be at rest with mail waiting
_ENDED = (MessageStatus.COMPLETED, MessageStatus.FAILED, MessageStatus.CANCELLED)


class Broken(Exception):
    pass


class Window(StrEnum):
    """What the screen did not yet show at the last look, nor to tmux's guard. Typing cannot rule these out."""

    DIALOG = "a key reached a dialog"
    PERSON = "a key met a person's text"
    TURN = "a message was submitted into a turn"
    EXIT = "the agent exited before it read a key"


class Promises:
    def __init__(self, world):
        self._world, self._clock = world, world.clock
        self.broken = ""
        self.counts, self.windows = Counter(), Counter()
        self.plans = Plans(self)
        self._open = {}  # by id, with its host and the time of its last event
        self._takers = {}  # by `_first_id`
        self._by_a_person = set()
        self._answers = defaultdict(set)  # by a request's `_first_id`
        self._copies = {}  # by the id on its sender's bus
        self._last_taken = {}  # by sender and receiver

    def require(self, holds, promise, what):
        """Nothing is raised here, since the product would take that for a fault of its own, and carry on."""
        if not holds and not self.broken:
            self.broken = f"{promise}: {what}"
            self._clock.note(f"BROKEN {self.broken}")

    def _in_the_window(self, window, agent):
        self.windows[window] += 1
        self._clock.note(f"{agent}: {window}")

    # Nothing goes where it does not belong

    def keys_are_sent(self, pane, text):
        promise, look = "Nothing goes where it does not belong", pane.last_looks[self._clock.current]
        self.counts["pastes and keys"] += 1
        self.require(pane.formats["pane_dead"] == "0", promise, f"a key went to the dead pane {pane.id}")
        self.require(pane.formats["pane_in_mode"] == "0", promise, f"a key went to {pane.agent} in copy mode")
        self.require(pane.agent, promise, f"a key went to the shell in {pane.id}")
        shows_a_dialog = any(frame.is_whole and frame.dialog for frame in (look.frame, pane.shown))
        self.require(not shows_a_dialog, promise, f"a key went to {pane.agent}, with its dialog on show")
        was_in_use = self._clock.epoch - look.keyed_at < _PERSON_SECONDS
        self.require(not was_in_use, promise, f"a key went to {pane.agent}, where a person was seen typing")
        if pane.agent is not look.agent:
            self._in_the_window(Window.EXIT, pane.agent)
        if pane.agent:
            pane.agent.receive(Keys(text, look.frame))

    def agent_exits(self, agent):
        if any(keys.seen for keys in agent.unread):
            self._in_the_window(Window.EXIT, agent)

    def dialog_gets(self, agent, keys):
        if keys.seen:
            self._in_the_window(Window.DIALOG, agent)

    def box_gets(self, agent, keys):
        if keys.seen and agent.box:
            was_shown = keys.seen.is_whole and keys.seen.box
            self.require(not was_shown, "Nothing goes where it does not belong", f"{agent}'s box was not empty")
            self._in_the_window(Window.PERSON, agent)

    def box_is_erased(self, agent, keys):
        if keys.seen and not all(piece.seen for piece in agent.box):
            was_shown = keys.seen.is_whole and keys.seen.box == agent.text
            self.require(not was_shown, "Nobody's work is destroyed", f"the draft in {agent} was erased")
            self._in_the_window(Window.PERSON, agent)

    def box_is_submitted(self, agent, enter):
        promise, seen = "Nothing goes where it does not belong", enter.seen
        if seen and (len(agent.box) > 1 or not agent.box[0].seen):
            self.require(not seen.is_whole or seen.box != agent.text, promise, f"{agent}'s draft was submitted")
            self._in_the_window(Window.PERSON, agent)
        elif seen and agent.turn:
            self.require(not (seen.is_whole and seen.busy), promise, f"{agent} was given a prompt in mid-turn")
            self._in_the_window(Window.TURN, agent)

    def message_is_taken(self, agent, message, by_a_person):
        promise, first = "Nothing goes where it does not belong", _first_id(message)
        self.require(first not in self._takers, "Nothing goes twice", f"{agent} took {message.id} again")
        self._takers[first] = agent
        self._by_a_person |= {first} if by_a_person else set()
        if by_a_person:
            return
        self.require(message.to_instance == agent.instance, promise, f"{agent} took {message.id}, which is another's")
        is_as_addressed = not message.summary.startswith("for ") or message.summary.split()[1:4:2] == [
            agent.address,
            agent.host.name,
        ]
        self.require(is_as_addressed, promise, f"{agent} took {message.id}, which is {message.summary}")
        self.require(message.is_handed_over, "Nothing is lost", f"{message.id} was handed over with no intent")
        self.require(not message.manual, promise, f"the mesh submitted {message.id}, which is for a person to")
        never_left = message.status is MessageStatus.FAILED and re.search("expired|before it took", message.reason)
        self.require(not never_left, "Status is the truth", f"{agent} took {message.id}, and {message.reason}")
        self._check_order(agent, message)

    def _check_order(self, agent, message):
        is_in_line = message.summary.startswith("for ") and not (message.is_urgent or message.fresh)
        if is_in_line and message.status in QUEUED:
            pair = (message.from_instance, message.sender, agent.instance)
            earlier = self._last_taken.get(pair)
            if earlier and earlier.number > message.number:
                may_pass = _was_behind_a_fresh_one(message, agent.host, earlier.sent)
                self.require(may_pass, "Mail keeps its order", f"{earlier.id} overtook {message.id}")
            self._last_taken[pair] = message

    # Status is the truth

    def work_is_done(self, agent, request, answer):
        self._answers[_first_id(agent.host.messages[request])].add(answer[:4])

    def said_done(self, request):
        return "DONE" in self._answers[request]

    def sender_is_answered(self, host, message):
        self.require(message in host.messages, "Nothing is lost", f"{message} was called sent, and is not on the bus")

    def message_changes(self, host, before, message):
        if message.active:
            self._open[message.id] = host, self._clock.now
        else:
            self._open.pop(message.id, None)
        if not before:
            self._is_posted(host, message)
        elif message.status is not before.status:
            self._status_changes(host, before, message)

    def _is_posted(self, host, message):
        has_a_note = os.path.exists(os.path.join(host.workspace.root, message.note))
        self.require(has_a_note, "Nothing is lost", f"{message.id} is on the bus, with no note")
        if message.far_ref:
            self.require(_first_id(message) not in self._copies, "Nothing goes twice", f"{message.id} is a second copy")
            self._copies[_first_id(message)] = host, message.id
        else:
            self.counts["messages"] += 1

    def _status_changes(self, host, before, message):
        promise, first, said = "Status is the truth", _first_id(message), f"{message.id} is {message.status}"
        is_a_later_verdict = before.status is MessageStatus.COMPLETED and message.reply != before.reply
        self.require(before.status not in _ENDED or is_a_later_verdict, promise, f"{said}, after {before.status}")
        if message.status is MessageStatus.DELIVERED and message.kind is not Kind.INTERRUPT:
            self.require(self._has_arrived(message), promise, f"{said} ({message.reason}), and was not taken")
            if message.reason == "a person submitted it":
                self.require(first in self._by_a_person, promise, f"{said}, and no person submitted it")
        if message.status is MessageStatus.FAILED and re.search("expired|before it took", message.reason):
            self.require(first not in self._takers, promise, f"{said} ({message.reason}), and was taken")
        if message.reply:
            reply = host.messages[message.reply]
            is_its_own = reply.verdict.upper() in self._answers[first] and self._is_about(reply, first)
            self.require(
                is_its_own or not reply.verdict, promise, f"{said} by {reply.id}, which says {reply.summary!r}"
            )
        if " exited (" in message.reason and not message.receiver.is_remote:
            agent = host.agent_with(message.to_instance)
            self.require(not (agent and agent.is_alive), '"Cannot see" is not "gone"', f"{said}: {message.reason}")

    def _is_about(self, reply, first):
        named = reply.summary.rpartition("about ")[2]
        return named == first or named == self._copies.get(first, (None, None))[1]

    def _has_arrived(self, message):
        if message.receiver.is_remote:
            host, copy = self._copies.get(message.id, (None, None))
            return bool(host) and self._has_arrived(host.messages[copy])
        return message.receiver.is_mailbox or _first_id(message) in self._takers

    def dispatcher_logs(self, text):
        self._clock.note(f"logged: {text}")
        self.require("Traceback" not in text, "The dispatcher meets no unforeseen error", text)

    # Nobody waits in the dark, or is held up by somebody else's trouble

    def open_mail(self):
        """Queued mail, open requests, and failures that their senders have not been told of; each with its host."""
        return [(host, host.messages[name]) for name, (host, _) in self._open.items()]

    def queued(self):
        """How many messages wait for each instance."""
        return Counter(message.to_instance for _, message in self.open_mail() if message.status in QUEUED)

    def check_waits(self):
        now, queued = self._clock.now, self.queued()
        for name, (host, changed_at) in self._open.items():
            # Some waits begin anew with a new dispatcher, or once tmux answers again.
            message, since = host.messages[name], max(changed_at, host.dispatcher_began, host.tmux.silent_until)
            if now - since < _UNEXPLAINED_SECONDS or message.status not in QUEUED:
                continue
            agent, waits = host.agent_with(message.to_instance), f"{name} has waited {now - since:.0f} s"
            is_explained = message.hold or queued[message.to_instance] > 1
            self.require(is_explained, "Nobody waits in the dark", f"{waits}, with no reason given")
            is_free = agent and agent.is_alive and agent.is_at_rest
            is_held_up = is_free and now - max(agent.changed_at, since) > _FREE_SECONDS
            is_held_up = is_held_up and not _waits_for_delegated_work(message, host)
            self.require(not is_held_up, "Nobody is held up by somebody else's trouble", f"{waits} for idle {agent}")

    # Nothing is lost

    def unfinished(self):
        for host, message in self.open_mail():
            return f"{message.id} on {host.name} is {message.status} ({message.reason})"
        return next((f"plan {plan} has not ended" for plan in self.plans.running), "")

    def check_the_end(self):
        for host in self._world.hosts:
            with contextlib.closing(host.mesh()) as mesh:
                indexed = {message.id: message for message in mesh.store.newest_first()}
            self.require(indexed == host.messages, "Status is the truth", f"{host.name}'s index differs from its bus")
            self.counts.update(_outcome(message) for message in host.messages.values() if not message.far_ref)


def _was_behind_a_fresh_one(request, host, when):
    """That waits for the replies that its agent owes, and lets pass whatever may bring them."""
    ahead = (one for one in host.messages.values() if one.to_instance == request.to_instance)
    waited_then = (one for one in ahead if one.status in QUEUED or one.updated >= when)
    return request.kind is Kind.REQUEST and any(one.fresh and one.number < request.number for one in waited_then)


def _waits_for_delegated_work(request, host):
    """A fresh conversation waits for an owed reply, and that for what its agent asked of others. It must still end."""
    mail = [one for one in host.messages.values() if one.to_instance == request.to_instance]
    is_behind = any(one.fresh and one.status in QUEUED and one.number <= request.number for one in mail)
    owed = {one.id for one in mail if one.owed}
    has_delegated = any(one.awaits_reply and one.parent in owed for one in host.messages.values())
    return request.kind is Kind.REQUEST and is_behind and has_delegated


def _outcome(message):
    if message.status in (MessageStatus.DELIVERED, MessageStatus.COMPLETED) or message.reply:
        return f"arrived, via {message.via}"
    return str(message.status)


def _first_id(message):
    """The one on its sender's bus."""
    return message.far_ref.partition(".")[0] or message.id
