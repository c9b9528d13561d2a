"""A team's workers as the takers of its plan's steps."""

from collections.abc import Collection
from dataclasses import replace

from mesh_core.base.errors import MeshError
from mesh_core.fleet import participation, teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link
from mesh_core.fleet.registry import Record
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import LEADER, Team, Worker
from mesh_core.link import state
from mesh_core.mail import notes, receivers, waiting
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import of_a_kind, outcome_text
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.assignee import Assignee, Availability, Shortage
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.remote_steps import FarPlace
from mesh_core.work.plans.step import REPLAN, Step
from mesh_core.work.teams import files
from mesh_core.work.teams.address_rules import TeamAddressRules, is_leader, why_no_commands, workers_meant
from mesh_core.work.teams.remote import last_heard
from mesh_core.work.teams.step_trees import StepTrees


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


class TeamAssigner(Assigner):
    def __init__(self, fleet: Fleet, plan: Plan, team: Team) -> None:
        super().__init__(fleet, plan)
        self.team, self.has_worktrees = team, team.policy.worktrees
        self.address_rules = TeamAddressRules(fleet, team)
        self._trees = self.worktrees = StepTrees(fleet.workspace, team, plan) if self.has_worktrees else None

    def may_claim(self, step: Step, claimer: Assignee, record: Record | None) -> bool:
        meant = {worker.id for to in step.choices for worker in workers_meant(self.team, to)}
        if record and claimer.name in meant:
            return True
        is_the_leader = claimer.instance == (self.team.leader or OPERATOR)
        is_open_to_the_leader = not step.to or any(map(is_leader, step.choices))
        return is_the_leader and is_open_to_the_leader and not self.has_worktrees

    def setting(self, step: Step) -> str:
        worker = self.team.worker(step.assignee)
        if step.is_review and self._trees and (host := self._trees.host(step, step.assignee)):
            if worker and worker.remote:
                return "The work is checked out in your own worktree. Read it and run it there."
            if Endpoint.stored(step.assignee, step.instance).is_remote:
                return "The work is not checked out in your workspace, so judge it by its diff."
            return f"The work is checked out in {host.worktree}. Read it and run it there."
        return files.instructions(self.team, worker, bool(self.plan.terms.setup)) if worker else ""

    def route(self, step: Step, store: MessageStore) -> dict[str, object]:
        if (worker := self.team.worker(step.assignee)) and worker.remote:
            return {**last_heard.endpoint(self.team, worker).as_fields(), "has_its_files": True}
        return super().route(step, store)

    def far_place(self, step: Step, store: MessageStore) -> FarPlace | None:
        worker = self.team.worker(step.assignee)
        return FarPlace(Link(worker.remote), self.team.far_id(worker)) if worker and worker.remote else None

    def note_posted(self, step: Step) -> None:
        if worker := self.team.worker(step.assignee):
            text = notes.text(self.fleet.workspace, step.message_id).replace(f"{self.setting(step)}\n\n", "", 1)
            answer = f"When finished run: mesh-reply {step.message_id} 'DONE: ...' (or 'FAIL: ...')"
            files.write_inbox(self.fleet.workspace, self.team, worker, f"{text}\n\n{answer}")

    def _takers(self, step: Step, to: str) -> list[Worker]:
        """Who may take a step. Its author cannot review it, and its only reviewer writes it only if no other can."""
        meant = workers_meant(self.team, to)
        if step.id in self.plan.checks:
            meant = [worker for worker in meant if not why_no_commands(self.fleet, worker)] or meant
        if step.is_review:
            return [worker for worker in meant if worker.id != self.plan.steps[step.reviewed_step].assignee]
        reviewers = (workers_meant(self.team, reviewer) for reviewer, _ in self.plan.reviews_of(step))
        needed = {workers[0] for workers in reviewers if len(workers) == 1}
        return [worker for worker in meant if worker not in needed] or meant

    def what_is_limited(self, step: Step) -> str:
        worker = self.team.worker(step.assignee)
        return self._account(worker) if worker else super().what_is_limited(step)

    def _account(self, worker: Worker) -> str:
        """The name of what a usage limit applies to: a runtime, or a profile with variables of its own."""
        if worker.remote:
            return worker.kind_and_place
        kind = self.fleet.kinds.get(worker.kind)
        return kind.name if kind and kind.account else worker.tool

    def availability(self, step: Step, to: str, passed_over: Collection[str], snapshot: FleetSnapshot) -> Availability:
        if not workers_meant(self.team, to):
            return Availability.USABLE if is_leader(to) else super().availability(step, to, passed_over, snapshot)
        states = {agent.id: agent.state for agent in snapshot.agents if agent.alive}
        present = [worker for worker in self._takers(step, to) if self._needs_no_pane(worker) or worker.id in states]
        if step.id in self.plan.checks:
            present = [worker for worker in present if not why_no_commands(self.fleet, worker)]
        unlimited = (worker for worker in present if states.get(worker.id) is not State.LIMITED)
        if any(self._account(worker) not in passed_over for worker in unlimited):
            return Availability.USABLE
        return Availability.LIMITED if present else Availability.MISSING

    def _needs_no_pane(self, worker: Worker) -> bool:
        """A remote starts its worker's agent again before a step, if that is gone."""
        return self.team.policy.headless or bool(worker.remote)

    def find_author(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage | None:
        if not (worker := self.team.worker(step.assignee)):
            return super().find_author(step, queues, snapshot)
        is_running = any(agent.alive and agent.id == worker.id for agent in snapshot.agents)
        if not is_running and not self._needs_no_pane(worker):
            return None
        found = self._of_workers(step, [worker], queues, snapshot)
        return replace(found, choice=step.chosen) if isinstance(found, Assignee) else found

    def find_among(self, step: Step, queues: Queues, snapshot: FleetSnapshot) -> Assignee | Shortage:
        takers = [] if self._is_for_the_leader(step) else self._takers(step, step.to)
        if takers:
            passed_over = self.passed_over(snapshot)
            if self.availability(step, step.to, passed_over, snapshot) is Availability.USABLE:
                takers = [worker for worker in takers if self._account(worker) not in passed_over]
            return self._of_workers(step, takers, queues, snapshot)
        if self._trees and step.is_review and self._trees.is_lent(self._trees.host(step, ""), step):
            return Shortage()
        if self._is_for_the_leader(step):
            leader = next((known for known in snapshot.present if known.instance == self.team.leader), None)
            return self._by_name(leader.id, snapshot) if leader and leader.alive else Assignee.at(Endpoint.mailbox())
        if step.is_review and workers_meant(self.team, step.to):
            way_on = outcome_text.how_to_skip_review(self.plan, step)
            return Shortage(f"{step.title} can go only to its author. {way_on}")
        if step.is_review or step.id == REPLAN:  # only these may go outside the team
            return super().find_among(step, queues, snapshot)
        return Shortage(self.address_rules.wrong_with(step.to, []))

    def _of_workers(
        self, step: Step, workers: list[Worker], queues: Queues, snapshot: FleetSnapshot
    ) -> Assignee | Shortage:
        if not self.team.policy.headless:
            return self._in_a_pane(step, workers, queues, snapshot)
        endpoints = (Endpoint.headless(worker.id) for worker in self._best_first(step, workers))
        return next((Assignee.at(to) for to in endpoints if self._is_free_for(step, to, queues)), Shortage())

    def _is_for_the_leader(self, step: Step) -> bool:
        return step.to == LEADER or (is_leader(step.to) and not workers_meant(self.team, step.to))

    def is_only_choice(self, step: Step, snapshot: FleetSnapshot) -> bool:
        """A team opens no agent, so this is also true once a person has used every worker that the step may go to."""
        if self._is_for_the_leader(step):
            return step.instance == self.team.leader
        meant = {worker.id for to in step.choices for worker in workers_meant(self.team, to)}
        running = [agent for agent in snapshot.agents if agent.alive and agent.id in meant]
        has_no_other = len(meant) == 1 or all(map(participation.has_a_person, running))
        return has_no_other and any(agent.instance == step.instance for agent in running)

    def _in_a_pane(
        self, step: Step, meant: list[Worker], queues: Queues, snapshot: FleetSnapshot
    ) -> Assignee | Shortage:
        living = {agent.id: agent for agent in snapshot.agents if agent.alive}
        if not (running := [worker for worker in meant if worker.id in living or worker.remote]):
            which = f"worker for {step.to}" if step.to else "worker"
            return Shortage(f"no {which} is running. To start them again: mesh-team resume {self.team.name}")
        if step.fresh:
            used = {name for name, agent in living.items() if participation.has_a_person(agent)}
            running = [worker for worker in running if worker.id not in used] or running

        def comes_last(worker: Worker) -> bool:
            if worker.remote:
                return bool(state.read(self.fleet.workspace, Link(worker.remote)).error)
            return living[worker.id].was_stopped

        for worker in sorted(self._best_first(step, running), key=comes_last):
            to = self._if_at_rest(worker, living, snapshot)
            if to and self._is_free_for(step, to, queues):
                return Assignee.at(to)
        obstacles = ["" if worker.remote else _obstacle(living[worker.id], queues) for worker in running]
        return Shortage(obstacles[0] if all(obstacles) else "")

    def _if_at_rest(self, worker: Worker, living: dict[str, Agent], snapshot: FleetSnapshot) -> Endpoint | None:
        """A worker's address, unless it is still at work, when its worktree must not change. A remote checks that."""
        if worker.remote:
            return replace(last_heard.endpoint(self.team, worker), name=worker.id)
        agent = living[worker.id]
        is_finishing = of_a_kind.is_at_hand(self.plan, agent, snapshot) and not self.has_worktrees
        return receivers.of_agent(agent, snapshot) if agent.state is State.IDLE or is_finishing else None

    def _best_first(self, step: Step, workers: list[Worker]) -> list[Worker]:
        """A worker that answered a failed attempt has that work in its tree, so the retry is kept for that worker."""
        last_assignee = [worker for worker in workers if worker.id == step.assignee]
        is_retry_of_an_answer = bool(step.reply and step.pause) and not step.is_review
        if last_assignee and (is_retry_of_an_answer or step.is_rework):
            return last_assignee
        other_retries = (retry for retry in self.plan.retrying_steps() if retry.id != step.id and not retry.is_review)
        reserved = set() if step.is_review else {retry.assignee for retry in other_retries if retry.reply}
        available = [worker for worker in workers if worker.id not in reserved]
        last_assignee = [worker for worker in available if worker.id == step.assignee]
        others = [worker for worker in available if worker.id != step.assignee]
        # One that gave no answer comes last. One that was only stopped, as with its team, comes first.
        has_given_no_answer = bool(step.pause or step.moved)
        return others + last_assignee if has_given_no_answer else last_assignee + others

    def _is_free_for(self, step: Step, worker: Endpoint, queues: Queues) -> bool:
        """While its own step is under review, a worker may review, or two could wait for each other."""
        in_hand = (other for other in self.steps_in_hand() if not (step.is_review and other.is_under_review))
        if any(other.assignee == worker.name for other in in_hand):
            return False
        if self._trees and self._trees.is_lent(self._trees.host(step, worker.name), step):
            return False
        return not any(message.awaits_reply for message in queues.to(worker.instance))
