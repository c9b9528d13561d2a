"""A kind of agent is what can be opened: a runtime as it is, or a profile of one."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count

from mesh_core.base.settings import Profile
from mesh_core.base.workspace import digest
from mesh_core.fleet import addresses
from mesh_core.fleet.runtime import AgentSpec

_NUMBERED = re.compile(r"(?P<profile>.+)-[0-9]+")
_DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Kind:
    name: str  # the runtime's, or the profile's
    runtime: AgentSpec
    profile: Profile | None = None

    @classmethod
    def of(cls, runtime: AgentSpec) -> "Kind":
        return cls(runtime.tool, runtime)

    @property
    def flags(self) -> tuple[str, ...]:
        """All that the config gives."""
        return *self.runtime.flags, *(self.profile.flags if self.profile else ())

    @property
    def instructions(self) -> str:
        return self.profile.instructions.strip() if self.profile else ""

    @property
    def folder(self) -> str:
        return self.profile.folder if self.profile else ""

    @property
    def variables(self) -> dict[str, str]:
        written = self.profile.variables if self.profile else {}
        return {name: _with_home(name, value) for name, value in sorted(written.items())}

    @property
    def account(self) -> str:
        """Agents of one runtime are taken to share a login and a usage limit, unless this differs."""
        return digest(repr(self.variables))[:_DIGEST_LENGTH] if self.variables else ""

    @property
    def stamp(self) -> str:
        """The profile's name, and a digest that differs once it has been edited. Empty for a runtime."""
        if not self.profile:
            return ""
        contents = self.runtime.tool, self.profile.flags, self.instructions, self.account, self.folder
        return f"{self.name} {digest(repr(contents))[:_DIGEST_LENGTH]}"


def _with_home(name: str, value: str) -> str:
    """As in a shell's assignment, each folder of a list may start with `~`."""
    entries = value.split(os.pathsep) if name.endswith("PATH") else [value]
    return os.pathsep.join(map(os.path.expanduser, entries))


def profile_at(address: str, profiles: Collection[str]) -> str | None:
    """The profile whose agents may have this name, as `reviewer`'s have `reviewer` and `reviewer-2`."""
    numbered = _NUMBERED.fullmatch(address)
    return addresses.pick(address, profiles) or (addresses.pick(numbered["profile"], profiles) if numbered else None)


def next_name(profile: str, taken: Iterable[str]) -> str:
    used = set(taken)
    names = (profile if number == 1 else f"{profile}-{number}" for number in count(1))
    return next(name for name in names if name not in used)
