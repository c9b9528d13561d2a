"""Adding a check to a running plan, or moving one to a remote. Only a person may do either."""

from dataclasses import replace

from mesh_core.base.errors import MeshError
from mesh_core.work.plans import remote_steps, trusted_commands
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import Step


def add(journal: Journal, parsed: ParsedPlan, by_a_person: bool) -> None:
    plan, terms = journal.plan, journal.plan.terms
    if not by_a_person:
        raise MeshError("only a person may add a check, since it runs outside every sandbox; nothing was added.")
    if plan.lost_checks:
        raise MeshError(f"nothing was added, since {plan.lost_checks}")
    checks, remotes = terms.added_checks | parsed.checks, terms.check_remotes | remote_steps.check_remotes(parsed)
    trusted_commands.write_terms(journal.private, replace(terms, added_checks=checks, check_remotes=remotes))


def follow(journal: Journal, reassigned: Step, by_a_person: bool) -> None:
    """Let a reassigned step's check run on the remotes that it now names. A team's manifest does that for a team."""
    plan, step, remotes = journal.plan, reassigned.id, remote_steps.among_choices(reassigned)
    if step not in plan.checks or plan.trusted.team or set(remotes) <= set(plan.terms.check_remotes.get(step, ())):
        return
    if not by_a_person:
        raise MeshError(
            f"nothing was reassigned: step {step} has a check, and only a person may move that to a remote."
        )
    if plan.lost_checks:
        raise MeshError(f"nothing was reassigned, since {plan.lost_checks}")
    terms = replace(plan.terms, check_remotes=plan.terms.check_remotes | {step: remotes})
    trusted_commands.write_terms(journal.private, terms)
