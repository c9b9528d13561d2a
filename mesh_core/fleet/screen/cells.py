"""A pane's picture at one moment, and the text and attributes of its cells."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

# Attributes (SGR), hyperlinks (OSC 8) and character-set shifts: all that `capture-pane -e` adds.
_ESCAPE = re.compile(r"\x1b\[([0-9;:]*)m|\x1b\][^\x1b\x07\n]*(?:\x1b\\|\x07)|[\x0e\x0f]")
CLIPPED = "\u2009"  # in a box's text, a kind of space that ends a row whose last character may be out of view
_RESET = re.compile(r"(?s:.*)(\x1b\[0?[;m])")


@dataclass(frozen=True)
class Screen:
    """The field names are those of a screen file, and of the tmux formats that they come from."""

    screen: str  # `capture-pane -p -e`
    width: int
    height: int
    cursor_x: int
    cursor_y: int
    cursor_flag: int
    alternate_on: int
    pane_current_command: str
    pane_title: str

    def rows(self) -> list[str]:
        """The plain text of every row, without trailing spaces."""
        rows = [row.rstrip(" ") for row in _ESCAPE.sub("", self.screen).removesuffix("\n").split("\n")]
        return rows + [""] * (self.height - len(rows))

    def styles(self, first: int, last: int) -> list[list["Style"]]:
        """The style of each character in rows `first` to `last`, both included."""
        lines = self.screen.split("\n")
        lines += [""] * (last + 1 - len(lines))
        # Attributes carry over from earlier rows, but nothing survives a reset.
        earlier = "".join(lines[:first])
        reset = _RESET.match(earlier)
        style = Style()
        for codes in _ESCAPE.finditer(earlier, reset.start(1) if reset else 0):
            style = _apply(style, codes[1])
        styled = []
        for line in lines[first : last + 1]:
            text, *rest = _ESCAPE.split(line)
            row = [style] * len(text)
            for change, text in zip(rest[::2], rest[1::2], strict=True):
                style = _apply(style, change)
                row += [style] * len(text)
            styled.append(row)
        return styled


@dataclass(frozen=True)
class Style:
    """The attributes that mean the same in every theme."""

    dim: bool = False
    italic: bool = False
    colour: str = ""  # the foreground's codes, good only for comparing; empty for the terminal's own

    @property
    def coloured(self) -> bool:
        return bool(self.colour)


@lru_cache(maxsize=1024)
def _apply(style: Style, change: str | None) -> Style:
    """The style after one escape sequence, given its SGR parameters if it has any."""
    codes = iter(() if change is None else change.split(";"))
    for code in codes:
        number = int(code.partition(":")[0] or 0)
        if code in ("38", "48", "58"):  # a colour's own numbers are not attributes
            code = ";".join([code, *islice(codes, 1 if next(codes, "") == "5" else 3)])
        if number == 0:
            style = Style()
        elif number in (2, 22):
            style = replace(style, dim=number == 2)
        elif number in (3, 23):
            style = replace(style, italic=number == 3)
        elif 30 <= number <= 39 or 90 <= number <= 97:
            style = replace(style, colour="" if number == 39 else code)
    return style


def cell_width(text: str) -> int:
    """How many terminal cells `text` takes."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def crop(text: str, cells: int) -> str:
    """The start of `text` that fits in so many cells."""
    for index, character in enumerate(text):
        cells -= _character_width(character)
        if cells < 0:
            return text[:index]
    return text


@lru_cache(maxsize=4096)
def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
