"""An agent's channel: a folder in the state folder, between the dispatcher and the agent's `bridge`.

- The bridge keeps a report of the runtime's state there, which counts only while it holds the FIFO open.
- An order is a file that only moves forward: placed, claimed by the bridge, and then answered. A claim and a
  withdrawal are both a rename, so exactly one of them happens.
- Each stage's file exists before the last one goes, so whoever looks in that order misses none.
"""

import contextlib
import functools
import json
import os
from dataclasses import asdict, dataclass
from enum import StrEnum

from mesh_core.base import schema
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor, Folder, encode
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.states import State

FOLDER = "channels"
REPORT = "report.json"
FIFO = "wake"
WHY_UNUSED = "unused"  # a wrapper leaves this if it has started the agent with no channel
NO_RECEIPT_SECONDS = 60.0  # at rest; then a call is no longer waited for


class Op(StrEnum):
    SUBMIT = "submit"
    STEER = "steer"
    INTERRUPT = "interrupt"
    FRESH = "fresh"
    FIND = "find"  # look for a message in the conversation; done means that it is there


class Stage(StrEnum):
    """In the order in which to look for them. Each is the end of a file's name."""

    PLACED = "placed"
    WITHDRAWN = "withdrawn"
    CLAIMED = "claimed"
    ANSWERED = "answered"


class Outcome(StrEnum):
    DONE = "done"
    DECLINED = "declined"  # for certain, nothing was done, so it may be tried again
    REFUSED = "refused"  # for good, as by a hook of the user's
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Report:
    state: State
    reason: str = ""
    can: tuple[str, ...] = ()  # the ops that it takes
    conversation: str = ""
    in_turn: bool = False  # not so while only background work keeps it busy
    stopped: bool = False  # by a person, so that it takes no order until they send it something
    message: str = ""  # the one that began its latest turn; empty if anybody else's prompt did
    has_draft: bool = False  # for an input box that cannot be read from the screen


@dataclass(frozen=True)
class Order:
    op: Op
    message: str
    conversation: str  # as it was reported; an order is never carried out in another
    text: str = ""

    @property
    def name(self) -> str:
        return order_name(self.message, self.op)


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    reason: str = ""
    may_be_running: bool = False  # after an interrupt: a command or a subagent that the turn began


def order_name(message: str, op: Op) -> str:
    """A message's text has one order, whether that submits or steers."""
    return f"{message}-{Op.SUBMIT if op is Op.STEER else op}"


class Channel:
    def __init__(self, folder: Folder) -> None:
        self.folder, self._orders = folder, folder / "orders"

    @classmethod
    def of(cls, workspace: Workspace, instance: str) -> "Channel":
        return cls(workspace.private / FOLDER / instance)

    # The dispatcher's end

    def report(self) -> Report | None:
        """None unless a bridge is there, and its runtime has said that it is ready."""
        try:
            self.folder.open(FIFO, os.O_WRONLY).close()
            return _parse_report(self.folder.read(REPORT))
        except (OSError, ValueError, MeshError):
            return None

    def why_unused(self) -> str:
        try:
            return self.folder.read(WHY_UNUSED).decode(errors="replace")
        except FileNotFoundError:
            return ""

    def changed_at(self) -> tuple[int, ...]:
        """Differs after each new report or answer, and is empty with no bridge."""
        try:
            os.close(os.open(self.folder.path(FIFO), os.O_WRONLY | os.O_NONBLOCK))
            found = os.stat(self.folder.path(REPORT)), os.stat(self._orders.path())
        except OSError:
            return ()
        return tuple(number for status in found for number in (status.st_ino, status.st_mtime_ns))

    def place(self, order: Order) -> None:
        self._orders.write(f"{order.name}.{Stage.PLACED}", _as_json(order))
        with contextlib.suppress(OSError), self.folder.open(FIFO, os.O_WRONLY) as fifo:
            os.write(fifo, b".")

    def withdraw(self, name: str) -> None:
        self._move(name, Stage.WITHDRAWN)

    def stage(self, name: str) -> Stage | None:
        found = [stage for stage in Stage if os.path.exists(self._orders.path(f"{name}.{stage}"))]
        return found[-1] if found else None

    def answer(self, name: str) -> Answer:
        return schema.build_known(Answer, json.loads(self._orders.read(f"{name}.{Stage.ANSWERED}")))

    def forget(self, name: str) -> None:
        for stage in Stage:
            self._orders.remove(f"{name}.{stage}")

    # The bridge's end

    def listen(self) -> Descriptor:
        """The FIFO, which each new order wakes. What an earlier bridge reported no longer counts."""
        self._orders.make()
        self.folder.remove(REPORT)
        self.folder.remove(FIFO)
        os.mkfifo(self.folder.path(FIFO), 0o600)
        return self.folder.open(FIFO, os.O_RDWR)

    def publish(self, report: Report) -> None:
        self.folder.write(REPORT, _as_json(report), sync=False)

    def claim_all(self) -> list[Order]:
        """Oldest first."""
        return [order for order in self.orders(Stage.PLACED) if self._move(order.name, Stage.CLAIMED)]

    def orders(self, stage: Stage) -> list[Order]:
        found = []
        for file in (file for file in self._orders.names() if file.endswith(f".{stage}")):
            with contextlib.suppress(FileNotFoundError), self._orders.reader(file) as opened:
                found.append((os.fstat(opened.fileno()).st_mtime_ns, schema.build_known(Order, json.load(opened))))
        return [order for _, order in sorted(found, key=lambda pair: pair[0])]

    def give_answer(self, name: str, answer: Answer) -> None:
        self._orders.write(f"{name}.{Stage.ANSWERED}", _as_json(answer))
        self._orders.remove(f"{name}.{Stage.CLAIMED}")

    def _move(self, name: str, stage: Stage) -> bool:
        try:
            os.rename(self._orders.path(f"{name}.{Stage.PLACED}"), self._orders.path(f"{name}.{stage}"))
        except FileNotFoundError:
            return False
        return True


@functools.lru_cache(maxsize=128)
def _parse_report(data: bytes) -> Report:
    """Most looks find the report that the last one did."""
    return schema.build_known(Report, json.loads(data))


def _as_json(value: Report | Order | Answer) -> bytes:
    return encode(json.dumps(asdict(value), ensure_ascii=False))
