"""Which link is meant, and the addresses that lead over one. Pure."""

from dataclasses import dataclass

_DIALLED, _CALLER = "out", "in"


@dataclass(frozen=True)
class Link:
    """Two workspaces that each dial the other have two links, since each gives its own rights."""

    name: str  # of the remote, as it follows `@`
    is_caller: bool = False  # the remote dials us

    @classmethod
    def parse(cls, key: str) -> "Link":
        direction, _, name = key.partition(".")
        return cls(name, is_caller=direction == _CALLER)

    @property
    def key(self) -> str:
        """As the bus and the state folder have it."""
        return f"{_CALLER if self.is_caller else _DIALLED}.{self.name}"

    def address(self, agent: str) -> str:
        return f"{agent}@{self.name}"


def split_address(address: str) -> tuple[str, str] | None:
    """The agent and the remote in `codex@box`. None for an address on this side."""
    agent, at, remote = address.rpartition("@")
    return (agent, remote) if at else None
