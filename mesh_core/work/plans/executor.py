"""Carries one plan forward, as far as it can go without waiting.

- A decision is in the journal before anything is done about it, and doing it again is harmless: an attempt's
  message id also names its jobs. So a crash at any point runs no step twice.
- Only timing is kept in memory, on a clock that stops while the machine sleeps. A crash can only lengthen a wait.
- Checks come from the plan's seal, never from its journal or the bus.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.base.installation import own_command
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.base.jobs.runner import JobSpec
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.states import State
from mesh_core.mail import events, notes, outbox, waiting
from mesh_core.mail import message as mail
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import Message
from mesh_core.work.plans import decisions, prompts, trusted_commands
from mesh_core.work.plans.assign import Assignee, Assigner, Shortage
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import REPLAN, Change, Phase, Plan, Stage, Step, StepStatus

_SHOWN_OUTPUT = 8000
_JOB_SECONDS = 600.0
_OPENING = "open-"  # with a runtime, names the run that opens an agent


@dataclass(frozen=True)
class _Ending:
    problem: str
    output: str


class Executor:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._runs = journal.private / "runs"
        self._wanted: set[str] = set()  # the runs that this round has asked after
        self._worked: dict[str, float] = {}  # by message: for how long its agent has had it
        self._paused: dict[tuple[str, int], float] = {}  # by step and attempt: when its back-off ends
        self._attended = time.monotonic()
        self._opened: set[str] = set()  # the runs that have been seen to end
        self._offered = -1  # the revision at which steps were last offered to agents
        self.has_runs = False

    @property
    def plan(self) -> Plan:
        return self.journal.plan

    def look_at(self) -> float:
        if self._opened or (self._offered != self.plan.revision and (self.plan.ready or self.plan.retrying)):
            return 0.0
        return min((at for at in self._paused.values() if at > self._attended), default=float("inf"))

    def attend(self, desk: Desk, assigner: Assigner, fresh: bool) -> bool:
        """Steps are handed out only if the view is `fresh`. False once the plan needs nothing more."""
        with self.journal.locked(wait=False) as plan:
            now, self._wanted = time.monotonic(), set()
            if plan is not assigner.plan:  # its file has just been replaced
                return True
            if plan.held and not plan.is_at_rest:
                if plan.lost_checks:
                    self._tell_person(desk, f"unsealed {plan.revision} {desk.fleet.workspace.root}", plan.lost_checks)
                self.journal.retire()
                return False
            self._worked = {
                plan.steps[n].message_id: self._worked.get(plan.steps[n].message_id, 0.0) for n in plan.running
            }
            for name in list(plan.running):
                self._follow(desk, assigner, name, now - self._attended if fresh else 0.0)
            if change := decisions.replan_due(plan):
                self.journal.commit(change)
            if fresh:
                self._hand_out(desk, assigner, now)
                self._attended = now
            self._sweep_runs()
            return not (plan.is_at_rest and not self.has_runs and self._finish(desk))

    def _follow(self, desk: Desk, assigner: Assigner, name: str, elapsed: float = 0.0) -> None:
        while name in self.plan.running:
            step = self.plan.steps[name]
            try:
                change = self._next(desk, assigner, step, elapsed)
            except MeshError as error:
                change = decisions.attempt_failed(self.plan, step, str(error))
            if not change:
                return
            self.journal.commit(change)
            if self.plan.steps.get(name) == step:
                return  # the journal has refused it

    def _next(self, desk: Desk, assigner: Assigner, step: Step, elapsed: float) -> Change | None:
        plan = self.plan
        if not mail.ID.fullmatch(step.message_id):
            raise MeshError("its record was edited or damaged")
        if step.stage in (Stage.WORKING, Stage.UNDECIDED):
            return self._after_message(desk, assigner, step, elapsed)
        if step.stage is not Stage.PREPARING and not self._has_earned_its_stage(desk, step):
            return decisions.moved_on(step, Stage.WORKING)
        if step.id == REPLAN:
            answer, most = notes.text(desk.fleet.workspace, step.reply), desk.fleet.settings.limits.plan_steps
            return decisions.replanned(plan, answer, lambda to: assigner.wrong_with(to, desk.present), most)
        if step.stage is Stage.CHECKING:
            return self._after_check(desk, assigner, step)
        if not assigner.has_worktrees:
            return decisions.moved_on(step, Stage.WORKING)
        root = desk.fleet.workspace.root
        ending = self._run(
            desk, f"{step.message_id}-{step.stage}", lambda: (assigner.git_command(step, step.stage), root)
        )
        if not ending:
            return None
        if ending.problem:
            return decisions.attempt_failed(plan, step, ending.output or f"{step.stage} failed: {ending.problem}")
        if step.stage is Stage.SAVING:
            return decisions.completed(step, ending.output)
        if ending.output:
            self._tell(desk, ending.output, ending.output)
        return decisions.moved_on(step, Stage.WORKING)

    def _has_earned_its_stage(self, desk: Desk, step: Step) -> bool:
        """The journal may have been edited, and a FAIL may have followed the reply that began the check."""
        message = desk.store.find(step.message_id)
        if not message or message.status is not mail.MessageStatus.COMPLETED:
            return False
        needs_a_pass = step.stage is Stage.SAVING and step.id in self.plan.trusted.checks
        return not needs_a_pass or trusted_commands.has_passed(self.journal.private, step)

    def _after_message(self, desk: Desk, assigner: Assigner, step: Step, elapsed: float) -> Change | None:
        if not (message := desk.queues.get(step.message_id) or desk.store.find(step.message_id)):
            trusted_commands.forget_pass(self.journal.private, step)
            desk.record(prompts.compose(desk.store, self.plan, step, assigner.setting(step)))
            assigner.note_posted(step)
            return None
        if reason := self._given_up(desk, step, message, elapsed):
            # On the bus, so that it is the bus that decides a race with a late answer.
            desk.record(events.failed(message.id, reason))
            message = desk.store.get(message.id)
        elif waiting.is_stalled(message):
            self._tell(desk, f"{message.id} {message.hold}", f"step {step.id} waits: {message.reason}")
        reply, pause = desk.store.find(message.reply), desk.fleet.settings.limit_retry_seconds
        change = decisions.after_message(self.plan, step, message, reply, pause)
        if change and change.event == "step-limited":
            self._tell(desk, f"{step.id} limited", f"step {step.id} waits: {step.assignee} is at a usage limit.")
        if step.stage is Stage.UNDECIDED and not change:
            waits = f"step {step.id} waits, since {prompts.how_to_decide(self.plan, step)}"
            self._tell_person(desk, f"{message.id} undecided", f"{waits}\n{prompts.answer(desk.store, step)}")
        return change

    def _given_up(self, desk: Desk, step: Step, message: Message, elapsed: float) -> str:
        """Why an attempt that is still open should be waited for no longer, or nothing."""
        if (
            message.status is mail.MessageStatus.UNCONFIRMED
        ):  # it may have been taken, so it is given time to be answered
            agent = desk.view and desk.view.instance(message.to_instance)
            idle = agent and agent.state is State.IDLE and desk.steady(agent) > 2 * desk.fleet.settings.remind_seconds
            if idle or desk.is_dead(message.to_instance, message.server):
                return message.reason
        elif not message.awaits_reply:
            return ""
        if message.unanswered:
            return message.reason
        waits_for_others = waiting.is_stalled(message) or desk.store.open_questions(message)
        if message.status not in mail.QUEUED and not waits_for_others:
            self._worked[step.message_id] = self._worked.get(step.message_id, 0.0) + elapsed
        limit = step.timeout_seconds or self.plan.header.timeout_seconds
        return f"it timed out after {limit:g} s" if self._worked.get(step.message_id, 0.0) > limit else ""

    def _after_check(self, desk: Desk, assigner: Assigner, step: Step) -> Change | None:
        if check := self.plan.trusted.checks.get(step.id):
            argv = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" 2>&1', "sh", check]
            seconds = step.timeout_seconds or self.plan.header.timeout_seconds
            # Named for the step too, or an edited message id could lend it another step's result.
            name = f"{step.message_id}-check-{outbox.derived_id(step.id)}"
            if not (ending := self._run(desk, name, lambda: (argv, assigner.folder(step)), seconds)):
                return None
            if ending.problem:
                return decisions.attempt_failed(self.plan, step, f"its check failed: {ending.problem}", ending.output)
            trusted_commands.record_pass(self.journal.private, step)
        return decisions.moved_on(step, Stage.SAVING) if assigner.has_worktrees else decisions.completed(step)

    def _run(
        self, desk: Desk, name: str, command: Callable[[], tuple[list[str], str]], seconds: float = _JOB_SECONDS
    ) -> _Ending | None:
        """Start a command in a folder unless it has been started. None until it ends."""
        run, workspace = Job(self._runs / name), desk.fleet.workspace
        self._wanted.add(name)
        if run.is_running():
            return None
        if (problem := run.problem()) is not None:
            self._wanted.remove(name)
            return _Ending(problem, run.tail(runner.OUTPUT, _SHOWN_OUTPUT))
        run.remove()  # if it was cut off, as by a reboot, that is no fault of the step's
        argv, folder = command()
        environment = user_environment(workspace) | ({"PATH": self.plan.trusted.path} if self.plan.trusted.path else {})
        run.start(JobSpec(argv, [], folder, workspace.root, seconds), environment)
        return None

    def _sweep_runs(self) -> None:
        self.has_runs = False
        for name in self._runs.names():
            run, opening = Job(self._runs / name), name.startswith(_OPENING)
            if name in self._wanted or (opening and not self.plan.is_at_rest):
                self.has_runs = True
            elif not run.is_running():
                run.remove()
            elif not opening:  # an agent that is starting is left to start
                run.stop()
                self.has_runs = True

    def _hand_out(self, desk: Desk, assigner: Assigner, now: float) -> None:
        plan, short = self.plan, dict[str, Shortage]()
        self._opened &= set(self._runs.names())
        self._collect_agents(desk, assigner)
        retrying = [plan.steps[name] for name in plan.retrying]
        self._paused = {(s.id, s.attempts): self._paused.get((s.id, s.attempts), now + s.pause) for s in retrying}
        for step in retrying:
            if self._paused[step.id, step.attempts] <= now and (shortage := self._offer(desk, assigner, step)):
                short[step.to] = shortage
        for to in list(plan.ready):
            while to in plan.ready:
                if shortage := self._offer(desk, assigner, plan.steps[next(iter(plan.ready[to]))]):
                    short[to] = shortage
                    break
        for tool in {each.to_open for each in short.values()} - {""}:
            if _OPENING + tool not in self._runs.names():
                self._open(desk, tool)
        if (troubles := {to: each.trouble for to, each in short.items() if each.trouble}) != plan.header.waiting:
            for trouble in troubles.values():
                self._tell(desk, trouble, f"it waits, since {trouble}")
            self.journal.commit(Change("plan-waiting", header={"waiting": troubles}))
        if all((name, plan.steps[name].attempts) in self._paused for name in plan.retrying):
            self._offered = plan.revision

    def _offer(self, desk: Desk, assigner: Assigner, step: Step) -> Shortage | None:
        if not isinstance(found := assigner.find(desk, step), Assignee):
            return found
        stage = Stage.PREPARING if assigner.has_worktrees and step.id != REPLAN else Stage.WORKING
        taken = decisions.taken(step, outbox.new_id(), stage, found.name, found.instance, found.server, False)
        self.journal.commit(taken)
        self._follow(desk, assigner, step.id)
        return None

    def _open(self, desk: Desk, tool: str) -> _Ending | None:
        fleet = desk.fleet
        argv = own_command(
            "open", "--new", "--json", "--workspace", fleet.workspace.root, "--socket", fleet.tmux.socket
        )
        return self._run(desk, _OPENING + tool, lambda: ([*argv, tool], fleet.workspace.root))

    def _collect_agents(self, desk: Desk, assigner: Assigner) -> None:
        """An agent that could not be opened costs an attempt, unless it is there and waits for a person."""
        plan = self.plan
        for name in (each for each in self._runs.names() if each.startswith(_OPENING)):
            tool = name.removeprefix(_OPENING)
            if not (ending := self._open(desk, tool)):
                continue
            if name not in self._opened:  # this round's view may be older than its agent
                self._opened.add(name)
                continue
            self._opened.remove(name)
            try:
                document = json.loads(ending.output)
            except ValueError:
                document = {}
            if (instance := document.get("instance")) and instance not in plan.header.agents:
                self.journal.commit(decisions.opened(plan, instance))
            Job(self._runs / name).remove()  # before a failure is counted, so that a crash cannot count it twice
            steps = (step for step in plan.steps.values() if step.status is StepStatus.PENDING and not plan.unmet(step))
            wanting = (step for step in steps if assigner.find(desk, step) == Shortage(to_open=tool))
            if not instance and (step := next(wanting, None)):
                self.journal.commit(decisions.not_started(plan, step, document.get("error", ending.problem)))

    def _tell(self, desk: Desk, key: str, text: str) -> None:
        self._tell_starter(desk, key, f"Plan {self.plan.header.name or self.plan.id}: {text}")

    def _tell_person(self, desk: Desk, key: str, text: str) -> None:
        """The operator, and the starter too if that is an agent."""
        plan, key = self.plan, f"{key} to a person"
        if desk.store.find(outbox.derived_id(f"{plan.owner} {key}")):
            return
        if desk.route_to(plan.header.starter):
            self._tell(desk, f"{key} and its starter", text)
        summary, _, body = f"Plan {plan.header.name or plan.id}: {text}".partition("\n")
        desk.send(f"{plan.owner} {key}", summary, body)

    def _tell_starter(self, desk: Desk, key: str, text: str) -> str:
        summary, _, body = text.partition("\n")
        return desk.send(f"{self.plan.owner} {key}", summary, body, **desk.route_to(self.plan.header.starter))

    def _finish(self, desk: Desk) -> bool:
        plan = self.plan
        if not plan.header.ended and plan.phase is not Phase.PLAN:
            notice = self._tell_starter(desk, f"ended {plan.revision}", prompts.outcome(plan))
            if any(each.id == notice for each in desk.queues.unadmitted()):
                return False  # so that whoever sees the end can mark its notice as read
            self.journal.commit(Change("plan-ended", header={"ended": clock.stamp(), "notice": notice, "waiting": {}}))
        self.journal.retire()
        return True
