"""The files in a worktree that no commit holds, and that a worker made."""

from mesh_core.work import changes
from mesh_core.work.teams import set_up, submodule_work, submodules
from mesh_core.work.teams.worker_tree import WorkerTree


def files(tree: WorkerTree) -> list[str]:
    """Ignored files count too. A nested repository's `.git` is listed once, in place of all that is in it."""
    found = _differing(tree)
    placed = set_up.unchanged(tree.records, tree.worker, found)
    return sorted({"".join(path.partition("/.git/")[:2]) for path in found if path not in placed})


def in_submodules(tree: WorkerTree) -> list[str]:
    found = submodule_work.own_work(tree.git)
    placed = set_up.unchanged(tree.records, tree.worker, found)
    return [path for path in found if path not in placed and not changes.is_cache(path)]


def _differing(tree: WorkerTree) -> set[str]:
    checkout = tree.git
    with changes.index_of_head(checkout) as fresh:
        checkout.attempt("update-index", "-q", "--ignore-submodules", "--refresh", variables=fresh)
        edited = checkout.paths("diff-files", "--name-only", "--ignore-submodules", "--diff-filter=d", variables=fresh)
        tracked = {".git", *checkout.paths("ls-files", variables=fresh)}
    staged = checkout.paths("diff-index", "--cached", "--name-only", "--diff-filter=d", "HEAD")
    inner = tuple(f"{path}/" for path in submodules.paths(checkout))
    untracked = (path for path in set_up.files_in(checkout.tree) if path not in tracked and not path.startswith(inner))
    changed = (path for path in (*edited, *staged) if not changes.is_finder_file(path))
    return {*changed, *(path for path in untracked if not changes.is_nobodys_work(checkout.tree, path))}
