"""A simulated agent. Like a real one, it takes whatever keys come, wherever they land, and draws when it gets to it."""

import json
import re
import time
from collections import deque
from dataclasses import dataclass
from enum import StrEnum

from mesh_core.api import posting
from mesh_core.base import bus
from mesh_core.base.processes import Process
from mesh_core.fleet import hook
from mesh_core.mail.message import Kind
from tests.simulation.faults import Fault
from tests.simulation.plugin import Plugin
from tests.simulation.screens import Frame, HalfFrame, ShellPrompt
from tests.support.standin.looks import LOOKS

ENTER, ESCAPE, CTRL_C, CTRL_U = "\r", "\x1b", "\x03", "\x15"
_STARVED_FACTOR = 8
_SPINNER_SECONDS = 0.1
_MESSAGE = re.compile(r"\[(?:mesh|and) (m[0-9a-z]+)")


class Launch(StrEnum):
    BY_HAND = "by hand"  # in a shell, with no hooks
    WITH_HOOKS = "with hooks"
    WITH_A_CHANNEL = "with a channel"


@dataclass(frozen=True)
class Keys:
    text: str
    seen: object = None  # for the mesh's keys: the frame that it last looked at


@dataclass(eq=False)
class Turn:
    prompt: str
    requests: list[str]


