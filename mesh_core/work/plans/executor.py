"""Carries one plan forward, as far as it can go without waiting.

- A decision is in the journal before anything is done about it, and doing it again is harmless: an attempt's
  message id also names its jobs. So a crash at any point runs no step twice.
- Only timing is kept in memory, on a clock that stops while the machine sleeps. A crash can only lengthen a wait.
- Checks and reviewers come from the state folder, never from the plan's journal or the bus.
"""

import math
from functools import partial

from mesh_core.base import clock
from mesh_core.base.errors import MeshError
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, outbox
from mesh_core.mail.message import ID
from mesh_core.mail.queues import Queues
from mesh_core.mail.writer import BusWriter
from mesh_core.work.events import PlanEvent
from mesh_core.work.plans import conflicts, decisions, fresh_steps, replans, reviews, stages
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.attempts import Attempts
from mesh_core.work.plans.hand_out import HandOut
from mesh_core.work.plans.jobs import PlanJobs
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.notices import PlanNotices
from mesh_core.work.plans.plan import Change, Phase, Plan
from mesh_core.work.plans.round import Round
from mesh_core.work.plans.shared_tree import SharedTree
from mesh_core.work.plans.step import FINAL, REPLAN, Stage, Step


class Executor:
    def __init__(self, journal: Journal, queues: Queues, writer: BusWriter) -> None:
        self.journal, self._queues, self._writer = journal, queues, writer
        self._jobs, self._shared_tree = PlanJobs(journal), SharedTree(journal)
        self._attempts, self._hand_out = Attempts(), HandOut()

    @property
    def plan(self) -> Plan:
        return self.journal.plan

    @property
    def is_moving(self) -> bool:
        """Whether the plan will go on with no word from an agent or a person."""
        replan = self.plan.steps.get(REPLAN)
        has_an_answer_to_read = replan is not None and replan.stage is Stage.CHECKING
        is_working = has_an_answer_to_read or self._jobs.any_left or self._shared_tree.is_busy
        return is_working or self.look_at() < math.inf or self.journal.has_news()

    def look_at(self) -> float:
        """When the fleet should next be looked at for this plan's sake, on the monotonic clock."""
        return 0.0 if self._shared_tree.has_a_new_start else self._hand_out.look_at(self.plan)

    def advance(self, assigner: Assigner, snapshot: FleetSnapshot, is_survey: bool) -> bool:
        """False once the plan needs nothing more. Raises BlockingIOError while a command is changing it."""
        with self.journal.locked(wait=False) as plan:
            if plan is not assigner.plan:  # its file has just been replaced
                return True
            tell = PlanNotices(plan, self._queues.store, self._writer, snapshot)
            this_round = Round(
                self.journal, assigner, snapshot, self._queues, self._writer, tell, self._jobs, self._shared_tree
            )
            if plan.why_held and not plan.is_at_rest:
                if plan.lost_checks:
                    tell.to_person(f"unsealed {plan.revision} {self.journal.workspace.root}", lambda: plan.lost_checks)
                self.journal.retire()
                return False
            self._attempts.begin_round(plan)
            self._follow_all(this_round)
            if is_survey:
                with self._shared_tree.handing_out():
                    self._hand_out.run(this_round, partial(self._follow, this_round))
            self._jobs.sweep()
            self._shared_tree.sweep()
            is_finished = plan.is_at_rest and not self._jobs.any_left and self._finish(this_round)
            return not is_finished

    def _follow_all(self, this_round: Round) -> None:
        plan = self.plan
        reviews_first = sorted(plan.running_steps(), key=lambda step: not step.is_review)  # so a verdict counts at once
        for step in reviews_first:
            self._follow(this_round, step.id)
        if needless := reviews.no_longer_needed(plan):
            asked = (review.message_id for review in needless if review.id in plan.running)
            self._writer.record(*(events.cancelled(message, "its step is no longer under review") for message in asked))
            self.journal.commit(Change(PlanEvent.STEPS_TAKEN_BACK, dict.fromkeys(review.id for review in needless)))
        if change := conflicts.left_to_a_person(plan):
            self.journal.commit(change)
        if change := replans.due(plan):
            self.journal.commit(change)
        if plan.is_final_due and not plan.header.cancelled:
            self.journal.commit(decisions.final_begun(outbox.new_id()))
            self._follow(this_round, FINAL)

    def _follow(self, this_round: Round, name: str) -> None:
        while name in self.plan.running:
            step = self.plan.steps[name]
            try:
                change = self._next(this_round, step)
            except MeshError as error:
                change = decisions.attempt_failed(self.plan, step, str(error), retry=name != FINAL)
            if not change:
                return
            self.journal.commit(change)
            if step.fresh and change.event is PlanEvent.STEP_COMPLETED:
                fresh_steps.forget(self.journal.private, step)
            if self.plan.steps.get(name) == step:
                return  # the journal has refused it

    def _next(self, this_round: Round, step: Step) -> Change | None:
        if not ID.fullmatch(step.message_id):
            raise MeshError("its record was edited or damaged")
        if step.stage in (Stage.WORKING, Stage.UNDECIDED) and step.id != FINAL:
            return self._attempts.follow(this_round, step)
        return stages.follow(this_round, step)

    def _finish(self, this_round: Round) -> bool:
        """Tell the starter of the end, and retire the plan. False until that notice has been admitted."""
        if not self.plan.header.ended and self.plan.phase is not Phase.PLAN:
            notice = this_round.tell.of_the_end()
            if this_round.store.get(notice).is_unadmitted:
                return False  # so that whoever sees the end can mark its notice as read
            self.journal.commit(
                Change(PlanEvent.PLAN_ENDED, header={"ended": clock.stamp(), "notice": notice, "waiting": {}})
            )
        if self.plan.phase is Phase.COMPLETE:
            self._shared_tree.clear_away()
        self.journal.retire()
        return True
