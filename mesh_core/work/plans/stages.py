"""What comes before and after a step's message: its worktree, its check, its commit and its review."""

from collections.abc import Callable

from mesh_core.fleet import environment
from mesh_core.mail import notes, outbox
from mesh_core.mail.message import MessageStatus
from mesh_core.work import changes
from mesh_core.work.plans import (
    conflicts,
    decisions,
    outcome_text,
    prompts,
    remote_check,
    remote_steps,
    remote_waits,
    replans,
    reviews,
    step_work,
    trusted_commands,
)
from mesh_core.work.plans.assign import Worktrees
from mesh_core.work.plans.hosted_checks import Check
from mesh_core.work.plans.jobs import Command, Ending, exited_with, shell_command
from mesh_core.work.plans.plan import FINAL, REPLAN, Change, Stage, Step
from mesh_core.work.plans.round import Round
from mesh_core.work.plans.trusted_commands import Gate


def follow(this: Round, step: Step) -> Change | None:
    """None while the step stays where it is."""
    worktrees = this.assigner.worktrees
    if step.id == FINAL:
        return _after_final(this, step)
    if step.stage is Stage.PREPARING:
        return _after_preparing(this, step, worktrees) if worktrees else decisions.moved_on(step, Stage.WORKING)
    if not _has_earned_its_stage(this, step):
        return decisions.moved_on(step, Stage.WORKING)
    if step.id == REPLAN:
        return _after_planner(this, step)
    if step.reviews:
        return decisions.completed(step) if not worktrees or _put_back(this, step, worktrees) else None
    if step.stage is Stage.CHECKING:
        return _after_check(this, step)
    if step.stage is Stage.SAVING:
        return _after_saving(this, step, worktrees) if worktrees else decisions.moved_on(step, Stage.WORKING)
    if step.stage is Stage.APPROVED and worktrees:
        return _complete(this, step) if _put_back(this, step, worktrees) else None
    if step.stage is Stage.APPROVED:
        return _after_approval_in_the_users_tree(this, step)
    return _under_review(this, step)


def _has_earned_its_stage(this: Round, step: Step) -> bool:
    """The journal may have been edited, and a FAIL may have followed the reply that began the check."""
    plan, private, message = this.plan, this.journal.private, this.store.find(step.message_id)
    if step.reviews:
        return bool(message and message.reply)  # what that is worth is judged when the verdicts are counted
    if not message or message.status is not MessageStatus.COMPLETED:
        return False
    if step.stage is Stage.CHECKING:
        return True
    if step.id in plan.checks and not trusted_commands.has_passed(private, step, Gate.CHECK):
        return False
    if step.stage is Stage.SAVING:
        return True
    is_saved = not this.assigner.worktrees or step_work.of_attempt(private, step) is not None
    is_approved = step.stage is not Stage.APPROVED or trusted_commands.has_passed(private, step, Gate.REVIEW)
    return step.id in plan.terms.reviews and is_saved and is_approved


def _after_planner(this: Round, step: Step) -> Change | None:
    workspace, fleet = this.journal.workspace, this.snapshot.fleet
    if not environment.is_ready(workspace):  # a new step's runtime is looked for on its PATH
        return None

    def wrong_with(to: str) -> str:
        return this.assigner.wrong_with(to, this.snapshot.present)

    answer = notes.text(workspace, step.reply)
    return replans.answered(this.plan, answer, wrong_with, fleet.settings.limits.plan_steps, fleet.kinds)


def _check(this: Round, step: Step) -> Ending | None:
    private = this.journal.private
    if step.id not in this.plan.checks or trusted_commands.has_passed(private, step, Gate.CHECK):
        return Ending("", "")
    ending = _run_check(this, step, "check")
    if ending and not ending.problem:
        trusted_commands.record_pass(private, step, Gate.CHECK)
    return ending


def _run_check(this: Round, step: Step, occasion: str) -> Ending | None:
    def command() -> Command:
        argv, seconds = shell_command(this.plan.checks[step.id]), this.plan.time_limit(step)
        if worktrees := this.assigner.worktrees:
            return worktrees.inside(step, argv, seconds)
        return Command(argv, this.journal.workspace.root, seconds)

    # Named for the step too, or an edited message id could lend it another step's result.
    name, plan = f"{step.message_id}-{occasion}-{outbox.derived_id(step.id)}", this.plan
    if step.id == FINAL or not (far := this.assigner.far_place(step, this.store)):
        return this.jobs.run(name, command)
    if why := remote_steps.why_not_checked_there(plan, step, far):
        return Ending(why, "", is_lasting=True)
    asked = Check(name, plan.checks[step.id], plan.time_limit(step), far.worker)
    task = remote_check.RemoteCheck(this.journal.workspace.root, plan.id, step.message_id, far.link.key, asked)
    ending = _run_or_wait(this, step, name, task.command)
    return ending and remote_check.as_it_ended_there(ending)


def _run_or_wait(this: Round, step: Step, name: str, command: Callable[[], Command]) -> Ending | None:
    """A job that may have to wait for a remote."""
    ending = this.jobs.run(name, command, again_after=exited_with(remote_waits.RUN_AGAIN))
    if not ending and (wait := remote_waits.of_attempt(this.journal.private, step.message_id)) and wait.is_stalled:
        this.tell.to_starter(f"{name} waits", f"{step.title} waits: {wait.reason}")
    return ending


