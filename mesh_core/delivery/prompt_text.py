"""The words of a prompt. Pure. Typed, it is one line:

    [mesh ID from SENDER] SUMMARY | note: PATH | nothing more in it | when finished run: ... [end]
    [mesh ID from SENDER] SUMMARY | note: PATH | [and ID from SENDER] SUMMARY | more in PATH [end]

It starts with `[mesh` and ends with `[end]`, so no text of the sender's is at either end, where
runtimes give `!`, `/`, `@`, `$` and `\\` a meaning.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from mesh_core.fleet.screen.cells import CLIPPED
from mesh_core.mail.message import ID, MESH, Kind, Message

MOST_BYTES = 700
MOST_FOR_A_WORKER = 199  # characters
_ROOM_FOR_SUMMARY = 36  # characters; with less, the line shortens its own words
_LEAST_SUMMARY = 12  # and with less than this, it drops them
_LOOKED_AT = 2000  # characters; the time to normalize a run of accents grows with its square
NOTHING_MORE = "nothing more in it"
_END = " [end]"
_OPENING = re.compile(rf"\s*\[mesh ({ID.pattern})\b")
_RIDER = re.compile(rf"\[and ({ID.pattern}) from ")
_LIKE_A_HEADER = re.compile(rf"\[(?=\s*mesh(?:\s|$)|\s*and\s+{ID.pattern}\s+from\b)", re.IGNORECASE)
_AT_IN_AN_ADDRESS = re.compile(r"(?<=[\w.-])@")
_LINE_END = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")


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


def plain_lines(text: str) -> str:
    """A sender's text with its lines and tabs, and no other control character."""
    lines = _LINE_END.sub("\n", text)
    return _defused("".join(char for char in lines if char in "\n\t" or unicodedata.category(char)[0] != "C").strip())


def _defused(text: str) -> str:
    """Only the mesh writes a header. Plugins take one for a receipt, and models for another message."""
    return _LIKE_A_HEADER.sub("(", text)


def with_addresses_escaped(message: Message) -> Message:
    """In its sender's name, and in a summary that the mesh wrote. Anyone else's text is sent as written."""
    is_our_own = message.origin.is_mesh and message.sender == MESH
    summary = _AT_IN_AN_ADDRESS.sub(r"\\@", message.summary) if is_our_own else message.summary
    return replace(message, sender=_AT_IN_AN_ADDRESS.sub(r"\\@", message.sender), summary=summary)


def typed_summary(message: Message, note_text: str | None) -> tuple[str, bool]:
    """Its summary as one line, and whether that is all that its note holds."""
    summary = _defused(plain_start(message.summary, MOST_BYTES))
    return summary, summary == note_text and not message.envelope_lines and not message.manual


def can_be_typed(line: str, fits_box: Callable[[str], bool]) -> bool:
    return len(line.encode(errors="replace")) <= MOST_BYTES and line.isprintable() and fits_box(line)


def typed_line(
    message: Message, note: str, reply_command: str, fits_box: Callable[[str], bool], note_text: str | None = None
) -> str:
    """As much as fits: the summary is cut first, then our own words. Empty if not even the note's path fits."""
    (summary, is_whole), head = typed_summary(message, note_text), _header("mesh", message)
    closings = _closings(message, reply_command)
    if is_whole and can_be_typed(line := head + summary + _note_part(message, note, True) + closings[0], fits_box):
        return line
    tails = [_note_part(message, note, False) + closing for closing in closings]

    def fits(line: str) -> bool:
        return can_be_typed(line, fits_box)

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
    least = f"[mesh {message.id}] read {note}{_END}"  # the note says who asks, and how to reply
    return least if fits(least) else ""


def whole_prompt(message: Message, text: str, note: str, reply_command: str, is_whole: bool) -> str:
    """Where there is no box to fit. `text` is from `plain_lines`."""
    ending = _note_part(message, note, is_whole) + _closings(message, reply_command)[0]
    return _header("mesh", message) + _set_off(text) + ending


def with_rider(prompt: str, rider: Message, text: str, note: str, is_whole: bool, on_a_new_line: bool = False) -> str:
    """A rider's note is named only if it holds more, and not as the first is, which programs look for."""
    more = _answers(rider) if is_whole else f" | more in {note}"
    parting = " | \n" if on_a_new_line else " | "
    return prompt.removesuffix(_END) + parting + _header("and", rider) + _set_off(text) + more + _END


def _header(word: str, message: Message) -> str:
    seen = "(you may have seen this) " if message.printed else ""
    return f"[{word} {message.id} from {_defused(plain_start(message.sender, 64))}] {_defused(label(message))}{seen}"


def _set_off(text: str) -> str:
    """Our own words must not join the last of several lines, which may close a block of code."""
    return f"{text}\n" if "\n" in text else text


def _note_part(message: Message, note: str, is_whole: bool) -> str:
    return f" | note: {note}" + (f" | {NOTHING_MORE}{_answers(message)}" if is_whole else "")


def _answers(message: Message) -> str:
    """Otherwise only its note would say which request a reply is to."""
    return f" | answers {message.reply_to}" if ID.fullmatch(message.reply_to) else ""


def _closings(message: Message, reply_command: str) -> list[str]:
    """The longest first."""
    if message.kind not in (Kind.REQUEST, Kind.REMINDER):
        return [_END]
    answered = message.about if message.kind is Kind.REMINDER else message.id
    reply = f"{reply_command} {_defused(plain_start(answered, MOST_BYTES))} 'DONE: ...'"
    return [f" | when finished run: {reply} (or 'FAIL: ...'){_END}", f" | then run: {reply}{_END}"]


def messages_in(prompt: str) -> list[str]:
    """The id of each message in a prompt, in order. Empty if the prompt is not the mesh's."""
    first = message_in(prompt)
    return [first, *_RIDER.findall(prompt)] if first else []


def message_in(prompt: str) -> str:
    """The id that a prompt opens with, or an empty string."""
    return found[1] if (found := _OPENING.match(prompt)) else ""


def box_holds(box: str | None, line: str) -> bool:
    """Whether a box shows this line and nothing else. Wrapping moves spaces, and terminals drop joiners."""
    return box is not None and len(_visible(line)) in _lengths_shown(box, line)


def box_starts(box: str, line: str) -> bool:
    """Whether a box shows the start of this line, and nothing else."""
    return bool(_lengths_shown(box, line))


def _lengths_shown(box: str, line: str) -> set[int]:
    """How many of the line's visible characters the box may stand for. A clipped row may hide one."""
    wanted, lengths = _visible(line), {0}
    for number, piece in enumerate(map(_visible, box.split(CLIPPED))):
        starts = lengths | {length + 1 for length in lengths if number}
        lengths = {start + len(piece) for start in starts if wanted.startswith(piece, start)}
    return lengths


def screen_holds(rows: list[str], line: str) -> bool:
    """Whether the whole line is somewhere in these rows, between whatever borders and bullets."""
    return _letters(line) in _letters("".join(rows))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, plain(text)))


def _visible(text: str) -> str:
    return "".join(char for char in plain(text) if char != " " and not unicodedata.category(char).startswith("M"))
