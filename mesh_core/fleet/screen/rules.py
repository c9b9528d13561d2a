"""How to read one runtime's screen, as data: the catalog's rows and `[runtimes.NAME.screen]` tables.

No rule can say `idle`. Only an empty input box that holds the cursor does, once no rule objects.
In every pattern `^` and `$` match at each row, and rows have no trailing spaces.
"""

import re
from dataclasses import dataclass
from enum import StrEnum

from mesh_core.fleet.states import State


class Where(StrEnum):
    """The part of a screen that a rule looks at. All but the first three need a live input box."""

    TITLE = "title"  # the pane's title
    SCREEN = "screen"  # every row, including whatever an answer quotes
    DIALOG = "dialog"  # every row, but only while there is no live input box
    ABOVE = "above"  # the rows above the box: the transcript, then any status rows
    TOP = "top"  # the box's top border
    PROMPT = "prompt"  # the box's prompt
    BOX = "box"  # the text in the box
    BELOW = "below"  # the rows below the box: the footer
    PLAIN = "plain"  # the rows above a box with no borders, which has no other part but its text


@dataclass(frozen=True)
class ScreenRule:
    """The agent is in `state` if `pattern` is found at `where`."""

    name: str  # shown to people as the reason
    state: State
    where: Where
    pattern: str
    until: str = ""  # a match is history, and no longer counts, once this is found after it
    tinted: bool = False  # a match counts only if the row that it starts in begins dim or coloured
    keys_only: bool = False  # the state is in the way of typing, but not of a channel
    one_colour: bool = False  # a match counts only if that row's first two visible characters have the same colour

    def check(self) -> None:
        if self.state in (State.IDLE, State.DRAFT):
            raise ValueError(
                f"rule {self.name!r} cannot give {self.state}: only the input box does. "
                "Describe the box with `top`, `prompt` and `bottom`"
            )
        _check_patterns(pattern=self.pattern, until=self.until)


@dataclass(frozen=True)
class ScreenRules:
    """The shape of a runtime's input box, and the rules that outrank it.

    What a group in `prompt` or `bottom` captures counts as text in the box. That is how a shell mode's
    sign keeps an empty box from being idle, and a full one from matching the text that was pasted.
    """

    top: str = ""  # the whole of the one to three rows just above the box's text
    prompt: str = ""  # the start of its first row
    bottom: str = ""  # the start of the rows just below its text; unset, the box ends at the cursor's row
    right_border: int | None = None  # text ends this many cells before `bottom` does; unset, with the row
    hides_cursor: bool = False  # it draws a cursor of its own, and parks the hidden real one there
    placeholder: str = ""  # the start of a hint in an empty box; a dim or italic one needs no pattern
    scrolled: str = ""  # found in a border while part of the text is out of view
    collapsed: str = ""  # the whole of the marker that stands for a long paste
    plain_prompt: str = ""  # the start of a box with no borders that ends the screen, as for a screen reader
    helper_command: str = ""  # found in the command line of an agent's own helper, which draws the same screen

    paste_limit: int = 700  # the longest paste, in characters, that is not collapsed
    box_rows: int = 100  # the box scrolls beyond this many rows,
    box_share: float = 0.3  # or beyond this share of the pane's height,
    spare_rows: int = 0  # less this many rows;
    least_rows: int = 1  # but not under this many, if that share holds them and their frame

    rules: tuple[ScreenRule, ...] = ()  # the first that matches decides
    extra_rules: tuple[ScreenRule, ...] = ()  # the user's own, tried first
    skip_rules: tuple[str, ...] = ()  # names of built-in rules to leave out
    background: str = ""  # found near the box while commands run in the background; a group counts them
    stopped: str = ""  # found at the end of the rows above the box after a turn that was cut short
    colours_hints: bool = False  # a hint is coloured, but for its first character, which is under the cursor
    hides_turns: bool = False  # at work it may look idle, so mail waits longer for its screen to stop changing
    usage_hint: str = ""  # the whole of what it shows after the cursor once a slash command has been typed
    clips_rows: bool = False  # the last character of a full row of text may fall beyond the pane's edge

    def in_order(self) -> tuple[ScreenRule, ...]:
        built_in = (rule for rule in self.rules + COMMON_RULES if rule.name not in self.skip_rules)
        return (*self.extra_rules, *built_in)

    def check(self) -> None:
        _check_patterns(
            top=self.top,
            prompt=self.prompt,
            bottom=self.bottom,
            placeholder=self.placeholder,
            scrolled=self.scrolled,
            collapsed=self.collapsed,
            plain_prompt=self.plain_prompt,
            helper_command=self.helper_command,
            background=self.background,
            stopped=self.stopped,
            usage_hint=self.usage_hint,
        )
        if self.paste_limit < 1 or self.box_rows < 1 or not 0 < self.box_share <= 1:
            raise ValueError("`paste_limit` and `box_rows` must be 1 or more, `box_share` over 0 and up to 1")
        names = [rule.name for rule in self.rules + COMMON_RULES]
        for name in self.skip_rules:
            if name not in names:
                raise ValueError(f"`skip_rules` has {name!r}, but the rules are: {', '.join(names)}")


def _check_patterns(**patterns: str) -> None:
    for key, pattern in patterns.items():
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"`{key}` is not a regular expression ({error}): {pattern}") from None


# Tried after a runtime's own. They only put a name to a screen that has no box, and so is unsafe anyway.
COMMON_RULES = (
    ScreenRule("list of choices", State.BLOCKED, Where.DIALOG, r"^[ │┃]*[❯›>●→] \d+\. .*\n(.*\n){0,4}[ │┃]*\d+\. "),
    ScreenRule(
        "dialog keys",
        State.BLOCKED,
        Where.DIALOG,
        r"(?i)\b(enter|esc|escape)[ :]+(to\s+)?(confirm|select|continue|submit|cancel|close|back|exit)\b"
        r"(.*\n){0,6}.*\Z|↑/?↓(.*\n){0,6}.*\Z",
    ),
    ScreenRule("yes or no question", State.BLOCKED, Where.DIALOG, r"(?i)[\[(]y/n[\])]:?\s*\Z"),
)
