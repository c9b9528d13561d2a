"""Giving a branch to each commit of a worker's that no merge would take, so that none is lost."""

from collections.abc import Iterable

from mesh_core.base.git import Git
from mesh_core.fleet.teams import Worker
from mesh_core.work.teams import commits, sources
from mesh_core.work.teams.worktrees import Trees

MOVED_BY_THE_MESH = "agent-mesh"  # in a reflog
_MAKES_NO_COMMIT = (MOVED_BY_THE_MESH, "checkout:", "reset:", "branch:", "rebase (start)")
_INFIX = "-unfinished-"


def give_branches(trees: Trees, worker: Worker, also: Iterable[str] = (), accounted: Iterable[str] = ()) -> list[str]:
    """Give a branch to each of a worker's commits that nothing else keeps, and return the new branches.

    `also` are more commits to look at, and `accounted` are those that are kept in some other way.
    """
    git, records = trees.shared, trees.records
    marks = filter(None, map(records.mark, trees.team.workers))
    kept = [*accounted, *(mark.base for mark in marks), *records.set_aside(worker).read()]
    if not (made := commits.beyond(git, [*also, *made_by(trees, worker)], kept)):
        return []
    kept += [source.commit for source in sources.finished(trees, sources.plan_of(trees))]
    kept += [trees.target(), *(tip for name, tip in trees.branches().items() if _INFIX in name)]
    branches = []
    for commit in commits.independent(git, commits.beyond(git, made, kept)):
        branches.append(f"{worker.branch}{_INFIX}{commit[:8]}")
        git.run("update-ref", f"refs/heads/{branches[-1]}", commit)
        records.set_aside(worker).add(commit)
    return branches


def made_by(trees: Trees, worker: Worker) -> list[str]:
    """The commits that a worker has made. The reflogs have even those that a reset or a checkout has left behind."""
    refs = f"worktrees/{worker.id}/HEAD", f"refs/heads/{worker.branch}"
    entries = (entry for ref in refs for entry in reflog(trees.shared, ref))
    return [commit for commit, what in entries if what and not what.startswith(_MAKES_NO_COMMIT)]


def reflog(checkout: Git, ref: str) -> list[tuple[str, str]]:
    """Each commit that a ref has named, and what moved it there, with the latest first."""
    log = checkout.attempt("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", ref, "--").output
    return [line.partition(" ")[::2] for line in log.splitlines()]


def of_all(trees: Trees) -> None:
    """Do that for every worker. What is on one of the team's branches needs no other."""
    records = trees.records
    for worker in trees.team.workers:
        with records.lock(worker):
            give_branches(trees, worker, accounted=trees.branches().values())


def notice(what: str, branches: list[str]) -> str:
    if not branches:
        return ""
    where = f"the branch {branches[0]}" if len(branches) == 1 else f"the branches {', '.join(branches)}"
    return f"{what} is now on {where}. To take it: git merge {' '.join(branches)}"
