"""agent-mesh hud"""

import argparse
import contextlib
import signal
import sys
import threading
from typing import Any

from rich.console import Group
from rich.live import Live

from mesh_core.api import dispatching, teams
from mesh_core.api.overview import Overview
from mesh_core.base.errors import OK, MeshError, UsageError
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.hud import draw, lines
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh hud fix-auth --watch"
_REFRESH_SECONDS = 1.0

Document = dict[str, Any]


def configure(parser: Parser) -> None:
    parser.add_argument("team", metavar="TEAM", nargs="?", help="show this team (default: the whole fleet)")
    parser.add_argument("--watch", action="store_true", help="keep it up to date, until Ctrl-C")


def run(args: argparse.Namespace, context: Context) -> int:
    overview = Overview(context.mesh)

    def look() -> Document:
        return overview.look(teams.find(context.mesh, args.team) if args.team else None).describe()

    document = look()
    if not args.watch:
        context.emit(document, lambda: draw(document))
        return OK
    if context.json or not sys.stdout.isatty():
        raise UsageError("--watch needs a terminal, and prints no JSON. Drop it for a single look.")
    dispatching.load_before_waiting(context.mesh)
    output.load_before_waiting()
    resized = threading.Event()
    signal.signal(signal.SIGWINCH, lambda *_: resized.set())
    console = output.console()
    with contextlib.suppress(KeyboardInterrupt), Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(Group(*lines(document, console.width, console.height)), refresh=True)
            resized.wait(_REFRESH_SECONDS)
            resized.clear()
            try:
                document = look()
            except (MeshError, OSError) as error:
                document |= {"needs": [f"this is out of date: {error}"]}
    return OK
