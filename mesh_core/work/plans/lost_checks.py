"""Giving a held plan its checks again, from the file that it was run from."""

import os

from mesh_core.base import fleet_file
from mesh_core.base.errors import MeshError
from mesh_core.mail import events
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import (
    decisions,
    file_terms,
    trusted_commands,
)
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import Stage, Step, StepStatus
from mesh_core.work.plans.terms import TrustedCommands


def restore(journal: Journal, store: MessageStore, parsed: ParsedPlan) -> None:
    """Take a held plan's checks from its file again. Those of completed steps run again: their passes are lost too."""
    with journal.locked() as plan:
        if not plan.lost_checks:
            raise MeshError(f"plan {plan.id} has its checks, and they cannot be changed. Drop --checks-from.")
        if trusted_commands.team_of(journal.workspace, plan):
            raise MeshError(f"plan {plan.id} was not resumed: {plan.lost_checks}")
        if faults := _differences(plan, parsed):
            raise MeshError(f"that file does not fit plan {plan.id}: {faults[0]} It is still held.")
        here = fleet_file.recall(journal.workspace.private).server
        working = (step for step in plan.listed(StepStatus.IN_PROGRESS) if step.stage is Stage.WORKING)
        elsewhere = [step for step in working if step.server not in ("", here) and _is_unanswered(store, step)]
        if elsewhere:  # their agents are in the fleet that the project has left
            store.record(*(events.cancelled(step.message_id, "its project was moved") for step in elsewhere))
            journal.commit(decisions.taken_back(elsewhere))
        trusted_commands.write_terms(journal.private, file_terms.of(parsed))
        trusted_commands.write(journal.private, TrustedCommands(parsed.checks, os.environ.get("PATH", "")))


def _differences(plan: Plan, parsed: ParsedPlan) -> list[str]:
    """Why a file cannot be the one that a plan was run from."""
    had_checks = plan.header.checked or ()
    faults = list(parsed.faults)
    faults += [f"step {name} had a check, and has none there." for name in had_checks if name not in parsed.checks]
    faults += [
        f"step {name} is not in the plan." for name in (*parsed.checks, *parsed.reviews) if name not in plan.steps
    ]
    lacking = (name for name in plan.header.sealed or () if name not in file_terms.in_words(parsed))
    faults += [f"it had {name}, and has none there." for name in lacking]
    if not any(step.id in plan.steps for step in parsed.steps):
        faults.append("it has none of the plan's steps.")
    return faults


def _is_unanswered(store: MessageStore, step: Step) -> bool:
    message = store.find(step.message_id)
    return not message or not message.reply
