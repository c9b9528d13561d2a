"""Putting old notes away. Each moves by one rename, and the bus is not touched, so this may stop at any moment."""

from mesh_core.base.workspace import Workspace
from mesh_core.mail.message import MessageStatus
from mesh_core.mail.store import MessageStore, todo


def old_messages(store: MessageStore, before: str) -> list[str]:
    """Those whose notes are still out, and that nobody has needed since a time. Other files are not ours to move."""
    names = (name.removesuffix(".md") for name in store.workspace.notes.names() if name.endswith(".md"))
    done = (each for each in map(store.find, names) if each and not todo(each))
    # An unconfirmed message may still be in an input box, with its note's path in it.
    return [each.id for each in done if each.updated < before and each.status is not MessageStatus.UNCONFIRMED]


def archive(workspace: Workspace, messages: list[str]) -> None:
    for message in messages:
        workspace.notes.move(f"{message}.md", workspace.archive)
