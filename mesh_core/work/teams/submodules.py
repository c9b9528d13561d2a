"""Finding the submodules of a worker's worktree, and the user's own that they were made from.

- Each is a **copy**: a repository of its own, where git itself would put it, in the worktree's git folder. It borrows
  the objects of the user's submodule, the **original**, and shares no ref with it. Nothing is fetched.
- An agent may have written `.gitmodules` and any `.git` file. So a copy is used only if it is inside its worktree or
  that one's git folder, and an original only if it is inside the project or its git folder.
"""

import os

from mesh_core.base import repository
from mesh_core.base.files import Folder
from mesh_core.base.git import Git
from mesh_core.base.repository import Repository
from mesh_core.base.system import real_path
from mesh_core.work import changes

GITLINK = "160000"
MODULES = "modules"


def paths(checkout: Git) -> list[str]:
    """The paths of HEAD's submodules, without those nested in them."""
    return list(recorded(checkout))


def moved(checkout: Git, before: str, after: str) -> list[str]:
    """The submodules that one commit has added, or records differently than another."""
    return [path for path, _ in recorded(checkout, after).items() - recorded(checkout, before).items()]


def recorded(checkout: Git, commit: str = "HEAD") -> dict[str, str]:
    """The commit that each submodule is to be at, by its path."""
    entries = (entry.partition("\t") for entry in checkout.paths("ls-tree", "-r", "-d", commit))
    return {path: about.split()[2] for about, _, path in entries if about.startswith(GITLINK)}


def _is_within(path: str, *folders: str) -> bool:
    return any(real_path(path).startswith(real_path(folder) + os.sep) for folder in folders)


def has_no_link(tree: str, path: str) -> bool:
    return os.path.realpath(os.path.join(tree, path)) == os.path.join(os.path.realpath(tree), path)


def _checked_out(outer: Git, path: str, *bounds: str) -> Git | None:
    """The repository at a path, if there is one and its files are within these folders."""
    tree = os.path.join(outer.tree, path)
    found = repository.around(tree) if has_no_link(outer.tree, f"{path}/.git") else None
    if not found or found.tree != tree or not os.path.isfile(os.path.join(found.folder, "HEAD")):
        return None
    is_inside = all(_is_within(folder, *bounds) for folder in (found.folder, os.path.join(found.common, "objects")))
    return Git(outer.root, found) if is_inside else None


def original_at(source: Git | None, path: str, project: Repository) -> Git | None:
    """The user's submodule at a path of `source`, if it is checked out and safe to use."""
    return _checked_out(source, path, project.tree, project.common) if source else None


def copy_at(outer: Git, path: str) -> Git | None:
    """The worker's submodule at a path of `outer`, if it is checked out and safe to use."""
    return _checked_out(outer, path, outer.folder, os.path.join(outer.tree, path))


def has_commit(checkout: Git, commit: str) -> bool:
    return checkout.succeeds("cat-file", "-e", f"{commit}^{{commit}}")


def read_if_there(folder: Folder, name: str) -> bytes:
    return folder.read(name) if os.path.isfile(folder.path(name)) else b""


def edits(copy: Git) -> list[str]:
    """The files of a copy that differ from its HEAD, on the disk or in its index."""
    status = ("status", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    with changes.index_of_head(copy) as fresh:
        on_disk = [line[3:] for line in copy.paths(*status, variables=fresh)]
    return [*on_disk, *copy.paths("diff-index", "--cached", "--name-only", "HEAD")]


def users_repositories(copy: Git, original: Git | None) -> list[Git]:
    """The user's repositories of this submodule: the one that lends it objects, and the one in the user's checkout."""
    repositories = {original.repository.common: original} if original else {}
    lender = os.path.dirname(
        os.fsdecode(read_if_there(Folder(copy.folder, "objects", "info"), "alternates")).split("\n")[0]
    )
    project = repository.around(copy.root)
    is_the_users = lender and project and _is_within(lender, project.tree, project.common)
    if is_the_users and os.path.isfile(os.path.join(lender, "HEAD")) and not os.path.samefile(lender, copy.folder):
        repositories.setdefault(lender, Git(copy.root, Repository(lender, lender, lender)))
    return list(repositories.values())


def has_own_commits(copy: Git, tips: list[str], repositories: list[Git]) -> bool:
    """Whether one of `tips` is neither in one of the user's `repositories` nor on a remote's branch."""
    for known in repositories:
        answers = known.run("cat-file", "--batch-check", stdin="".join(f"{tip}\n" for tip in tips)).splitlines()
        tips = [answer.split()[0] for answer in answers if answer.endswith(" missing")]
    return bool(tips and copy.run("rev-list", "-1", "--stdin", "--not", "--remotes", stdin="\n".join([*tips, ""])))
