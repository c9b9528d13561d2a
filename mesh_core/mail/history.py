"""Putting old notes away. Each moves by one rename, and the bus is not touched, so this may stop at any moment."""

from mesh_core.base.workspace import Workspace
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.store import MessageStore


def old_messages(store: MessageStore, before: str) -> list[str]:
    """Those whose notes are still out, and that nobody has needed since a time. Other files are not ours to move."""
    names = (name.removesuffix(".md") for name in store.workspace.notes.names() if name.endswith(".md"))
    found = filter(None, map(store.find, names))
    return [message.id for message in found if message.updated < before and not _is_still_needed(message)]


def _is_still_needed(message: Message) -> bool:
    may_be_in_a_box = message.status is MessageStatus.UNCONFIRMED  # with its note's path in it
    return message.active or bool(message.unread_by) or message.is_to_be_resent or may_be_in_a_box


def archive(workspace: Workspace, messages: list[str]) -> None:
    for message in messages:
        workspace.notes.move(f"{message}.md", workspace.archive)
