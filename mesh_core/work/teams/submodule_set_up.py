"""Giving a worker's worktree its submodules. `submodules.py` says what a copy and an original are."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from mesh_core.base import git_settings, repository
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.git import Git
from mesh_core.base.repository import Repository
from mesh_core.base.system import real_path
from mesh_core.work import changes
from mesh_core.work.teams import submodules

_NOT_INHERITED = re.compile(r"core\.(repositoryformatversion|sparse.*)|index\..*|extensions\.(?!objectformat).*")
_FIX = "Run git submodule update --init --recursive in your checkout"


def populate(source: Git, target: Git) -> list[str]:
    """Put each submodule at the commit that the target's HEAD records. Returns notices of those that are not."""
    return list(_populate(source, target, source.repository, ""))


def _populate(source: Git | None, target: Git, project: Repository, prefix: str) -> Iterator[str]:
    if not os.path.lexists(os.path.join(target.tree, ".gitmodules")):
        return
    for path, commit in submodules.recorded(target).items():
        if not os.path.lexists(os.path.join(target.tree, path)):
            continue  # a sparse checkout leaves it out
        submodule = _Submodule(target, path, commit, submodules.original_at(source, path, project))
        try:
            copy = submodule.update()
            yield from _populate(submodule.original, copy, project, f"{prefix}{path}/")
        except (MeshError, OSError) as error:
            yield f"submodule {prefix}{path} is not checked out at {commit[:7]} for workers: {str(error).rstrip('.')}."


@dataclass(frozen=True)
class _Submodule:
    outer: Git  # the worktree, or the copy that this is nested in
    path: str
    commit: str
    original: Git | None

    @property
    def tree(self) -> Folder:
        return Folder(self.outer.tree, *self.path.split("/"))

    def update(self) -> Git:
        """Raises with the reason to leave it as it is."""
        with self.tree.enter() as folder:
            is_empty = all(map(changes.is_finder_file, os.listdir(folder)))
        if is_empty:
            return self._create()
        if not (copy := submodules.copy_at(self.outer, self.path)):
            raise MeshError(f"{self.tree.path()} holds other files, which are kept")
        if not os.path.exists(os.path.join(copy.folder, "index")):  # its first checkout was cut short
            copy.run("read-tree", "--reset", "-u", "HEAD")
        if not self._is_current(copy):
            self._move(copy)
        return copy

    def _is_current(self, copy: Git) -> bool:
        head = os.fsdecode(Folder(copy.folder).read("HEAD")).strip()
        return self.commit == (copy.run("rev-parse", "HEAD") if head.startswith("ref:") else head)

    def _usable_original(self) -> Git:
        if not self.original:
            raise MeshError(f"it is not initialised. {_FIX}")
        if not submodules.has_commit(self.original, self.commit):
            raise MeshError(f"your submodule lacks that commit. Fetch it: git fetch, in {self.original.tree}")
        return self.original

    def _refuse_to_leave_commits(self, copy: Git) -> None:
        if submodules.has_own_commits(
            copy, [copy.run("rev-parse", "HEAD")], submodules.users_repositories(copy, self.original)
        ):
            raise MeshError(f"{copy.tree} has commits of its own, which are kept")

    def _move(self, copy: Git) -> None:
        if submodules.edits(copy):
            raise MeshError(f"{copy.tree} has edits, which are kept")
        self._refuse_to_leave_commits(copy)
        if not submodules.has_commit(copy, self.commit):
            _borrow_objects(copy, self._usable_original())  # the worker cloned this one itself
        copy.run("checkout", "--quiet", "--detach", "--no-overwrite-ignore", self.commit)

    def _create(self) -> Git:
        original = self._usable_original()
        folder = repository.make_folders(self.outer.folder, submodules.MODULES, *self._name().split("/"))
        found = Repository(self.tree.path(), folder.path(), folder.path())
        if os.path.lexists(folder.path("HEAD")):  # `git submodule deinit` leaves the repository
            self._refuse_to_leave_commits(Git(self.outer.root, found))
        else:
            _write_refs(folder, original)
        folder.remove("index")
        folder.write("config", os.fsencode(_config(original, found)), 0o644, sync=False)
        copy = Git(self.outer.root, found)
        _borrow_objects(copy, original)
        copy.take_filter_keys(original)
        folder.write("HEAD", f"{self.commit}\n".encode(), 0o644)
        pointer = os.path.relpath(real_path(found.folder), real_path(found.tree))
        self.tree.write(".git", os.fsencode(f"gitdir: {pointer}\n"), 0o644)
        try:
            copy.run("read-tree", "--reset", "-u", "HEAD")
        except MeshError:  # some of the files would pass for a worker's edits
            with Folder(self.outer.tree, *self.tree.parts[:-1]).enter() as parent:
                shutil.rmtree(self.tree.parts[-1], dir_fd=parent)
                os.mkdir(self.tree.parts[-1], dir_fd=parent)
            raise
        return copy

    def _name(self) -> str:
        """What `.gitmodules` calls it, which is also its repository's place below the git folder."""
        listing = self.outer.run("config", "--blob", "HEAD:.gitmodules", "--no-includes", "--list", "-z")
        keys = ((re.fullmatch(r"submodule\.(.+)\.path", key), value) for key, value in git_settings.parse(listing))
        path_by_name = {key[1]: path for key, path in keys if key}
        name = next((name for name, path in path_by_name.items() if path == self.path), "")
        is_a_path = not {"", ".", ".."}.intersection(name.split("/"))
        others = (other.casefold() for other in path_by_name if other != name)
        is_inside_another = any(f"{name.casefold()}/".startswith(f"{other}/") for other in others)
        if not is_a_path or is_inside_another:
            raise MeshError(".gitmodules gives it no usable name. Correct that file, and commit it")
        return name


