"""Noticing that git has come to track the bus, which may then hold a stranger's orders.

Git is asked whenever its index changes. It may be slow, so mail goes on meanwhile, unless the bus is no longer the
file that was last found untracked: a checkout that brings a bus puts a new file in its place.
"""

import os

from mesh_core.base import git, repository
from mesh_core.base.background import Background
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Descriptor, file_version
from mesh_core.base.workspace import BUS, Workspace


class TrackedBusGuard:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._git_index: tuple[int, ...] | None = None  # its version when git was last asked
        self._bus: Descriptor | None = None  # kept open, so that a new file cannot have its inode
        self._asking: Background[str] | None = None

    def check(self) -> None:
        """Call this between rounds. Raises MeshError if the bus is tracked."""
        if self._asking and self._asking.has_ended:
            asked, self._asking = self._asking, None
            asked.result()
        version = self._git_index_version()
        if version == self._git_index:
            self._bus = self._bus or self._open_bus()
        elif not self._bus or not self._bus.is_at(self._workspace.mesh.path(BUS)):
            self._ask_and_wait()
            self._git_index = version
        elif not self._asking:
            self._asking = Background(self._workspace, lambda: git.refuse_tracked_bus(self._workspace))
            self._git_index = version

    @property
    def is_asking(self) -> bool:
        return self._asking is not None

    def close(self) -> None:
        """Git's scratch folder is removed only if its thread is let finish."""
        if self._asking:
            self._asking.wait()

    def _ask_and_wait(self) -> None:
        if self._bus:
            self._bus.close()
        self._bus = self._open_bus()
        git.refuse_tracked_bus(self._workspace)

    def _open_bus(self) -> Descriptor | None:
        try:
            return self._workspace.mesh.open(BUS)
        except (OSError, MeshError):
            return None  # there is none yet, or the round meets the same error, and reports it

    def _git_index_version(self) -> tuple[int, ...]:
        found = repository.around(self._workspace.root)
        return file_version(os.path.join(found.folder, "index")) if found else ()