def _after_check(this: Round, step: Step) -> Change | None:
    worktrees = this.assigner.worktrees
    if worktrees and step.id in this.plan.checks and step.id not in this.plan.terms.conflicts:
        if not (prepared := _git(this, step, worktrees)):
            return None
        if prepared.problem:
            return decisions.attempt_failed(this.plan, step, prepared.problem)
        this.jobs.keep(_git_job(step))  # or it would run again beside the check
    if not (ending := _check(this, step)):
        return None
    if ending.problem:
        problem = f"its check failed: {ending.problem}"
        return decisions.attempt_failed(this.plan, step, problem, ending.output, retry=not ending.is_lasting)
    if worktrees:
        return decisions.moved_on(step, Stage.SAVING)
    is_measured = this.assigner.far_place(step, this.store) or this.shared_tree.note_end(step)
    return _review_or_complete(this, step) if is_measured else None


def _git_job(step: Step) -> str:
    return f"{step.message_id}-{step.stage}"


def _git(this: Round, step: Step, worktrees: Worktrees) -> Ending | None:
    """The git work of a step's stage. What it has to say goes to the plan's starter."""
    ending = _run_or_wait(this, step, _git_job(step), lambda: worktrees.git_command(step))
    if ending and ending.problem:
        return Ending(ending.output or f"{step.stage} failed: {ending.problem}", "")
    if ending and ending.output and step.stage is not Stage.SAVING:
        this.tell.to_starter(ending.output, ending.output)
    return ending


def _after_preparing(this: Round, step: Step, worktrees: Worktrees) -> Change | None:
    if not (ending := _git(this, step, worktrees)):
        return None
    if ending.problem:
        return decisions.attempt_failed(this.plan, step, ending.problem)
    if conflict := step_work.conflict_met(this.journal.private, step):
        return conflicts.hand_to_an_agent(this.journal, this.store, conflict, step)
    if step.id in this.plan.terms.conflicts and step_work.of_attempt(this.journal.private, step):
        trusted_commands.record_pass(this.journal.private, step, Gate.CHECK)  # a person has settled it, on their branch
        return _complete(this, step)
    return decisions.moved_on(step, Stage.WORKING)


def _after_saving(this: Round, step: Step, worktrees: Worktrees) -> Change | None:
    if not (ending := _git(this, step, worktrees)):
        return None
    if ending.problem:
        return decisions.attempt_failed(this.plan, step, ending.problem)
    work = step_work.of_attempt(this.journal.private, step)
    if not work:  # release 0.1.0 ran this job
        return decisions.completed(step, ending.output)
    if work.notice:
        this.tell.to_starter(work.notice, work.notice)
    return _review_or_complete(this, step)


def _put_back(this: Round, step: Step, worktrees: Worktrees) -> bool:
    """Whether the worktree in which a review took place is seen to. A verdict stands even if that has failed."""
    ending = None if worktrees.is_used_by_another(step) else _git(this, step, worktrees)
    if ending and (trouble := ending.problem or (ending.output if step.reviews else "")):
        this.tell.to_starter(trouble, trouble)
    return ending is not None


def _after_approval_in_the_users_tree(this: Round, step: Step) -> Change | None:
    """That tree is never put back, so what a reviewer has changed in it must pass the check too."""
    if (changed := this.shared_tree.changed_since_its_end(step)) is None:
        return None
    if not changed:
        return _complete(this, step)
    what = f"{changes.some(changed)} changed during its review"
    if not (ending := _run_check(this, step, "recheck") if step.id in this.plan.checks else Ending("", "")):
        return None
    if ending.problem:
        problem = f"{what}, and its check then failed: {ending.problem}"
        return decisions.attempt_failed(this.plan, step, problem, ending.output)
    this.tell.to_starter(f"{step.message_id} changed", f"{step.title} is approved, but {what}.")
    return _complete(this, step)


def _review_or_complete(this: Round, step: Step) -> Change:
    return reviews.asked(this.plan, step) if step.id in this.plan.terms.reviews else _complete(this, step)


def _complete(this: Round, step: Step) -> Change:
    if not (worktrees := this.assigner.worktrees):
        return decisions.completed(step)
    work = step_work.of_attempt(this.journal.private, step)
    worktrees.note_completed(step)
    return decisions.completed(step, work.commit if work else "")


def _under_review(this: Round, step: Step) -> Change | None:
    if trusted_commands.has_passed(this.journal.private, step, Gate.REVIEW):  # as when a person has accepted it
        return decisions.moved_on(step, Stage.APPROVED)
    if step.stage is Stage.REVIEWING:
        return reviews.counted(this.journal, this.store, step)
    waits = f"{step.title} waits, since {outcome_text.how_to_decide(this.plan, step)}"
    key = " ".join(review.message_id for _, review in this.plan.reviews_of(step) if review)
    this.tell.to_person(f"{step.message_id} unapproved {key}", lambda: f"{waits}\n{prompts.findings(this.store, step)}")
    return None


def _after_final(this: Round, step: Step) -> Change | None:
    """A team's work is tried for conflicts, and is checked when it is merged. Any other is checked now."""
    if worktrees := this.assigner.worktrees:
        if not _git(this, step, worktrees):
            return None
        conflict = step_work.conflict_met(this.journal.private, step)
        if conflict and not this.plan.header.unsettled:
            return conflicts.hand_to_an_agent(this.journal, this.store, conflict)
        return decisions.completed(step)  # any other trouble is one of the user's tree, and the merge says so
    if not (ending := _check(this, step)):
        return None
    if ending.problem:
        problem = f"the plan's check failed: {ending.problem}"
        return decisions.attempt_failed(this.plan, step, problem, ending.output, retry=False)
    return decisions.completed(step)
