"""agent-mesh trace"""

import argparse
from typing import Any

from rich.text import Text
from rich.tree import Tree

from mesh_core.api import tracing
from mesh_core.base import clock
from mesh_core.cli import output, usage_text
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.delivery.prompt_text import plain

EXAMPLE = "agent-mesh trace m7k2q9x4td"


def configure(parser: Parser) -> None:
    parser.add_argument("message", metavar="MSG", help="any message of the tree, a reply to one, or last")


def run(args: argparse.Namespace, context: Context) -> int:
    tree = tracing.trace(context.mesh, args.message)
    return context.emit(tree, lambda: _print(tree))


def _print(tree: dict[str, Any]) -> None:
    if tree["depth"] > 1 and not tree["parent"]:  # the rest is on the remote that it came from
        output.say(f"It is the end of this chain: {plain(' → '.join(tree['task_chain']))}")
    output.console().print(_draw(tree))
    if tree["total_usage"]:
        output.say(f"In total: {usage_text.in_full(tree['total_usage'])}")


def _used(message: dict[str, Any] | None, label: str) -> str:
    return f"\n{label} {usage_text.in_full(message['usage'])}" if message and message["usage"] else ""


def _draw(message: dict[str, Any]) -> Tree:
    took = clock.span(clock.seconds(message["updated"]) - clock.seconds(message["sent"]))
    where = f"on {message['remote']}" if "remote" in message else message["note"]
    label = Text.assemble(
        (plain(f"{message['from']} → {message['to']}"), "bold"),
        f"  {message['id']}  depth {message['depth']}  ",
        (message["status"], output.STYLES[message["status"]]),
        f" after {took}\n{output.clipped(message['summary'])}",
        f"\n{plain(message['reason'])}" if message["reason"] else "",
        f"\n↩ {output.clipped(message['reply']['summary'])}" if message["reply"] else "",
        _used(message, "used"),
        _used(message["reply"], "the turn that its reply began used"),
        f"\nWhat followed there is not shown: {plain(message['untraced'])}" if "untraced" in message else "",
        (f"\n{clock.local(message['sent'])}  {plain(where)}", "dim"),
    )
    tree = Tree(label)
    tree.children = [_draw(child) for child in message["children"]]
    return tree
