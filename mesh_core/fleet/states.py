"""What an agent can be doing."""

from enum import StrEnum


class State(StrEnum):
    IDLE = "idle"  # an empty input box: the only state that is typed into or reused
    BUSY = "busy"  # in the middle of a turn
    DRAFT = "draft"  # text is waiting in the input box
    BLOCKED = "blocked"  # needs a person: a dialog, a menu, copy mode, a suspended process
    LIMITED = "limited"  # stopped by a usage limit
    STARTING = "starting"  # launched, and not ready yet
    EXITED = "exited"  # the pane is dead, or back at its shell
    FOREIGN = "foreign"  # working in a folder outside this workspace
    UNKNOWN = "unknown"  # no rule understands the screen


BETWEEN_TURNS = (State.IDLE, State.DRAFT, State.LIMITED)
