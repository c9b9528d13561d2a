"""agent-mesh open"""

import argparse

from mesh_core.api import agents, remote_opening
from mesh_core.base.errors import REFUSED
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.fleet.link import split_address

EXAMPLE = "mesh-open codex --name docs -- --model MODEL"
TAKES_FLAGS = True


def configure(parser: Parser) -> None:
    parser.usage = "mesh-open [OPTIONS] TOOL [-- FLAGS FOR THE RUNTIME...]"
    parser.add_argument(
        "tool", metavar="TOOL", help="a runtime, such as claude, codex or pi; or a profile; on a remote, as codex@box"
    )
    parser.add_argument("--new", action="store_true", help="start one even if another is idle")
    parser.add_argument("--name", metavar="NAME", default="", help="start one whose id is NAME")
    parser.add_argument("--folder", metavar="FOLDER", default="", help="for a person: where in the workspace it works")


def run(args: argparse.Namespace, context: Context) -> int:
    open_agent = remote_opening.open_agent if split_address(args.tool) else agents.open_agent
    opened = open_agent(context.mesh, args.tool, args.new, tuple(args.words), name=args.name, folder=args.folder)
    if opened.warning:
        context.notice(opened.warning)
    if opened.problem:
        return context.fail(opened.problem, REFUSED, opened.describe())
    return context.emit(opened.describe(), lambda: _say(context, opened, args))


def _say(context: Context, opened: agents.Opened, args: argparse.Namespace) -> None:
    """The id alone on stdout, so that `mesh-send $(mesh-open codex) ...` works."""
    agent = opened.agent
    _, remote = split_address(args.tool) or ("", "")
    place = f"{agent.window} on {remote}" if remote else f"{agent.window_number} ({agent.window})"
    context.notice(f"{'reusing' if opened.reused else 'opened'} window {place}")
    if not remote and not args.folder and agents.works_elsewhere(context.mesh, opened):
        context.notice(f"it works in {opened.agent.cwd}. For one that works here: mesh-open {args.tool} --folder .")
    print(opened.agent.id)
