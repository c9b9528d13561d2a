"""A team's manifest, and the addresses that it gives.

The manifest names runtimes and folders, so the one that counts is in the user's state folder.
One that cannot be read fails whatever is about its team, and nothing else.
"""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from mesh_core.base import json_store
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.files import Folder
from mesh_core.base.repository import Repository
from mesh_core.base.settings import Headless
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import addresses, later_keys
from mesh_core.fleet.link import Link
from mesh_core.fleet.registry import Record

NAME = re.compile(r"\w[\w-]{0,31}")
LEADER = "leader"
_ADDRESS = re.compile(rf"(?:(?P<team>{NAME.pattern})-)?(?P<member>{LEADER}|worker-[0-9]+)", re.IGNORECASE)
_LONGEST_RUN_SECONDS = 4 * 3600.0  # a step's own time limit is usually met first


class Standing(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    STOPPED = "stopped"  # its panes are gone; it can still be merged or resumed


@dataclass(frozen=True)
class Worker:
    KEY: ClassVar[str] = "id"

    name: str  # worker-1
    id: str  # with the team's name before it
    tool: str
    role: str = ""
    worktree: str = ""
    branch: str = ""
    profile: str = ""
    remote: str = ""  # where its agent is; `tool` is then a runtime or a profile there, and `worktree` a mirror

    @property
    def kind(self) -> str:
        return self.profile or self.tool

    @property
    def kind_and_place(self) -> str:
        """As `--workers` had it."""
        return Link(self.remote).address(self.kind) if self.remote else self.kind


@dataclass(frozen=True)
class Policy:
    worktrees: bool = False
    headless: bool = False
    leader_tool: str = ""  # the runtime that the team starts as its leader, if it starts one
    leader_profile: str = ""

    @property
    def leader_kind(self) -> str:
        return self.leader_profile or self.leader_tool


@dataclass(frozen=True)
class Team:
    name: str
    plan: str
    workers: tuple[Worker, ...]
    policy: Policy = field(default_factory=Policy)
    standing: Standing = Standing.STARTING
    leader: str = ""  # an instance; empty if it is the operator
    server: str = ""  # the tmux server that the next two belong to
    window: str = ""
    leader_pane: str = ""

    def worker(self, address: str) -> Worker | None:
        return next((worker for worker in self.workers if address in (worker.id, worker.name)), None)

    def far_id(self, worker: Worker) -> str:
        """What a remote calls a worker that it hosts."""
        return f"{name_on_a_remote(self.name, self.plan)}-{worker.name}"

    def address(self, worker: Worker) -> str:
        """Where its mail goes."""
        return Link(worker.remote).address(self.far_id(worker)) if worker.remote else worker.id


def name_on_a_remote(team: str, plan: str) -> str:
    """With its plan's id, since a remote may host teams of one name for several workspaces."""
    return f"{team[:24]}-{plan}"


@dataclass(frozen=True)
class Start:
    """Where a team with worktrees was started, and how. It is no part of the manifest, which release 0.1.0 reads."""

    checkout: Repository
    branch: str | None  # empty if HEAD was detached; None if release 0.1.0 started the team, and any branch will do
    allow_edits: bool = False
    commit: str = ""  # that the workers began from


def could_be_member(address: str) -> bool:
    """Whether some team could ever have a leader or a worker at this address."""
    return bool(_ADDRESS.fullmatch(address))


def folder(workspace: Workspace) -> Folder:
    return workspace.private / "teams"


class _Manifest(json_store.Document[Team]):
    def encode_all(self, value: Team | None, stored: Any) -> Any:
        table = super().encode_all(value, stored)
        workers = [later_keys.only_if_set(worker, "profile", "remote") for worker in table["workers"]]
        return table | {"workers": workers, "policy": later_keys.only_if_set(table["policy"], "leader_profile")}


def manifest(workspace: Workspace, name: str) -> json_store.Document[Team]:
    return _Manifest(Team, folder(workspace), f"{name}.json", subject=f"team {name}")


def manifest_copy(workspace: Workspace, name: str) -> json_store.Document[Team]:
    """In the workspace, for agents and people to read. Nothing that the mesh runs comes from it."""
    return _Manifest(Team, workspace.mesh / "teams" / name, "manifest.json", is_cache=True, in_workspace=True)


def start_file(workspace: Workspace, name: str) -> json_store.Document[Start]:
    return json_store.Document(Start, folder(workspace), f"{name}.start", subject=f"team {name}")


def start_of(workspace: Workspace, name: str) -> Start:
    return start_file(workspace, name).read(strict=True) or Start(Repository.main_of(workspace.root), None)


def find(workspace: Workspace, name: str) -> Team | None:
    """Raises MeshError if its manifest cannot be read."""
    try:
        return manifest(workspace, name).read(strict=True) if NAME.fullmatch(name) else None
    except json_store.Damaged as error:
        raise MeshError(
            f"team {name} cannot be read. {error} It was left as it is. Mend it from its copy, "
            f"{manifest_copy(workspace, name).path}, once you have checked that; or delete it to forget the team."
        ) from None


def names(workspace: Workspace) -> list[str]:
    return [name.removesuffix(".json") for name in folder(workspace).names() if name.endswith(".json")]


def get(workspace: Workspace, name: str) -> Team:
    if team := find(workspace, name):
        return team
    known = names(workspace)
    choices = f"The teams are: {', '.join(known)}." if known else "To start one: mesh-team start NAME --workers 2"
    raise MeshError(f"there is no team {name!r}.{suggest(name, known)} {choices}")


def _survey(workspace: Workspace) -> tuple[list[Team], dict[str, str]]:
    running, problems = [], {}
    for name in names(workspace):
        try:
            if (team := find(workspace, name)) and team.standing is not Standing.STOPPED:
                running.append(team)
        except MeshError as error:
            problems[name] = str(error)
        except OSError as error:
            problems[name] = f"team {name} cannot be read: {error}"
    return running, problems


def running(workspace: Workspace) -> list[Team]:
    """Those whose manifests can be read."""
    return _survey(workspace)[0]


def unreadable(workspace: Workspace) -> dict[str, str]:
    """By name, why a team's manifest cannot be read."""
    return _survey(workspace)[1]


def of_member(workspace: Workspace, agent: str, instance: str) -> Team | None:
    """The running team that an agent works in, or else the one that it leads.

    It passes over unreadable manifests, unless the agent's id names that very team.
    """
    teams, problems = _survey(workspace)
    if (form := _ADDRESS.fullmatch(agent)) and form["team"] in problems:
        raise MeshError(problems[form["team"]])
    working = (team for team in teams if any(worker.id == agent for worker in team.workers))
    leading = (team for team in teams if instance and team.leader == instance)
    return next(working, None) or next(leading, None)


def full_address(workspace: Workspace, address: str, sender: str, instance: str, present: Sequence[Record]) -> str:
    """What `leader`, `worker-2` or `TEAM-leader` means to this sender. Any other address is not changed."""
    address = _as_stored(workspace, address)
    if not (form := _ADDRESS.fullmatch(address)):
        return address
    if form["team"] and form["member"] != LEADER:
        return _of_a_worker(workspace, form["team"], address)
    if form["team"]:
        team = find(workspace, form["team"])
    else:
        team = of_member(workspace, sender, instance) or _only_team_with(workspace, address)
    if not team:
        return address
    if form["member"] != LEADER:
        return _of_a_worker(workspace, team.name, f"{team.name}-{address}")
    return next((record.id for record in present if record.instance == team.leader and record.alive), "operator")


def _of_a_worker(workspace: Workspace, team_name: str, worker_id: str) -> str:
    """Its id, unless it is on a remote."""
    with contextlib.suppress(MeshError, OSError):  # a worker here is found without its manifest
        if (team := find(workspace, team_name)) and (worker := team.worker(worker_id)):
            return team.address(worker)
    return worker_id


def _as_stored(workspace: Workspace, address: str) -> str:
    """A member's address in the letter case that its team has."""
    if not (form := _ADDRESS.fullmatch(address)):
        return address
    if not form["team"]:
        return address.lower()
    team = addresses.pick(form["team"], names(workspace))
    return f"{team}-{form['member'].lower()}" if team else address


def _only_team_with(workspace: Workspace, member: str) -> Team | None:
    """A team that cannot be read may be the one that is meant, so it counts."""
    teams, problems = _survey(workspace)
    candidates = [*(team.name for team in teams if member == LEADER or team.worker(member)), *problems]
    if len(candidates) > 1:
        choices = ", ".join(f"{name}-{member}" for name in candidates)
        raise MeshError(f"several teams are running, so say whose {member} you mean: {choices}.")
    return find(workspace, candidates[0]) if candidates else None


def headless_worker(workspace: Workspace, agent: str) -> Worker | None:
    form = _ADDRESS.fullmatch(agent)
    team = find(workspace, form["team"]) if form and form["team"] else None
    return team.worker(agent) if team and team.policy.headless and team.standing is not Standing.STOPPED else None


def as_headless(worker: Worker) -> Headless:
    return Headless(worker.tool, timeout_seconds=_LONGEST_RUN_SECONDS)


def headless_workers(workspace: Workspace) -> dict[str, Headless]:
    workers = (worker for team in running(workspace) if team.policy.headless for worker in team.workers)
    return {worker.id: as_headless(worker) for worker in workers}
