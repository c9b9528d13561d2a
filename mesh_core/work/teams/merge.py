"""Merging a team's finished work into the tree that it was started from. It destroys nothing that a worker made."""

import contextlib
import os
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work import changes
from mesh_core.work.events import TeamEvent
from mesh_core.work.listing import first_few
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.terms import Conflict
from mesh_core.work.teams import (
    commits,
    fast_forward,
    set_aside,
    set_up,
    sources,
    submodule_work,
    submodules,
    unsaved,
)
from mesh_core.work.teams.commits import GitConflict
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class Merge:
    commit: str
    tree: str
    branch: str  # empty if that tree's HEAD is detached
    merged: list[str]  # the workers' branches that had anything to bring
    steps: list[str]  # the steps whose work came with those
    checked: str  # the command that passed on the result, if one was run
    left: dict[str, list[str]]  # by worker: files that are not committed, and so were not merged
    set_aside: list[str]  # the branches with commits that were not merged


class Conflicted(MeshError):
    """Nothing was merged."""

    def __init__(self, conflict: Conflict, step: str = "") -> None:
        super().__init__(conflict.summary)
        self.conflict = conflict
        self.step = step  # the one that is to settle it; empty if that is left to a person


def merge(workspace: Workspace, team: Team, tell: Callable[[str], None]) -> Merge:
    """Raises Conflicted, or any MeshError, with the user's tree as it was."""
    if not team.policy.worktrees:
        raise MeshError(f"team {team.name} has no worktrees, so its work is in your tree already.")
    trees, plan = Trees(workspace, team), Journal(workspace, team.plan).read()
    if plan.lost_checks:
        raise MeshError(f"nothing was merged, since {plan.lost_checks}")
    start = _ready_head(trees)
    set_aside.of_all(trees)
    found = sources.unmerged(trees, plan, start)
    _refuse_to_bring_back(trees, start, found)
    if isinstance(result := sources.merged(trees, start, found), GitConflict):
        raise Conflicted(sources.as_conflict(trees, result, is_whole_team=True))
    for tree in (
        _worker_trees(trees) if found else ()
    ):  # a step's commits have been handed over, but not those between steps
        for notice in submodule_work.hand_over(tree.git, result, trees.home, tree.worker.branch):
            tell(notice)
    check = plan.terms.check if found else ""
    if check:
        _check(trees, plan, result, tell)
        if _ready_head(trees) != start:
            raise MeshError("your branch moved while the plan's check ran; nothing was merged. Merge again.")
    if found:
        try:
            fast_forward.to(trees.home, start, result)
        except MeshError as error:
            raise MeshError(f"nothing was merged, and your tree is as it was: {error}") from None
    if moved := sorted(submodules.moved(trees.home, start, result)):
        tell(f"the merge has changed the commit of {first_few(moved)}. Run: git submodule update --init --recursive")
    branches = list(dict.fromkeys(source.branch for source in found if source.branch))
    steps = list(dict.fromkeys(source.step for source in found if source.step))
    bus.append(workspace, bus.event(TeamEvent.MERGED, team.name, commit=result, branches=branches))
    into = trees.home.tree, commits.branch_of(trees.home)
    return Merge(result, *into, branches, steps, check, _uncommitted(trees), _unfinished(trees, result))


def _ready_head(trees: Trees) -> str:
    """The commit to merge into. Raises MeshError if the tree that the team was started from cannot take a merge."""
    home, branch = trees.home, trees.start.branch
    if not os.path.isdir(home.tree) or not os.path.isdir(home.folder):
        # Git still lists a worktree whose folder was simply deleted, and then asks for --force.
        add = "git worktree add --force " + shlex.join([home.tree, branch or "BRANCH"])
        raise MeshError(
            f"the team was started from {home.tree}, which is gone; nothing was merged. To bring it back: {add}"
        )
    commits.refuse_in_an_operation(home, "nothing was merged")
    if branch is not None and (now := commits.branch_of(home)) != branch:
        raise MeshError(
            f"the team was started from {branch or 'a detached HEAD'}, and {home.tree} is now on "
            f"{now or 'a detached HEAD'}; nothing was merged. First, there: git switch {branch or '--detach'}"
        )
    if dirty := changes.edited(home):
        raise MeshError(f"the leader's tree is dirty: {first_few(dirty)}; nothing was merged. Commit or stash them.")
    return commits.head(home)


