"""The terms that a plan's file gives."""

from mesh_core.work.plans import remote_steps
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.terms import Terms


def of(parsed: ParsedPlan, is_merged: bool = False) -> Terms:
    check_remotes = remote_steps.check_remotes(parsed)
    return Terms(parsed.reviews, parsed.setup, parsed.check, is_merged, check_remotes=check_remotes)


def in_words(parsed: ParsedPlan) -> list[str]:
    """For the journal's `sealed`, by which a file is later compared with the one that the plan was run from."""
    of_the_plan = [f"a {key} of its own" for key in ("setup", "check") if getattr(parsed, key)]
    return [*of_the_plan, *(f"a review of step {name}" for name in parsed.reviews)]
