"""The keys that stop a runtime's turn and that start a new conversation, for an agent whose channel cannot."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ControlKeys:
    interrupt: tuple[str, ...] = ()
    fresh: str = ""
