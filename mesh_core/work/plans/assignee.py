"""What a search for somebody to take a step can come to."""

from dataclasses import dataclass
from enum import Enum, auto

from mesh_core.mail.endpoint import Endpoint


@dataclass(frozen=True)
class Assignee:
    name: str
    instance: str = ""  # empty: admission finds out who has that name, or that nobody does
    server: str = ""
    choice: str = ""  # the one of the step's choices that led to it

    @classmethod
    def at(cls, endpoint: Endpoint) -> "Assignee":
        return cls(endpoint.name, endpoint.instance, endpoint.server)


class Availability(Enum):
    """How well one of a step's choices could take it, best first."""

    USABLE = auto()  # it may be busy
    LIMITED = auto()
    MISSING = auto()


@dataclass(frozen=True)
class Shortage:
    """Why nobody takes a step."""

    trouble: str = ""  # what needs a person; empty if it is only a matter of waiting
    to_open: str = ""  # the runtime or profile of which one more agent should be opened
