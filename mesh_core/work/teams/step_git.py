"""The git work of a step's stage, which the dispatcher runs as a process of its own.

It prints what the plan's starter should know, or else what went wrong. After a save it prints the step's commit.
"""

import json
import sys
from dataclasses import asdict, dataclass
from functools import partial

from mesh_core.base.errors import MeshError
from mesh_core.base.installation import own_module
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.work.listing import first_few
from mesh_core.work.plans import step_work, trusted_commands
from mesh_core.work.plans.step import FINAL, Stage
from mesh_core.work.plans.step_work import Work
from mesh_core.work.plans.terms import Conflict, Terms
from mesh_core.work.teams import after_step, before_step, commits, review_tree, sources
from mesh_core.work.teams.commits import GitConflict
from mesh_core.work.teams.records import Unfinished
from mesh_core.work.teams.remote import steps as remote_steps
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class StepGit:
    stage: str
    root: str
    team: str
    worker: str  # whose worktree it is about
    step: str
    title: str  # of the step's commit
    needs: dict[str, str]  # the commits of its dependencies, by what to call them
    attempt: str = ""  # its message; a dispatcher of release 0.1.0 gives nothing from here on
    goes_on: bool = False  # whether it starts from what another worker has done of it
    shown: str = ""  # for a review, the commit that it is about

    def command(self) -> list[str]:
        return own_module(__name__, json.dumps(asdict(self)))


def main() -> None:
    task = StepGit(**json.loads(sys.argv[1]))
    workspace = Workspace(task.root)
    try:
        trees = Trees(workspace, teams.get(workspace, task.team))
        said = _try_merge(trees, task) if task.step == FINAL else _in_its_worktree(trees, task)
    except (MeshError, OSError) as error:
        sys.stdout.buffer.write(f"in {task.worker}'s worktree, {error}".encode(errors="replace"))
        sys.exit(1)
    sys.stdout.buffer.write(said.encode(errors="replace"))


def _try_merge(trees: Trees, task: StepGit) -> str:
    target = trees.target()
    result = sources.merged(trees, target, sources.unmerged(trees, sources.plan_of(trees), target))
    if isinstance(result, GitConflict):
        private = trees.records.private
        step_work.note_conflict(private, task.attempt, sources.as_conflict(trees, result, is_whole_team=True))
    return ""


def _in_its_worktree(trees: Trees, task: StepGit) -> str:
    worker = trees.team.worker(task.worker)
    assert worker
    tree = WorkerTree(trees, worker)
    terms = trusted_commands.read_terms(tree.records.private) or Terms()
    conflict, so_far = terms.conflicts.get(task.step), None
    if task.goes_on and not conflict:  # before this worktree is locked, since it locks another
        tree.tell(remote_steps.before_it_is_taken_up(trees, task.step, worker.id))
        so_far = before_step.work_so_far(trees, task.step, worker.id)
    work = partial(_do_stage, tree, task, conflict, so_far)
    if worker.remote:
        return remote_steps.on_the_mirror(tree, task.attempt, task.stage, bool(task.shown), work)
    with tree.locked():
        return work()


def _do_stage(tree: WorkerTree, task: StepGit, conflict: Conflict | None, so_far: Unfinished | None) -> str:
    review_tree.take_back(tree)
    if task.shown:
        if task.stage == Stage.PREPARING:
            review_tree.lend(tree, task.shown)
    elif task.stage == Stage.PREPARING and conflict:
        _prepare_conflict(tree, task, conflict)
    elif task.stage == Stage.PREPARING:
        _prepare(tree, task, so_far)
    elif task.stage == Stage.CHECKING:
        after_step.restore_its_base(tree, task.step, task.title)
    elif task.stage == Stage.SAVING:
        return _save(tree, task, conflict)
    elif work := step_work.latest(tree.records.private, task.step):
        after_step.keep_only(tree, work)
    return "\n".join(tree.notices)


def _prepare(tree: WorkerTree, task: StepGit, so_far: Unfinished | None) -> None:
    needs = {commit: name for name, commit in task.needs.items()}
    met = before_step.prepare(tree, task.step, needs, so_far)
    if not met:
        return
    if not task.attempt:  # a dispatcher of release 0.1.0 hands no conflict to an agent
        raise MeshError(f"{met.source} conflicts in {first_few(met.files)}.")
    conflict = sources.as_conflict(tree.trees, met, is_whole_team=False)
    step_work.note_conflict(tree.records.private, task.attempt, conflict)


def _prepare_conflict(tree: WorkerTree, task: StepGit, conflict: Conflict) -> None:
    target = tree.trees.target()
    if commits.beyond(tree.git, [conflict.ours, conflict.theirs], [target]):
        before_step.prepare_conflict(tree, task.step, conflict)
    else:  # a person has settled it
        work = Work(task.step, task.attempt, target, target, brings=(target,))
        step_work.record(tree.records.private, work, tree.git)


def _save(tree: WorkerTree, task: StepGit, conflict: Conflict | None) -> str:
    work = after_step.save(tree, task.step, task.attempt, task.title, conflict)
    if not task.attempt:  # that dispatcher completes the step now, and notes nothing
        tree.records.complete(work)
        tree.records.write_mark(tree.worker, None)
    return work.commit
