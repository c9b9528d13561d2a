"""Finds the live input box on a screen.

A box is live only if the terminal's cursor is in it. That is what tells it from a box that an answer
quotes, that a dialog covers, or that an agent left behind when it quit.
"""

import re
from dataclasses import dataclass

from mesh_core.fleet.screen.cells import CLIPPED, Screen, Style, cell_width, crop
from mesh_core.fleet.screen.rules import ScreenRules

_TOP_ROWS = 3
_BLANK = " \u200b"  # a drawn cursor may be a space and a zero-width one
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

    lines = [row.rstrip(_BLANK) for row in rows[first : last + 1]]
    side = prompt[0][: len(prompt[0]) - len(prompt[0].lstrip(_MARGIN))].rstrip()
    if not all(line.startswith(side) for line in lines):
        return None  # a left border with a gap in it: two different things, one above the other
    right = screen.width
    if rules.right_border is not None:
        right = cell_width(bottom[0].rpartition("\n")[2]) - rules.right_border
        lines = [crop(line, right).rstrip(" ") for line in lines]
    # Some boxes indent their later rows, and some wrap to the left edge.
    starts = [prompt.end()] + [0 if line[:indent].strip(_MARGIN) else indent for line in lines[1:]]
    ends = [CLIPPED if rules.clips_rows and cell_width(line) >= right - 1 else "" for line in lines]
    text = "\n".join(line[at:] + end for line, at, end in zip(lines, starts, ends, strict=True))

    if (screen.cursor_x, screen.cursor_y) != (indent, first):
        text = _without_usage_hint(text, screen.cursor_x - indent, rules) or " "  # a typed space only moves the cursor
    elif text and _is_hint(text, _cells(screen, first, lines, starts), rules):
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


def _without_usage_hint(text: str, cursor: int, rules: ScreenRules) -> str:
    typed, rest = text[:cursor], text[cursor:]
    is_hint = rules.usage_hint and re.fullmatch(r"/[\w-]+", typed) and re.fullmatch(rules.usage_hint, rest)
    return typed if is_hint else text


def _is_hint(text: str, cells: list[tuple[str, Style]], rules: ScreenRules) -> bool:
    if re.match(rules.placeholder or "(?!)", text):
        return True
    return _is_faint(cells) or (rules.colours_hints and _is_coloured_hint(cells))


def _cells(screen: Screen, first: int, lines: list[str], starts: list[int]) -> list[tuple[str, Style]]:
    """The characters of the box's text, with their styles."""
    styles = screen.styles(first, first + len(lines) - 1)
    return [
        cell
        for line, row, at in zip(lines, styles, starts, strict=True)
        for cell in zip(line[at:], row[at:], strict=False)
    ]


def _is_faint(cells: list[tuple[str, Style]]) -> bool:
    faint = [style.dim or style.italic for character, style in cells if not character.isspace()]
    return any(faint) and all(faint[1:])  # a drawn cursor takes the dimness off the first character


def _is_coloured_hint(cells: list[tuple[str, Style]]) -> bool:
    rest = [(character, style) for character, style in cells[1:] if not character.isspace()]
    if not rest or cells[0][1].coloured:
        return False
    is_path_or_command = rest[0][0] in "@/" or cells[0][0] in "@/"  # those are coloured in a draft too
    return not is_path_or_command and all(style.coloured for _, style in rest)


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
