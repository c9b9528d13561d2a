"""agent-mesh explain"""

import argparse
import json
import os
from dataclasses import fields
from typing import Any

from mesh_core.api import looking
from mesh_core.base import schema
from mesh_core.base.errors import OK, MeshError
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.fleet import fleet
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.screen.reading import read_screen

EXAMPLE = "agent-mesh explain codex-cloud screen.json"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", metavar="ID|FILE", nargs="+", help="a live agent, or a file made by capture")


def run(args: argparse.Namespace, context: Context) -> int:
    runtimes = fleet.configure(context.catalog)[1]  # files need no workspace
    results = [
        {"source": source} | (_file(source, runtimes) if _is_file(source) else _live(context, source))
        for source in args.sources
    ]
    rows = [(each["source"], each["state"], each["reason"]) for each in results]
    context.emit(results, lambda: output.table(("SOURCE", "STATE", "WHY"), rows))
    return OK


def _is_file(source: str) -> bool:
    return os.path.isfile(source) or "/" in source or source.endswith(".json")


def _live(context: Context, address: str) -> dict[str, Any]:
    agent = looking.look(context).resolve(address)
    return {"state": agent.state, "reason": agent.reason, "box": agent.box}


def _file(path: str, runtimes: dict[str, AgentSpec]) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            recorded = json.load(file)
        runtime = fleet.find_runtime(runtimes, str(recorded["runtime"]))
        screen = schema.build(Screen, {each.name: recorded[each.name] for each in fields(Screen)})
    except (ValueError, TypeError, KeyError, MeshError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise MeshError(f"{path} is not a screen file ({cause}). Make one with: agent-mesh capture ID") from None
    reading = read_screen(screen, runtime.screen)
    return {"state": reading.state, "reason": reading.reason, "box": reading.box}
