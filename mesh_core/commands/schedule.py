"""agent-mesh schedule"""

import argparse
from typing import Any

from mesh_core.base import clock, settings
from mesh_core.base.errors import OK
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.work import schedules

EXAMPLE = "agent-mesh schedule"


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    listed = schedules.describe(context.fleet, context.store)
    rows = [
        (s["name"], f"{s['cron']} {s['timezone']}", s["to"], clock.local(s["next"]), _result(s["last"])) for s in listed
    ]
    none = f"No schedules. Add a [schedules.NAME] table, with cron, to and message, to {settings.config_path()}"
    context.emit(
        {"schedules": listed},
        (lambda: output.table(("NAME", "WHEN", "TO", "NEXT", "LAST"), rows)) if rows else none,
    )
    return OK


def _result(last: dict[str, Any] | None) -> str:
    if not last:
        return "never run"
    detail = last["reply"]["summary"] if last["reply"] else last["reason"]
    return f"{clock.local(last['sent'])} {last['id']} {last['status']} {output.clipped(detail, 100)}"
