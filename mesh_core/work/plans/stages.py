"""What comes before and after a step's message: its worktree, its check, its commit and its review."""

from collections.abc import Callable

from mesh_core.fleet import environment
from mesh_core.mail import notes, outbox
from mesh_core.mail.message import MessageStatus
from mesh_core.work.listing import first_few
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
from mesh_core.work.plans.jobs import PASSED, Command, Ending, exited_with, shell_command
from mesh_core.work.plans.plan import Change
from mesh_core.work.plans.round import Round
from mesh_core.work.plans.step import FINAL, REPLAN, Stage, Step
from mesh_core.work.plans.trusted_commands import Gate


def follow(this_round: Round, step: Step) -> Change | None:
    """None while the step stays where it is."""
    worktrees = this_round.assigner.worktrees
    if step.id == FINAL:
        return _test_whole_result(this_round, step)
    if step.stage is Stage.PREPARING:
        return _after_preparing(this_round, step, worktrees) if worktrees else decisions.entered(step, Stage.WORKING)
    if not _is_its_stage_proven(this_round, step):
        return decisions.entered(step, Stage.WORKING)
    if step.id == REPLAN:
        return _after_planner(this_round, step)
    if step.is_review:
        is_put_back = not worktrees or _put_back(this_round, step, worktrees)
        return decisions.completed(step) if is_put_back else None
    if step.stage is Stage.CHECKING:
        return _after_check(this_round, step)
    if step.stage is Stage.SAVING:
        return _after_saving(this_round, step, worktrees) if worktrees else decisions.entered(step, Stage.WORKING)
    if step.stage is Stage.APPROVED and worktrees:
        return _complete(this_round, step) if _put_back(this_round, step, worktrees) else None
    if step.stage is Stage.APPROVED:
        return _after_approval_in_the_users_tree(this_round, step)
    return _under_review(this_round, step)


def _is_its_stage_proven(this_round: Round, step: Step) -> bool:
    """Whether the bus and the state folder agree that a step has got as far as its journal says.

    The journal may have been edited, and a FAIL may have followed the reply that began the check.
    """
    plan, private, message = this_round.plan, this_round.journal.private, this_round.store.find(step.message_id)
    if step.is_review:
        return bool(message and message.reply)  # what that is worth is judged when the verdicts are counted
    if not message or message.status is not MessageStatus.COMPLETED:
        return False
    if step.stage is Stage.CHECKING:
        return True
    if step.id in plan.checks and not trusted_commands.has_passed(private, step, Gate.CHECK):
        return False
    if step.stage is Stage.SAVING:
        return True
    is_saved = not this_round.assigner.worktrees or step_work.of_attempt(private, step) is not None
    is_approved = step.stage is not Stage.APPROVED or trusted_commands.has_passed(private, step, Gate.REVIEW)
    return step.id in plan.terms.reviews and is_saved and is_approved


def _after_planner(this_round: Round, step: Step) -> Change | None:
    workspace, fleet = this_round.journal.workspace, this_round.snapshot.fleet
    if not environment.is_ready(workspace):  # a new step's runtime is looked for on its PATH
        return None

    def wrong_with(to: str) -> str:
        return this_round.assigner.address_rules.wrong_with(to, this_round.snapshot.present)

    answer = notes.text(workspace, step.reply)
    return replans.answered(this_round.plan, answer, wrong_with, fleet.settings.limits.plan_steps, fleet.kinds)


def _check(this_round: Round, step: Step) -> Ending | None:
    private = this_round.journal.private
    if step.id not in this_round.plan.checks or trusted_commands.has_passed(private, step, Gate.CHECK):
        return PASSED
    ending = _run_check(this_round, step, "check")
    if ending and not ending.problem:
        trusted_commands.record_pass(private, step, Gate.CHECK)
    return ending


