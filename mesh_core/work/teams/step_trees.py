"""A team's worktrees as its plan uses them: where each step and review takes place, and its git work."""

import math
from dataclasses import replace
from functools import partial

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.delivery.prompt_text import plain_start
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work.plans import step_work
from mesh_core.work.plans.jobs import Command
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import FINAL, Stage, Step
from mesh_core.work.teams import variables
from mesh_core.work.teams.records import Records
from mesh_core.work.teams.step_git import StepGit
from mesh_core.work.teams.worktrees import Trees

_LONGEST_TITLE = 72


class StepTrees:
    def __init__(self, workspace: Workspace, team: Team, plan: Plan) -> None:
        self._workspace, self._team, self._plan = workspace, team, plan
        self._records = Records(workspace, team)

    def host(self, step: Step, assignee: str) -> Worker | None:
        """Whose worktree it takes place in. A reviewer in a pane cannot leave its own, which is lent to the review."""
        own = self._team.worker(assignee)
        if not step.is_review or (own and not self._team.policy.headless):
            return own
        reviewed = self._plan.steps.get(step.reviewed_step)
        return self._team.worker(reviewed.assignee) if reviewed else None

    def _worker(self, step: Step) -> Worker:
        if not (worker := self.host(step, step.assignee)):
            raise MeshError(f"{step.assignee} is no worker of team {self._team.name}")
        return worker

    def is_lent(self, worker: Worker | None, but: Step) -> bool:
        """Whether a review, other than `but`, takes place in a worker's worktree."""
        reviews = (step for step in self._plan.running_steps() if step.is_review and step.id != but.id)
        return any(self.host(review, review.assignee) == worker for review in reviews)

    def is_used_by_another(self, step: Step) -> bool:
        return self.is_lent(self._worker(step), step)

    def folder(self, step: Step) -> str:
        return Trees(self._workspace, self._team).of(self._worker(step)).tree

    def inside(self, step: Step, argv: list[str], seconds: float) -> Command:
        home, tree = Trees(self._workspace, self._team).home.tree, self.folder(step)
        return Command(argv, tree, seconds, partial(variables.adapted, home, tree))

    def git_command(self, step: Step) -> Command:
        is_preparing, title = step.stage is Stage.PREPARING, plain_start(step.action, _LONGEST_TITLE)
        task = StepGit(
            step.stage,
            self._workspace.root,
            self._team.name,
            "" if step.id == FINAL else self._worker(step).id,
            step.id,
            title,
            self._needs(step) if is_preparing else {},
            attempt=step.message_id,
            goes_on=is_preparing and bool(step.moved or step.findings) and not step.is_review,
            shown=self._under_review(step) if step.is_review else "",
        )
        command = Command(task.command(), self._workspace.root)
        may_wait_for_a_link = any(worker.remote for worker in self._team.workers)
        return replace(command, seconds=math.inf) if may_wait_for_a_link else command

    def _needs(self, step: Step) -> dict[str, str]:
        needs: dict[str, str] = {}
        for needed in (self._plan.steps[name] for name in step.dependencies if name in self._plan.steps):
            work = self._records.of_step(self._plan, needed)
            was_discarded = work is not None and not work.brings
            is_unrecorded = work is None and self._plan.terms.is_merged  # release 0.1.0 recorded none
            if was_discarded or is_unrecorded:
                raise MeshError(f"the work of step {needed.id} was discarded, or never recorded. Put it in a new plan.")
            names = f"step {needed.id}", f"what step {needed.id} began from"
            needs |= dict(zip(names, work.brings if work else (), strict=False))
        return needs

    def _under_review(self, review: Step) -> str:
        reviewed = self._plan.steps.get(review.reviewed_step)
        if not (work := reviewed and step_work.of_attempt(self._records.private, reviewed)):
            raise MeshError(f"step {review.reviewed_step} has no recorded work to review")
        return work.commit

    def note_completed(self, step: Step) -> None:
        if not (work := step_work.of_attempt(self._records.private, step)):
            return
        self._records.complete(work)
        # A conflict that a person has settled is no worker's work.
        if (worker := self._team.worker(work.worker)) and (mark := self._records.mark(worker)) and mark.step == step.id:
            self._records.write_mark(worker, None)
