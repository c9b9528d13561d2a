"""From the payloads of an agent's hooks to its turns. Pure."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mesh_core.fleet.runtime import SignalKeys


@dataclass(frozen=True)
class Turn:
    """As much of a turn as one signal tells, or several together."""

    files: tuple[str, ...]  # the signals that it was read from
    at: float  # of the last of them, in seconds since the epoch
    prompt: str | None = None
    answer: str | None = None  # None until it has ended
    conversation: str = ""
    unfinished: bool = False  # the agent will go on by itself


def read(file: str, payload: bytes, keys: SignalKeys) -> Turn:
    """A payload that makes no sense tells nothing."""
    nothing = Turn((file,), int(file.partition(".")[2]) / 1e9)
    try:
        facts = json.loads(payload.decode(errors="replace"))
    except ValueError:
        return nothing
    if not isinstance(facts, dict):
        return nothing
    prompt, answer = (_text(facts[key]) if key in facts else None for key in (keys.prompt, keys.answer))
    aside = keys.aside and answer and re.match(keys.aside, answer)
    conversation = "" if aside else _text(facts.get(keys.conversation))
    return Turn(nothing.files, nothing.at, prompt, answer, conversation, bool(facts.get(keys.unfinished)))


def _text(value: object) -> str:
    value = value[-1] if isinstance(value, list) and value else value
    return value if isinstance(value, str) else ""


def joined(signals: Iterable[Turn]) -> list[Turn]:
    """An answer belongs to the latest prompt. A user's own hook may make a turn go on, so its last answer counts."""
    turns: list[Turn] = []
    for signal in signals:
        if turns and signal.prompt is None and signal.answer is not None:
            turns[-1] = replace(signal, files=turns[-1].files + signal.files, prompt=turns[-1].prompt)
        else:
            turns.append(signal)
    return turns