def _run_check(this_round: Round, step: Step, occasion: str) -> Ending | None:
    def command() -> Command:
        argv, seconds = shell_command(this_round.plan.checks[step.id]), this_round.plan.time_limit(step)
        if worktrees := this_round.assigner.worktrees:
            return worktrees.inside(step, argv, seconds)
        return Command(argv, this_round.journal.workspace.root, seconds)

    # Named for the step too, or an edited message id could lend it another step's result.
    name, plan = f"{step.message_id}-{occasion}-{outbox.derived_id(step.id)}", this_round.plan
    if step.id == FINAL or not (far := this_round.assigner.far_place(step, this_round.store)):
        return this_round.jobs.run(name, command)
    if why := remote_steps.why_not_checked_there(plan, step, far):
        return Ending(why, "", is_lasting=True)
    asked = Check(name, plan.checks[step.id], plan.time_limit(step), far.worker)
    task = remote_check.RemoteCheck(this_round.journal.workspace.root, plan.id, step.message_id, far.link.key, asked)
    ending = _run_or_wait(this_round, step, name, task.command)
    return ending and remote_check.as_it_ended_there(ending)


def _run_or_wait(this_round: Round, step: Step, name: str, command: Callable[[], Command]) -> Ending | None:
    """Run a job that may have to wait for a remote, and tell the starter if that wait needs a person."""
    ending = this_round.jobs.run(name, command, again_after=exited_with(remote_waits.RUN_AGAIN))
    if (
        not ending
        and (wait := remote_waits.of_attempt(this_round.journal.private, step.message_id))
        and wait.is_stalled
    ):
        this_round.tell.to_starter(f"{name} waits", f"{step.title} waits: {wait.reason}")
    return ending


def _after_check(this_round: Round, step: Step) -> Change | None:
    worktrees = this_round.assigner.worktrees
    needs_git_work_first = step.id in this_round.plan.checks and step.id not in this_round.plan.terms.conflicts
    if worktrees and needs_git_work_first:
        if not (prepared := _git(this_round, step, worktrees)):
            return None
        if prepared.problem:
            return decisions.attempt_failed(this_round.plan, step, prepared.problem)
        this_round.jobs.keep(_git_job(step))  # or it would run again beside the check
    if not (ending := _check(this_round, step)):
        return None
    if ending.problem:
        problem = f"its check failed: {ending.problem}"
        return decisions.attempt_failed(this_round.plan, step, problem, ending.output, retry=not ending.is_lasting)
    if worktrees:
        return decisions.entered(step, Stage.SAVING)
    is_measured = this_round.assigner.far_place(step, this_round.store) or this_round.shared_tree.note_end(step)
    return _review_or_complete(this_round, step) if is_measured else None


def _git_job(step: Step) -> str:
    return f"{step.message_id}-{step.stage}"


def _git(this_round: Round, step: Step, worktrees: Worktrees) -> Ending | None:
    """The git work of a step's stage. What it has to say goes to the plan's starter."""
    ending = _run_or_wait(this_round, step, _git_job(step), lambda: worktrees.git_command(step))
    if ending and ending.problem:
        return Ending(ending.output or f"{step.stage} failed: {ending.problem}", "")
    if ending and ending.output and step.stage is not Stage.SAVING:
        this_round.tell.to_starter(ending.output, ending.output)
    return ending


def _after_preparing(this_round: Round, step: Step, worktrees: Worktrees) -> Change | None:
    if not (ending := _git(this_round, step, worktrees)):
        return None
    if ending.problem:
        return decisions.attempt_failed(this_round.plan, step, ending.problem)
    if conflict := step_work.conflict_met(this_round.journal.private, step):
        return conflicts.hand_to_an_agent(this_round.journal, this_round.store, conflict, step)
    if step.id in this_round.plan.terms.conflicts and step_work.of_attempt(this_round.journal.private, step):
        trusted_commands.record_pass(
            this_round.journal.private, step, Gate.CHECK
        )  # a person has settled it, on their branch
        return _complete(this_round, step)
    return decisions.entered(step, Stage.WORKING)


