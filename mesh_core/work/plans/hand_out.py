"""Offering a plan's ready steps to agents, and opening the agents that are lacking."""

import json
import math
import time
from collections.abc import Callable

from mesh_core.base.installation import own_command
from mesh_core.fleet.environment import FOR_A_PLAN
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import Endpoint
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, reviews
from mesh_core.work.plans.assign import Shortage
from mesh_core.work.plans.decisions import Assignee
from mesh_core.work.plans.jobs import OPENING, Command, Ending
from mesh_core.work.plans.plan import REPLAN, Change, Plan, Stage, Step, StepStatus
from mesh_core.work.plans.round import Round

Follow = Callable[[str], None]  # takes a step that has just been given to an agent as far as it can go


class HandOut:
    def __init__(self) -> None:
        self._surveyed = time.monotonic()
        self._paused: dict[tuple[str, int, float], float] = {}  # by `_pause_of`: when it ends
        self._opened: set[str] = set()  # the jobs that opened an agent, and have been seen to end
        self._offered = -1  # the revision at which steps were last offered to agents

    def look_at(self, plan: Plan) -> float:
        has_steps_to_offer = self._offered != plan.revision and (plan.ready or plan.retrying)
        if self._opened or has_steps_to_offer:
            return 0.0
        return min((at for at in self._paused.values() if at > self._surveyed), default=math.inf)

    def run(self, this: Round, follow: Follow) -> None:
        """Call this after a look at the whole fleet."""
        plan = this.plan
        self._collect_agents(this)
        shortages = self._offer_retries(this, follow) | _offer_ready_steps(this, follow)
        for tool in {shortage.to_open for shortage in shortages.values()} - {""}:
            if OPENING + tool not in this.jobs.names():
                _open(this, tool)
        troubles = {audience: shortage.trouble for audience, shortage in shortages.items() if shortage.trouble}
        if troubles != plan.header.waiting:
            for trouble in troubles.values():
                this.tell.to_starter(trouble, f"it waits, since {trouble}")
            this.journal.commit(Change(PlanEvent.PLAN_WAITING, header={"waiting": troubles}))
        if all(_pause_of(plan.steps[name]) in self._paused for name in plan.retrying):
            self._offered = plan.revision
        self._surveyed = this.snapshot.now.awake

    def _offer_retries(self, this: Round, follow: Follow) -> dict[str, Shortage]:
        now, shortages = this.snapshot.now.awake, {}
        retrying = {_pause_of(this.plan.steps[name]): this.plan.steps[name] for name in this.plan.retrying}
        self._paused = {pause: self._paused.get(pause, now + step.pause) for pause, step in retrying.items()}
        for pause, step in retrying.items():
            if self._paused[pause] <= now and (shortage := _offer(this, step, follow)):
                shortages[step.audience] = shortage
        return shortages

    def _collect_agents(self, this: Round) -> None:
        openings = [name for name in this.jobs.names() if name.startswith(OPENING)]
        self._opened &= set(openings)
        for name in openings:
            tool = name.removeprefix(OPENING)
            if not (ending := _open(this, tool)):
                continue
            if name in self._opened:
                self._opened.remove(name)
                _take_agent(this, tool, ending)
            else:
                self._opened.add(name)  # this round's snapshot may be older than its agent


def _pause_of(step: Step) -> tuple[str, int, float]:
    return step.id, step.attempts, step.pause


def _offer_ready_steps(this: Round, follow: Follow) -> dict[str, Shortage]:
    """Reviews go first. Of the steps with one audience, none is offered after the first that nobody takes.

    Fewer agents can take a step that is fresh or reviewed, so it holds up only others of its kind.
    """
    plan, shortages = this.plan, dict[str, Shortage]()
    for audience in sorted(plan.ready, key=lambda audience: not plan.steps[next(iter(plan.ready[audience]))].reviews):
        untaken: list[object] = []
        while first := _first_ready(plan, audience, untaken):
            if shortage := _offer(this, first, follow):
                shortages.setdefault(audience, shortage)
                untaken.append(_demands(plan, first))
                if not any(_demands(plan, first)):
                    break
    return shortages


def _demands(plan: Plan, step: Step) -> tuple[object, ...]:
    return step.fresh, plan.terms.reviews.get(step.id)


def _first_ready(plan: Plan, audience: str, untaken: list[object]) -> Step | None:
    ready = (plan.steps[name] for name in plan.ready.get(audience, ()))
    return next((step for step in ready if _demands(plan, step) not in untaken), None)


def _offer(this: Round, step: Step, follow: Follow) -> Shortage | None:
    found, has_worktrees = this.assigner.find(step, this.queues, this.snapshot), bool(this.assigner.worktrees)
    if not isinstance(found, Assignee):
        return found
    is_in_the_users_tree = not has_worktrees and not Endpoint.stored(found.name, found.instance).is_remote
    if is_in_the_users_tree and not this.shared_tree.note_start(step):
        return Shortage()
    stage = Stage.PREPARING if has_worktrees and step.id != REPLAN else Stage.WORKING
    message_id = outbox.new_id()
    if step.reviews:
        reviews.note_asked(this.journal, step, message_id, found.instance)
    this.journal.commit(decisions.taken(step, message_id, stage, found, claimed=False))
    follow(step.id)
    return None


def _open(this: Round, tool: str) -> Ending | None:
    root, socket = this.journal.workspace.root, this.snapshot.fleet.tmux.socket
    argv = own_command("open", "--new", "--json", "--workspace", root, "--socket", socket, tool)
    return this.jobs.run(OPENING + tool, lambda: Command(argv, root, adapt=lambda own: own | {FOR_A_PLAN: "1"}))


def _take_agent(this: Round, tool: str, ending: Ending) -> None:
    """An agent that could not be opened costs an attempt, unless it waits for a person or the step has another."""
    plan, assigner = this.plan, this.assigner
    try:
        opened = json.loads(ending.output)
    except ValueError:
        opened = {}
    instance = opened.get("instance")
    if instance and instance not in plan.header.agents:
        this.journal.commit(decisions.opened(plan, instance))
    this.jobs.remove(OPENING + tool)  # before a failure is counted, so that a crash cannot count it twice
    if instance:
        return
    for step in plan.steps.values():
        is_ready = step.status is StepStatus.PENDING and not plan.unmet(step)
        if is_ready and assigner.find(step, this.queues, this.snapshot) == Shortage(to_open=tool):
            if assigner.has_another(step, tool, this.snapshot):
                this.journal.commit(Change(PlanEvent.PLAN_WAITING, header=decisions.passing_over(plan, tool)))
            else:
                this.journal.commit(decisions.not_started(plan, step, opened.get("error", ending.problem)))
            return
