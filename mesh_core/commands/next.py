"""agent-mesh next"""

import argparse
import os
import sys

from mesh_core.api import navigation
from mesh_core.base.errors import OK, REFUSED
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh next"


def configure(parser: Parser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing; exit 1 if it went to no pane")


def run(args: argparse.Namespace, context: Context) -> int:
    context.mesh.use_last_good_config()
    found = navigation.to_next(context.mesh)
    if found.attach and not context.json and sys.stdin.isatty():
        os.execv(found.attach[0], found.attach)
    if args.quiet:
        return context.emit(found.describe(), status=OK if found.agent else REFUSED)
    more = f"\n{found.waiting - 1} more: agent-mesh hud --watch" if found.waiting > 1 else ""
    return context.emit(found.describe(), found.need.detail + more if found.need else "Nothing needs you.")
