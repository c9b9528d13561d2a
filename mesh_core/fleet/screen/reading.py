"""Decides an agent's state from its screen. Pure, and in this order:

1. An editor, a pager or a shell's prompt is in front: the agent is not what is on show.
2. The first rule that matches.
3. A live input box: idle if it is empty, else a draft.
4. Anything else is not understood, and so is not idle.
"""

import re
from dataclasses import dataclass

from mesh_core.base.processes import SHELLS
from mesh_core.fleet.screen.box import Box, find_box
from mesh_core.fleet.screen.cells import Screen, cell_width
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State

_FRAME_ROWS = 3  # a box's two borders, and a row of hints
_VIEWERS = frozenset({"vi", "vim", "nvim", "view", "nano", "pico", "emacs", "hx", "less", "more", "man"})
_SUSPENDED = re.compile(r"^(zsh: suspended|\[\d+\]\s*[+-]?\s+(\d+ )?(Stopped|suspended))", re.MULTILINE)
_LAUNCH_ROWS = 4  # a wrapped command line, and nothing drawn yet


@dataclass(frozen=True)
class Reading:
    state: State
    reason: str  # names the rule that decided
    box: str | None  # the text in the input box, its rows joined by newlines; None if there is no live box
    stops_channels: bool = True  # false for a state that is only in the way of keys


@dataclass(frozen=True)
class _Part:
    text: str
    row: int  # where on the screen it starts


def read_screen(screen: Screen, rules: ScreenRules, *, past_limit: bool = False) -> Reading:
    """What the agent is doing.

    A usage limit's message stays on the screen after the limit has ended. A caller that has waited
    long enough passes `past_limit` to read the screen as if that message were not there. A limit's menu
    still counts, since only a person may answer it.
    """
    if not (rules.top or rules.prompt or rules.rules or rules.extra_rules):
        return Reading(State.UNKNOWN, "this runtime has no screen rules", None)
    command = screen.pane_current_command.lstrip("-")
    if command in _VIEWERS:
        return Reading(State.BLOCKED, f"{command} is in front", None)
    rows = screen.rows()
    box = find_box(screen, rows, rules)
    # A wrapper script shows as a shell too, but its agent has a box or hides the cursor.
    if box is None and command in SHELLS and screen.cursor_flag:
        if _SUSPENDED.search("\n".join(rows[: screen.cursor_y][-4:])):
            return Reading(State.BLOCKED, f"suspended, with {command} in front", None)
        return Reading(State.EXITED, f"{command} is in front, with no input box", None)

    parts = _parts(screen, rows, box)
    for rule in rules.in_order():
        if past_limit and box and rule.state is State.LIMITED:
            continue
        if rule.where in parts and _matches(rule, parts[rule.where], screen):
            return Reading(rule.state, rule.name, box.text if box else None, stops_channels=not rule.keys_only)

    if box is not None:
        if box.text:
            return Reading(State.DRAFT, "text in the input box", box.text)
        return Reading(State.IDLE, "empty input box", "")
    drawn = sum(map(bool, rows))
    if drawn <= _LAUNCH_ROWS and screen.cursor_x == 0 and not any(rows[screen.cursor_y :]):
        return Reading(State.STARTING, "nothing drawn yet", None)
    return Reading(State.UNKNOWN, "no input box at the cursor, and no rule matches", None)


def fits_box(line: str, screen: Screen, rules: ScreenRules) -> bool:
    """Whether the box would show all of this line, or its marker."""
    if len(line) > rules.paste_limit:
        return bool(rules.collapsed)
    columns, rows = _box_size(screen, rules)
    free = columns
    for word in line.split(" "):
        cells = cell_width(word)
        if cells > free and free < columns:
            rows, free = rows - 1, columns
        while cells > free:  # a wide character may leave a row's last cell empty
            rows, cells = rows - 1, cells - max(1, columns - 1)
        free -= cells + 1
    return rows > 0


def _box_size(screen: Screen, rules: ScreenRules) -> tuple[int, int]:
    """The columns and rows that the box can fill with text."""
    box = find_box(screen, screen.rows(), rules)
    columns = (box.columns if box else screen.width - 8) - 2  # padding, and a cell for the cursor
    share = int(screen.height * rules.box_share)
    rows = max(share - rules.spare_rows, min(rules.least_rows, share - _FRAME_ROWS), 1)
    return max(1, columns), min(rules.box_rows, rows)


def _parts(screen: Screen, rows: list[str], box: Box | None) -> dict[Where, _Part]:
    def between(start: int, end: int) -> _Part:
        return _Part("\n".join(rows[start:end]).rstrip("\n"), start)

    parts = {Where.TITLE: _Part(screen.pane_title, 0), Where.SCREEN: between(0, len(rows))}
    if box is None:
        return parts | {Where.DIALOG: parts[Where.SCREEN]}
    if box.is_plain:
        return parts | {Where.PLAIN: between(0, box.top_row), Where.BOX: _Part(box.text, box.first_row)}
    return parts | {
        Where.ABOVE: between(0, box.top_row),
        Where.TOP: between(box.top_row, box.first_row),
        Where.PROMPT: _Part(box.prompt, box.first_row),
        Where.BOX: _Part(box.text, box.first_row),
        Where.BELOW: between(box.below_row, len(rows)),
    }


def _matches(rule: ScreenRule, part: _Part, screen: Screen) -> bool:
    for found in re.finditer(rule.pattern, part.text, re.MULTILINE):
        if rule.until and re.compile(rule.until, re.MULTILINE).search(part.text, found.end()):
            continue
        row = part.row + part.text.count("\n", 0, found.start())
        if _has_the_look(rule, screen, row):
            return True
    return False


def _has_the_look(rule: ScreenRule, screen: Screen, row: int) -> bool:
    if not (rule.tinted or rule.one_colour):
        return True
    cells = zip(screen.rows()[row], screen.styles(row, row)[0], strict=False)
    styles = [style for character, style in cells if not character.isspace()]
    if rule.tinted and not any(style.dim or style.coloured for style in styles[:1]):
        return False
    return not rule.one_colour or len({style.colour for style in styles[:2]}) == 1
