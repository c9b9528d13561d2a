"""Finds the live input box on a screen.

A box is live only if the terminal's cursor is in it. That is what tells it from a box that an answer
quotes, that a dialog covers, or that an agent left behind when it quit.
"""

import re
from dataclasses import dataclass

from mesh_core.fleet.screen.cells import Screen, cell_width, crop
from mesh_core.fleet.screen.rules import ScreenRules

_TOP_ROWS = 3
_MARGIN = " │┃"  # what stands under the prompt on a box's later rows


@dataclass(frozen=True)
class Box:
    text: str  # without hints, with "…" for rows out of view; "" only if nothing at all has been typed
    prompt: str
    columns: int  # cells for text in each row
    top_row: int  # where its top border starts
    first_row: int  # where its text starts
    below_row: int  # the first row under its bottom border
    is_plain: bool = False  # it has no borders


def find_box(screen: Screen, rows: list[str], rules: ScreenRules) -> Box | None:
    """The box around the cursor, if there is one. `rows` is `screen.rows()`."""
    if not 0 <= screen.cursor_y < len(rows):
        return None
    return _usual_box(screen, rows, rules) or _plain_box(screen, rows, rules)


def _plain_box(screen: Screen, rows: list[str], rules: ScreenRules) -> Box | None:
    """The cursor's row is matched only as far as the cursor, so that `$` in the pattern means "at the cursor"."""
    if not rules.plain_prompt or not screen.cursor_flag:
        return None
    for first in range(screen.cursor_y, -1, -1):
        row = rows[first].ljust(screen.width + 1)
        if prompt := re.match(rules.plain_prompt, crop(row, screen.cursor_x) if first == screen.cursor_y else row):
            indent = cell_width(prompt[0])
            text = "\n".join([rows[first][prompt.end() :], *rows[first + 1 :]]).rstrip("\n")
            if (screen.cursor_x, screen.cursor_y) != (indent, first):
                text = text or " "
            return Box(text, prompt[0], screen.width - indent, first, first, len(rows), is_plain=True)
    return None


def _usual_box(screen: Screen, rows: list[str], rules: ScreenRules) -> Box | None:
    if not (rules.top or rules.prompt) or not (screen.cursor_flag or rules.hides_cursor):
        return None
    start = _find_start(rows, screen, rules)
    end = _find_end(rows, screen.cursor_y, rules)
    if start is None or end is None:
        return None
    (first, top_rows, prompt), (last, bottom) = start, end
    indent = cell_width(prompt[0])
    if screen.cursor_x < indent and screen.cursor_y == first:
        return None

    lines = rows[first : last + 1]
    side = prompt[0][: len(prompt[0]) - len(prompt[0].lstrip(_MARGIN))].rstrip()
    if not all(line.startswith(side) for line in lines):
        return None  # a left border with a gap in it: two different things, one above the other
    right = screen.width
    if rules.right_border is not None:
        right = cell_width(bottom[0].rpartition("\n")[2]) - rules.right_border
        lines = [crop(line, right).rstrip(" ") for line in lines]
    # Some boxes indent their later rows, and some wrap to the left edge.
    starts = [prompt.end()] + [0 if line[:indent].strip(_MARGIN) else indent for line in lines[1:]]
    text = "\n".join(line[at:] for line, at in zip(lines, starts, strict=True))

    if (screen.cursor_x, screen.cursor_y) != (indent, first):
        text = text or " "  # a typed space leaves no trace but the cursor's place
    elif text and (re.match(rules.placeholder or "(?!)", text) or _only_faint(screen, first, lines, starts)):
        text = ""
    top = "\n".join(rows[first - top_rows : first])
    if rules.scrolled and re.search(rules.scrolled, top):
        text = f"…\n{text}"
    if rules.scrolled and re.search(rules.scrolled, bottom[0]):
        text = f"{text}\n…"
    return Box(
        text="".join(prompt.groups("") + bottom.groups("")) + text,
        prompt=prompt[0],
        columns=right - indent,
        top_row=first - top_rows,
        first_row=first,
        below_row=last + 1 + len(bottom[0].splitlines()),
    )


def _only_faint(screen: Screen, first: int, lines: list[str], starts: list[int]) -> bool:
    faint = [
        style.dim or style.italic
        for line, row, at in zip(lines, screen.styles(first, first + len(lines) - 1), starts, strict=True)
        for character, style in zip(line[at:], row[at:], strict=False)
        if not character.isspace()
    ]
    return any(faint) and all(faint[1:])  # a drawn cursor takes the dimness off the first character


def _find_start(rows: list[str], screen: Screen, rules: ScreenRules) -> tuple[int, int, re.Match[str]] | None:
    """Upwards from the cursor: the box's first row, the height of its top border, and its prompt."""
    prompt, top = re.compile(rules.prompt), re.compile(rules.top, re.MULTILINE)
    for first in range(screen.cursor_y, -1, -1):
        found = prompt.match(rows[first].ljust(screen.width))
        if not found and rules.scrolled and re.search(rules.scrolled, rows[first - 1]):
            found = re.match(" *", rows[first])  # the prompt has scrolled out of view
        if found:
            if not rules.top:
                return first, 0, found
            for height in range(1, min(_TOP_ROWS, first) + 1):
                if top.fullmatch("\n".join(rows[first - height : first])):
                    return first, height, found
    return None


def _find_end(rows: list[str], cursor_y: int, rules: ScreenRules) -> tuple[int, re.Match[str]] | None:
    """Downwards from the cursor: the box's last row, and its bottom border."""
    bottom = re.compile(rules.bottom, re.MULTILINE)
    for last in range(cursor_y, len(rows)):
        if found := bottom.match("\n".join(rows[last + 1 :])):
            return last, found
    return None
