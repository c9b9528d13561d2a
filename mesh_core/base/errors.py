"""Exit statuses, and the errors that carry them."""

from __future__ import annotations

from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

OK = 0  # done, or safely queued
REFUSED = 1  # refused, failed or unhealthy
USAGE = 2
NO_ANSWER = 3  # a wait ended without the answer
UNREACHABLE = 4  # neither the fleet nor its dispatcher can be reached

_LONGEST_WORD_TO_CORRECT = 100
_CHOICES_COMPARED = 10


class MeshError(Exception):
    """Says what happened, what was kept, and what to do next. Shown without a traceback."""

    status = REFUSED


class UsageError(MeshError):
    status = USAGE


class Unreachable(MeshError):
    """The fleet cannot be seen, which is no proof that it is gone."""

    status = UNREACHABLE


class Sandboxed(Unreachable):
    """This process may not use tmux, though others can."""


class NoAnswer(Unreachable):
    """The tmux server let a call time out."""


class NoTmux(Unreachable):
    def __init__(self) -> None:
        super().__init__("tmux is not on PATH. Install 3.2a or later: apt install tmux, or brew install tmux.")


class NoFleet(Unreachable):
    """Nothing listens on the socket, or its server has no fleet."""

    def __init__(self, server_answered: bool = False) -> None:
        super().__init__("no fleet is running in this workspace. Start it with ta, or mesh-open TOOL.")
        self.server_answered = server_answered


class TimeUp(BaseException):
    """A command has overrun its time limit. Like KeyboardInterrupt, it passes every handler of errors."""

    def __init__(self, text: str, status: int, document: dict[str, object]) -> None:
        super().__init__(text)
        self.status, self.document = status, document


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a space before it, that names the nearest choice. Empty if none is near."""
    import difflib

    if len(word) > _LONGEST_WORD_TO_CORRECT:
        return ""
    matcher = difflib.SequenceMatcher(b=word)

    def shared_letters(choice: str) -> float:
        matcher.set_seq1(choice)
        return matcher.quick_ratio()

    likeliest = sorted(choices, key=shared_letters)[-_CHOICES_COMPARED:]  # a full comparison is slow
    nearest = difflib.get_close_matches(word, likeliest, n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