class Agent:
    def __init__(self, host, pane, tool, launch, address):
        self.host, self.pane, self.tool, self.launch, self.address = host, pane, tool, launch, address
        self.clock, self._faults, self._promises = host.clock, host.clock.faults, host.world.promises
        self._look = LOOKS[tool]()
        self.pid, self.is_alive = self.clock.new_pid(), True
        self._is_starved = self.clock.random.random() < 0.25
        self.unread = deque()
        self.box, self.dialog, self.turn = [], None, None
        self.conversation, self.prompts, self._transcript = 1, [], (self._look.banner,)
        self.changed_at = self.clock.now
        self._next_turns, self._is_drawing = deque(), False
        host.world.programs[self.pid] = Process(self.pid, self.pid, False, (tool,))
        host.world.started[self.pid] = self.clock.epoch
        pane.agent, pane.formats["pane_current_command"] = self, tool
        self._drawn = self._frame()
        pane.show(self._drawn)
        if launch is Launch.BY_HAND:
            self.environment = host.environment | {"TMUX": f"socket,{host.tmux.pid},0", "TMUX_PANE": pane.id}
        else:
            self.environment = host.environment | {"AGENT_MESH_INSTANCE": pane.formats["@mesh_instance"]}
        self._instance = ""
        self.plugin = Plugin(self) if launch is Launch.WITH_A_CHANNEL else None

    def __str__(self):
        return f"{self.address}@{self.host.name}"

    @property
    def instance(self):
        """Empty until the mesh has stamped its pane."""
        if not self._instance and self.pane.formats["@mesh_pid"] == str(self.pid):
            self._instance = self.pane.formats["@mesh_instance"]
        return self._instance

    @property
    def text(self):
        return "".join(keys.text for keys in self.box)

    @property
    def is_at_rest(self):
        return not (self.turn or self.dialog or self.box or self.unread)

    def later(self, seconds, call, *arguments):
        """Unless it has exited by then."""
        self.clock.after(seconds, lambda: self.is_alive and call(*arguments))

    def _is_slow(self, fault):
        return self._faults.strikes(fault, _STARVED_FACTOR if self._is_starved else 1)

    def exit(self):
        self.clock.note(f"{self} exits")
        self._promises.agent_exits(self)
        self._instance = self.instance  # while its pane still says
        self.is_alive, self.pane.agent = False, None
        del self.host.world.programs[self.pid]
        self.pane.formats["pane_current_command"] = "zsh"
        self.pane.show(ShellPrompt())
        if self.plugin:
            self.plugin.end()

    # Keys

    def receive(self, keys):
        if not self.unread:
            self.later(self.clock.between(0.1, 5) if self._is_slow(Fault.LATE_KEYS) else 0.001, self._read)
        self.unread.append(keys)

    def _read(self):
        while self.unread:
            self._press(self.unread.popleft())
        self._changed()

    def _press(self, keys):
        self.clock.note(f"{self} reads {'the mesh' if keys.seen else 'a person'}'s {keys.text[:40]!r}")
        if self.dialog:
            self._promises.dialog_gets(self, keys)
            self.dialog = None if keys.text in (ENTER, ESCAPE) else self.dialog
        elif keys.text == ENTER:
            if self.box and not (keys.seen and self._faults.strikes(Fault.SWALLOWED_ENTER)):
                self._submit(keys)
        elif keys.text in (ESCAPE, CTRL_C) and self.turn and not self.box:
            self.interrupt()
        elif keys.text in (CTRL_C, CTRL_U):
            self._promises.box_is_erased(self, keys)
            self.box = []
        elif keys.text != ESCAPE:
            self._promises.box_gets(self, keys)
            self.box.append(keys)
            if keys.seen:
                self.host.person.sees_a_paste(self)

    def _submit(self, enter):
        self._promises.box_is_submitted(self, enter)
        prompt, self.box = self.text, []
        if prompt in ("/clear", "/new"):
            self.start_afresh()
        else:
            self.take(prompt, by_a_person=not enter.seen)

    # Turns

    def take(self, prompt, by_a_person=False, steers=False):
        taken = [self.host.messages[name] for name in _MESSAGE.findall(prompt)]
        for message in taken:
            self._promises.message_is_taken(self, message, by_a_person)
        asking = (message for message in taken if message.kind in (Kind.REQUEST, Kind.REMINDER))
        requests = [message.about if message.kind is Kind.REMINDER else message.id for message in asking]
        self.prompts.append(prompt)
        self._transcript = (*self._transcript[-1:], f"  {prompt}")
        if self.tool != "codex":  # its hook tells only of a turn's end
            self._signal(prompt=prompt)
        if steers:
            self.turn.requests += requests
        else:
            self._next_turns.append(Turn(prompt, requests))
            self._begin_turn()
        self._changed()

    def _begin_turn(self):
        if self.turn or not self._next_turns:
            return
        self.turn = self._next_turns.popleft()
        if self.plugin:
            self.plugin.tell("turn", prompt=self.turn.prompt)
        seconds = self.clock.between(0.02, 1.0)
        self.later(seconds, self._finish, self.turn, "Noted.")
        if self._faults.strikes(Fault.DIALOG_IN_A_TURN):
            self.later(seconds / 2, self.open_dialog, "approval")
        self.host.person.sees_a_turn(self)

    def _finish(self, turn, last_words):
        """Reply to each request, and then end the turn."""
        if turn is not self.turn:
            return
        if self.dialog:
            self.later(0.5, self._finish, turn, last_words)
        elif turn.requests:
            request = turn.requests.pop(0)
            answer = f"{'FAIL' if self.clock.random.random() < 0.1 else 'DONE'}: about {request}"
            self._promises.work_is_done(self, request, answer)
            if self._faults.strikes(Fault.NO_REPLY):
                self._finish(turn, answer)
            else:
                command = self.host.command("mesh-reply", lambda mesh: posting.reply(mesh, request, answer), self)
                command.at_end.append(lambda: self.is_alive and self._finish(turn, answer))
        else:
            self._end_turn(turn, last_words)

    def _end_turn(self, turn, last_words):
        self.turn, self._transcript = None, (*self._transcript[-1:], last_words)
        if turn.prompt:
            self._signal(answer=last_words, **({"prompt": turn.prompt} if self.tool == "codex" else {}))
        self._begin_turn()
        self._changed()
        self.host.person.sees_a_turn_end(self)

    def work_unasked(self):
        """As when it compacts its conversation, of which no hook tells."""
        if not self.turn:
            self.turn = Turn("", [])
            self.later(self.clock.between(0.2, 3), self._finish, self.turn, "")
            self._changed()

    def interrupt(self):
        self.clock.note(f"{self} is interrupted")
        self.turn = None
        self._begin_turn()
        self._changed()

    def start_afresh(self):
        self.conversation, self.prompts, self._transcript = self.conversation + 1, [], (self._look.banner,)
        self._changed()

    def open_dialog(self, kind):
        self.clock.note(f"{self} opens a dialog")
        self.dialog = kind
        self._changed()
        self.host.person.sees_a_dialog(self)

    def _signal(self, **facts):
        if self.launch is Launch.BY_HAND or self._faults.strikes(Fault.LOST_SIGNAL):
            return
        self.clock.note(f"{self} signals {' and '.join(facts)}")
        keys, workspace = self.host.runtimes[self.tool].signal_keys, self.host.workspace
        payload = {getattr(keys, name): value for name, value in facts.items()}
        name = f"{self.instance}.{time.time_ns()}"
        (workspace.private / hook.FOLDER).write(name, json.dumps(payload).encode())
        bus.wake(workspace)

    # The screen

    def _changed(self):
        self.changed_at = self.clock.now
        if self.plugin:
            self.plugin.report()
        self._redraw()

    def _redraw(self):
        if not self._is_drawing:
            self._is_drawing = True
            self.later(self.clock.between(0.1, 3) if self._is_slow(Fault.LATE_SCREEN) else 0.002, self._draw)

    def _frame(self):
        return Frame(self._look, self.pane.size, self._transcript, self.text, self.dialog, bool(self.turn))

    def _draw(self):
        if not self._is_slow(Fault.HALF_DRAWN):
            self._finish_drawing()
            return
        random = self.clock.random
        share = random.choice((0, 1, random.random(), random.random() / 20))
        self.clock.note(f"{self} draws half a frame")
        self.pane.show(HalfFrame(self._drawn, self._frame(), random.randint(1, 9), share))
        self.later(self.clock.between(0.02, 3), self._finish_drawing)

    def _finish_drawing(self):
        frame = self._frame()
        self._is_drawing, self._drawn = False, self._drawn if frame == self._drawn else frame  # with its picture
        self.clock.note(f"{self} draws {self.text[:20]!r}{', busy' * bool(self.turn)}{', dialog' * bool(self.dialog)}")
        self.pane.show(self._drawn)
        if self.turn and not self.dialog:
            self.later(_SPINNER_SECONDS, self._redraw)
