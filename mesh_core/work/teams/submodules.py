"""Submodules in a worker's worktree.

- Each is a **copy**: a repository of its own, where git itself would put it, in the worktree's git folder. It borrows
  the objects of the user's submodule, the **original**, and shares no ref with it. Nothing is fetched.
- An agent may have written `.gitmodules` and any `.git` file. So a copy is used only if it is inside its worktree or
  that one's git folder, and an original only if it is inside the project or its git folder.
"""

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

_GITLINK = "160000"
_MODULES = "modules"
_NOT_INHERITED = re.compile(r"core\.(repositoryformatversion|sparse.*)|index\..*|extensions\.(?!objectformat).*")
_FIX = "Run git submodule update --init --recursive in your checkout"


def paths(checkout: Git) -> list[str]:
    """Of HEAD's submodules, without those nested in them."""
    return list(_recorded(checkout))


def moved(checkout: Git, before: str, after: str) -> list[str]:
    """The submodules that one commit has added, or records differently than another."""
    return [path for path, _ in _recorded(checkout, after).items() - _recorded(checkout, before).items()]


def _recorded(checkout: Git, commit: str = "HEAD") -> dict[str, str]:
    """The commit that it records for each path."""
    entries = (entry.partition("\t") for entry in checkout.paths("ls-tree", "-r", "-d", commit))
    return {path: about.split()[2] for about, _, path in entries if about.startswith(_GITLINK)}


def _is_within(path: str, *folders: str) -> bool:
    return any(real_path(path).startswith(real_path(folder) + os.sep) for folder in folders)


def _has_no_link(tree: str, path: str) -> bool:
    return os.path.realpath(os.path.join(tree, path)) == os.path.join(os.path.realpath(tree), path)


def _checked_out(outer: Git, path: str, *bounds: str) -> Git | None:
    """The repository at a path, if there is one and its files are within these folders."""
    tree = os.path.join(outer.tree, path)
    found = repository.around(tree) if _has_no_link(outer.tree, f"{path}/.git") else None
    if not found or found.tree != tree or not os.path.isfile(os.path.join(found.folder, "HEAD")):
        return None
    is_inside = all(_is_within(each, *bounds) for each in (found.folder, os.path.join(found.common, "objects")))
    return Git(outer.root, found) if is_inside else None


def _original(source: Git | None, path: str, project: Repository) -> Git | None:
    return _checked_out(source, path, project.tree, project.common) if source else None


def _copy(outer: Git, path: str) -> Git | None:
    return _checked_out(outer, path, outer.folder, os.path.join(outer.tree, path))


def _has(checkout: Git, commit: str) -> bool:
    return checkout.succeeds("cat-file", "-e", f"{commit}^{{commit}}")


# Giving a worktree its submodules


def populate(source: Git, target: Git) -> list[str]:
    """Put each submodule at the commit that the target's HEAD records. Returns notices of those that are not."""
    return list(_populate(source, target, source.repository, ""))


def _populate(source: Git | None, target: Git, project: Repository, prefix: str) -> Iterator[str]:
    if not os.path.lexists(os.path.join(target.tree, ".gitmodules")):
        return
    for path, commit in _recorded(target).items():
        if not os.path.lexists(os.path.join(target.tree, path)):
            continue  # a sparse checkout leaves it out
        submodule = _Submodule(target, path, commit, _original(source, path, project))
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
        if not (copy := _copy(self.outer, self.path)):
            raise MeshError(f"{self.tree.path()} holds other files, which are kept")
        if not os.path.exists(os.path.join(copy.folder, "index")):  # its first checkout was cut short
            copy.run("read-tree", "--reset", "-u", "HEAD")
        if not self._is_current(copy):
            self._move(copy)
        return copy

    def _is_current(self, copy: Git) -> bool:
        head = os.fsdecode(Folder(copy.folder).read("HEAD")).strip()
        return self.commit == (copy.run("rev-parse", "HEAD") if head.startswith("ref:") else head)

    def _lender(self) -> Git:
        if not self.original:
            raise MeshError(f"it is not initialised. {_FIX}")
        if not _has(self.original, self.commit):
            raise MeshError(f"your submodule lacks that commit. Fetch it: git fetch, in {self.original.tree}")
        return self.original

    def _refuse_to_leave_commits(self, copy: Git) -> None:
        if _has_own_commits(copy, [copy.run("rev-parse", "HEAD")], _homes(copy, self.original)):
            raise MeshError(f"{copy.tree} has commits of its own, which are kept")

    def _move(self, copy: Git) -> None:
        if _edits(copy):
            raise MeshError(f"{copy.tree} has edits, which are kept")
        self._refuse_to_leave_commits(copy)
        if not _has(copy, self.commit):
            _borrow_objects(copy, self._lender())  # the worker cloned this one itself
        copy.run("checkout", "--quiet", "--detach", "--no-overwrite-ignore", self.commit)

    def _create(self) -> Git:
        original = self._lender()
        folder = repository.make_folders(self.outer.folder, _MODULES, *self._name().split("/"))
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
    if boundary := _read(Folder(original.repository.common), "shallow"):
        Folder(copy.folder).write("shallow", _merged_lines(Folder(copy.folder), "shallow", boundary), 0o644)


def _merged_lines(folder: Folder, name: str, added: bytes) -> bytes:
    lines = dict.fromkeys([*added.splitlines(), *_read(folder, name).splitlines()])
    return b"".join(line + b"\n" for line in lines)


