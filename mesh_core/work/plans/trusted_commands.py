"""A plan's trusted commands and the record of its passed checks, in the user's state folder, where no sandbox writes.

That folder is named for the workspace's path, so a project that is moved or copied leaves it behind. A plan that
should have them and has none is held: it never runs without its checks.
"""

import contextlib

from mesh_core.base import json_store
from mesh_core.base.files import Folder, encode
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import relaunch, teams
from mesh_core.work.plans.plan import Plan, Step, TrustedCommands

_FILE = "seal.json"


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


def why_unusable(workspace: Workspace, plan: Plan, trusted: TrustedCommands | None) -> str:
    """Why a plan must be held, and how to go on. Empty if it has all that it was started with."""
    checked = plan.header.checked
    if trusted and trusted.checks.keys() >= set(checked or ()):
        return ""
    team = team_of(workspace, plan)
    if not trusted and not team and _had_no_checks(workspace, plan):
        return ""
    place = (workspace.private / "plans" / plan.id).path(_FILE)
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


def _had_no_checks(workspace: Workspace, plan: Plan) -> bool:
    if plan.header.checked is not None:
        return not plan.header.checked
    # An older plan does not say. If it was started here and has no such file, it was begun in a sandbox.
    return plan.header.starter in relaunch.load(workspace)


def team_of(workspace: Workspace, plan: Plan) -> str:
    """By what the workspace says, for a plan whose trusted commands are lost."""
    if plan.header.checked is not None:
        return plan.header.team
    for name in (workspace.mesh / "teams").names():
        with contextlib.suppress(OSError):
            if (team := teams.manifest_copy(workspace, name).read()) and team.plan == plan.id:
                return name
    return ""


def _pass_name(step: str) -> str:
    return digest(step)[:32]


def _attempt(step: Step) -> bytes:
    """With its agent, since that decides the worktree in which the check ran."""
    return encode(f"{step.message_id} {step.assignee}")


def record_pass(folder: Folder, step: Step) -> None:
    (folder / "passed").write(_pass_name(step.id), _attempt(step))


def forget_pass(folder: Folder, step: Step) -> None:
    (folder / "passed").remove(_pass_name(step.id))


def passed_attempt(folder: Folder, step: str) -> bytes | None:
    """None if no attempt of the step has passed its check."""
    try:
        return (folder / "passed").read(_pass_name(step))
    except FileNotFoundError:
        return None


def has_passed(folder: Folder, step: Step) -> bool:
    """Whether this very attempt has."""
    return passed_attempt(folder, step.id) == _attempt(step)
