"""What a request tells its receiver of where its sender's files are."""

import os

from mesh_core.base import repository
from mesh_core.base.errors import MeshError
from mesh_core.base.files import file_version
from mesh_core.base.git import Git
from mesh_core.base.workspace import Workspace


class Source:
    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._head: tuple[object, str] = None, ""  # how git's files were, and the commit then

    def describe(self) -> str:
        commit = self._commit()
        return f"{self._root}, at commit {commit}" if commit else self._root

    def _commit(self) -> str:
        """Git is asked only when HEAD may have moved, since a message waits for this."""
        if not (found := repository.around(self._root)):
            return ""
        paths = [os.path.join(found.folder, name) for name in ("HEAD", "logs/HEAD", "index", "reftable")]
        if (versions := list(map(file_version, paths))) != self._head[0]:
            try:
                commit = Git(self._root, found).run("rev-parse", "--verify", "--short=12", "HEAD")
            except (MeshError, OSError):
                commit = ""
            self._head = versions, commit
        return self._head[1]
