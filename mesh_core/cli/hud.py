"""Drawing the HUD."""

import sys
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from mesh_core.base import clock
from mesh_core.cli import output

Document = dict[str, Any]
_WORDS = {"completed": "done", "in_progress": "running", "pending": "waiting", "failed": "failed", "blocked": "blocked"}
_LEAST_AGENT_ROWS = 4


def draw(document: Document) -> None:
    console = output.console()
    for line in lines(document, console.width if console.is_terminal else sys.maxsize, sys.maxsize):
        console.print(line, soft_wrap=True)


def lines(document: Document, width: int, height: int) -> list[Text]:
    """What needs a person comes first. Nothing depends on colour, and no line wraps."""
    agents, needs = document["agents"], document["needs"]
    rows = _agent_rows(agents) or [Text("No agents. To start one: mesh-open TOOL", "dim")]
    summary = _summary(document)[: max(height // 4, 1)]
    room = height - len(summary)
    top = [Text(f"! {output.one_line(need)}", "bold red") for need in needs]
    top = _fitted(top, max(room - min(len(rows), _LEAST_AGENT_ROWS), 1), "! and {} more: agent-mesh hud")
    if agents and len(rows) > room - len(top):  # those with nothing to do give way
        rows = _agent_rows(sorted(agents, key=lambda agent: agent["state"] == "idle" and not agent["task"]))
    drawn = [*top, *summary, *_fitted(rows, room - len(top), "and {} more agents")]
    for line in drawn:
        line.rstrip()
        line.truncate(width, overflow="ellipsis")
    return drawn


def _fitted(rows: list[Text], room: int, more: str) -> list[Text]:
    if len(rows) <= room or room <= 1:
        return rows[: max(room, 0)]
    return [*rows[: room - 1], Text(more.format(len(rows) - room + 1), "dim")]


def _summary(document: Document) -> list[Text]:
    mail = [
        f"{document[key]} {words}" for key, words in (("queued", "queued"), ("inbox", "in mesh-inbox")) if document[key]
    ]
    drawn = []
    if not document["team"] or not document["plans"]:
        count = len(document["agents"])
        drawn.append(Text.assemble((document["team"] or "fleet", "bold"), f"  {count} agent{'s' * (count != 1)}"))
    for plan in document["plans"]:
        counts = ", ".join(f"{plan['counts'][key]} {word}" for key, word in _WORDS.items() if plan["counts"][key])
        name = output.one_line(plan["team"] or plan["name"] or plan["id"])
        phase = (plan["phase"], output.STYLES.get(plan["phase"], "cyan"))
        drawn.append(Text.assemble((name, "bold"), "  ", phase, f"  {counts or 'no steps yet'}"))
    drawn[0].append(f" | {', '.join(mail)}" if mail else "", "yellow")
    return drawn


def _agent_rows(agents: list[Document]) -> list[Text]:
    table = [
        (
            output.one_line(agent.get("name", agent["id"])),
            output.one_line(agent["tool"] + (f":{agent['role']}" if agent.get("role") else ""))[:18],
            agent["state"],
            clock.span(agent["seconds"]).rjust(4),
            f"+{agent['queued']} mail" if agent["queued"] else "",
        )
        for agent in agents
    ]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    rows = []
    for agent, cells in zip(agents, table, strict=True):
        styles = ("", "dim", output.STYLES.get(agent["state"], ""), "", "yellow")
        padded = ((set_cell_size(c, w + 2), s) for c, w, s in zip(cells, widths, styles, strict=True) if w)
        rows.append(Text.assemble(*padded, output.one_line(agent["task"][:300])))
    return rows
