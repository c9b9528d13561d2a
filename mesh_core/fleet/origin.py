"""Where a message was posted from. Anyone can write the bus, so it is a claim, which `identification` checks."""

from dataclasses import dataclass
from enum import StrEnum

from mesh_core.fleet.link import Link


class OriginKind(StrEnum):
    OUTSIDE = ""  # no pane and no run: a terminal, cron, or a bare line
    PANE = "pane"  # a tmux pane, which may be a hand-started agent's; the detail is the server's pid and the pane
    INSTANCE = "instance"  # an agent that the mesh launched
    SESSION = "session"  # one that its runtime has moved out of its pane; the detail is the runtime's id for it
    RUN = "run"  # a headless run; the detail is its message's id
    LINK = "link"  # a remote; the detail is the link's key
    MESH = "mesh"  # the dispatcher itself


@dataclass(frozen=True)
class Origin:
    kind: OriginKind = OriginKind.OUTSIDE
    detail: str = ""

    @classmethod
    def parse(cls, stored: str) -> "Origin":
        """From the bus's text, as `outbox.origin` writes it."""
        word, _, detail = stored.partition(" ")
        return cls(OriginKind(word), detail) if word in list(OriginKind) else cls()

    def __str__(self) -> str:
        return f"{self.kind} {self.detail}".strip()

    @property
    def is_mesh(self) -> bool:
        return self.kind is OriginKind.MESH

    @property
    def link(self) -> Link | None:
        return Link.parse(self.detail) if self.kind is OriginKind.LINK else None

    @property
    def is_launched(self) -> bool:
        """Whether the mesh started the agent or the run that it names."""
        return self.kind in (OriginKind.INSTANCE, OriginKind.RUN)
