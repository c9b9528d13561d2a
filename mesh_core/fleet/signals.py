"""From the payloads of an agent's hooks to its turns. Pure."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from mesh_core.base.workspace import digest
from mesh_core.fleet.runtime import SignalKeys

_MOST_BACKGROUND = 100
_ENDED = ("completed", "failed", "cancelled")  # some runtimes go on listing such work


@dataclass(frozen=True)
class Turn:
    """As much of a turn as one signal tells, or several together."""

    files: tuple[str, ...]  # the signals that it was read from
    at: float  # when what the last of them tells of happened, in seconds since the epoch
    prompts: tuple[str, ...] = ()  # more than one if others came before it had ended
    answer: str | None = None  # None until it has ended
    conversation: str = ""
    background: tuple[str, ...] | None = None  # the work that it left running, if its runtime said
    resumes: bool = False  # the runtime began it, because some background work had ended
    aside: bool = False  # it may be of a side conversation, such as one that makes a title
    reopens: bool = False  # somebody has gone back to an earlier conversation
    spent_on: str | None = None  # the start of a turn's prompt, in a signal that says only what that turn cost
    usage: object = None

    @property
    def is_open(self) -> bool:
        return self.answer is None and (bool(self.prompts) or self.resumes)


def read(file: str, payload: bytes, keys: SignalKeys) -> Turn:
    """A payload that makes no sense tells nothing."""
    nothing = Turn((file,), int(file.partition(".")[2]) / 1e9)
    try:
        facts = json.loads(payload.decode(errors="replace"))
    except ValueError:
        return nothing
    if not isinstance(facts, dict):
        return nothing
    happened_at = facts.get("happened_at")
    if isinstance(happened_at, int | float) and 0 < happened_at < nothing.at:
        nothing = replace(nothing, at=happened_at)
    if "spent_on" in facts:
        return replace(nothing, usage=facts.get("usage"), spent_on=_text(facts["spent_on"]))
    prompt, answer = (_text(facts[key]) if key in facts else None for key in (keys.prompt, keys.answer))
    aside = bool(keys.aside and answer and re.match(keys.aside, answer))
    resumes = bool(keys.resumed and prompt and re.match(keys.resumed, prompt))
    return replace(
        nothing,
        prompts=() if prompt is None or resumes else (prompt,),
        answer=answer,
        conversation="" if aside else _text(facts.get(keys.conversation)),
        background=_ids(facts[keys.unfinished]) if keys.unfinished in facts else None,
        resumes=resumes,
        aside=aside,
        reopens=facts.get("source") in ("resume", "fork"),
    )


def _text(value: object) -> str:
    value = value[-1] if isinstance(value, list) and value else value
    return value if isinstance(value, str) else ""


def _ids(work: object) -> tuple[str, ...]:
    """Of a list of objects with an id. Anything else that is not empty stands for one piece of work."""
    if not work:
        return ()
    pieces = work if isinstance(work, list) else [work]
    pieces = [piece for piece in pieces if not (isinstance(piece, dict) and piece.get("status") in _ENDED)]
    names = (piece.get("id", piece) if isinstance(piece, dict) else piece for piece in pieces[:_MOST_BACKGROUND])
    return tuple(digest(repr(name))[:8] for name in names)


def joined(signals: Iterable[Turn]) -> list[Turn]:
    """Signals in order, as turns. A user's own hook may make a turn go on, so its last answer counts."""
    turns: list[Turn] = []
    for signal in signals:
        if turns and _belongs_to(signal, turns[-1]):
            turn = turns[-1]
            turns[-1] = replace(signal, files=turn.files + signal.files, prompts=turn.prompts + signal.prompts)
        else:
            turns.append(signal)
    return turns


def _belongs_to(signal: Turn, turn: Turn) -> bool:
    if signal.resumes:
        return turn.is_open or bool(turn.background)
    if signal.is_open:
        return turn.is_open  # a prompt in mid-turn: nobody can tell which of them the next answer is to
    return signal.answer is not None and not signal.prompts
