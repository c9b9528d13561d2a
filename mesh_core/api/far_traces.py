"""The parts of a trace that are on other buses: asking for them, and the form in which they travel."""

from dataclasses import dataclass, replace
from typing import Any

from mesh_core.api import remote_questions
from mesh_core.api.handle import Mesh
from mesh_core.api.trace_tree import Tree
from mesh_core.base import printable, schema
from mesh_core.base.errors import MeshError, Sandboxed, Unreachable
from mesh_core.fleet.link import Link, split_address
from mesh_core.link import identity
from mesh_core.mail.message import Message, MessageStatus, describe

_ASKING_SECONDS = 15
_WITHHELD = "(its text is not shown to this side)"


@dataclass(frozen=True)
class _FarMessage:
    """As much of a message on a remote's bus as a trace shows."""

    id: str
    sender: str
    to: str
    status: MessageStatus
    summary: str = ""
    reason: str = ""
    answer: str = ""
    depth: int = 0
    sent: str = ""
    updated: str = ""
    remote: str = ""  # a further one, if it is not on that remote's own bus
    untraced: str = ""
    children: tuple[dict[str, Any], ...] = ()


def completed(mesh: Mesh, tree: Tree) -> Tree:
    """A tree of this bus, with what followed each request that went to a remote."""
    down: dict[Link, Unreachable] = {}  # one that does not answer is waited for once

    def ask(link: Link, message: Message) -> list[Tree]:
        if link in down:
            raise down[link]
        try:
            found = remote_questions.ask(mesh, link, "trace", {"ref": identity.ref(message)}, _ASKING_SECONDS)
        except Unreachable as error:
            down[link] = error
            raise
        return [_from_a_remote(child, link) for child in schema.build_known(_FarMessage, found).children]

    def complete(node: Tree) -> Tree:
        message, children = mesh.store.get(node["id"]), list(map(complete, node["children"]))
        link = message.receiver.link
        try:
            children += ask(link, message) if link and message.far_id else []
        except Sandboxed:
            raise
        except MeshError as error:
            node = node | {"untraced": str(error)}
        return node | {"children": children}

    return complete(tree)


def _from_a_remote(table: dict[str, Any], link: Link) -> Tree:
    far = schema.build_known(_FarMessage, table)
    sender, to = (name if split_address(name) else link.address(name) for name in (far.sender, far.to))
    message = Message(printable.line(far.id), far.sent, sender=sender, to=to, summary=far.summary, depth=far.depth)
    tree = _described(replace(message, status=far.status, reason=far.reason, updated=far.updated))
    if far.answer:
        tree["reply"] = _described(Message("", sender=to, to=sender, summary=far.answer))
    tree |= {"remote": far.remote or link.name, "children": [_from_a_remote(child, link) for child in far.children]}
    return tree | ({"untraced": far.untraced} if far.untraced else {})


def _described(message: Message) -> Tree:
    """A remote's message as JSON. Its note, and any message that it names, are not on this side."""
    return describe(message, find=lambda _: None, note_of=lambda _: "")


def for_a_remote(tree: Tree, with_text: bool) -> dict[str, Any]:
    """A tree as it travels to a remote: the fields of `_FarMessage`."""
    children = tuple(for_a_remote(child, with_text) for child in tree["children"] if not _is_a_question(child))
    shown = {key: tree[key] for key in ("id", "to", "status", "depth", "sent", "updated")}
    shown |= {"sender": tree["from"], "remote": tree.get("remote", ""), "children": children}
    if not with_text:
        return shown | {"summary": _WITHHELD, "untraced": "a remote gave no answer" if "untraced" in tree else ""}
    texts = {key: tree.get(key, "") for key in ("summary", "reason", "untraced")}
    return shown | texts | {"answer": tree["reply"]["summary"] if tree["reply"] else ""}


def _is_a_question(tree: Tree) -> bool:
    """Whether it asks a remote about one of its requests. That side has it on its own bus, so it is left out."""
    return bool(tree["about"]) and bool(split_address(tree["to"]))
