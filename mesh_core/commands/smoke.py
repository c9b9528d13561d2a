"""agent-mesh smoke"""

import argparse
from dataclasses import asdict

from mesh_core.api import maintenance
from mesh_core.base.errors import OK, REFUSED
from mesh_core.cli import values
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "mesh-smoke --quiet --grace 600 --workspace ~/project"


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="top up every installed runtime, not only the default fleet")
    add("--grace", metavar="SECONDS", type=values.seconds, default=0.0, help="forgive mail younger than this")
    add("-q", "--quiet", action="store_true", help="print nothing when healthy")


def run(args: argparse.Namespace, context: Context) -> int:
    health = maintenance.smoke(context.mesh, args.all, args.grace)
    is_healthy = not health.problems
    counts = f"configured={health.configured} ok={health.ok} pending={health.pending}"
    lines = [f"{'healthy' if is_healthy else 'unhealthy'}: {counts}", *health.problems, *health.notices]
    text = "" if args.quiet and is_healthy else "\n".join(lines)
    return context.emit(asdict(health) | {"healthy": is_healthy}, text, OK if is_healthy else REFUSED)
