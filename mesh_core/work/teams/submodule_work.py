"""Finding what a worker did in its submodules. `submodules.py` says what a copy and an original are."""

import os
from collections.abc import Iterator

from mesh_core.base import repository
from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.base.repository import Repository
from mesh_core.base.system import real_path
from mesh_core.work import changes
from mesh_core.work.teams import submodules


def hand_over(checkout: Git, commit: str, users: Git, branch: str) -> list[str]:
    """Give the user's submodules the commits that `commit` records, and only their copies have. Returns notices."""
    return list(_hand_over(checkout, commit, users, users.repository, branch))


def _hand_over(outer: Git, commit: str, source: Git, project: Repository, branch: str) -> Iterator[str]:
    for path, pinned in submodules.recorded(outer, commit).items():
        copy, original = submodules.copy_at(outer, path), submodules.original_at(source, path, project)
        if (
            not copy
            or not original
            or submodules.has_commit(original, pinned)
            or not submodules.has_commit(copy, pinned)
        ):
            continue
        yield from _hand_over(copy, pinned, original, project, branch)
        status, pack, errors = copy.attempt("pack-objects", "-q", "--revs", "--local", "--stdout", stdin=f"{pinned}\n")
        if status:
            raise MeshError(f"the commits in {copy.tree} cannot be read: {errors.strip()}")
        original.run("unpack-objects", "-q", "--strict", stdin=pack)
        original.run("update-ref", f"refs/heads/{branch}-{pinned[:8]}", pinned)
        yield (
            f"a worker's commit in a submodule is now on the branch {branch}-{pinned[:8]} in {original.tree}. "
            "Push it from there before you push the merge."
        )


def own_work(checkout: Git) -> list[str]:
    """What the submodules hold that no commit of the outer repository does: files, and `PATH (commits)`."""
    project = repository.around(checkout.root)
    is_the_users = project and project.tree != checkout.tree
    users = Git(checkout.root, project) if project and is_the_users else None
    found = _own_work(checkout, users, project or checkout.repository)
    return sorted({path for path in found if not changes.is_finder_file(path)})


def _own_work(outer: Git, source: Git | None, project: Repository) -> Iterator[str]:
    staged = (entry.partition("\t") for entry in outer.paths("ls-files", "--stage"))
    seen = set()
    for path in {
        *submodules.recorded(outer),
        *(path for about, _, path in staged if about.startswith(submodules.GITLINK)),
    }:
        if copy := submodules.copy_at(outer, path):
            seen.add(real_path(copy.folder))
            original = submodules.original_at(source, path, project)
            yield from (f"{path}/{inner}" for inner in (*submodules.edits(copy), *_own_work(copy, original, project)))
            if _holds_own_commits(copy, original):
                yield f"{path} (commits)"
        elif submodules.has_no_link(outer.tree, path):  # the outer repository sees no file in a submodule's folder
            for folder, _, files in os.walk(os.path.join(outer.tree, path)):
                yield from (os.path.relpath(os.path.join(folder, name), outer.tree) for name in files)
    modules = os.path.join(outer.folder, submodules.MODULES)
    for folder in _repositories(modules, seen):  # of a submodule that was removed, or deinitialised
        name = os.path.relpath(folder, modules)
        if _holds_own_commits(
            Git(outer.root, Repository(folder, folder, folder)), submodules.original_at(source, name, project)
        ):
            yield f"{name} (commits)"


def _repositories(modules: str, but: set[str]) -> Iterator[str]:
    """The git folders below `modules`, except those in `but`."""
    if os.path.islink(modules):
        return
    for folder, folders, files in os.walk(modules):
        if real_path(folder) in but:
            folders.clear()
        elif "HEAD" in files:
            folders[:] = [name for name in folders if name == submodules.MODULES]
            yield folder


def _holds_own_commits(copy: Git, original: Git | None) -> bool:
    repositories = submodules.users_repositories(copy, original)
    # With nothing to compare it with, a tag is taken to have come with the clone.
    left_out = ("--exclude=refs/remotes/*", *(() if repositories else ("--exclude=refs/tags/*",)))
    return submodules.has_own_commits(copy, copy.run("rev-list", "--no-walk", *left_out, "--all").split(), repositories)
