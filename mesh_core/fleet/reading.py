"""Decides an agent's state from its screen. Pure, and in this order:

1. An editor, a pager or a shell's prompt is in front: the agent is not what is on show.
2. The first rule that matches.
3. A live input box: idle if it is empty, else a draft.
4. Anything else is not understood, and so is not idle.
"""

import re
from dataclasses import dataclass

from mesh_core.fleet.box import Box, find_box
from mesh_core.fleet.rules import Rule, ScreenRules, Where
from mesh_core.fleet.screen import Screen
from mesh_core.fleet.states import State

_SHELLS = frozenset({"sh", "ash", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu"})
_VIEWERS = frozenset({"vi", "vim", "nvim", "view", "nano", "pico", "emacs", "hx", "less", "more", "man"})
_SUSPENDED = re.compile(r"^(zsh: suspended|\[\d+\]\s*[+-]?\s+(\d+ )?(Stopped|suspended))", re.MULTILINE)
_LAUNCH_ROWS = 4  # a wrapped command line, and nothing drawn yet


@dataclass(frozen=True)
class Reading:
    state: State
    reason: str  # names the rule that decided
    box: str | None  # the text in the input box, its rows joined by newlines; None if there is no live box


def read_screen(screen: Screen, rules: ScreenRules, *, past_limit: bool = False) -> Reading:
    """What the agent is doing.

    A usage limit's message stays on the screen after the limit has ended. A caller that has waited
    long enough passes `past_limit` to read the screen as if that message were not there.
    """
    if not (rules.top or rules.prompt or rules.rules or rules.extra_rules):
        return Reading(State.UNKNOWN, "this runtime has no screen rules", None)
    command = screen.pane_current_command.lstrip("-")
    if command in _VIEWERS:
        return Reading(State.BLOCKED, f"{command} is in front", None)
    rows = screen.rows()
    whole = "\n".join(rows).rstrip("\n")
    box = find_box(screen, rows, rules)
    # A wrapper script shows as a shell too, but its agent has a box or hides the cursor.
    if box is None and command in _SHELLS and screen.cursor_flag:
        if _SUSPENDED.search("\n".join(whole.split("\n")[-4:])):
            return Reading(State.BLOCKED, f"suspended, with {command} in front", None)
        return Reading(State.EXITED, f"{command} is in front, with no input box", None)

    parts = _parts(screen, whole, box)
    for rule in rules.in_order():
        if past_limit and rule.state is State.LIMITED:
            continue
        if rule.where in parts and _matches(rule, parts[rule.where]):
            return Reading(rule.state, rule.name, box.text if box else None)

    if box is not None:
        if box.text:
            return Reading(State.DRAFT, "text in the input box", box.text)
        return Reading(State.IDLE, "empty input box", "")
    drawn = sum(map(bool, rows))
    if drawn <= _LAUNCH_ROWS and screen.cursor_x == 0 and not any(rows[screen.cursor_y :]):
        return Reading(State.STARTING, "nothing drawn yet", None)
    return Reading(State.UNKNOWN, "no input box at the cursor, and no rule matches", None)


def box_capacity(screen: Screen, rules: ScreenRules) -> int:
    """How many cells of pasted text surely stay in view, neither scrolled nor collapsed."""
    box = find_box(screen, screen.rows(), rules)
    columns = (box.columns if box else screen.width - 8) - 2  # padding, and a cell for the cursor
    rows = max(1, min(rules.box_rows, int(screen.height * rules.box_share)))
    # A word that does not fit moves down whole, so only two rows together are sure to fill one.
    return max(0, min(rules.paste_limit, columns * (rows + 1) // 2))


def _parts(screen: Screen, whole: str, box: Box | None) -> dict[Where, str]:
    parts = {Where.TITLE: screen.pane_title, Where.SCREEN: whole}
    if box is None:
        return parts | {Where.DIALOG: whole}
    parts |= {Where.ABOVE: box.above, Where.TOP: box.top, Where.BELOW: box.below}
    parts |= {Where.PROMPT: box.prompt, Where.BOX: box.text}
    return parts | {Where.TINTED_PROMPT: box.prompt} if box.tinted else parts


def _matches(rule: Rule, text: str) -> bool:
    return any(
        not (rule.until and re.compile(rule.until, re.MULTILINE).search(text, found.end()))
        for found in re.finditer(rule.pattern, text, re.MULTILINE)
    )
