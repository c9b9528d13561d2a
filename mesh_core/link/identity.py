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
    """It comes from the bus's first line, which never changes, and from the link, whose name is in its mail's ids."""
    store.refresh()
    if not store.index.line:
        store.record(bus.event("linked", os.urandom(8).hex()))
    with bus.open_log(store.workspace) as log:
        return digest(f"{link.key} {log.line_at(0)[:4096]!r}")[:16]


def ref(message: Message) -> str:
    """How a remote names one of our messages. An id would not do: a derived one may recur after a bus is erased."""
    return f"{message.id}.{digest(message.sent)[:8]}"


def copy_id(link: Link, far_ref: str) -> str:
    """The id on this bus of a remote's message. No ref can name a message that came any other way."""
    return outbox.derived_id(f"link {link.key} {far_ref}")
