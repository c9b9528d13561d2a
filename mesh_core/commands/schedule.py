"""agent-mesh schedule"""

import argparse
from typing import Any

from mesh_core.api import schedules
from mesh_core.base import clock, settings
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh schedule"


def configure(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    listed = schedules.listed(context.mesh)
    rows = [
        (row["name"], f"{row['cron']} {row['timezone']}", row["to"], clock.local(row["next"]), _result(row["last"]))
        for row in listed
    ]
    none = f"No schedules. Add a [schedules.NAME] table, with cron, to and message, to {settings.config_path()}"
    return context.emit(
        {"schedules": listed},
        (lambda: output.table(("NAME", "WHEN", "TO", "NEXT", "LAST"), rows)) if rows else none,
    )


def _result(last: dict[str, Any] | None) -> str:
    if not last:
        return "never run"
    detail = last["reply"]["summary"] if last["reply"] else last["reason"]
    return f"{clock.local(last['sent'])} {last['id']} {last['status']} {output.clipped(detail, 100)}"
