"""How large the parts of a posted message may be. The config's `[limits]` has those that a user can change."""

from mesh_core.base.errors import MeshError
from mesh_core.mail.message import Message
from mesh_core.mail.outbox import LONGEST_ENVELOPE

LONGEST_NAME = 200  # characters, of `from` and `to`, and of any other field that holds a name or an id
DEEPEST_PAYLOAD = 64  # lists and objects inside each other, in a bare line
_NAMES = ("sender", "to", "reply_to", "about", "parent", "from_instance", "to_instance", "server", "owner", "starter")


def check(message: Message) -> None:
    """Before any other work on it. Its fields are repeated in later events, which must stay short."""
    for name in (*_NAMES, "socket", "sent", "expires"):
        if len(getattr(message, name)) > LONGEST_NAME:
            raise MeshError(f"its {name} is over {LONGEST_NAME} characters. Give a name there, and text in the body.")
    constraints = sum(max(len(constraint), 1) for constraint in message.constraints)
    if len(message.context) + constraints + len(message.expected_output) > LONGEST_ENVELOPE:
        raise MeshError(
            f"its envelope is over {LONGEST_ENVELOPE} characters. Put the text in a file, and name the file."
        )
