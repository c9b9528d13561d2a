"""What a simulated agent has on show. The pictures are those of the stand-ins."""

import functools
import re
from dataclasses import dataclass

from tests.support.standin import looks

_PIECE = re.compile(r"\x1b\[[0-9;]*m|.")


@dataclass(frozen=True)
class Picture:
    rows: list[str]
    cursor: tuple[int, int, bool]  # column, row, shown
    title: str

    @functools.cached_property
    def text(self):
        return "".join(f"{looks.PLAIN}{row}\n" for row in self.rows)


@dataclass(frozen=True)
class Frame:
    """An agent's state when it began to draw. Most frames are never looked at, so the picture is made on demand."""

    look: looks.Look
    size: tuple[int, int]
    transcript: tuple[str, ...]
    box: str
    dialog: str | None
    busy: bool
    is_whole = True

    @functools.cached_property
    def picture(self):
        view = looks.View()
        view.width, view.height = self.size
        view.transcript, view.box, view.dialog, view.busy = self.transcript, self.box, self.dialog, self.busy
        rows, cursor = self.look.picture(view)
        return Picture(rows, cursor, self.look.title(view))


@dataclass(frozen=True)
class HalfFrame:
    """A frame whose drawing has stopped inside some row, with the cursor there, and the old frame below it."""

    old: Frame
    new: Frame
    rows_left: int
    share_of_the_row: float
    is_whole = False

    @functools.cached_property
    def picture(self):
        old, new = self.old.picture, self.new.picture
        row = max(len(new.rows) - self.rows_left, 0)
        pieces = _PIECE.findall(new.rows[row])
        begun = pieces[: round(len(pieces) * self.share_of_the_row)]
        column = sum(len(piece) == 1 for piece in begun)
        rows = [*new.rows[:row], "".join(begun), *old.rows[row + 1 :]]
        return Picture(rows, (column, row, old.cursor[2]), new.title)


@dataclass(frozen=True)
class ShellPrompt:
    picture = Picture(["$ "], (2, 0, True), "")
    is_whole, box, dialog, busy = True, "", None, False
