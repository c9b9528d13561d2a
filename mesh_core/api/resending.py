"""Sending messages again. Each operation returns the ids of the copies, for `following`."""

from mesh_core.api import messages, names
from mesh_core.api.handle import Mesh
from mesh_core.api.posting import Sent
from mesh_core.mail import resending


def resend(mesh: Mesh, message_id: str, to: str | None = None, sender: str | None = None) -> Sent:
    message, limits = messages.get(mesh, message_id), names.configured(mesh)[0].limits
    return Sent([resending.resend(mesh.store, message, limits, to, sender)], to_several=False)


def resend_orphaned(mesh: Mesh, to: str | None = None, sender: str | None = None) -> Sent:
    """All mail whose receiver died."""
    orphaned, limits = mesh.store.orphaned(), names.configured(mesh)[0].limits
    return Sent([resending.resend(mesh.store, message, limits, to, sender) for message in orphaned], to_several=True)
