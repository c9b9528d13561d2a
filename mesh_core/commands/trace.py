"""agent-mesh trace"""

import argparse
from typing import Any

from rich.text import Text
from rich.tree import Tree

from mesh_core.base import clock
from mesh_core.base.errors import OK
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.delivery.prompt_text import plain
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore

EXAMPLE = "agent-mesh trace m7k2q9x4td"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("message", metavar="MSG", help="any message of the tree, or a reply to one")


def run(args: argparse.Namespace, context: Context) -> int:
    root = context.store.get(args.message)
    # A parent is always an earlier line, so even a forged bus cannot make a loop.
    while (above := context.store.find(root.reply_to or root.parent)) and above.number < root.number:
        root = above
    tree = _describe(context.store, root)
    context.emit(tree, lambda: output.console().print(_draw(tree)))
    return OK


def _describe(store: MessageStore, message: Message) -> dict[str, Any]:
    children = [_describe(store, each) for each in store.children(message.id) if each.number > message.number]
    return store.describe(message) | {"children": children}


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
