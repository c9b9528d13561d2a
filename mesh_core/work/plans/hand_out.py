"""Offering a plan's ready steps to agents, and opening the agents that are lacking."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from mesh_core.base.installation import own_command
from mesh_core.fleet.environment import FOR_A_PLAN
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import Endpoint
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, reviews
from mesh_core.work.plans.assignee import Assignee, Shortage
from mesh_core.work.plans.jobs import OPENING, Command, Ending
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.round import Round
from mesh_core.work.plans.step import REPLAN, Stage, Step, StepStatus
from mesh_core.work.plans.terms import Review

Follow = Callable[[str], None]  # takes a step that has just been given to an agent as far as it can go


@dataclass(frozen=True)
class _Pause:
    """One wait before a retry. A later wait of the same step is another."""

    step: str
    attempts: int
    seconds: float

    @classmethod
    def of(cls, step: Step) -> "_Pause":
        return cls(step.id, step.attempts, step.pause)


@dataclass(frozen=True)
class _Demands:
    """What narrows the choice of agents for a step, beyond its `to`."""

    is_fresh: bool = False
    review: Review | None = None

    @classmethod
    def of(cls, plan: Plan, step: Step) -> "_Demands":
        return cls(step.fresh, plan.terms.reviews.get(step.id))


class HandOut:
    def __init__(self) -> None:
        self._last_run = time.monotonic()
        self._pause_ends: dict[_Pause, float] = {}
        self._ended_openings: set[str] = set()  # the jobs that open an agent, once they have been seen to end
        self._offered_revision = -1  # the revision at which steps were last offered to agents

    def look_at(self, plan: Plan) -> float:
        """When `run` should next be called, on the monotonic clock."""
        has_steps_to_offer = self._offered_revision != plan.revision and (plan.ready or plan.retrying)
        if self._ended_openings or has_steps_to_offer:
            return 0.0
        return min((at for at in self._pause_ends.values() if at > self._last_run), default=math.inf)

    def run(self, this_round: Round, follow: Follow) -> None:
        """Call this after a look at the whole fleet."""
        plan = this_round.plan
        self._follow_openings(this_round)
        shortages = self._offer_retries(this_round, follow) | _offer_ready_steps(this_round, follow)
        for kind in {shortage.to_open for shortage in shortages.values()} - {""}:
            if OPENING + kind not in this_round.jobs.names():
                _open(this_round, kind)
        troubles = {audience: shortage.trouble for audience, shortage in shortages.items() if shortage.trouble}
        if troubles != plan.header.waiting:
            for trouble in troubles.values():
                this_round.tell.to_starter(trouble, f"it waits, since {trouble}")
            this_round.journal.commit(Change(PlanEvent.PLAN_WAITING, header={"waiting": troubles}))
        if all(_Pause.of(step) in self._pause_ends for step in plan.retrying_steps()):
            self._offered_revision = plan.revision
        self._last_run = this_round.snapshot.now.awake

    def _offer_retries(self, this_round: Round, follow: Follow) -> dict[str, Shortage]:
        now, shortages = this_round.snapshot.now.awake, {}
        retrying = {_Pause.of(step): step for step in this_round.plan.retrying_steps()}
        self._pause_ends = {pause: self._pause_ends.get(pause, now + step.pause) for pause, step in retrying.items()}
        for pause, step in retrying.items():
            if self._pause_ends[pause] <= now and (shortage := _offer(this_round, step, follow)):
                shortages[step.audience] = shortage
        return shortages

    def _follow_openings(self, this_round: Round) -> None:
        openings = [name for name in this_round.jobs.names() if name.startswith(OPENING)]
        self._ended_openings &= set(openings)
        for name in openings:
            kind = name.removeprefix(OPENING)
            if not (ending := _open(this_round, kind)):
                continue
            if name in self._ended_openings:
                self._ended_openings.remove(name)
                _after_opening(this_round, kind, ending)
            else:
                self._ended_openings.add(name)  # this round's snapshot may be older than its agent


def _offer_ready_steps(this_round: Round, follow: Follow) -> dict[str, Shortage]:
    """Reviews go first. Of the steps with one audience, none is offered after the first that nobody takes.

    Fewer agents can take a step that is fresh or reviewed, so it holds up only the steps with the same demands.
    """
    plan, shortages = this_round.plan, dict[str, Shortage]()
    first_steps = {audience: plan.steps[next(iter(names))] for audience, names in plan.ready.items()}
    for audience in sorted(first_steps, key=lambda audience: not first_steps[audience].is_review):
        untaken: list[_Demands] = []
        while first := _first_ready(plan, audience, untaken):
            if shortage := _offer(this_round, first, follow):
                shortages.setdefault(audience, shortage)
                untaken.append(demands := _Demands.of(plan, first))
                if demands == _Demands():  # no other step is easier to place
                    break
    return shortages


def _first_ready(plan: Plan, audience: str, untaken: list[_Demands]) -> Step | None:
    ready = (plan.steps[name] for name in plan.ready.get(audience, ()))
    return next((step for step in ready if _Demands.of(plan, step) not in untaken), None)


def _offer(this_round: Round, step: Step, follow: Follow) -> Shortage | None:
    found, has_worktrees = (
        this_round.assigner.find(step, this_round.queues, this_round.snapshot),
        bool(this_round.assigner.worktrees),
    )
    if not isinstance(found, Assignee):
        return found
    is_in_the_users_tree = not has_worktrees and not Endpoint.stored(found.name, found.instance).is_remote
    if is_in_the_users_tree and not this_round.shared_tree.note_start(step):
        return Shortage()
    stage = Stage.PREPARING if has_worktrees and step.id != REPLAN else Stage.WORKING
    message_id = outbox.new_id()
    if step.is_review:
        reviews.note_asked(this_round.journal, step, message_id, found.instance)
    this_round.journal.commit(decisions.taken(step, message_id, stage, found, claimed=False))
    follow(step.id)
    return None


def _open(this_round: Round, kind: str) -> Ending | None:
    """Start the job that opens an agent, unless it has been started. None until it has ended."""
    root, socket = this_round.journal.workspace.root, this_round.snapshot.fleet.tmux.socket
    argv = own_command("open", "--new", "--json", "--workspace", root, "--socket", socket, kind)
    return this_round.jobs.run(
        OPENING + kind, lambda: Command(argv, root, adapt=lambda users: users | {FOR_A_PLAN: "1"})
    )


def _after_opening(this_round: Round, kind: str, ending: Ending) -> None:
    """Note the agent that a job has opened. If there is none, a step tries its next choice or loses an attempt."""
    plan, assigner = this_round.plan, this_round.assigner
    try:
        opened = json.loads(ending.output)
    except ValueError:
        opened = {}
    instance = opened.get("instance")
    if instance and instance not in plan.header.agents:
        this_round.journal.commit(decisions.opened(plan, instance))
    this_round.jobs.remove(OPENING + kind)  # before a failure is counted, so that a crash cannot count it twice
    if instance:
        return
    for step in plan.steps.values():
        is_ready = step.status is StepStatus.PENDING and not plan.unmet(step)
        if is_ready and assigner.find(step, this_round.queues, this_round.snapshot) == Shortage(to_open=kind):
            if assigner.has_another(step, kind, this_round.snapshot):
                this_round.journal.commit(Change(PlanEvent.PLAN_WAITING, header=decisions.passing_over(plan, kind)))
            else:
                this_round.journal.commit(decisions.not_started(plan, step, opened.get("error", ending.problem)))
            return
