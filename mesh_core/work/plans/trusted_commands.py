"""A plan's trusted commands and terms, and what has passed them, in the user's state folder, where no sandbox writes.

That folder is named for the workspace's path, so a project that is moved or copied leaves it behind. A plan that
should have them and has none is held: it never runs without its checks.
"""

import contextlib
from enum import StrEnum

from mesh_core.base import json_store
from mesh_core.base.files import Folder, encode, file_version
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import relaunch, teams
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Step
from mesh_core.work.plans.terms import Terms, TrustedCommands

_FILE = "seal.json"
_TERMS = "terms.json"


class Gate(StrEnum):
    """What a step may have to pass. Each is also the folder that records which have."""

    CHECK = "passed"
    REVIEW = "approved"


def _file(folder: Folder, plan_id: str = "") -> json_store.Document[TrustedCommands]:
    return json_store.Document(TrustedCommands, folder, _FILE, subject=plan_id and f"plan {plan_id}")


def write(folder: Folder, trusted: TrustedCommands) -> None:
    _file(folder).write(trusted)


def read(folder: Folder, plan_id: str) -> TrustedCommands | None:
    """None if it is missing or damaged, or a sandbox hides it."""
    try:
        return _file(folder, plan_id).read()
    except PermissionError:
        return None


def write_terms(folder: Folder, terms: Terms) -> None:
    json_store.Document(Terms, folder, _TERMS).write(terms)


def read_terms(folder: Folder) -> Terms | None:
    """None if they are missing or damaged, or a sandbox hides them."""
    try:
        return json_store.Document(Terms, folder, _TERMS).read()
    except PermissionError:
        return None


def terms_version(folder: Folder) -> tuple[int, ...]:
    return file_version(folder.path(_TERMS))


def why_unusable(workspace: Workspace, plan: Plan, trusted: TrustedCommands | None, terms: Terms | None) -> str:
    """Why a plan must be held, and how to go on. Empty if it has all that it was started with."""
    has_its_terms = terms is not None or plan.header.sealed is None
    has_its_checks = trusted is not None and plan.checks.keys() >= set(plan.header.checked or ())
    if has_its_terms and has_its_checks:
        return ""
    team = team_of(workspace, plan)
    is_only_the_file_missing = has_its_terms and not trusted and not team
    if is_only_the_file_missing and _needs_no_file(workspace, plan):
        return ""
    place = (workspace.private / "plans" / plan.id).path(_TERMS if has_its_checks else _FILE)
    lost = f"{place} is missing or damaged, as when a project is moved or copied"
    if team:
        return (
            f"its checks and its team, {team}, cannot be found: {lost}. Move the project back and run "
            f"mesh-team resume {team}; or run mesh-task cancel {plan.id}, and start a new team."
        )
    return (
        f"its checks cannot be found: {lost}. To go on, give it the file that it was run from: "
        f"mesh-task resume {plan.id} --checks-from FILE. To drop it: mesh-task cancel {plan.id}"
    )


def _needs_no_file(workspace: Workspace, plan: Plan) -> bool:
    """Whether a plan whose trusted commands cannot be found was started without any."""
    if plan.header.checked is not None:
        return plan.checks.keys() >= set(plan.header.checked)
    # An older plan does not say. If it was started here and has no such file, it was begun in a sandbox.
    return plan.header.starter in relaunch.load(workspace)


def team_of(workspace: Workspace, plan: Plan) -> str:
    """A plan's team as the workspace has it, which is all that is known once its trusted commands are lost."""
    if plan.header.checked is not None:
        return plan.header.team
    for name in (workspace.mesh / "teams").names():
        with contextlib.suppress(OSError):
            if (team := teams.manifest_copy(workspace, name).read()) and team.plan == plan.id:
                return name
    return ""


def file_name(step: str) -> str:
    """A name for a file about a step, whose id may be any text."""
    return digest(step)[:32]


def _attempt(step: Step) -> bytes:
    """What identifies an attempt. Its agent is part of that, since it decides the worktree in which the check ran."""
    return encode(f"{step.message_id} {step.assignee}")


def record_pass(folder: Folder, step: Step, gate: Gate) -> None:
    (folder / gate).write(file_name(step.id), _attempt(step))


def forget_passes(folder: Folder, step: Step) -> None:
    for gate in Gate:
        (folder / gate).remove(file_name(step.id))


def passed_attempt(folder: Folder, step: str, gate: Gate) -> bytes | None:
    """None if no attempt of the step has passed."""
    try:
        return (folder / gate).read(file_name(step))
    except FileNotFoundError:
        return None


def has_passed(folder: Folder, step: Step, gate: Gate) -> bool:
    """Whether this very attempt has passed, and not an earlier one of the step."""
    return passed_attempt(folder, step.id, gate) == _attempt(step)
