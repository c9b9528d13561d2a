"""Which fresh steps may drop a conversation that a person has taken part in: those that a person wrote.

The journal cannot show that, since any agent can edit it. So each such step has an empty file in the plan's part of the
state folder, named for what the step says and whom it is for. A step that has been changed has none.
"""

import json
import os
from collections.abc import Iterable

from mesh_core.base.files import Folder
from mesh_core.base.workspace import digest
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Step


def _folder(private: Folder) -> Folder:
    return private / "fresh"


def _file_name(step: Step) -> str:
    """It leaves out the step's dependencies, which a replan of other steps may change."""
    return digest(json.dumps([step.id, step.to, step.action, step.body, *step.fallbacks]))[:32]


def record_as_a_persons(private: Folder, steps: Iterable[Step]) -> None:
    for step in (step for step in steps if step.fresh):
        _folder(private).open(_file_name(step), os.O_WRONLY | os.O_CREAT).close()


def is_a_persons(private: Folder, step: Step) -> bool:
    return os.path.exists(_folder(private).path(_file_name(step)))


def forget(private: Folder, step: Step) -> None:
    """Call this once a step is completed, so that an edited journal cannot run it again as a person's."""
    if is_a_persons(private, step):
        _folder(private).remove(_file_name(step))


def why_only_a_persons(plan: Plan, step: Step) -> str:
    if team := plan.trusted.team:
        renew = f"agent-mesh close {step.assignee}; mesh-team resume {team}; mesh-task resume {plan.id}"
        otherwise = f"or give it a new worker: {renew}"
    else:
        otherwise = "or give the step a runtime as its `to`, or leave `fresh` out"
    return (
        f"it is fresh, and a person has taken part in {step.assignee}'s conversation, or may have, so only a step that "
        f"a person wrote may drop it. Have a person run the plan or add the step, {otherwise}"
    )


def why_not_its_starter(step: Step, request: str) -> str:
    return (
        f"it is fresh, and {step.assignee} started the plan while it owed a reply to {request}, so its conversation is "
        "kept. Give the step to another agent, or leave `fresh` out"
    )
