"""The agents outside the fleet that have joined it, each for a mailbox.

The list is in the workspace, so that an agent can join from a sandbox. It gives a name no more than a mailbox.
"""

from dataclasses import dataclass
from typing import ClassVar

from mesh_core.base import clock
from mesh_core.base.json_store import Rows
from mesh_core.base.settings import NAME
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import addresses


@dataclass(frozen=True)
class _Member:
    KEY: ClassVar[str] = "name"

    name: str
    since: str = ""


def _file(workspace: Workspace) -> Rows[_Member]:
    return Rows(_Member, workspace.mesh, "joined.json", under="joined", in_workspace=True)


def names(workspace: Workspace) -> list[str]:
    """In the order in which they joined."""
    return [name for name in _file(workspace).read() if NAME.fullmatch(name)]


def find(workspace: Workspace, given: str) -> str | None:
    """The name that is meant, as it was spelled when it joined."""
    return addresses.pick(given, names(workspace))


def add(workspace: Workspace, name: str) -> None:
    member = _Member(name, clock.stamp())
    _file(workspace).update(lambda members: members if addresses.pick(name, members) else members | {name: member})


def remove(workspace: Workspace, name: str) -> None:
    _file(workspace).update(lambda members: {known: member for known, member in members.items() if known != name})
