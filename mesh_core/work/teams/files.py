"""A team's files: its manifest, its lock, and each worker's `identity.json` and `inbox.md`."""

import fcntl
import os
import shutil

from mesh_core.base import json_store
from mesh_core.base.files import Descriptor, Folder, encode
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Team, Worker
from mesh_core.work.teams.records import Records

_HOW_TO_ASK_FROM_A_REMOTE = (
    "The rest of the team is in another workspace. To ask about a step: mesh-reply --ask MSG 'text'."
)


def _in_workspace(workspace: Workspace, team: Team) -> Folder:
    return workspace.mesh / "teams" / team.name


def save(workspace: Workspace, team: Team) -> None:
    teams.manifest(workspace, team.name).write(team)
    teams.manifest_copy(workspace, team.name).write(team)


def lock(workspace: Workspace, team: str) -> Descriptor:
    """Held by whoever changes a team. Raises BlockingIOError if another has it."""
    return teams.folder(workspace).lock(f"{team}.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)


def remove(workspace: Workspace, team: Team) -> None:
    for name in (f"{team.name}.json", f"{team.name}.start"):
        teams.folder(workspace).remove(name)
    for worker in team.workers:
        Records(workspace, team).forget(worker)
    if os.path.lexists(_in_workspace(workspace, team).path()):
        with (workspace.mesh / "teams").enter() as parent:
            shutil.rmtree(team.name, dir_fd=parent)


def write_identity(workspace: Workspace, team: Team, worker: Worker) -> None:
    identity = {"version": json_store.VERSION, "name": worker.name, "id": worker.id, "team": team.name}
    identity |= {"runtime": worker.tool, "role": worker.role or None}
    identity |= {"profile": worker.profile} if worker.profile else {}
    identity |= {"remote": worker.remote} if worker.remote else {}
    identity |= {"worktree": worker.worktree or None, "branch": worker.branch or None}
    (_in_workspace(workspace, team) / worker.name).write_json("identity.json", identity)
    write_inbox(workspace, team, worker, "None yet. Each step comes as a message.")


def write_inbox(workspace: Workspace, team: Team, worker: Worker, step: str) -> None:
    text = f"# {worker.id}\n\n{instructions(team, worker)}\n\n# Your latest step\n\n{step}\n"
    (_in_workspace(workspace, team) / worker.name).write("inbox.md", encode(text))


def instructions(team: Team, worker: Worker, is_set_up: bool = False) -> str:
    parts = _who_and_where(team.name, worker, "in which you were started" if worker.remote else worker.worktree)
    if worker.worktree and is_set_up:
        parts.append("The plan's setup has been run there, so use that tree's own tools, such as its .venv.")
    others = ", ".join([teams.LEADER, *(other.name for other in team.workers if other != worker)])
    how_to_ask = (
        f"To ask a teammate ({others}): mesh-send NAME 'text'; with --no-reply it only tells them. "
        "mesh-inbox prints your mail, mesh-task status the plan, and mesh-task add 'text' adds a step."
    )
    return " ".join([*parts, _HOW_TO_ASK_FROM_A_REMOTE if worker.remote else how_to_ask])


def when_hosted(team: str, worker: Worker) -> str:
    """What the remote that hosts a worker tells it."""
    return " ".join([*_who_and_where(team, worker, worker.worktree), _HOW_TO_ASK_FROM_A_REMOTE])


def _who_and_where(team: str, worker: Worker, worktree: str) -> list[str]:
    role = f", and your role is: {worker.role}" if worker.role else ""
    parts = [f"You are {worker.name} of team {team}{role}."]
    if worktree:
        parts.append(
            f"Work only in your own worktree, {worktree}, and stay on its branch. It holds the work of each "
            "step's dependencies. You need not commit: the mesh does, once a step is done."
        )
    return parts


def for_leader(team: Team) -> str:
    workers = ", ".join(f"{worker.name} ({worker.role or worker.kind_and_place})" for worker in team.workers)
    merge = f" When the plan is complete, mesh-team merge {team.name} brings their work into your tree."
    return (
        f"You lead team {team.name}, whose workers are {workers}. Give them work with: mesh-task add 'text' "
        f"[--to worker-N] [--after STEP]. Follow it with mesh-task status.{merge if team.policy.worktrees else ''}"
    )
