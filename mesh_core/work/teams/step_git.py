"""The git work before and after a step, which the dispatcher runs as a process of its own.

Each may be repeated after a crash. It prints the step's commit, or what it set aside, or else what went wrong.
"""

import json
import sys
from dataclasses import asdict, dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.base.installation import own_module
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Worker
from mesh_core.work.plans.plan import Stage
from mesh_core.work.teams import worktrees


@dataclass(frozen=True)
class StepGit:
    stage: str
    root: str
    team: str
    worker: str
    step: str
    title: str  # of the step's commit
    needs: dict[str, str]  # the commits of its dependencies, by what to call them

    def command(self) -> list[str]:
        return own_module(__name__, json.dumps(asdict(self)))


def mark_of(worker: Worker) -> str:
    """Beside the manifests: the step that a worktree was last prepared for and has not finished."""
    return f"{worker.id}.step"


def main() -> None:
    task = StepGit(**json.loads(sys.argv[1]))
    workspace = Workspace(task.root)
    try:
        worker = teams.get(workspace, task.team).worker(task.worker)
        assert worker
        work = _prepare if task.stage == Stage.PREPARING else _save
        print(work(workspace, worker, task))
    except (MeshError, OSError) as error:
        sys.stdout.buffer.write(f"in {task.worker}'s worktree, {error}".encode(errors="replace"))
        sys.exit(1)


def _prepare(workspace: Workspace, worker: Worker, task: StepGit) -> str:
    checkout, marks = worktrees.of(workspace, worker), teams.folder(workspace)
    unfinished, notice = marks.read_json(mark_of(worker)), ""
    is_retry = unfinished and unfinished["step"] == task.step  # it goes on from what its last attempt left
    if unfinished and not is_retry:
        notice = _set_aside(checkout, worker, unfinished["step"], unfinished["base"])
        marks.remove(mark_of(worker))
    _bring_in(workspace, checkout, task.needs)
    if not is_retry:
        marks.write_json(mark_of(worker), {"step": task.step, "base": worktrees.head(checkout)})
    return notice


def _bring_in(workspace: Workspace, checkout: Git, needs: dict[str, str]) -> None:
    """A conflict is for a person to settle, in the leader's tree. Once they have, their merge is taken."""
    try:
        worktrees.bring_in(checkout, needs)
    except worktrees.Conflict as conflict:
        leader, sides = worktrees.main(workspace), [worktrees.head(checkout), *needs.values()]
        if missing := [side[:12] for side in dict.fromkeys(sides) if not worktrees.contains(leader, "HEAD", side)]:
            raise MeshError(
                f"{conflict}. Settle it in the leader's tree, by git merge on each of {', '.join(missing)}; "
                "the next attempt takes that."
            ) from None
        worktrees.bring_in(checkout, {"the leader's tree": worktrees.head(leader)})


def _set_aside(checkout: Git, worker: Worker, step: str, base: str) -> str:
    """What an unfinished step left must not pass for the next one's work, nor be lost: it gets its own branch."""
    commit = worktrees.snapshot(checkout, f"Unfinished: step {step}, by {worker.id}")
    if commit == base:
        return ""
    branch = f"{worker.branch}-unfinished-{commit[:8]}"
    checkout.run("update-ref", f"refs/heads/{branch}", commit)
    checkout.run("read-tree", "-m", "-u", commit, base)
    _put_branch(checkout, worker, base)
    return f"what {worker.id} left of step {step} is now on the branch {branch}. To take it: git merge {branch}"


def _save(workspace: Workspace, worker: Worker, task: StepGit) -> str:
    checkout, left = worktrees.of(workspace, worker), teams.folder(workspace).read_json(mark_of(worker))
    if left and left["step"] != task.step:  # the journal was edited, and that step's check has not passed
        raise MeshError(f"the work is that of step {left['step']}, so it was not committed.")
    commit = worktrees.snapshot(checkout, f"{task.title}\n\nStep {task.step}, by {worker.id} ({worker.tool}).")
    if not worktrees.contains(checkout, commit, f"refs/heads/{worker.branch}"):
        raise MeshError(f"the work is not on top of the branch {worker.branch}. Switch back to that branch.")
    _put_branch(checkout, worker, commit)
    teams.folder(workspace).remove(mark_of(worker))
    return commit


def _put_branch(checkout: Git, worker: Worker, commit: str) -> None:
    """By name: HEAD is the worker's to change, and may point at any branch."""
    checkout.run("update-ref", "--no-deref", f"refs/heads/{worker.branch}", commit)
    checkout.run("symbolic-ref", "HEAD", f"refs/heads/{worker.branch}")
