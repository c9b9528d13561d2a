"""The tree of who asked whom."""

from collections.abc import Iterator
from typing import Any

from mesh_core.api import messages
from mesh_core.api.handle import Mesh
from mesh_core.mail.message import Message
from mesh_core.mail.usage import describe_total

Tree = dict[str, Any]  # a message's form in JSON, with its `children`


def trace(mesh: Mesh, message_id: str) -> Tree:
    """The whole tree that a message, or the request that it answers, is part of. Remotes are asked for their parts."""
    root = messages.get(mesh, messages.meant_by(mesh, message_id))
    # A parent is always an earlier line, so even a forged bus cannot make a loop.
    while (above := mesh.store.find(root.reply_to or root.parent)) and above.number < root.number:
        root = above
    tree = on_this_bus(mesh, root)
    # With the replies, since each may have begun a turn of its own.
    ids = (message["id"] for node in _nodes(tree) for message in (node, node["reply"]) if message)
    tree["total_usage"] = describe_total(mesh.store.usage_of(ids).values())
    if not any(node["remote_id"] for node in _nodes(tree)):
        return tree
    from mesh_core.api import far_traces, looking  # late: see base/quick_start.py

    return looking.here_or_relayed(mesh, lambda: far_traces.completed(mesh, tree), ["trace", root.id], dict)


def on_this_bus(mesh: Mesh, message: Message) -> Tree:
    children = (child for child in mesh.store.children(message.id) if child.number > message.number)
    return mesh.store.describe(message) | {"children": [on_this_bus(mesh, child) for child in children]}


def _nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for child in tree["children"]:
        yield from _nodes(child)
