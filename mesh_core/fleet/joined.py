"""The agents outside the fleet that have joined it, each for a mailbox.

The list is in the workspace, so that an agent can join from a sandbox. It gives a name no more than a mailbox.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.base.json_store import Rows
from mesh_core.base.quick_start import JOINED
from mesh_core.base.settings import NAME
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import addresses
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.fleet.standing_names import RESERVED_NAMES, standing_meaning


@dataclass(frozen=True)
class _Member:
    KEY: ClassVar[str] = "name"

    name: str
    since: str = ""


def _file(workspace: Workspace) -> Rows[_Member]:
    return Rows(_Member, workspace.mesh, JOINED, under="joined", in_workspace=True)


def names(workspace: Workspace) -> list[str]:
    """In the order in which they joined."""
    return [
        name for name in _file(workspace).read() if NAME.fullmatch(name) and not addresses.pick(name, RESERVED_NAMES)
    ]


def find(workspace: Workspace, given: str) -> str | None:
    """The name that is meant, as it was spelled when it joined."""
    return addresses.pick(given, names(workspace))


def meant_by(fleet: Fleet, address: str, present: Sequence[Record]) -> str | None:
    """Any agent can write the list, so a name in it never takes an address that has another meaning."""
    if not (name := find(fleet.workspace, address)):
        return None
    is_an_agents = addresses.any_answers_to(present, name, fleet.runtimes)
    return None if is_an_agents or standing_meaning(name, fleet.settings, fleet.runtimes) else name


def has_left(workspace: Workspace, name: str) -> bool:
    """True only on proof, which a list that cannot be read is not."""
    try:
        return name not in _file(workspace).read(strict=True)
    except (MeshError, OSError):
        return False


def add(workspace: Workspace, name: str) -> bool:
    """False if another has just taken the name."""
    is_free = False

    def with_it(members: dict[str, _Member]) -> dict[str, _Member]:
        nonlocal is_free
        is_free = not addresses.is_among(name, members)
        return members | {name: _Member(name, clock.stamp())} if is_free else members

    _file(workspace).update(with_it)
    return is_free


def remove(workspace: Workspace, name: str) -> None:
    _file(workspace).update(lambda members: {known: member for known, member in members.items() if known != name})
