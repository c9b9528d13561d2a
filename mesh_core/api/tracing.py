"""The tree of who asked whom."""

from mesh_core.api import messages, trace_tree
from mesh_core.api.handle import Mesh
from mesh_core.api.trace_tree import Tree
from mesh_core.mail.usage import describe_total


def trace(mesh: Mesh, message_id: str) -> Tree:
    """The whole tree that a message, or the request that it answers, is part of. Remotes are asked for their parts."""
    root = messages.get(mesh, messages.meant_by(mesh, message_id))
    # A parent is always an earlier line, so even a forged bus cannot make a loop.
    while (above := mesh.store.find(root.reply_to or root.parent)) and above.number < root.number:
        root = above
    tree = trace_tree.on_this_bus(mesh, root)
    # With the replies, since each may have begun a turn of its own.
    ids = (message["id"] for node in trace_tree.nodes(tree) for message in (node, node["reply"]) if message)
    tree["total_usage"] = describe_total(mesh.store.usage_of(ids).values())
    if not any(node["remote_id"] for node in trace_tree.nodes(tree)):
        return tree
    from mesh_core.api import far_traces, looking  # late: see base/quick_start.py

    return looking.here_or_relayed(mesh, lambda: far_traces.completed(mesh, tree), ["trace", root.id], dict)
