"""What the wire formats have in common."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from tests.agents.model.script import Call, Fail

Json = dict[str, Any]
Answer = Call | Iterable[str]  # a tool call, or text in pieces


@dataclass(frozen=True)
class Part:
    role: Literal["system", "user", "assistant", "result"]
    text: str = ""


@dataclass(frozen=True)
class Conversation:
    parts: list[Part]
    tools: Mapping[str, Json]  # each tool's parameter schema
    structured: bool = False  # the answer must be JSON


@dataclass(frozen=True)
class Tokens:
    """What each response says that it used. No token is in two of these."""

    uncached: int = 1
    cache_written: int = 0
    cache_read: int = 0
    said: int = 1
    reasoning: int = 0

    @property
    def input(self) -> int:
        return self.uncached + self.cache_written + self.cache_read

    @property
    def output(self) -> int:
        return self.said + self.reasoning


class Format(Protocol):
    def read(self, body: Json) -> Conversation: ...
    def stream(self, answer: Answer, tokens: Tokens) -> Iterator[str]: ...
    def whole(self, answer: Answer, tokens: Tokens) -> Json: ...
    def error(self, failure: Fail) -> Json: ...


def texts(content: str | list[Json] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or () if "text" in block]


def new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex[:20]}"


def data(payload: Json) -> str:
    return f"data: {json.dumps(payload)}\n\n"


def event(kind: str, **fields: object) -> str:
    return f"event: {kind}\n" + data({"type": kind, **fields})