def _config(original: Git, copy: Repository) -> str:
    inherited = [(key, value) for key, value in original.settings if not _NOT_INHERITED.fullmatch(key)]
    remotes = (re.fullmatch(r"remote\.(.+)\.url", key) for key, _ in inherited)
    has_extension = "extensions.objectformat" in dict(inherited)
    own = [
        ("core.repositoryformatversion", "1" if has_extension else "0"),
        ("core.worktree", os.path.relpath(real_path(copy.tree), real_path(copy.folder))),
        ("submodule.active", "."),  # or `git submodule status` shows nested ones as not initialised
        *((f"remote.{key[1]}.fetch", f"+refs/heads/*:refs/remotes/{key[1]}/*") for key in remotes if key),
    ]
    return git_settings.as_file([*own, *inherited])


def _write_refs(folder: Folder, original: Git) -> None:
    """Those that a clone would have, which `git describe` in a build may need."""
    repository.make_folders(folder.root, *folder.parts, "refs")
    repository.make_folders(folder.root, *folder.parts, "logs")  # git cannot make it through the door's link
    refs = original.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes")
    folder.write("packed-refs", os.fsencode(f"{refs}\n" if refs else ""), 0o644)


def _borrow_objects(copy: Git, original: Git) -> None:
    objects = real_path(os.path.join(original.repository.common, "objects"))
    info = repository.make_folders(copy.folder, "objects", "info")
    info.write("alternates", _merged_lines(info, "alternates", os.fsencode(objects)), 0o644)
    if boundary := submodules.read_if_there(Folder(original.repository.common), "shallow"):
        Folder(copy.folder).write("shallow", _merged_lines(Folder(copy.folder), "shallow", boundary), 0o644)


def _merged_lines(folder: Folder, name: str, added: bytes) -> bytes:
    lines = dict.fromkeys([*added.splitlines(), *submodules.read_if_there(folder, name).splitlines()])
    return b"".join(line + b"\n" for line in lines)
