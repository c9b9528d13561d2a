"""A team's workers as the takers of its plan's steps."""

import re

from mesh_core.base.errors import MeshError, suggest
from mesh_core.delivery.prompt_text import plain
from mesh_core.fleet import teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.registry import Record
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import LEADER, Team, Worker
from mesh_core.mail import notes, waiting
from mesh_core.mail.desk import Desk
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.work.plans.assign import Assignee, Assigner, Shortage
from mesh_core.work.plans.plan import REPLAN, Plan, Stage, Step
from mesh_core.work.teams import files, worktrees
from mesh_core.work.teams.step_git import StepGit

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_LONGEST_TITLE = 72


def assigner_for(fleet: Fleet, plan: Plan) -> Assigner:
    if not plan.trusted.team:
        return Assigner(fleet, plan)
    team = teams.find(fleet.workspace, plan.trusted.team)
    if not team or team.plan != plan.id:
        raise MeshError(f"its team, {plan.trusted.team}, is gone. Start a team with the plan's file.")
    return TeamAssigner(fleet, plan, team)


def _obstacle(desk: Desk, agent: Agent) -> str:
    """What a person must do before a worker can take a step, or nothing."""
    if Hold.of(agent.state).is_stalled:
        return f"{agent.id} is {agent.state}: {agent.reason}"
    owed = desk.queues.owed(agent.instance)
    if silent := next((each for each in owed if each.unanswered), None):
        return f"{agent.id} has not answered {silent.id}. To free it: agent-mesh cancel {silent.id}"
    asked = (each for each in desk.queues.owed(OPERATOR) if owed and each.from_instance == agent.instance)
    return next(map(waiting.question, asked), "")


class TeamAssigner(Assigner):
    def __init__(self, fleet: Fleet, plan: Plan, team: Team) -> None:
        super().__init__(fleet, plan)
        self.team, self.has_worktrees = team, team.policy.worktrees

    def _meant(self, to: str) -> list[Worker]:
        workers = self.team.workers
        return [each for each in workers if not to or to in (each.name, each.id, each.role) or to.lower() == each.tool]

    def wrong_with(self, to: str, present: list[Record]) -> str:
        if self._meant(to) or (to == LEADER and not self.has_worktrees):
            return ""
        if to == LEADER:
            return "the leader has no worktree, so it takes no step in this team. Leave `to` out, or name a worker."
        names = dict.fromkeys(name for w in self.team.workers for name in (w.name, w.tool, w.role) if name)
        return f"{to!r} is no worker of this team.{suggest(to, names)} Leave `to` out, or use: {', '.join(names)}."

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        return "" if to == LEADER or self._meant(to) else super().wrong_with(to, present)

    def may_claim(self, step: Step, claimer: Assignee, record: Record | None) -> bool:
        if any(each.id == claimer.name and record for each in self._meant(step.to)):
            return True
        return not self.has_worktrees and step.to in ("", LEADER) and claimer.instance == (self.team.leader or OPERATOR)

    def _worker(self, step: Step) -> Worker:
        if not (worker := self.team.worker(step.assignee)):
            raise MeshError(f"{step.assignee} is no worker of team {self.team.name}")
        return worker

    def folder(self, step: Step) -> str:
        return (
            worktrees.of(self.fleet.workspace, self._worker(step)).tree if self.has_worktrees else super().folder(step)
        )

    def setting(self, step: Step) -> str:
        worker = self.team.worker(step.assignee)
        return files.instructions(self.team, worker) if worker else ""

    def note_posted(self, step: Step) -> None:
        if worker := self.team.worker(step.assignee):
            text = notes.text(self.fleet.workspace, step.message_id).replace(f"{self.setting(step)}\n\n", "", 1)
            answer = f"When finished run: mesh-reply {step.message_id} 'DONE: ...' (or 'FAIL: ...')"
            files.write_inbox(self.fleet.workspace, self.team, worker, f"{text}\n\n{answer}")

    def git_command(self, step: Step, stage: Stage) -> list[str]:
        earlier = (self.plan.steps[name] for name in step.dependencies if name in self.plan.steps)
        needs = {f"step {each.id}": each.commit for each in earlier if _COMMIT.fullmatch(each.commit)}
        root, title = self.fleet.workspace.root, plain(step.action)[:_LONGEST_TITLE]
        return StepGit(stage, root, self.team.name, self._worker(step).id, step.id, title, needs).command()

    def find(self, desk: Desk, step: Step) -> Assignee | Shortage:
        if step.to == LEADER:
            leader = next((each for each in desk.present if each.instance == self.team.leader and each.alive), None)
            return self._by_name(desk, leader.id) if leader else Assignee(OPERATOR, OPERATOR)
        if not (meant := self._meant(step.to)):
            return super().find(desk, step) if step.id == REPLAN else Shortage(self.wrong_with(step.to, []))
        living = {each.id: each for each in desk.view.agents if each.alive} if desk.view else {}
        if not self.team.policy.headless and not (meant := [each for each in meant if each.id in living]):
            which = f"worker for {step.to}" if step.to else "worker"
            return Shortage(f"no {which} is running. To start them again: mesh-team resume {self.team.name}")
        free = [each for each in self._in_turn(step, meant) if self._is_free(desk, each, living.get(each.id))]
        if free and self.team.policy.headless:
            return Assignee(free[0].id, Endpoint.headless(free[0].id).instance)
        if free and desk.view:
            return Assignee(free[0].id, living[free[0].id].instance, desk.view.server)
        obstacles = [each.id in living and _obstacle(desk, living[each.id]) for each in meant]
        return Shortage(str(obstacles[0]) if all(obstacles) else "")

    def _in_turn(self, step: Step, workers: list[Worker]) -> list[Worker]:
        """A worker that answered a failed attempt has that work in its tree, so the retry is kept for it."""
        waiting = (self.plan.steps[name] for name in self.plan.retrying if name != step.id)
        kept = {each.assignee for each in waiting if each.reply}
        own = [each for each in workers if each.id == step.assignee and step.reply and step.pause]
        others = sorted((each for each in workers if each.id not in kept), key=lambda each: each.id == step.assignee)
        return own or others

    def _is_free(self, desk: Desk, worker: Worker, agent: Agent | None) -> bool:
        if any(step.assignee == worker.id for step in self.steps_in_hand()):
            return False
        if any(
            each.awaits_reply
            for each in desk.queues.to(agent.instance if agent else Endpoint.headless(worker.id).instance)
        ):
            return False
        # A worktree is not changed under an agent that is still at work.
        return not agent or agent.state is State.IDLE or (self.is_at_hand(agent) and not self.has_worktrees)
