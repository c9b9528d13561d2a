"""agent-mesh capture"""

import argparse
import json
from dataclasses import asdict

from mesh_core.api import looking
from mesh_core.base.errors import OK
from mesh_core.cli.context import Context

EXAMPLE = "agent-mesh capture codex-cloud > screen.json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="ID", help="an agent")


def run(args: argparse.Namespace, context: Context) -> int:
    agent = looking.look(context).resolve(args.agent)
    assert agent.pane.screen  # a whole discovery captures every agent
    # The running version is not asked for: that would start the agent's program.
    document = {"runtime": agent.tool, "version": "", "state": agent.state, **asdict(agent.pane.screen)}
    context.emit(document, json.dumps(document, ensure_ascii=False, indent=1))
    return OK
