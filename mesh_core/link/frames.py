"""What the two ends of a link say to each other: one JSON object a line. Pure.

The other end is not trusted. A line has a size limit, only the fields that are declared here are read from it, and a
frame of an unknown type is passed over.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from mesh_core.base import json_limits, schema
from mesh_core.base.errors import MeshError

PROTOCOLS = range(1, 2)  # those that this release speaks
LONGEST_FRAME = 16 << 20
LONGEST_BANNER = 1 << 20  # what a shell may print before the greeting
_MOST_VALUES = 100_000
_DEEPEST = 64


class BadFrame(MeshError):
    """The link cannot go on after one."""


@dataclass(frozen=True)
class Hello:
    """The first frame of each end. Its shape is the same in every protocol."""

    version: str  # of agent-mesh
    oldest_protocol: int
    newest_protocol: int
    features: tuple[str, ...] = ()  # the questions that it answers
    workspace: str = ""  # a random id, which outlasts the bus
    bus: str = ""  # changes if the bus is erased
    # From the end that dials:
    timeout_seconds: float = 0.0
    is_trial: bool = False  # it wants only the greeting
    # From the end that is dialled, for the user to read:
    known_as: str = ""
    accept: tuple[str, ...] = ()
    allows_commands: bool = False
    has_shell: bool = False  # false if the key is forced to this command


@dataclass(frozen=True)
class Mail:
    """A message, offered until it has been taken. A `ref` names a message as the side that sent it does."""

    ref: str
    kind: str
    sender: str
    to: str
    summary: str
    text: str  # of its note, in Base64
    context: str = ""
    constraints: tuple[str, ...] = ()
    expected_output: str = ""
    answers: str = ""  # the ref of the other side's request that it replies to, reports on or asks about
    interrupts: str = ""  # the ref of this side's request whose turn it is to stop
    task_chain: tuple[str, ...] = ()
    depth: int = 0
    wakes: int = 0  # of a notice: the turns that its chain has begun so far
    expires_in: float | None = None  # seconds, since the two clocks may differ
    source: str = ""  # of a request: where its sender's files are
    by_person: bool = False
    # As in `Message`:
    manual: bool = False
    steer: bool = False
    interrupt: bool = False
    fresh: bool = False
    opens: bool = False
    needs_verdict: bool = False
    automatic: bool = False
    limited: bool = False
    inferred: bool = False


@dataclass(frozen=True)
class Check:
    """Asks for a report on a message that the other side has taken."""

    ref: str


@dataclass(frozen=True)
class Recall:
    """Withdraws a message, and asks for a report on it."""

    ref: str


@dataclass(frozen=True)
class Report:
    """How a message stands on the side that received it. Each replaces the last, so a repeat does no harm."""

    ref: str
    status: str  # a message's status, or one of the words in link/reports.py
    copy: str = ""  # its id there, once it is on that bus
    receiver: str = ""
    reason: str = ""
    hold: str = ""
    is_final: bool = False
    retry_seconds: float = 0.0  # it was not taken, and is to be offered again
    was_handed_over: bool = False
    # As in `Message`:
    warning: str = ""
    has_stopped_a_turn: bool = False
    unanswered: bool = False
    stopped_by: str = ""
    orphaned: bool = False
    told: bool = False
    usage: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ask:
    id: str
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    id: str
    status: int = 0  # as a command's exit status
    document: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """A piece of the file that goes before a question or an answer."""

    id: str
    data: str  # in Base64
    is_of_answer: bool = False


@dataclass(frozen=True)
class Ping:
    pass


Frame = Hello | Mail | Check | Recall | Report | Ask | Answer | Part | Ping
_TYPES: dict[str, type[Frame]] = {
    kind.__name__.lower(): kind for kind in (Hello, Mail, Check, Recall, Report, Ask, Answer, Part, Ping)
}


def encode(frame: Frame) -> bytes:
    """Raises BadFrame for one that the other end would refuse."""
    table = {"frame": type(frame).__name__.lower(), **vars(frame)}
    line = json.dumps(table, separators=(",", ":")).encode()
    _refuse_if_too_large(line)
    return line + b"\n"


def _refuse_if_too_large(line: bytes) -> None:
    if len(line) > LONGEST_FRAME:
        raise BadFrame(f"a frame is over {LONGEST_FRAME >> 20} MiB")
    if json_limits.has_more_values_than(line, _MOST_VALUES) or json_limits.nests_deeper_than(line, _DEEPEST):
        raise BadFrame("a frame has too many values, or is nested too deeply")


def _decode(line: bytes) -> Frame | None:
    _refuse_if_too_large(line)
    try:
        table = json.loads(line.decode())
    except (ValueError, RecursionError):
        raise BadFrame(f"a line is no frame: {line[:60]!r}") from None
    if not isinstance(table, dict) or not isinstance(name := table.get("frame"), str):
        raise BadFrame(f"a line is no frame: {line[:60]!r}")
    try:
        return schema.build_known(_TYPES[name], table) if name in _TYPES else None
    except MeshError as error:
        raise BadFrame(f"a {name} frame is wrong: {error}") from None


class FrameReader:
    """Turns bytes into frames, however they are cut. The first that it gives is a `Hello`."""

    def __init__(self) -> None:
        self._unended = bytearray()
        self._has_greeted = False
        self._banner_bytes = 0  # that came before the greeting

    def feed(self, data: bytes) -> list[Frame]:
        *ends, rest = data.split(b"\n")
        frames = []
        for end in ends:
            line, self._unended = bytes(self._unended + end), bytearray()
            if frame := self._after_greeting(line) if self._has_greeted else self._greeting(line):
                frames.append(frame)
        self._unended += rest
        if not self._has_greeted:
            self._refuse_a_long_banner(len(self._unended))
        elif len(self._unended) > LONGEST_FRAME:
            _refuse_if_too_large(bytes(self._unended))
        return frames

    def _after_greeting(self, line: bytes) -> Frame | None:
        return _decode(line) if line.strip() else None

    def _greeting(self, line: bytes) -> Hello | None:
        self._refuse_a_long_banner(len(line))
        try:
            frame = _decode(line)
        except BadFrame:
            frame = None
        if isinstance(frame, Hello):
            self._has_greeted = True
            return frame
        self._banner_bytes += len(line) + 1
        return None

    def _refuse_a_long_banner(self, more: int) -> None:
        if self._banner_bytes + more > LONGEST_BANNER:
            raise BadFrame(f"over {LONGEST_BANNER >> 20} MiB came, and no greeting")
