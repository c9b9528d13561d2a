"""Text for people: drawn by rich at a terminal, plain when piped. Nothing in it is ever read as markup."""

from __future__ import annotations

import io
import re
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    from rich.console import Console
    from rich.table import Table

_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_LONGEST_TASK = 100
# Of agent states, message statuses and step statuses.
STYLES = {
    **dict.fromkeys(("idle", "delivered", "completed", "complete", "ok", "up"), "green"),
    **dict.fromkeys(("busy", "starting", "notified", "in_progress"), "cyan"),
    **dict.fromkeys(("draft", "pending", "limited", "unknown", "unconfirmed"), "yellow"),
    **dict.fromkeys(("blocked", "exited", "foreign", "failed", "down"), "red"),
    "cancelled": "dim",
}


def harmless(text: str) -> str:
    """Without the characters that a terminal would act on."""
    return _CONTROLS.sub("", text)


def console() -> Console:
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def load_before_waiting() -> None:
    """rich imports parts of itself as it draws, and an upgrade in place during a wait may take them away."""
    sample = console()
    with sample.capture():
        sample.print(drawn_table(("A", "B"), [("idle", "字" * sample.width)], wrap=False))


def say(text: str) -> None:
    """Running text. It is not wrapped, so that commands and paths in it can be copied."""
    sys.stdout.flush()
    sys.stdout.buffer.write(harmless(text).encode() + b"\n")


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """The last column takes what room is left. A cell that is a state or a status gets its colour."""
    if sys.stdout.isatty():
        console().print(drawn_table(headings, rows))
    else:
        say(plain_table(headings, rows).removesuffix("\n"))


def table_for_a_terminal(headings: Sequence[str], rows: Sequence[Sequence[object]], width: int) -> str:
    """What `table` prints at an ordinary terminal, whatever this process's own output is."""
    from rich.console import Console

    drawn = io.StringIO()
    # Without a height, rich would take the size from this process's own TERM.
    terminal = Console(file=drawn, force_terminal=True, color_system="standard", no_color=False, width=width, height=1)
    terminal.print(drawn_table(headings, rows), markup=False, emoji=False, highlight=False)
    return drawn.getvalue()


def plain_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    from mesh_core.fleet.screen.cells import cell_width

    def padded(text: str, width: int) -> str:
        return text + " " * (width - cell_width(text))

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_width, column)) for column in zip(headings, *cells, strict=True)]
    return "".join("  ".join(map(padded, row, widths)).rstrip() + "\n" for row in (headings, *cells))


def one_line(cell: object) -> str:
    return " ".join(harmless(str(cell)).split())


def clipped(text: str, most: int = 200) -> str:
    return line if len(line := one_line(text)) <= most else f"{line[: most - 1]}…"


def doing(task: str, remark: str) -> str:
    """For an agent's row."""
    task = clipped(task, _LONGEST_TASK)
    return f"{task} ({remark})" if task and remark else task or remark


def drawn_table(headings: Sequence[str], rows: Sequence[Sequence[object]], wrap: bool = True) -> Table:
    """Without `wrap`, each row is one line, and the last column is cut short."""
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=None, pad_edge=False, expand=not wrap)
    for heading in headings:
        last = heading == headings[-1]
        cut = last and not wrap
        drawn.add_column(heading, no_wrap=cut or not last, overflow="ellipsis" if cut else "fold", ratio=cut or None)
    for row in rows:
        drawn.add_row(*(Text(cell, STYLES.get(cell, "")) for cell in map(one_line, row)))
    return drawn