def _after_saving(this_round: Round, step: Step, worktrees: Worktrees) -> Change | None:
    if not (ending := _git(this_round, step, worktrees)):
        return None
    if ending.problem:
        return decisions.attempt_failed(this_round.plan, step, ending.problem)
    work = step_work.of_attempt(this_round.journal.private, step)
    if not work:  # release 0.1.0 ran this job
        return decisions.completed(step, ending.output)
    if work.notice:
        this_round.tell.to_starter(work.notice, work.notice)
    return _review_or_complete(this_round, step)


def _put_back(this_round: Round, step: Step, worktrees: Worktrees) -> bool:
    """Put back the worktree in which a review took place. False until then. A verdict stands even if it fails."""
    if worktrees.is_used_by_another(step) or not (ending := _git(this_round, step, worktrees)):
        return False
    notices = ending.output if step.is_review else ""
    if trouble := ending.problem or notices:
        this_round.tell.to_starter(trouble, trouble)
    return True


def _after_approval_in_the_users_tree(this_round: Round, step: Step) -> Change | None:
    """The user's tree is never put back, so what a reviewer has changed in it must pass the check too."""
    if (changed := this_round.shared_tree.changed_since_its_end(step)) is None:
        return None
    if not changed:
        return _complete(this_round, step)
    what = f"{first_few(changed)} changed during its review"
    ending = _run_check(this_round, step, "recheck") if step.id in this_round.plan.checks else PASSED
    if not ending:
        return None
    if ending.problem:
        problem = f"{what}, and its check then failed: {ending.problem}"
        return decisions.attempt_failed(this_round.plan, step, problem, ending.output)
    this_round.tell.to_starter(f"{step.message_id} changed", f"{step.title} is approved, but {what}.")
    return _complete(this_round, step)


def _review_or_complete(this_round: Round, step: Step) -> Change:
    return (
        reviews.asked(this_round.plan, step)
        if step.id in this_round.plan.terms.reviews
        else _complete(this_round, step)
    )


def _complete(this_round: Round, step: Step) -> Change:
    if not (worktrees := this_round.assigner.worktrees):
        return decisions.completed(step)
    work = step_work.of_attempt(this_round.journal.private, step)
    worktrees.note_completed(step)
    return decisions.completed(step, work.commit if work else "")


def _under_review(this_round: Round, step: Step) -> Change | None:
    if trusted_commands.has_passed(this_round.journal.private, step, Gate.REVIEW):  # as when a person has accepted it
        return decisions.entered(step, Stage.APPROVED)
    if step.stage is Stage.REVIEWING:
        return reviews.counted(this_round.journal, this_round.store, step)
    waits = f"{step.title} waits, since {outcome_text.how_to_decide(this_round.plan, step)}"
    key = " ".join(review.message_id for _, review in this_round.plan.reviews_of(step) if review)
    this_round.tell.to_person(
        f"{step.message_id} unapproved {key}", lambda: f"{waits}\n{prompts.findings(this_round.store, step)}"
    )
    return None


def _test_whole_result(this_round: Round, step: Step) -> Change | None:
    """A team's work is tried for conflicts, and is checked when it is merged. Any other is checked now."""
    if worktrees := this_round.assigner.worktrees:
        if not _git(this_round, step, worktrees):
            return None
        conflict = step_work.conflict_met(this_round.journal.private, step)
        if conflict and not this_round.plan.header.unsettled:
            return conflicts.hand_to_an_agent(this_round.journal, this_round.store, conflict)
        return decisions.completed(step)  # any other trouble is one of the user's tree, and the merge says so
    if not (ending := _check(this_round, step)):
        return None
    if ending.problem:
        problem = f"the plan's check failed: {ending.problem}"
        return decisions.attempt_failed(this_round.plan, step, problem, ending.output, retry=False)
    return decisions.completed(step)
