"""What a remote may do on this side. It comes from our config or our command line, never from the remote."""

from dataclasses import dataclass

from mesh_core.fleet import addresses
from mesh_core.fleet.addresses import Runtimes
from mesh_core.fleet.registry import Record

EVERYONE = "all"


@dataclass(frozen=True)
class Grant:
    accept: tuple[str, ...] = ()  # whom it may ask
    allows_commands: bool = False  # a plan's setup and checks
    has_shell: bool = False  # it started this end with the user's own shell, so it could do anything here anyway

    @property
    def accepts_everyone(self) -> bool:
        return addresses.is_among(EVERYONE, self.accept)

    def accepts(self, name: str, record: Record | None = None, runtimes: Runtimes | None = None) -> bool:
        """With its `record`, an agent is accepted under any address that it answers to, such as its runtime's name."""
        if self.accepts_everyone or addresses.is_among(name, self.accept):
            return True
        records = [record] if record else []
        return any(addresses.any_answers_to(records, named, runtimes or {}) for named in self.accept)

    def why_not(self, name: str, remote: str) -> str:
        """The same words whether or not there is such an agent."""
        whom = f"only {', '.join(self.accept)} here, and not {name}" if self.accept else "nobody here"
        return (
            f"{remote} may ask {whom}. A person here can widen that, with `accept` in the config or --accept in the "
            "forced command."
        )
