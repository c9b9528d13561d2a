"""Sending messages again. Each operation returns the ids of the copies, for `following`."""

from collections.abc import Sequence
from dataclasses import replace

from mesh_core.api import messages, names, posting
from mesh_core.api.handle import Mesh
from mesh_core.api.posting import Sent
from mesh_core.mail import resending
from mesh_core.mail.message import Message


def resend(
    mesh: Mesh, message_id: str, to: str | None = None, sender: str | None = None, no_fresh: bool = False
) -> Sent:
    return _resend(mesh, [messages.get(mesh, message_id)], to, sender, no_fresh, as_several=False)


def resend_orphaned(mesh: Mesh, to: str | None = None, sender: str | None = None, no_fresh: bool = False) -> Sent:
    """All mail whose receiver died."""
    return _resend(mesh, mesh.store.orphaned(), to, sender, no_fresh, as_several=True)


def _resend(
    mesh: Mesh, originals: Sequence[Message], to: str | None, sender: str | None, no_fresh: bool, as_several: bool
) -> Sent:
    limits, joined = names.settings(mesh).limits, posting.joined_name(mesh, sender)
    ids, notices = [], []
    for message in originals:
        # It is asked for anew: from the start of its task, and with its old time limit of no more use.
        anew = replace(message, fresh=message.fresh and not no_fresh, has_refreshed=False, expires="")
        named = sender or (None if message.sender else joined)
        ids.append(resending.resend(mesh.store, anew, limits, to, named, bool(joined)))
        if flags := [f"--{name}" for name in ("steer", "interrupt", "expires") if getattr(message, name)]:
            notices.append(f"the copy of {message.id} goes without {' and '.join(flags)}. For that, use mesh-send.")
    return Sent(ids, as_several, joined, notices)
