"""agent-mesh discover"""

import argparse
from typing import Any

from mesh_core.api import looking
from mesh_core.base.errors import OK
from mesh_core.cli import output
from mesh_core.cli.context import Context

EXAMPLE = "mesh-status --json"


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    document = looking.status(context)
    context.emit(document, lambda: _draw(document))
    return OK


def _draw(document: dict[str, Any]) -> None:
    rows = [(a["id"], a["window"] or "-", a["state"], a["queued"] or "", a["reason"]) for a in document["agents"]]
    if rows:
        output.table(("ID", "WINDOW", "STATE", "QUEUED", "WHY"), rows)
    else:
        output.say("No agents. To start one: mesh-open TOOL")
    if not document["fleet"]:
        output.say("No fleet is running. To start it: ta")
    if document["inbox"]:
        output.say(f"{document['inbox']} unread for operator: mesh-inbox")
