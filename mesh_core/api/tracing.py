"""The tree of who asked whom, with the parts of it that are on remotes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from mesh_core.api import dispatching, looking, messages
from mesh_core.api.handle import Mesh
from mesh_core.base import schema
from mesh_core.base.errors import MeshError, Sandboxed, Unreachable
from mesh_core.fleet.link import Link, split_address
from mesh_core.link import identity, questions
from mesh_core.link.questions import Question
from mesh_core.mail.message import Message, MessageStatus, describe
from mesh_core.mail.usage import Usage, describe_total

Tree = dict[str, Any]  # a message's form in JSON, with its `children`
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


def trace(mesh: Mesh, message_id: str) -> Tree:
    """The whole tree that a message, or the request that it answers, is part of."""
    root = messages.get(mesh, messages.meant_by(mesh, message_id))
    # A parent is always an earlier line, so even a forged bus cannot make a loop.
    while (above := mesh.store.find(root.reply_to or root.parent)) and above.number < root.number:
        root = above

    def here() -> Tree:
        tree = _tree(mesh, root, {})
        return tree | {"total_usage": describe_total(_usages(mesh, tree))}

    return looking.here_or_relayed(mesh, here, ["trace", root.id], dict)


def _tree(mesh: Mesh, message: Message, down: dict[Link, str]) -> Tree:
    """`down` gains each link that does not answer, which is not waited for again."""
    later = (child for child in mesh.store.children(message.id) if child.number > message.number)
    children = [_tree(mesh, child, down) for child in later]
    described = mesh.store.describe(message)
    if not (link := message.receiver.link) or not message.far_id or message.is_question:
        return described | {"children": children}
    if link in down:
        return described | {"untraced": down[link], "children": children}
    try:
        dispatching.start(mesh)
        found = questions.ask(mesh.workspace, link, "trace", {"ref": identity.ref(message)}, _ASKING_SECONDS)
        children += [_from_afar(child, link) for child in schema.build_known(_FarMessage, found).children]
    except Sandboxed:
        raise
    except MeshError as error:
        described["untraced"] = str(error)
        down |= {link: str(error)} if isinstance(error, Unreachable) else {}
    return described | {"children": children}


def _from_afar(table: dict[str, Any], link: Link) -> Tree:
    far = schema.build_known(_FarMessage, table)
    sender, to = (name if split_address(name) else link.address(name) for name in (far.sender, far.to))
    message = Message(far.id, far.sent, sender=sender, to=to, summary=far.summary, depth=far.depth)
    tree = describe(replace(message, status=far.status, reason=far.reason, updated=far.updated), _nobody, _no_note)
    if far.answer:
        tree["reply"] = describe(Message("", sender=to, to=sender, summary=far.answer), _nobody, _no_note)
    tree |= {"remote": far.remote or link.name, "children": [_from_afar(child, link) for child in far.children]}
    return tree | ({"untraced": far.untraced} if far.untraced else {})


def _nobody(message: str) -> None:
    return None


def _no_note(message: str) -> str:
    return ""


def _usages(mesh: Mesh, tree: Tree) -> list[Usage | None]:
    """Of the messages on this bus, with their replies, since each may have begun a turn of its own."""

    def ids(node: Tree) -> Iterator[str]:
        if "remote" not in node:
            yield from (node["id"], *([node["reply"]["id"]] if node["reply"] else []))
            yield from (found for child in node["children"] for found in ids(child))

    return list(mesh.store.usage_of(ids(tree)).values())


def answer(mesh: Mesh, question: Question) -> dict[str, Any]:
    """What became of one of the remote's own requests. Only a remote that may ask everyone reads what others wrote."""
    copy = mesh.store.find(identity.copy_id(question.link, str(question.arguments.get("ref"))))
    if not copy:
        raise MeshError("that message is not on this bus.")
    return _for_a_remote(_tree(mesh, copy, {}), question.grant.accepts_everyone)


def _for_a_remote(tree: Tree, with_text: bool) -> dict[str, Any]:
    children = tuple(_for_a_remote(child, with_text) for child in tree["children"] if not _is_a_question(child))
    shown = {key: tree[key] for key in ("id", "to", "status", "depth", "sent", "updated")}
    shown |= {key: tree.get(key, "") for key in ("remote", "untraced")} | {"sender": tree["from"], "children": children}
    if not with_text:
        return shown | {"summary": _WITHHELD}
    answer = tree["reply"]["summary"] if tree["reply"] else ""
    return shown | {"summary": tree["summary"], "reason": tree["reason"], "answer": answer}


def _is_a_question(tree: Tree) -> bool:
    """The side that was asked has it on its own bus."""
    return bool(tree["about"]) and bool(split_address(tree["to"]))
