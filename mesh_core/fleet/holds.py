"""What can hold a message up, and which of those need a person."""

from enum import StrEnum

from mesh_core.fleet.states import State


class Hold(StrEnum):
    NONE = ""
    # The receiver's state:
    BUSY = "busy"
    STARTING = "starting"
    DRAFT = "draft"
    BLOCKED = "blocked"
    LIMITED = "limited"
    EXITED = "exited"
    FOREIGN = "foreign"
    UNKNOWN = "unknown"
    # Anything else:
    QUEUED = "queued"  # it is behind other mail
    BACKGROUND = "background"  # its receiver's turn has ended, but not the work that it began
    TYPING = "typing"  # a person is typing in the receiver's pane
    MANUAL = "manual"  # it is in the input box, for a person to submit
    UNANSWERED = "unanswered"  # its receiver went idle without replying, even after a reminder
    STOPPED = "stopped"  # its receiver was interrupted, and has been given no word to go on
    NO_FLEET = "no fleet"
    UNREACHABLE = "unreachable"  # the link to its receiver's remote is down
    FAULT = "fault"  # the dispatcher met an error with this receiver

    @classmethod
    def of(cls, state: State) -> "Hold":
        return cls.NONE if state is State.IDLE else cls(state.value)

    @classmethod
    def _missing_(cls, value: object) -> "Hold | None":
        """A later release may write a word that this one does not know."""
        return cls.UNKNOWN if isinstance(value, str) else None

    @property
    def needs_a_person(self) -> bool:
        return self not in (Hold.NONE, Hold.BUSY, Hold.STARTING, Hold.QUEUED, Hold.BACKGROUND)

    @property
    def is_stalled(self) -> bool:
        """It needs a person, and none is at hand, so waiting is of no use."""
        person_is_at_hand = self in (Hold.DRAFT, Hold.TYPING, Hold.MANUAL)
        may_pass_by_itself = self in (Hold.UNKNOWN, Hold.EXITED)  # a repaint; a death, which then fails the mail
        return self.needs_a_person and not person_is_at_hand and not may_pass_by_itself
