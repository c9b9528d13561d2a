"""Which refusals get a notice of their own. A program that posts thousands of bad lines must not bring thousands."""

from mesh_core.mail.admission import Refused
from mesh_core.mail.message_index import Lane
from mesh_core.mail.writer import BusWriter, MeshMessage

_QUIET_SECONDS = 60.0  # a burst has ended after this long with no more of it
_MOST_NOTICES = {Lane.BARE: 10, Lane.POSTED: 200}  # in one burst; a command mostly prints its own refusal
_TOO_MANY = ("", "")


class RefusalNotices:
    def __init__(self, lane: Lane, writer: BusWriter) -> None:
        self._most, self._writer = _MOST_NOTICES[lane], writer
        self._recent: dict[tuple[str, str], float] = {}  # by what a notice has covered: when that last happened

    def is_covered(self, refused: Refused, now: float) -> bool:
        """Whether another notice stands for this refusal, so that its sender needs none."""
        if refused.instead:
            self._writer.send(refused.instead)
            return True
        message = refused.message
        self._recent = {cause: at for cause, at in self._recent.items() if now - at < _QUIET_SECONDS}
        cause = (message.sender, refused.reason) if message.is_bare else (message.id, "")
        if cause not in self._recent and len(self._recent) >= self._most:
            cause = _TOO_MANY
            if cause not in self._recent:
                self._writer.send(_too_many(refused))
        is_covered = cause in self._recent or cause == _TOO_MANY
        self._recent[cause] = now
        return is_covered


def _too_many(first: Refused) -> MeshMessage:
    return MeshMessage(
        f"refusals {first.message.id}",
        f"Too many messages are being refused to report each, from {first.message.id} on: {first.reason} "
        "To list them: agent-mesh log --status failed",
    )
