"""What tells one workspace, one bus and one message from another, across machines."""

import fcntl
import os
import re

from mesh_core.base import bus
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import remotes
from mesh_core.fleet.link import Link
from mesh_core.mail import outbox
from mesh_core.mail.message import ID, Message
from mesh_core.mail.store import MessageStore

REF = re.compile(rf"(?P<id>{ID.pattern})\.[0-9a-f]{{8}}")
_WORKSPACE_ID = ".workspace-id"


def of_workspace(workspace: Workspace) -> str:
    with remotes.all_folders(workspace).lock(_WORKSPACE_ID, fcntl.LOCK_EX) as file:
        if not os.fstat(file).st_size:
            os.write(file, os.urandom(8).hex().encode())
        return os.pread(file, 16, 0).decode()


def of_bus(store: MessageStore, link: Link) -> str:
    """A bus keeps its first line for life. The link counts too, since under another name its mail has other ids."""
    store.refresh()
    if not store.index.line:
        store.record(bus.event("linked", os.urandom(8).hex()))
    with bus.open_log(store.workspace) as log:
        return digest(f"{link.key} {log.line_at(0)[:4096]!r}")[:16]


def ref(message: Message) -> str:
    """An id alone will not do: one that is derived, as a bare line's is, may come again after a bus is erased."""
    return f"{message.id}.{digest(message.sent)[:8]}"


def copy_id(link: Link, far_ref: str) -> str:
    """Of a remote's message, on this bus. No ref can name a message that came any other way."""
    return outbox.derived_id(f"link {link.key} {far_ref}")
