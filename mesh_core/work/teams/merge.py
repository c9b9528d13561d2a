"""Merging the workers' branches into the leader's tree. It destroys nothing that a worker made."""

import contextlib
from dataclasses import dataclass

from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import Team
from mesh_core.work.teams import worktrees


@dataclass(frozen=True)
class Merge:
    commit: str
    merged: list[str]  # the branches that had anything to bring
    left: dict[str, list[str]]  # by worker: files that are not committed, and so were not merged


def merge(workspace: Workspace, team: Team) -> Merge:
    """Raises Conflict, or any MeshError, with the leader's tree as it was."""
    if not team.policy.worktrees:
        raise MeshError(f"team {team.name} has no worktrees, so its work is in your tree already.")
    leader, there = worktrees.main(workspace), worktrees.branches(workspace, team.name)
    if dirty := worktrees.changed(leader):
        raise MeshError(
            f"the leader's tree is dirty: {worktrees.some(dirty)}; nothing was merged. Commit or stash them."
        )
    tips = {w.branch: leader.run("rev-parse", f"refs/heads/{w.branch}") for w in team.workers if w.branch in there}
    new = {branch: commit for branch, commit in tips.items() if not worktrees.contains(leader, "HEAD", commit)}
    newest = leader.run("merge-base", "--independent", *new.values()).split() if new else []
    worktrees.bring_in(leader, {branch: commit for branch, commit in new.items() if commit in newest})
    left = {}
    for worker in team.workers:
        with contextlib.suppress(MeshError):
            left[worker.id] = worktrees.uncommitted(worktrees.of(workspace, worker))
    bus.append(workspace, bus.event("team-merged", team.name, commit=worktrees.head(leader), branches=list(new)))
    return Merge(worktrees.head(leader), list(new), {worker: files for worker, files in left.items() if files})
