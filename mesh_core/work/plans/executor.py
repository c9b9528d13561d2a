"""Carries one plan forward, as far as it can go without waiting.

- A decision is in the journal before anything is done about it, and doing it again is harmless: an attempt's
  message id also names its jobs. So a crash at any point runs no step twice.
- Only timing is kept in memory, on a clock that stops while the machine sleeps. A crash can only lengthen a wait.
- Checks come from the plan's trusted commands, never from its journal or the bus.
"""

import json
import math
import time
from dataclasses import dataclass

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.base.installation import own_command
from mesh_core.fleet import environment, participation
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail import events, notes, outbox, person
from mesh_core.mail.endpoint import EndpointKind
from mesh_core.mail.message import ID, QUEUED, Message, MessageStatus
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import decisions, fresh_steps, prompts, trusted_commands
from mesh_core.work.plans.assign import Assignee, Assigner, Shortage
from mesh_core.work.plans.jobs import OPENING, Command, Ending, PlanJobs
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.notices import PlanNotices
from mesh_core.work.plans.plan import REPLAN, Change, Phase, Plan, Stage, Step, StepStatus


@dataclass(frozen=True)
class _Round:
    assigner: Assigner
    snapshot: FleetSnapshot
    tell: PlanNotices


class Executor:
    def __init__(self, journal: Journal, queues: Queues, writer: BusWriter) -> None:
        self.journal, self._queues, self._store, self._writer = journal, queues, queues.store, writer
        self._jobs = PlanJobs(journal)
        self._worked: dict[str, float] = {}  # by message: for how long its agent has had it
        self._paused: dict[tuple[str, int], float] = {}  # by step and attempt: when its back-off ends
        self._surveyed = time.monotonic()
        self._opened: set[str] = set()  # the jobs that opened an agent, and have been seen to end
        self._offered = -1  # the revision at which steps were last offered to agents

    @property
    def plan(self) -> Plan:
        return self.journal.plan

    @property
    def is_moving(self) -> bool:
        planner = self.plan.steps.get(REPLAN)
        has_an_answer_to_read = planner is not None and planner.stage is Stage.CHECKING
        return has_an_answer_to_read or self._jobs.any_left or self.look_at() < math.inf or self.journal.has_news()

    def look_at(self) -> float:
        has_steps_to_offer = self._offered != self.plan.revision and (self.plan.ready or self.plan.retrying)
        if self._opened or has_steps_to_offer:
            return 0.0
        return min((at for at in self._paused.values() if at > self._surveyed), default=math.inf)

    def advance(self, assigner: Assigner, snapshot: FleetSnapshot, is_survey: bool) -> bool:
        """False once the plan needs nothing more. Raises BlockingIOError while a command is changing it."""
        with self.journal.locked(wait=False) as plan:
            if plan is not assigner.plan:  # its file has just been replaced
                return True
            this = _Round(assigner, snapshot, PlanNotices(plan, self._store, self._writer, snapshot))
            if plan.held and not plan.is_at_rest:
                if plan.lost_checks:
                    key = f"unsealed {plan.revision} {self.journal.workspace.root}"
                    this.tell.to_person(key, lambda: plan.lost_checks)
                self.journal.retire()
                return False
            attempts = (plan.steps[name].message_id for name in plan.running)
            self._worked = {attempt: self._worked.get(attempt, 0.0) for attempt in attempts}
            elapsed = max(snapshot.now.awake - self._surveyed, 0.0) if is_survey else 0.0
            for name in list(plan.running):
                self._follow(this, name, elapsed)
            if change := decisions.replan_due(plan):
                self.journal.commit(change)
            if is_survey:
                self._hand_out(this)
                self._surveyed = snapshot.now.awake
            self._jobs.sweep()
            is_finished = plan.is_at_rest and not self._jobs.any_left and self._finish(this)
            return not is_finished

    def _follow(self, this: _Round, name: str, elapsed: float = 0.0) -> None:
        while name in self.plan.running:
            step = self.plan.steps[name]
            try:
                change = self._next(this, step, elapsed)
            except MeshError as error:
                change = decisions.attempt_failed(self.plan, step, str(error))
            if not change:
                return
            self.journal.commit(change)
            if step.fresh and change.event is PlanEvent.STEP_COMPLETED:
                fresh_steps.unseal(self.journal.private, step)
            if self.plan.steps.get(name) == step:
                return  # the journal has refused it

    def _next(self, this: _Round, step: Step, elapsed: float) -> Change | None:
        if not ID.fullmatch(step.message_id):
            raise MeshError("its record was edited or damaged")
        if step.stage in (Stage.WORKING, Stage.UNDECIDED):
            return self._after_message(this, step, elapsed)
        if step.stage is not Stage.PREPARING and not self._has_earned_its_stage(step):
            return decisions.moved_on(step, Stage.WORKING)
        if step.id == REPLAN:
            return self._after_planner(this, step)
        if step.stage is Stage.CHECKING:
            return self._after_check(this, step)
        if not this.assigner.has_worktrees:
            return decisions.moved_on(step, Stage.WORKING)
        return self._after_git(this, step)

    def _has_earned_its_stage(self, step: Step) -> bool:
        """The journal may have been edited, and a FAIL may have followed the reply that began the check."""
        message = self._store.find(step.message_id)
        if not message or message.status is not MessageStatus.COMPLETED:
            return False
        needs_a_pass = step.stage is Stage.SAVING and step.id in self.plan.trusted.checks
        return not needs_a_pass or trusted_commands.has_passed(self.journal.private, step)

    def _after_message(self, this: _Round, step: Step, elapsed: float) -> Change | None:
        plan, store = self.plan, self._store
        if not (message := self._queues.get(step.message_id) or store.find(step.message_id)):
            return self._post(this, step)
        if reason := self._given_up(step, message, elapsed, this.snapshot):
            # On the bus, so that it is the bus that decides a race with a late answer.
            self._writer.record(events.failed(message.id, reason))
            message = store.get(message.id)
        elif message.hold is Hold.STOPPED:  # it may be the starter that was stopped
            this.tell.to_person(f"{message.id} {message.hold}", lambda: f"step {step.id} waits: {message.reason}")
        elif message.hold.is_stalled:
            this.tell.to_starter(f"{message.id} {message.hold}", f"step {step.id} waits: {message.reason}")
        limit_pause = this.snapshot.fleet.settings.limit_retry_seconds
        change = decisions.after_message(plan, step, message, store.find(message.reply), limit_pause)
        if change and change.event is PlanEvent.STEP_LIMITED:
            this.tell.to_starter(f"{step.id} limited", f"step {step.id} waits: {step.assignee} is at a usage limit.")
        if step.stage is Stage.UNDECIDED and not change:
            waits = f"step {step.id} waits, since {prompts.how_to_decide(plan, step)}"
            this.tell.to_person(f"{message.id} undecided", lambda: f"{waits}\n{prompts.answer(store, step)}")
        return change

    def _post(self, this: _Round, step: Step) -> Change | None:
        """Send an attempt's message, or fail a fresh step that no retry could help."""
        workspace, private = self.journal.workspace, self.journal.private
        is_only_choice = step.fresh and this.assigner.is_only_choice(step, this.snapshot)
        has_a_persons_word = is_only_choice and fresh_steps.is_sealed(private, step)
        if is_only_choice and (why := self._why_not_fresh(step, has_a_persons_word, this.snapshot)):
            return decisions.attempt_failed(self.plan, step, why, retry=False)
        trusted_commands.forget_pass(private, step)
        posted = prompts.compose(self._store, self.plan, step, this.assigner.setting(step))
        if has_a_persons_word:
            person.leave_mark(workspace, step.message_id)
        self._writer.record(posted)
        # The journal gives the id away, so another message may have taken it just before.
        if has_a_persons_word and self._store.get(step.message_id).to_instance != step.instance:
            person.marks(workspace).remove(step.message_id)
        this.assigner.note_posted(step)
        return None

    def _why_not_fresh(self, step: Step, has_a_persons_word: bool, snapshot: FleetSnapshot) -> str:
        header, agent = self.plan.header, snapshot.agent(step.instance)
        if step.instance == header.starter and self._queues.is_open(header.parent):  # each would wait for the other
            return fresh_steps.why_not_its_starter(step, header.parent)
        if agent and participation.has_a_person(agent) and not has_a_persons_word:
            return fresh_steps.why_not_sealed(self.plan, step)
        return ""

    def _given_up(self, step: Step, message: Message, elapsed: float, snapshot: FleetSnapshot) -> str:
        """Why an attempt that is still open should be waited for no longer, or nothing."""
        if message.status is MessageStatus.UNCONFIRMED:  # it may have been taken, so it is given time to be answered
            if _will_not_answer(message, snapshot):
                return message.reason
        elif not message.awaits_reply:
            return ""
        if message.unanswered:
            return message.reason
        waits_for_others = message.hold.is_stalled or self._store.open_questions(message)
        if message.status not in QUEUED and not waits_for_others:
            self._worked[message.id] = self._worked.get(message.id, 0.0) + elapsed
        limit = self._time_limit(step)
        return f"it timed out after {limit:g} s" if self._worked.get(message.id, 0.0) > limit else ""

    def _time_limit(self, step: Step) -> float:
        return step.timeout_seconds or self.plan.header.timeout_seconds

    def _after_planner(self, this: _Round, step: Step) -> Change | None:
        if not environment.is_ready(self.journal.workspace):  # a new step's runtime is looked for on its PATH
            return None
        answer, most = notes.text(self.journal.workspace, step.reply), this.snapshot.fleet.settings.limits.plan_steps
        return decisions.replanned(
            self.plan, answer, lambda to: this.assigner.wrong_with(to, this.snapshot.present), most
        )

    def _after_check(self, this: _Round, step: Step) -> Change | None:
        if check := self.plan.trusted.checks.get(step.id):
            argv = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" 2>&1', "sh", check]
            # Named for the step too, or an edited message id could lend it another step's result.
            name = f"{step.message_id}-check-{outbox.derived_id(step.id)}"
            ending = self._jobs.run(name, lambda: Command(argv, this.assigner.folder(step), self._time_limit(step)))
            if not ending:
                return None
            if ending.problem:
                return decisions.attempt_failed(self.plan, step, f"its check failed: {ending.problem}", ending.output)
            trusted_commands.record_pass(self.journal.private, step)
        return decisions.moved_on(step, Stage.SAVING) if this.assigner.has_worktrees else decisions.completed(step)

    def _after_git(self, this: _Round, step: Step) -> Change | None:
        """A worktree is being prepared for a step, or its work saved."""
        name, root = f"{step.message_id}-{step.stage}", self.journal.workspace.root
        if not (ending := self._jobs.run(name, lambda: Command(this.assigner.git_command(step, step.stage), root))):
            return None
        if ending.problem:
            return decisions.attempt_failed(self.plan, step, ending.output or f"{step.stage} failed: {ending.problem}")
        if step.stage is Stage.SAVING:
            return decisions.completed(step, commit=ending.output)
        if set_aside := ending.output:
            this.tell.to_starter(set_aside, set_aside)
        return decisions.moved_on(step, Stage.WORKING)

    def _hand_out(self, this: _Round) -> None:
        plan = self.plan
        self._collect_agents(this)
        shortages = self._offer_retries(this) | self._offer_ready_steps(this)
        for tool in {shortage.to_open for shortage in shortages.values()} - {""}:
            if OPENING + tool not in self._jobs.names():
                self._open(tool, this.snapshot)
        troubles = {to: shortage.trouble for to, shortage in shortages.items() if shortage.trouble}
        if troubles != plan.header.waiting:
            for trouble in troubles.values():
                this.tell.to_starter(trouble, f"it waits, since {trouble}")
            self.journal.commit(Change(PlanEvent.PLAN_WAITING, header={"waiting": troubles}))
        is_every_retry_timed = all((name, plan.steps[name].attempts) in self._paused for name in plan.retrying)
        if is_every_retry_timed:
            self._offered = plan.revision

    def _offer_retries(self, this: _Round) -> dict[str, Shortage]:
        now, shortages = this.snapshot.now.awake, {}
        retrying = {(name, self.plan.steps[name].attempts): self.plan.steps[name] for name in self.plan.retrying}
        self._paused = {attempt: self._paused.get(attempt, now + step.pause) for attempt, step in retrying.items()}
        for attempt, step in retrying.items():
            if self._paused[attempt] <= now and (shortage := self._offer(this, step)):
                shortages[step.to] = shortage
        return shortages

    def _offer_ready_steps(self, this: _Round) -> dict[str, Shortage]:
        """Of the steps with one `to`, none is offered after the first that nobody takes.

        Fewer agents can take a fresh step, so it holds up only other fresh ones.
        """
        shortages = dict[str, Shortage]()
        for to in list(self.plan.ready):
            while first := self._first_ready(to, may_be_fresh=to not in shortages):
                if shortage := self._offer(this, first):
                    shortages.setdefault(to, shortage)
                    if not first.fresh:
                        break
        return shortages

    def _first_ready(self, to: str, may_be_fresh: bool) -> Step | None:
        ready = (self.plan.steps[name] for name in self.plan.ready.get(to, ()))
        return next((step for step in ready if may_be_fresh or not step.fresh), None)

    def _offer(self, this: _Round, step: Step) -> Shortage | None:
        found = this.assigner.find(step, self._queues, this.snapshot)
        if not isinstance(found, Assignee):
            return found
        stage = Stage.PREPARING if this.assigner.has_worktrees and step.id != REPLAN else Stage.WORKING
        taken = decisions.taken(step, outbox.new_id(), stage, found.name, found.instance, found.server, claimed=False)
        self.journal.commit(taken)
        self._follow(this, step.id)
        return None

    def _open(self, tool: str, snapshot: FleetSnapshot) -> Ending | None:
        root, socket = self.journal.workspace.root, snapshot.fleet.tmux.socket
        argv = own_command("open", "--new", "--json", "--workspace", root, "--socket", socket, tool)
        return self._jobs.run(OPENING + tool, lambda: Command(argv, root))

    def _collect_agents(self, this: _Round) -> None:
        openings = [name for name in self._jobs.names() if name.startswith(OPENING)]
        self._opened &= set(openings)
        for name in openings:
            tool = name.removeprefix(OPENING)
            if not (ending := self._open(tool, this.snapshot)):
                continue
            if name in self._opened:
                self._opened.remove(name)
                self._take_agent(this, tool, ending)
            else:
                self._opened.add(name)  # this round's snapshot may be older than its agent

    def _take_agent(self, this: _Round, tool: str, ending: Ending) -> None:
        """An agent that could not be opened costs an attempt, unless it is there and waits for a person."""
        plan = self.plan
        try:
            opened = json.loads(ending.output)
        except ValueError:
            opened = {}
        instance = opened.get("instance")
        if instance and instance not in plan.header.agents:
            self.journal.commit(decisions.opened(plan, instance))
        self._jobs.remove(OPENING + tool)  # before a failure is counted, so that a crash cannot count it twice
        if instance:
            return
        for step in plan.steps.values():
            is_ready = step.status is StepStatus.PENDING and not plan.unmet(step)
            if is_ready and this.assigner.find(step, self._queues, this.snapshot) == Shortage(to_open=tool):
                self.journal.commit(decisions.not_started(plan, step, opened.get("error", ending.problem)))
                return

    def _finish(self, this: _Round) -> bool:
        if not self.plan.header.ended and self.plan.phase is not Phase.PLAN:
            notice = this.tell.of_the_end()
            if self._store.get(notice).is_unadmitted:
                return False  # so that whoever sees the end can mark its notice as read
            self.journal.commit(
                Change(PlanEvent.PLAN_ENDED, header={"ended": clock.stamp(), "notice": notice, "waiting": {}})
            )
        self.journal.retire()
        return True


def _will_not_answer(unconfirmed: Message, snapshot: FleetSnapshot) -> bool:
    agent = snapshot.agent(unconfirmed.to_instance)
    patience = 2 * snapshot.fleet.settings.remind_seconds
    if agent and agent.state is State.IDLE and snapshot.steady(agent) > patience:
        return True
    is_for_an_agent = unconfirmed.receiver.kind is EndpointKind.AGENT
    return is_for_an_agent and snapshot.is_dead(unconfirmed.to_instance, unconfirmed.server)
