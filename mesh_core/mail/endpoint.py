"""Who receives a message. An endpoint's kind chooses its transport."""

from dataclasses import dataclass
from enum import StrEnum

from mesh_core.fleet.link import Link

OPERATOR = "operator"  # the person; also the instance of their mailbox, which any outside sender shares
_JOINED = "joined:"  # and a name: the instance of the mailbox of an agent that has joined from outside the fleet
_LINKED = "link:"  # and a link's key, a colon and a name there


def is_on_a_link(instance: str) -> bool:
    """As `Endpoint.stored(...).is_remote`, for a caller that asks it of every message."""
    return instance.startswith(_LINKED)


class EndpointKind(StrEnum):
    AGENT = "agent"  # a running agent in a pane of the fleet
    HEADLESS = "headless"  # a name for which each message is one run
    MAILBOX = "mailbox"  # mail waits until it is read with a command
    REMOTE = "remote"  # a name at the far end of a link, which is resolved there


class Mode(StrEnum):
    """How a sender wants a message handed over. A transport says which it can do."""

    QUEUE = "queue"  # in its turn, once the receiver is free
    MANUAL = "manual"  # left in the input box, for a person to submit
    STEER = "steer"  # into the running turn, or else first in the queue
    INTERRUPT = "interrupt"  # once the running turn has been stopped
    FRESH = "fresh"  # in a new conversation


class Via(StrEnum):
    """How a message was handed over."""

    TYPED = "typed"
    NATIVE = "native"
    HEADLESS = "headless"
    INBOX = "inbox"  # it is in a mailbox, or its receiver read it with a command
    LINK = "link"


@dataclass(frozen=True)
class Endpoint:
    kind: EndpointKind
    name: str  # as people write it; names move between agents
    instance: str  # stays with one receiver, so queues are kept by this
    server: str = ""  # the tmux server that an agent ran under

    @classmethod
    def headless(cls, name: str) -> "Endpoint":
        return cls(EndpointKind.HEADLESS, name, f"{EndpointKind.HEADLESS}:{name}")

    @classmethod
    def mailbox(cls, name: str = OPERATOR) -> "Endpoint":
        return cls(EndpointKind.MAILBOX, name, OPERATOR)

    @classmethod
    def joined(cls, name: str) -> "Endpoint":
        return cls(EndpointKind.MAILBOX, name, _JOINED + name)

    @classmethod
    def remote(cls, link: Link, name: str) -> "Endpoint":
        return cls(EndpointKind.REMOTE, link.address(name), f"{_LINKED}{link.key}:{name}")

    @classmethod
    def stored(cls, name: str, instance: str, server: str = "") -> "Endpoint":
        """From an event's `to`, `to_instance` and `server`. No other code looks inside an instance."""
        match instance.split(":", 1):
            case [EndpointKind.HEADLESS, headless_name]:
                return cls.headless(headless_name)
            case _ if instance == OPERATOR:
                return cls.mailbox(name)
            case [_, joined_name] if instance.startswith(_JOINED):
                return cls.joined(joined_name)
            case [_, rest] if instance.startswith(_LINKED):
                key, _, far_name = rest.partition(":")
                return cls.remote(Link.parse(key), far_name)
        return cls(EndpointKind.AGENT, name, instance, server)

    def as_fields(self) -> dict[str, str]:
        """The reverse of `stored`."""
        return {"to": self.name, "to_instance": self.instance, "server": self.server}

    @property
    def is_mailbox(self) -> bool:
        """The operator's, or a joined agent's."""
        return self.kind is EndpointKind.MAILBOX

    @property
    def is_operator(self) -> bool:
        return self.instance == OPERATOR

    @property
    def is_joined(self) -> bool:
        return self.is_mailbox and not self.is_operator

    @property
    def from_flag(self) -> str:
        """For a command that it is told to run, with the space that follows. No other needs to say who it is."""
        return f"--from {self.name} " if self.is_joined else ""

    @property
    def is_remote(self) -> bool:
        return self.kind is EndpointKind.REMOTE

    @property
    def link(self) -> Link | None:
        return Link.parse(self.instance.split(":")[1]) if self.is_remote else None

    @property
    def is_headless(self) -> bool:
        return self.kind is EndpointKind.HEADLESS