def _read(folder: Folder, name: str) -> bytes:
    return folder.read(name) if os.path.isfile(folder.path(name)) else b""


# Finding what a worker did in them


def hand_over(checkout: Git, commit: str, home: Git, branch: str) -> list[str]:
    """Give the user's submodules the commits that `commit` records, and only their copies have. Returns notices."""
    return list(_hand_over(checkout, commit, home, home.repository, branch))


def _hand_over(outer: Git, commit: str, source: Git, project: Repository, branch: str) -> Iterator[str]:
    for path, recorded in _recorded(outer, commit).items():
        copy, original = _copy(outer, path), _original(source, path, project)
        if not copy or not original or _has(original, recorded) or not _has(copy, recorded):
            continue
        yield from _hand_over(copy, recorded, original, project, branch)
        status, pack, errors = copy.attempt(
            "pack-objects", "-q", "--revs", "--local", "--stdout", stdin=f"{recorded}\n"
        )
        if status:
            raise MeshError(f"the commits in {copy.tree} cannot be read: {errors.strip()}")
        original.run("unpack-objects", "-q", "--strict", stdin=pack)
        original.run("update-ref", f"refs/heads/{branch}-{recorded[:8]}", recorded)
        yield (
            f"a worker's commit in a submodule is now on the branch {branch}-{recorded[:8]} in {original.tree}. "
            "Push it from there before you push the merge."
        )


def own_work(checkout: Git) -> list[str]:
    """What no commit of the outer repository holds: files by their paths, and commits as `PATH (commits)`."""
    project = repository.around(checkout.root)
    is_the_users = project and project.tree != checkout.tree
    users = Git(checkout.root, project) if project and is_the_users else None
    found = _own_work(checkout, users, project or checkout.repository)
    return sorted({path for path in found if not changes.is_finder_file(path)})


def _own_work(outer: Git, source: Git | None, project: Repository) -> Iterator[str]:
    staged = (entry.partition("\t") for entry in outer.paths("ls-files", "--stage"))
    seen = set()
    for path in {*_recorded(outer), *(path for about, _, path in staged if about.startswith(_GITLINK))}:
        if copy := _copy(outer, path):
            seen.add(real_path(copy.folder))
            original = _original(source, path, project)
            yield from (f"{path}/{inner}" for inner in (*_edits(copy), *_own_work(copy, original, project)))
            if _holds_commits(copy, original):
                yield f"{path} (commits)"
        elif _has_no_link(outer.tree, path):  # the outer repository sees no file in a submodule's folder
            for folder, _, files in os.walk(os.path.join(outer.tree, path)):
                yield from (os.path.relpath(os.path.join(folder, name), outer.tree) for name in files)
    modules = os.path.join(outer.folder, _MODULES)
    for folder in _repositories(modules, seen):  # of a submodule that was removed, or deinitialised
        name = os.path.relpath(folder, modules)
        if _holds_commits(Git(outer.root, Repository(folder, folder, folder)), _original(source, name, project)):
            yield f"{name} (commits)"


def _repositories(modules: str, but: set[str]) -> Iterator[str]:
    if os.path.islink(modules):
        return
    for folder, folders, files in os.walk(modules):
        if real_path(folder) in but:
            folders.clear()
        elif "HEAD" in files:
            folders[:] = [name for name in folders if name == _MODULES]
            yield folder


def _edits(copy: Git) -> list[str]:
    status = ("status", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    with changes.index_of_head(copy) as fresh:
        on_disk = [line[3:] for line in copy.paths(*status, variables=fresh)]
    return [*on_disk, *copy.paths("diff-index", "--cached", "--name-only", "HEAD")]


def _homes(copy: Git, original: Git | None) -> list[Git]:
    """The user's repositories of this submodule: the one that lends it objects, and the one in the user's checkout."""
    homes = {original.repository.common: original} if original else {}
    lender = os.path.dirname(os.fsdecode(_read(Folder(copy.folder, "objects", "info"), "alternates")).split("\n")[0])
    project = repository.around(copy.root)
    is_the_users = lender and project and _is_within(lender, project.tree, project.common)
    if is_the_users and os.path.isfile(os.path.join(lender, "HEAD")) and not os.path.samefile(lender, copy.folder):
        homes.setdefault(lender, Git(copy.root, Repository(lender, lender, lender)))
    return list(homes.values())


def _holds_commits(copy: Git, original: Git | None) -> bool:
    homes = _homes(copy, original)
    # With nothing to compare it with, a tag is taken to have come with the clone.
    left_out = ("--exclude=refs/remotes/*", *(() if homes else ("--exclude=refs/tags/*",)))
    return _has_own_commits(copy, copy.run("rev-list", "--no-walk", *left_out, "--all").split(), homes)


def _has_own_commits(copy: Git, tips: list[str], homes: list[Git]) -> bool:
    """True if one of these commits is neither the user's nor on a remote's branch."""
    for home in homes:
        answers = home.run("cat-file", "--batch-check", stdin="".join(f"{tip}\n" for tip in tips)).splitlines()
        tips = [answer.split()[0] for answer in answers if answer.endswith(" missing")]
    return bool(tips and copy.run("rev-list", "-1", "--stdin", "--not", "--remotes", stdin="\n".join([*tips, ""])))
