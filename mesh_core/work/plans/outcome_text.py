"""What a person is told of a plan: how it ended, and what to do about a step that waits."""

import shlex

from mesh_core.work.plans.plan import Phase, Plan
from mesh_core.work.plans.step import FINAL, Stage, Step, StepStatus

_FAILURES_NAMED = 10
_EVIDENCE_LINES = 8


def command(action: str, plan: Plan, step: str, *options: str) -> str:
    end_of_options = ["--"] if step.startswith("-") else []
    return shlex.join(["mesh-task", action, "--plan", plan.id, *options, *end_of_options, step])


def how_to_decide(plan: Plan, step: Step) -> str:
    """For a step that was answered with no verdict, or that its reviewers have not approved."""
    accept = command("accept", plan, step.id)
    if step.stage is Stage.UNAPPROVED:
        return (
            f"{step.problem.rstrip('.')}. To take the work as it is: {accept}. To go on: mesh-task resume {plan.id}. "
            "For another author, see: mesh-task reassign --help"
        )
    return (
        f"{step.assignee} said neither DONE nor FAIL. If the work is done: {accept}. "
        f"If not: mesh-reply {step.message_id} 'FAIL: what to do instead'"
    )


def how_to_skip_review(plan: Plan, review: Step) -> str:
    return f"To take the work unreviewed: {command('accept', plan, review.reviewed_step)}"


def how_to_settle(plan: Plan, step: Step) -> str:
    """For a conflict that an agent has failed to settle."""
    conflict = plan.terms.conflicts[step.id]
    return (
        f"{conflict.summary}, and step {step.id} has not settled it. To settle it in the leader's tree, run git merge "
        f"on each of {conflict.ours[:12]}, {conflict.theirs[:12]}; the next attempt takes that."
    )


def progress(plan: Plan) -> str:
    return f"{plan.counts[StepStatus.COMPLETED]} of {plan.counts.total()} steps completed"


def outcome(plan: Plan) -> str:
    """How a plan that is at rest has ended, and what to do next."""
    title = f"Plan {plan.header.name} ({plan.id})" if plan.header.name else f"Plan {plan.id}"
    done = progress(plan)
    if plan.phase is Phase.COMPLETE:
        unsettled = plan.header.unsettled and f" Its work cannot be merged yet: {plan.header.unsettled}"
        return f"{title} is complete: {done}.{unsettled}"
    if plan.header.cancelled:
        return f"{title} was cancelled: {done}."
    lines = [f"{title} failed: {done}, {plan.counts[StepStatus.BLOCKED]} blocked."]
    for step in plan.listed(StepStatus.FAILED)[:_FAILURES_NAMED]:
        lines += [f"Step {step.id}, attempt {step.attempts}: {step.problem}", *_evidence(step)]
        lines += [how_to_settle(plan, step)] if step.id in plan.terms.conflicts else []
    if final := plan.steps.get(FINAL):
        lines += [f"At its end, {final.problem}", *_evidence(final)]
    if plan.header.replan_problem:
        lines.append(f"Replanning failed: {plan.header.replan_problem}")
    again = f"To try the failed steps again: mesh-task resume {plan.id}"
    if final:
        again = f"To have it mended: mesh-task add --plan {plan.id} --to AGENT 'what'. "
        again += f"To check again: mesh-task resume {plan.id}"
    return "\n".join([*lines, again if plan.phase is Phase.FIX else "It has no fix round left."])


def _evidence(step: Step) -> list[str]:
    return [f"    {row[:200]}" for row in step.evidence.splitlines()[-_EVIDENCE_LINES:]]
