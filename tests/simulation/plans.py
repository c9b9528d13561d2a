"""Holds each plan's journal to the promise that complete means that the work is there."""

from dataclasses import dataclass, field

from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.step import Stage, StepStatus

_PROMISE = "Complete means that the work is there"


@dataclass
class _Step:
    written: dict  # as the plan's file has it
    attempt: str = ""  # its latest message
    reviews: set[str] = field(default_factory=set)  # the messages that ask for one, of that attempt
    has_passed: bool = False  # that attempt's check
    is_complete: bool = False


class Plans:
    def __init__(self, promises):
        self._promises, self._require = promises, promises.require
        self._steps = {}  # by id, which no two plans share
        self._journals = {}  # by id, of the plans that go on by themselves

    @property
    def running(self):
        return list(self._journals)

    def are_written(self, steps):
        self._steps |= {step["id"]: _Step(step) for step in steps}

    def command_is_run(self, command):
        step = self._steps.get(command.removeprefix("check "))
        is_a_check = step and command == step.written.get("check")
        self._require(is_a_check, "A file never becomes a command", f"{command!r} is no plan's check")

    def check_passes(self, command):
        self._steps[command.removeprefix("check ")].has_passed = True

    def journal_changes(self, host, plan_id):
        journal = self._journals.setdefault(plan_id, Journal(host.workspace, plan_id))
        plan = journal.read()
        for step in plan.steps.values():
            if step.reviewed_step:
                self._steps[step.reviewed_step].reviews.add(step.message_id)
            elif step.id in self._steps:
                self._follow(host, step, self._steps[step.id])
        stages = {plan.steps[name].stage for name in plan.running}
        waits_for_a_person = stages and stages <= {Stage.UNDECIDED, Stage.UNAPPROVED} and not plan.ready
        if plan.header.ended or (waits_for_a_person and not plan.retrying):
            del self._journals[plan_id]

    def _follow(self, host, step, known):
        if step.message_id != known.attempt:
            self._begins(host, step, known)
        is_complete = step.status is StepStatus.COMPLETED
        self._require(is_complete or not known.is_complete, _PROMISE, f"{step.id} is no longer complete")
        if is_complete and not known.is_complete:
            self._completes(step, known)

    def _begins(self, host, step, known):
        earlier = host.messages.get(known.attempt)
        self._require(not (earlier and earlier.is_open), "Nothing goes twice", f"{step.id} has two open attempts")
        is_ready = all(self._steps[name].is_complete for name in known.written["dependencies"])
        self._require(is_ready, _PROMISE, f"{step.id} began before the steps that it depends on were complete")
        known.attempt, known.reviews, known.has_passed = step.message_id, set(), False

    def _completes(self, step, known):
        known.is_complete, said_done = True, self._promises.said_done
        self._promises.counts["plan steps completed"] += 1
        if "check" in known.written:
            self._require(known.has_passed, _PROMISE, f"{step.id} is complete, and its check has not passed")
        else:
            self._require(said_done(known.attempt), _PROMISE, f"{step.id} is complete, and its agent said no DONE")
        if "review" in known.written:
            self._require(any(map(said_done, known.reviews)), _PROMISE, f"{step.id} is complete, and not approved")
