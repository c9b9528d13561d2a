"""A team's workers as the takers of its plan's steps."""

import re

from mesh_core.base.errors import MeshError, suggest
from mesh_core.delivery.prompt_text import plain_start
from mesh_core.fleet import addresses, participation, teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.registry import Record
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import LEADER, Team, Worker
from mesh_core.mail import notes, receivers, waiting
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.queues import Queues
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


def _obstacle(agent: Agent, queues: Queues) -> str:
    """What a person must do before a worker can take a step, or nothing."""
    if Hold.of(agent.state).is_stalled:
        return f"{agent.id} is {agent.state}: {agent.reason}"
    if not (owed := queues.owed(agent.instance)):
        return ""
    if silent := next((request for request in owed if request.unanswered), None):
        return f"{agent.id} has not answered {silent.id}. To free it: agent-mesh cancel {silent.id}"
    asked = (request for request in queues.owed(OPERATOR) if request.from_instance == agent.instance)
    return next(map(waiting.question, asked), "")


def _is_leader(to: str) -> bool:
    return bool(addresses.pick(to, [LEADER]))


class TeamAssigner(Assigner):
    def __init__(self, fleet: Fleet, plan: Plan, team: Team) -> None:
        super().__init__(fleet, plan)
        self.team, self.has_worktrees = team, team.policy.worktrees

    def _meant(self, to: str) -> list[Worker]:
        """The workers that a step's `to` names: by name, id, role or runtime, or with none, all of them."""

        def is_meant(worker: Worker) -> bool:
            return any(addresses.pick(to, [name]) for name in (worker.name, worker.id, worker.role, worker.tool))

        return [worker for worker in self.team.workers if not to or is_meant(worker)]

    def wrong_with(self, to: str, present: list[Record]) -> str:
        if self._meant(to) or (_is_leader(to) and not self.has_worktrees):
            return ""
        if _is_leader(to):
            return "the leader has no worktree, so it takes no step in this team. Leave `to` out, or name a worker."
        names = dict.fromkeys(name for w in self.team.workers for name in (w.name, w.tool, w.role) if name)
        return f"{to!r} is no worker of this team.{suggest(to, names)} Leave `to` out, or use: {', '.join(names)}."

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        return "" if _is_leader(to) or self._meant(to) else super().wrong_with(to, present)

    def may_claim(self, step: Step, claimer: Assignee, record: Record | None) -> bool:
        if record and any(worker.id == claimer.name for worker in self._meant(step.to)):
            return True
        return (
            not self.has_worktrees
            and (not step.to or _is_leader(step.to))
            and claimer.instance == (self.team.leader or OPERATOR)
        )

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
        needs = {f"step {needed.id}": needed.commit for needed in earlier if _COMMIT.fullmatch(needed.commit)}
        root, title = self.fleet.workspace.root, plain_start(step.action, _LONGEST_TITLE)
        return StepGit(stage, root, self.team.name, self._worker(step).id, step.id, title, needs).command()

    def find(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        meant = self._meant(step.to)
        if self._is_for_the_leader(step):
            leader = next((known for known in snapshot.present if known.instance == self.team.leader), None)
            return self._by_name(leader.id, snapshot) if leader and leader.alive else Assignee.at(Endpoint.mailbox())
        if not meant:  # only the planner may be from outside the team
            return super().find(step, queues, snapshot) if step.id == REPLAN else Shortage(self.wrong_with(step.to, []))
        if self.team.policy.headless:
            endpoints = (Endpoint.headless(worker.id) for worker in self._in_turn(step, meant))
            return next((Assignee.at(to) for to in endpoints if self._has_no_work(to, queues)), Shortage())
        return self._in_a_pane(step, meant, queues, snapshot)

    def _is_for_the_leader(self, step: Step) -> bool:
        return step.to == LEADER or (_is_leader(step.to) and not self._meant(step.to))

    def is_only_choice(self, step: Step, snapshot: FleetSnapshot) -> bool:
        """A team opens no agent, so that is also so once a person has used every worker that the step may go to."""
        if self._is_for_the_leader(step):
            return step.instance == self.team.leader
        meant = {worker.id for worker in self._meant(step.to)}
        running = [agent for agent in snapshot.agents if agent.alive and agent.id in meant]
        has_no_other = len(meant) == 1 or all(map(participation.has_a_person, running))
        return has_no_other and any(agent.instance == step.instance for agent in running)

    def _in_a_pane(
        self, step: Step, meant: list[Worker], queues: Queues, snapshot: FleetSnapshot
    ) -> Assignee | Shortage:
        living = {agent.id: agent for agent in snapshot.agents if agent.alive}
        if not (running := [worker for worker in meant if worker.id in living]):
            which = f"worker for {step.to}" if step.to else "worker"
            return Shortage(f"no {which} is running. To start them again: mesh-team resume {self.team.name}")
        if step.fresh:
            running = [worker for worker in running if not participation.has_a_person(living[worker.id])] or running
        for agent in sorted(
            (living[worker.id] for worker in self._in_turn(step, running)), key=lambda one: one.was_stopped
        ):
            # A worktree is not changed under an agent that is still at work.
            is_finishing = self.is_at_hand(agent, snapshot) and not self.has_worktrees
            to = receivers.of_agent(agent, snapshot)
            if (agent.state is State.IDLE or is_finishing) and self._has_no_work(to, queues):
                return Assignee.at(to)
        obstacles = [_obstacle(living[worker.id], queues) for worker in running]
        return Shortage(obstacles[0] if all(obstacles) else "")

    def _in_turn(self, step: Step, workers: list[Worker]) -> list[Worker]:
        """A worker that answered a failed attempt has that work in its tree, so the retry is kept for it."""
        is_retry_of_an_answer = bool(step.reply and step.pause)
        if is_retry_of_an_answer and (own := [worker for worker in workers if worker.id == step.assignee]):
            return own
        other_retries = (self.plan.steps[name] for name in self.plan.retrying if name != step.id)
        kept = {retry.assignee for retry in other_retries if retry.reply}
        available = (worker for worker in workers if worker.id not in kept)
        return sorted(available, key=lambda worker: worker.id == step.assignee)  # one that gave no answer comes last

    def _has_no_work(self, worker: Endpoint, queues: Queues) -> bool:
        has_a_step = any(step.assignee == worker.name for step in self.steps_in_hand())
        return not has_a_step and not any(message.awaits_reply for message in queues.to(worker.instance))
