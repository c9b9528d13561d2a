"""agent-mesh peek"""

import argparse
from typing import Any

from mesh_core.api import looking
from mesh_core.base.errors import OK, MeshError
from mesh_core.cli import values
from mesh_core.cli.context import Context
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.states import State

EXAMPLE = "agent-mesh peek codex-cloud --lines 20"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="ID", help="an agent")
    parser.add_argument("-n", "--lines", metavar="N", type=values.count, default=40, help="how many (default: 40)")


def run(args: argparse.Namespace, context: Context) -> int:
    words = ("peek", args.agent, "--lines", str(args.lines))
    document = looking.here_or_relayed(context, lambda: _peek(context, args.agent, args.lines), *words)
    context.emit(document, document["screen"])
    return OK


def _peek(context: Context, address: str, lines: int) -> dict[str, Any]:
    agent = looking.look(context).resolve(address)
    if agent.state is State.FOREIGN:
        raise MeshError(f"{agent.id} is foreign: {agent.reason}. Look at it yourself with ta.")
    return agent.describe() | {"screen": last_lines(context.fleet.tmux, agent.pane.id, lines)}
