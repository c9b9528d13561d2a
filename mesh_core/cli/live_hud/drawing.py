"""Items as lines of text. Nothing depends on colour, and nothing is read as markup."""

import os
import time
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from mesh_core.api.board import Item, Section
from mesh_core.base import clock
from mesh_core.cli import output

_WIDEST_CELL, _WIDEST_ADDRESS = 22, 34
_LONGEST_TEXT = 300
_STYLES = output.STYLES | {"done": "green", "running": "cyan", "waiting": "yellow", "held": "red"}
_DIFF_STYLES = (("diff ", "bold"), ("+++", "bold"), ("---", "bold"), ("@@", "cyan"), ("+", "green"), ("-", "red"))


def rows(items: Sequence[Item], with_projects: bool) -> list[Text]:
    """Of one section, in columns. One that is empty in every row takes no room."""
    table = [_cells(item, with_projects) for item in items]
    widest = _WIDEST_ADDRESS if any(item.section is Section.REMOTES for item in items) else _WIDEST_CELL
    widths = [min(max(cell_len(cell.plain) for cell in column), widest) for column in zip(*table, strict=True)]
    lines = []
    for item, cells in zip(items, table, strict=True):
        shown = [(cell, width) for cell, width in zip(cells, widths, strict=True) if width]
        for cell, width in shown:
            cell.truncate(width, overflow="ellipsis", pad=True)
        style = "bold red" if item.section is Section.NEEDS else ""
        text = Text(output.one_line(item.text[:_LONGEST_TEXT]), style)
        lines.append(Text("  ").join([*(cell for cell, _ in shown), text]))
    return lines


def _cells(item: Item, with_projects: bool) -> list[Text]:
    project = Text(output.one_line(os.path.basename(item.project.root)) if with_projects else "", "magenta")
    age = Text(clock.span(time.time() - item.since).rjust(4) if item.since else "")
    if item.section is Section.NEEDS:
        return [Text("!", "bold red"), project, age]
    is_agent = item.section in (Section.AGENTS, Section.REMOTES)
    window = f"{item.window}:" if is_agent and item.window is not None else ""
    name = Text("  " * item.is_nested + window + output.one_line(item.name), "" if item.is_nested else "bold")
    mail = Text(f"+{item.queued} mail" if is_agent and item.queued else "", "yellow")
    return [
        project,
        name,
        Text(output.one_line(item.runtime), "dim"),
        Text(item.status, _STYLES.get(item.status, "")),
        age,
        mail,
    ]


def screen(item: Item, height: int) -> Text:
    """The end of an agent's screen. Where rows are few, the blank ones give way."""
    lines = list(Text.from_ansi(item.screen).split("\n"))
    while lines and not lines[-1].plain.strip():
        lines.pop()
    if len(lines) > height:
        lines = [line for line in lines if line.plain.strip()]
    return Text("\n").join(lines[-height:])


def screen_title(item: Item) -> str:
    if item.remote:
        return f" window {item.window} on {item.remote}, a moment ago; g enters that fleet "
    return f" window {item.window}, to look at; g goes there "


def plain(text: str) -> Text:
    return Text(output.harmless(text).expandtabs(4))


def diff(text: str) -> Text:
    lines = plain(text).plain.split("\n")
    styles = (next((style for start, style in _DIFF_STYLES if line.startswith(start)), "") for line in lines)
    return Text("\n").join(map(Text, lines, styles))


def keys(offered: Sequence[tuple[str, str]]) -> Text:
    return Text("  ").join(Text.assemble((key, "bold"), f" {what}") for key, what in offered)