def _refuse_to_bring_back(trees: Trees, target: str, found: list[sources.Source]) -> None:
    """What the user has amended or reset away since the start is still in the workers' history, and would return."""
    git, first = trees.shared, trees.start.commit
    if not first or not commits.beyond(git, [first], [target]):
        return
    if commits.beyond(git, [first], (source.commit for source in found)):
        return
    with_it = commits.merged(git, target, {first: "the commit that the team began from"})
    files = with_it.files if isinstance(with_it, GitConflict) else changes.paths_between(git, target, with_it)
    if files:
        raise MeshError(
            f"the team began from {first[:12]}, which your branch no longer has, so a merge would bring back "
            f"{first_few(files)} as it was there; nothing was merged. To keep your files as they are, with that "
            f"commit in your history, run this and merge again: git merge -s ours {first[:12]}"
        )


def _check(trees: Trees, plan: Plan, result: str, tell: Callable[[str], None]) -> None:
    """Run the plan's check on the merged result, in a worktree of its own that is set up as a worker's is."""
    name, records = f"{trees.team.name}-merged", trees.records
    place = Worker("merged", name, "", worktree=os.path.join(os.path.dirname(trees.team.workers[0].worktree), name))
    commands = set_up.Commands.of(plan)
    trees.remove(place)  # a killed merge may have left it
    try:
        set_up.new_worktree(trees, place, result, commands, tell)
        tell(f"running the plan's check on the merged result: {plan.terms.check}")
        ending = set_up.run(trees, place, plan.terms.check, commands)
    except MeshError as error:
        raise MeshError(f"nothing was merged, since the merged result could not be checked. {error}") from None
    finally:
        trees.remove(place)
        records.forget(place)
    if ending.problem:
        raise MeshError(
            f"the plan's check failed on the merged result, {result[:12]}: {ending.problem}\n{ending.output}\n"
            f"Nothing was merged. To have it mended: {_command_to_add_a_last_step(trees.team, plan)}"
        )


def _command_to_add_a_last_step(team: Team, plan: Plan) -> str:
    """A step that depends on all those that no other needs sees the work of all."""
    needed = {name for step in plan.listed() for name in step.dependencies}
    words = ["mesh-task", "add", "--plan", team.name]
    for name in (step.id for step in plan.listed() if step.id not in needed):
        words += [f"--after={name}"] if name.startswith("-") else ["--after", name]
    return shlex.join([*words, "what to do"])


def _worker_trees(trees: Trees) -> Iterator[WorkerTree]:
    for worker in trees.team.workers:
        with contextlib.suppress(MeshError):  # it has lost its worktree
            yield WorkerTree(trees, worker)


def _uncommitted(trees: Trees) -> dict[str, list[str]]:
    left = {}
    for tree in _worker_trees(trees):
        with contextlib.suppress(MeshError, OSError):  # its worker may be changing it
            deleted = tree.git.paths("diff-index", "--name-only", "--diff-filter=D", "--ignore-submodules", "HEAD")
            if own := [*unsaved.files(tree), *deleted, *unsaved.in_submodules(tree)]:
                left[tree.worker.id] = own
    return left


def _unfinished(trees: Trees, result: str) -> list[str]:
    """The team's branches that have commits which `result` lacks."""
    records, branches = trees.records, trees.branches()
    bases = (mark.base for mark in map(records.mark, trees.team.workers) if mark)
    unmerged = commits.beyond(trees.shared, branches.values(), [result, *bases])
    return [branch for branch, tip in branches.items() if tip in unmerged]
