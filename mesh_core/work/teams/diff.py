"""What a team has changed: in one step, or in all that a merge would bring."""

from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.git import Git
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import Team
from mesh_core.work import changes
from mesh_core.work.listing import first_few
from mesh_core.work.plans import step_work
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Step, StepStatus
from mesh_core.work.plans.step_work import Work
from mesh_core.work.teams import commits, sources
from mesh_core.work.teams.commits import GitConflict
from mesh_core.work.teams.records import Records
from mesh_core.work.teams.worker_tree import WorkerTree
from mesh_core.work.teams.worktrees import Trees


@dataclass(frozen=True)
class Diff:
    title: str
    work: Work  # with its figures
    patch: str


def _between(git: Git, title: str, step: str, before: str, after: str) -> Diff:
    return Diff(title, step_work.measured(Work(step, "", before, after), git), changes.patch(git, before, after))


def of_team(workspace: Workspace, team: Team, plan: Plan) -> list[Diff]:
    """One diff; or one for each part, if they conflict or the team has no worktrees."""
    if not team.policy.worktrees:
        return [of_step(workspace, team, plan, step) for step in plan.listed(StepStatus.COMPLETED)]
    trees = Trees(workspace, team)
    git, target = trees.shared, trees.target()
    found = sources.unmerged(trees, plan, target)
    if not isinstance(result := sources.merged(trees, target, found), GitConflict):
        return [_between(git, f"What a merge would bring into {trees.start.branch or 'your tree'}", "", target, result)]
    names = {source.commit: source for source in reversed(found)}
    parts = (names[commit] for commit in commits.independent(git, [source.commit for source in found]))
    title = f"A merge would conflict in {first_few(result.files)}. Up to"
    return [
        _between(git, f"{title} {part.name}", part.step, git.run("merge-base", target, part.commit), part.commit)
        for part in parts
    ]


def in_a_shared_tree(private: Folder, step: Step) -> Diff:
    """Of a step with no worktree, in a team or not. `private` is its plan's part of the state folder."""
    if not (work := step_work.of_attempt(private, step)):
        raise MeshError(f"what step {step.id} changed is not known: it is {step.status}, or git could not tell.")
    return Diff(f"Step {step.id}", work, step_work.patch(private, work))


def of_step(workspace: Workspace, team: Team, plan: Plan, step: Step) -> Diff:
    records, title = Records(workspace, team), f"Step {step.id}"
    if not team.policy.worktrees:
        return in_a_shared_tree(records.private, step)
    trees = Trees(workspace, team)
    if work := step_work.of_attempt(records.private, step) or records.of_step(plan, step):
        return _between(trees.shared, title, step.id, work.base, work.commit)
    if not (unfinished := records.unfinished(step.id).read()) or not (worker := team.worker(unfinished.worker)):
        raise MeshError(f"step {step.id} has not begun, so it has changed nothing. See: mesh-task status {plan.id}")
    lent = records.lent(worker).read()
    if not (so_far := unfinished.commit or (lent.snapshot if lent else "")):
        tree = WorkerTree(trees, worker)
        so_far = changes.tree_with(tree.git, tree.files_to_save())
    return _between(trees.shared, f"{title}, so far", step.id, unfinished.base, so_far)
