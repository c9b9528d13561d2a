"""Drawing a single look of the HUD."""

import sys
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from mesh_core.base import clock
from mesh_core.cli import output

Document = dict[str, Any]
_WORDS = {"completed": "done", "in_progress": "running", "pending": "waiting", "failed": "failed", "blocked": "blocked"}


def draw(document: Document) -> None:
    """What needs a person comes first. Nothing depends on colour, and no line wraps."""
    needs = [Text(f"! {output.one_line(need)}", "bold red") for need in document["needs"]]
    agents = _agent_rows(document["agents"]) or [Text("No agents. To start one: mesh-open TOOL", "dim")]
    _print([*needs, *_summary(document), *agents])


def draw_remotes(remotes: list[Document]) -> None:
    for remote in remotes:
        queued = f" | {remote['queued']} queued" if remote["queued"] else ""
        count = len(remote["agents"])
        about = output.one_line(remote.get("error") or f"{count} agent{'s' * (count != 1)}")
        link = (remote["link"], output.STYLES.get(remote["link"], ""))
        heading = Text.assemble((output.one_line(remote["name"]), "bold"), "  ", link, f"  {about}", (queued, "yellow"))
        _print([heading, *_agent_rows(remote["agents"])])


def _print(lines: list[Text]) -> None:
    console = output.console()
    for line in lines:
        line.rstrip()
        line.truncate(console.width if console.is_terminal else sys.maxsize, overflow="ellipsis")
        console.print(line, soft_wrap=True)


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
            clock.span(agent["seconds"]).rjust(4) if "seconds" in agent else "",
            f"+{agent['queued']} mail" if agent["queued"] else "",
        )
        for agent in agents
    ]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    rows = []
    for agent, cells in zip(agents, table, strict=True):
        styles = ("", "dim", output.STYLES.get(agent["state"], ""), "", "yellow")
        columns = zip(cells, widths, styles, strict=True)
        padded = ((set_cell_size(cell, width + 2), style) for cell, width, style in columns if width)
        rows.append(Text.assemble(*padded, output.one_line(agent["task"][:300])))
    return rows
