"""Looking for plain text in all that a message says, with no regard to letter case."""

import unicodedata

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.mail import notes
from mesh_core.mail.message import Message


def holds(workspace: Workspace, message: Message, text: str) -> bool:
    if not text:
        return True
    wanted = _comparable(text)
    on_the_bus = (message.summary, message.context, *message.constraints, message.expected_output)
    return any(wanted in _comparable(part) for part in on_the_bus) or wanted in _comparable(_note(workspace, message))


def _comparable(text: str) -> str:
    """An accent may be a part of its letter, or a character of its own."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def _note(workspace: Workspace, message: Message) -> str:
    """One that cannot be read must not end the search."""
    try:
        return notes.text(workspace, message.id)
    except (OSError, MeshError):
        return ""
