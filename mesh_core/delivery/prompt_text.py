"""The one line that is typed for a message. Pure.

It starts with `[mesh` and ends with `[end]`, so no text of the sender's is at either end, where
runtimes give `!`, `/`, `@`, `$` and `\\` a meaning.
"""

import re
import unicodedata
from collections.abc import Callable

from mesh_core.mail.message import ID, Kind, Message

MOST_BYTES = 700
MOST_FOR_A_WORKER = 199  # characters
_ROOM_FOR_SUMMARY = 36  # characters; with less, the line shortens its own words
_LEAST_SUMMARY = 12  # and with less than this, it drops them
_LOOKED_AT = 2000  # characters; the time to normalize a run of accents grows with its square
_OPENING = re.compile(rf"\s*\[mesh ({ID.pattern})\b")


def plain(text: str) -> str:
    """One line, with nothing that a terminal acts on or that an input box would not show as it is."""
    shown = "".join(" " if char.isspace() else char for char in unicodedata.normalize("NFC", text))
    return " ".join("".join(char for char in shown if unicodedata.category(char)[0] != "C").split())


def plain_start(text: str, most: int) -> str:
    """At most that many characters of `plain`, at a cost that does not grow with the text."""
    return plain(text[:_LOOKED_AT])[:most]


def label(message: Message) -> str:
    """What goes before a message's text, where its kind would not show otherwise."""
    if message.is_question:
        return f"(question about {plain_start(message.about, MOST_BYTES)}) "
    if message.kind is Kind.PROGRESS:
        return "(progress) "
    return "(automatic reply) " if message.automatic else ""


def typed_line(message: Message, note: str, reply_command: str, fits_box: Callable[[str], bool]) -> str:
    """As much as fits: the summary is cut first, then our own words. Empty if not even the note's path fits."""
    summary = plain_start(message.summary, MOST_BYTES)
    answered = message.about if message.kind is Kind.REMINDER else message.id
    reply = f"{reply_command} {plain_start(answered, MOST_BYTES)} 'DONE: ...'"
    head, middle = f"[mesh {message.id} from {plain_start(message.sender, 64)}] ", f" | note: {note}"
    head += label(message) + ("(you may have seen this) " if message.printed else "")
    tails = [f"{middle} [end]"]
    if message.kind in (Kind.REQUEST, Kind.REMINDER):
        tails = [f"{middle} | when finished run: {reply} (or 'FAIL: ...') [end]", f"{middle} | then run: {reply} [end]"]

    def fits(line: str) -> bool:
        return len(line.encode(errors="replace")) <= MOST_BYTES and line.isprintable() and fits_box(line)

    def cut(length: int, tail: str) -> str:
        return head + (summary if length >= len(summary) else f"{summary[:length].rstrip()}…") + tail

    for tail in tails:
        wanted = _LEAST_SUMMARY if tail == tails[-1] else _ROOM_FOR_SUMMARY
        short, long = min(wanted, len(summary)), len(summary)
        if fits(cut(long, tail)):
            return cut(long, tail)
        if fits(cut(short, tail)):
            while long - short > 1:
                halfway = (short + long) // 2
                short, long = (halfway, long) if fits(cut(halfway, tail)) else (short, halfway)
            return cut(short, tail)
    least = f"[mesh {message.id}] read {note} [end]"  # the note says who asks, and how to reply
    return least if fits(least) else ""


def message_in(prompt: str) -> str:
    """The id that a prompt opens with, or an empty string."""
    return found[1] if (found := _OPENING.match(prompt)) else ""


def box_holds(box: str | None, line: str) -> bool:
    """Whether a box shows this line and nothing else. Wrapping moves spaces, and terminals drop joiners."""
    return box is not None and _visible(box) == _visible(line)


def screen_holds(rows: list[str], line: str) -> bool:
    """Whether the whole line is somewhere in these rows, between whatever borders and bullets."""
    return _letters(line) in _letters("".join(rows))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, plain(text)))


def _visible(text: str) -> str:
    return "".join(char for char in plain(text) if char != " " and not unicodedata.category(char).startswith("M"))
