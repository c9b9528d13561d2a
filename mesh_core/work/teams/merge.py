"""Merging the workers' branches into the leader's tree. It destroys nothing that a worker made."""

import contextlib
from dataclasses import dataclass

from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import Team
from mesh_core.work.events import TeamEvent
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
    leader = worktrees.main(workspace)
    if dirty := worktrees.changed(leader):
        raise MeshError(
            f"the leader's tree is dirty: {worktrees.some(dirty)}; nothing was merged. Commit or stash them."
        )
    unmerged = _unmerged_tips(workspace, team, leader)
    # A tip that another one contains comes in with that one.
    independent = leader.run("merge-base", "--independent", *unmerged.values()).split() if unmerged else []
    worktrees.bring_in(leader, {branch: tip for branch, tip in unmerged.items() if tip in independent})
    commit, left = worktrees.head(leader), _uncommitted(workspace, team)
    bus.append(workspace, bus.event(TeamEvent.MERGED, team.name, commit=commit, branches=list(unmerged)))
    return Merge(commit, list(unmerged), left)


def _unmerged_tips(workspace: Workspace, team: Team, leader: Git) -> dict[str, str]:
    """By branch."""
    existing = worktrees.branches(workspace, team.name)
    branches = [worker.branch for worker in team.workers if worker.branch in existing]
    tips = {branch: leader.run("rev-parse", f"refs/heads/{branch}") for branch in branches}
    return {branch: tip for branch, tip in tips.items() if not worktrees.contains(leader, "HEAD", tip)}


def _uncommitted(workspace: Workspace, team: Team) -> dict[str, list[str]]:
    left = {}
    for worker in team.workers:
        with contextlib.suppress(MeshError):  # it has lost its worktree
            if files := worktrees.uncommitted(worktrees.of(workspace, worker)):
                left[worker.id] = files
    return left
