"""The user's projects, for what spans several or runs on several threads."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from mesh_core.api.handle import Mesh
from mesh_core.base import fleet_file
from mesh_core.base.errors import MeshError
from mesh_core.fleet.fleet import Catalog


@dataclass(frozen=True)
class Project:
    root: str
    socket: str | None
    catalog: Catalog = field(compare=False, repr=False)

    @classmethod
    def of(cls, mesh: Mesh) -> "Project":
        return cls(mesh.workspace.root, mesh.socket, mesh.catalog)

    def handle(self) -> Mesh:
        """A new one, for the calling thread to use and to close."""
        return Mesh(lambda: self.catalog, self.root, self.socket)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Mesh]:
        with contextlib.closing(self.handle()) as mesh:
            mesh.use_last_good_config()
            yield mesh


class _Described(Protocol):
    def describe(self) -> dict[str, Any]: ...


Found = TypeVar("Found", bound=_Described)


@dataclass(frozen=True)
class Look(Generic[Found]):
    root: str
    found: Found | None
    error: str = ""  # why it cannot be seen

    def describe(self) -> dict[str, Any]:
        return {"workspace": self.root} | (self.found.describe() if self.found else {"error": self.error})


def running(catalog: Catalog) -> list[Project]:
    """Every project that has a fleet. It needs no workspace, so it works from any folder."""
    fleets = sorted(fleet_file.running(), key=lambda fleet: fleet.workspace)
    return [Project(fleet.workspace, fleet.socket, catalog) for fleet in fleets if os.path.isdir(fleet.workspace)]


def look_at_all(catalog: Catalog, look: Callable[[Mesh], Found]) -> list[Look[Found]]:
    """A project that cannot be seen gives its error, and hides no other."""
    looks: list[Look[Found]] = []
    for project in running(catalog):
        try:
            with project.opened() as mesh:
                looks.append(Look(project.root, look(mesh)))
        except (MeshError, OSError) as error:
            looks.append(Look(project.root, None, str(error)))
    return looks
