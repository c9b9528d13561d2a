"""The agent's end of a channel. A runtime's plugin starts it, and it ends when that plugin does.

The plugin only calls its runtime. All that keeps a message from going twice is here, once for every runtime.
They exchange JSON lines, over this program's stdin and stdout; docs/runtimes.md lists them.
"""

import fcntl
import json
import os
import select
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mesh_core.base import bus, polling, schema
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor, Folder
from mesh_core.base.workspace import Workspace
from mesh_core.delivery import prompt_text
from mesh_core.fleet import channel, hook
from mesh_core.fleet.channel import Answer, Channel, Op, Order, Outcome, Report, Stage
from mesh_core.fleet.states import State

_LOCK_SECONDS = 5  # for the bridge of a plugin that is being reloaded to end
_AT_REST = (State.IDLE, State.LIMITED)

Line = dict[str, Any]


class Bridge:
    def __init__(self, workspace: Workspace, private: Folder, instance: str, say: Callable[[Line], None]) -> None:
        self._workspace, self._instance, self._say = workspace, instance, say
        self._channel, self._signals = Channel(private / channel.FOLDER / instance), private / hook.FOLDER
        self._report: Report | None = None
        self._message = ""
        self._under_way: dict[str, Order] = {}  # by name
        self._last_call = 0.0
        self._sought: dict[str, Order] = {}  # those that are being looked for in the conversation
        self._in_doubt: list[Order] = []  # those that have to be, once the runtime is at rest

    def open(self) -> Descriptor | None:
        """The FIFO that new orders wake. None if the channel has a bridge, as when a subprocess inherits the plugin."""
        for _ in polling.watch(_LOCK_SECONDS):
            try:
                self.lock = self._channel.folder.lock("bridge.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            self._take_over()
            return self._channel.listen()
        return None

    def _take_over(self) -> None:
        """An order that an earlier bridge claimed may have landed. One that it left may have been cancelled since."""
        claimed = self._channel.orders(Stage.CLAIMED)
        self._in_doubt = [order for order in claimed if self._channel.stage(order.name) is Stage.CLAIMED]
        for order in self._channel.orders(Stage.PLACED):
            if order.op is not Op.FIND:
                self._channel.withdraw(order.name)

    def hear(self, line: Line) -> None:
        """Take one line from the plugin."""
        match line.get("event"):
            case "state":
                self._publish(schema.build_known(Report, line))
            case "turn":
                self._message = prompt_text.message_in(str(line.get("prompt")))
                if self._report:
                    self._publish(self._report)
            case "signal":
                self._signals.write(f"{self._instance}.{time.time_ns()}", json.dumps(line).encode())
                bus.wake(self._workspace)
            case "found" if order := self._sought.pop(str(line.get("order")), None):
                self._after_search(order, line.get("found"))
            case "answer" if order := self._under_way.pop(str(line.get("order")), None):
                self._answer(order, schema.build_known(Answer, line))

    def take_orders(self) -> None:
        if not (report := self._report):
            return
        for order in self._channel.claim_all():
            if order.op is Op.FIND:
                self._in_doubt.append(order)
            elif why := self._why_not_now(order, report):
                self._answer(order, Answer(Outcome.DECLINED, why))
            else:
                self._under_way[order.name], self._last_call = order, time.monotonic()
                self._say({"op": order.op, "order": order.name, "message": order.message, "text": order.text})
        while self._in_doubt and report.state in _AT_REST:  # before that, it may still wait inside the runtime
            self._search(self._in_doubt.pop(), report)

    def _why_not_now(self, order: Order, report: Report) -> str:
        """The dispatcher decided a moment ago. The queue stays in the mesh, so nothing is left to wait here."""
        if order.conversation != report.conversation:
            return "its conversation changed"
        if report.stopped:
            return "a person stopped it"
        is_taking_another = self._under_way and time.monotonic() - self._last_call < channel.NO_RECEIPT_SECONDS
        if order.op in (Op.SUBMIT, Op.FRESH) and (report.state not in _AT_REST or is_taking_another):
            return f"it was {State.BUSY if is_taking_another else report.state}"
        if order.op is Op.INTERRUPT and report.state is State.BLOCKED:
            return "a dialog was open"
        return ""

    def _search(self, order: Order, report: Report) -> None:
        if order.op in (Op.INTERRUPT, Op.FRESH):
            self._answer(order, Answer(Outcome.DECLINED, "its plugin was restarted"))
        elif order.conversation != report.conversation:
            self._answer(order, Answer(Outcome.UNKNOWN, "its conversation has changed since"))
        else:
            self._sought[order.name] = order
            self._say({"op": Op.FIND, "order": order.name, "message": order.message, "text": f"[mesh {order.message}"})

    def _after_search(self, order: Order, found: object) -> None:
        if found is True:
            self._answer(order, Answer(Outcome.DONE))
        elif found is False:
            self._answer(order, Answer(Outcome.DECLINED, "it is not in the conversation"))
        else:
            self._answer(order, Answer(Outcome.UNKNOWN, "its conversation could not be read"))

    def _publish(self, report: Report) -> None:
        report = replace(report, message=self._message)
        if report != self._report:
            self._report = report
            self._channel.publish(report)
            bus.wake(self._workspace)

    def _answer(self, order: Order, answer: Answer) -> None:
        self._channel.give_answer(order.name, answer)
        bus.wake(self._workspace)


def main() -> None:
    root, private, instance = sys.argv[1:]
    bridge = Bridge(Workspace(root), Folder(private), instance, lambda line: print(json.dumps(line), flush=True))
    if not (fifo := bridge.open()):
        return
    plugin, unfinished = sys.stdin.fileno(), b""
    while True:
        readable = select.select([plugin, fifo.number], [], [])[0]
        if fifo.number in readable:
            os.read(fifo.number, 4096)
        if plugin in readable:
            if not (more := os.read(plugin, 1 << 20)):
                return
            *lines, unfinished = (unfinished + more).split(b"\n")
            for line in lines:
                try:
                    bridge.hear(json.loads(line))
                except (ValueError, MeshError):
                    continue  # as from a later release's plugin
        bridge.take_orders()
