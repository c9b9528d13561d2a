"""agent-mesh trace"""

import argparse
from typing import Any

from rich.text import Text
from rich.tree import Tree

from mesh_core.api import messages
from mesh_core.base import clock
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.delivery.prompt_text import plain

EXAMPLE = "agent-mesh trace m7k2q9x4td"


def configure(parser: Parser) -> None:
    parser.add_argument("message", metavar="MSG", help="any message of the tree, or a reply to one")


def run(args: argparse.Namespace, context: Context) -> int:
    tree = messages.trace(context.mesh, args.message).describe()
    return context.emit(tree, lambda: output.console().print(_draw(tree)))


def _draw(message: dict[str, Any]) -> Tree:
    took = clock.span(clock.seconds(message["updated"]) - clock.seconds(message["sent"]))
    label = Text.assemble(
        (plain(f"{message['from']} → {message['to']}"), "bold"),
        f"  {message['id']}  depth {message['depth']}  ",
        (message["status"], output.STYLES[message["status"]]),
        f" after {took}\n{output.clipped(message['summary'])}",
        f"\n{plain(message['reason'])}" if message["reason"] else "",
        f"\n↩ {output.clipped(message['reply']['summary'])}" if message["reply"] else "",
        (f"\n{clock.local(message['sent'])}  {message['note']}", "dim"),
    )
    tree = Tree(label)
    tree.children = [_draw(child) for child in message["children"]]
    return tree
