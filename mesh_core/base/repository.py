"""Where a checkout's git files are, told without running git."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.system import real_path
from mesh_core.base.workspace import nearest_checkout, read_pointer

# The last are an operation's state, such as MERGE_MSG and AUTO_MERGE. A file system may ignore case.
_WRITTEN_BY_GIT = re.compile(r"(shared)?index.*|packed-refs.*|logs|refs|reftable|[A-Z]+_[A-Z_]+", re.IGNORECASE)


@dataclass(frozen=True)
class Repository:
    tree: str
    folder: str  # has this checkout's HEAD and index
    common: str  # has what all its checkouts share: objects, branches and config

    @classmethod
    def main_of(cls, root: str) -> "Repository":
        return cls(root, os.path.join(root, ".git"), os.path.join(root, ".git"))

    def linked(self, tree: str, name: str) -> "Repository":
        """Another of its worktrees. That one's own `.git` file is not asked, since whoever works there can edit it."""
        return Repository(tree, os.path.join(self.common, "worktrees", name), self.common)

    def refuse_redirected_writes(self) -> None:
        """Git writes through a link, so a reflog could be made to add a line to the user's shell profile."""
        pointed = read_pointer(os.path.join(self.folder, "commondir")) or self.folder
        if real_path(pointed) != real_path(self.common):
            raise MeshError(
                f"the commondir file in {self.folder} does not lead to {self.common}, so git was not run. "
                "Correct that file, and try again."
            )
        written = (path for folder in {self.folder, self.common} for path in _written_by_git(folder))
        if link := next((link for path in written for link in _links(path)), None):
            raise MeshError(
                f"{link} is a symbolic link, which git would write through, so git was not run. "
                "Remove the link, or put a real file or folder in its place."
            )


def _written_by_git(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [os.path.join(folder, name) for name in names if _WRITTEN_BY_GIT.fullmatch(name)]


def _links(path: str) -> Iterator[str]:
    if os.path.islink(path):
        yield path
    for folder, folders, files in os.walk(path):
        yield from filter(os.path.islink, (os.path.join(folder, name) for name in (*folders, *files)))


def make_folders(root: str, *parts: str, mode: int = 0o777) -> Folder:
    """In a checkout or a git folder. No link is followed, and unlike `Folder.make` this adds no `.gitignore`."""
    for depth, part in enumerate(parts):
        with Folder(root, *parts[:depth]).enter() as parent, contextlib.suppress(FileExistsError):
            os.mkdir(part, mode, dir_fd=parent)
    (folder := Folder(root, *parts)).enter().close()
    return folder


def around(folder: str) -> Repository | None:
    """Of the nearest checkout at or above a folder. Unlike git, this takes no folder for a bare repository."""
    if not (tree := nearest_checkout(folder)):
        return None
    entry = os.path.join(tree, ".git")
    own = read_pointer(entry) or entry
    return Repository(tree, own, read_pointer(os.path.join(own, "commondir")) or own)
