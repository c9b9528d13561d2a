"""A trace as JSON has it: each message with those that were sent for it."""

from collections.abc import Iterator
from typing import Any

from mesh_core.api.handle import Mesh
from mesh_core.mail.message import Message

Tree = dict[str, Any]  # a message's form in JSON, with its `children`


def on_this_bus(mesh: Mesh, message: Message) -> Tree:
    children = (child for child in mesh.store.children(message.id) if child.number > message.number)
    return mesh.store.describe(message) | {"children": [on_this_bus(mesh, child) for child in children]}


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for child in tree["children"]:
        yield from nodes(child)
