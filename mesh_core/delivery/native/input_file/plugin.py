"""Carries the bridge's orders to the input file, and the log's receipts back.

A line in the input file cannot be taken back. So a message is noted on disk before it is written, and from then on
nobody is told that it is absent.
"""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from mesh_core.base.files import Folder
from mesh_core.delivery.native.input_file.event_log import Event, EventLog
from mesh_core.delivery.native.input_file.plain_text import as_plain_text
from mesh_core.delivery.native.input_file.wrapper import EVENTS, INPUT
from mesh_core.fleet.channel import Op, Outcome
from mesh_core.fleet.channel_files import BRIDGE
from mesh_core.fleet.states import State

Line = dict[str, Any]
_WRITTEN, _TAKEN = b"written", b"taken"
_SHORT_PAUSE, _LONG_PAUSE = 0.05, 0.5
_UNSEEN_SECONDS = 5.0  # for a turn that has begun to show on the screen


class Plugin:
    def __init__(self, channel: Folder, tell: Callable[[Line], None]) -> None:
        self._channel, self._tell = channel, tell
        self._log, self._notes = EventLog(channel, EVENTS), channel / "prompts"
        self._folder = ""  # where the TUI works
        self._awaited: dict[str, str] = {}  # orders, by message
        self._turn_began: float | None = None

    @property
    def pause(self) -> float:
        return _SHORT_PAUSE if self._awaited or self._turn_began else _LONG_PAUSE

    def look(self) -> None:
        for event in self._log.new_events():
            self._hear(event)
        if self._turn_began and time.monotonic() - self._turn_began > _UNSEEN_SECONDS:
            self._report(State.IDLE)
        if not self._awaited:
            self._log.free_space()

    def obey(self, order: Line) -> None:
        if order["op"] == Op.FIND:
            self._tell({"event": "found", "order": order["order"], "found": self._was_taken(order["message"])})
        elif order["op"] != Op.SUBMIT or self._turn_began:
            self._answer(order["order"], Outcome.DECLINED, "it takes only a prompt, and only at rest")
        elif text := as_plain_text(order["text"], self._folder):
            self._notes.write(order["message"], _WRITTEN)
            self._awaited[order["message"]] = order["order"]
            with open(self._channel.path(INPUT), "a", encoding="utf-8") as prompts:
                prompts.write(json.dumps({"type": "submit", "text": text}) + "\n")
        else:
            self._answer(order["order"], Outcome.DECLINED, "its sender's name would mean something to a shell")

    def _hear(self, event: Event) -> None:
        match event:
            case {"type": "system", "subtype": "session_start", "data": {"cwd": str(folder)}}:
                self._folder = folder
                self._report(State.IDLE)
            case {"type": "user", "message": {"content": [{"type": "text", "text": str(prompt)}, *_]}}:
                self._take_receipts(prompt)
            case {"type": "assistant"} if self._turn_began:
                self._report(State.IDLE)

    def _take_receipts(self, prompt: str) -> None:
        """A person's prompt of the same moment may have been joined to a message."""
        self._report(State.BUSY)
        self._tell({"event": "turn", "prompt": prompt})
        for message in [message for message in self._awaited if f"[mesh {message} from " in prompt]:
            self._notes.write(message, _TAKEN, sync=False)
            self._answer(self._awaited.pop(message), Outcome.DONE)

    def _was_taken(self, message: str) -> bool | None:
        try:
            return self._notes.read(message) == _TAKEN or None
        except FileNotFoundError:
            return False

    def _report(self, state: State) -> None:
        """Busy covers only the start of a turn. Idle means that it knows nothing against the screen."""
        self._turn_began = time.monotonic() if state is State.BUSY else None
        self._tell({"event": "state", "state": state})

    def _answer(self, order: str, outcome: Outcome, reason: str = "") -> None:
        self._tell({"event": "answer", "order": order, "outcome": outcome, "reason": reason})


def main() -> None:
    channel, tui = Folder(sys.argv[1]), int(sys.argv[2])
    with subprocess.Popen([channel.path(BRIDGE)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bridge:
        assert bridge.stdout
        orders, unfinished = bridge.stdout.fileno(), b""
        plugin = Plugin(channel, lambda line: print(json.dumps(line), file=bridge.stdin, flush=True))
        while True:
            has_orders = select.select([orders], [], [], plugin.pause)[0]
            has_ended = os.getppid() != tui
            plugin.look()
            if has_ended:
                return
            if has_orders:
                if not (more := os.read(orders, 1 << 20)):
                    return
                *lines, unfinished = (unfinished + more).split(b"\n")
                for line in lines:
                    plugin.obey(json.loads(line))
