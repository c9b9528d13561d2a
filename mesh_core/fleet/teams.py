"""A team's manifest, and the addresses that it gives.

The manifest names runtimes and folders, so the one that counts is in the user's state folder.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from mesh_core.base import schema
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.files import Folder
from mesh_core.base.settings import Headless
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.registry import Record

VERSION = 1
NAME = re.compile(r"\w[\w-]{0,31}")
LEADER = "leader"
_ADDRESS = re.compile(rf"(?:(?P<team>{NAME.pattern})-)?(?P<member>{LEADER}|worker-[0-9]+)")
_LONGEST_RUN_SECONDS = 4 * 3600.0  # a step's own time limit is usually met first


class Standing(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    STOPPED = "stopped"  # its panes are gone; it can still be merged or resumed


@dataclass(frozen=True)
class Worker:
    name: str  # worker-1
    id: str  # with the team's name before it
    tool: str
    role: str = ""
    worktree: str = ""
    branch: str = ""


@dataclass(frozen=True)
class Policy:
    worktrees: bool = False
    headless: bool = False
    leader_tool: str = ""  # the runtime that the team starts as its leader, if it starts one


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
    version: int = VERSION

    def worker(self, address: str) -> Worker | None:
        return next((each for each in self.workers if address in (each.id, each.name)), None)


def folder(workspace: Workspace) -> Folder:
    return workspace.private / "teams"


def find(workspace: Workspace, name: str) -> Team | None:
    table = folder(workspace).read_json(f"{name}.json") if NAME.fullmatch(name) else None
    if table and table.get("version") != VERSION:
        raise MeshError(
            f"team {name} is stored in format version {table.get('version')!r:.20}, and this agent-mesh reads "
            f"version {VERSION}. Upgrade agent-mesh."
        )
    return schema.build(Team, table) if table else None


def names(workspace: Workspace) -> list[str]:
    return [name.removesuffix(".json") for name in folder(workspace).names() if name.endswith(".json")]


def get(workspace: Workspace, name: str) -> Team:
    if team := find(workspace, name):
        return team
    known = names(workspace)
    choices = f"The teams are: {', '.join(known)}." if known else "To start one: mesh-team start NAME --workers 2"
    raise MeshError(f"there is no team {name!r}.{suggest(name, known)} {choices}")


def running(workspace: Workspace) -> list[Team]:
    teams = (find(workspace, name) for name in names(workspace))
    return [team for team in teams if team and team.standing is not Standing.STOPPED]


def of_member(workspace: Workspace, agent: str, instance: str) -> Team | None:
    """The running team that an agent works in, or else the one that it leads."""
    teams = running(workspace)
    working = (team for team in teams if any(each.id == agent for each in team.workers))
    return next(working, None) or next((team for team in teams if team.leader == instance != ""), None)


def full_address(workspace: Workspace, address: str, sender: str, instance: str, present: Sequence[Record]) -> str:
    """What `leader`, `worker-2` or `TEAM-leader` means to this sender. Any other address comes back as it is."""
    if not (form := _ADDRESS.fullmatch(address)) or (form["team"] and form["member"] != LEADER):
        return address
    if form["team"]:
        team = find(workspace, form["team"])
    elif not (team := of_member(workspace, sender, instance)):
        teams = [each for each in running(workspace) if address == LEADER or each.worker(address)]
        if len(teams) > 1:
            choices = ", ".join(f"{each.name}-{address}" for each in teams)
            raise MeshError(f"several teams are running, so say whose {address} you mean: {choices}.")
        team = teams[0] if teams else None
    if not team:
        return address
    if form["member"] != LEADER:
        return f"{team.name}-{address}"
    return next((each.id for each in present if each.instance == team.leader and each.alive), "operator")


def headless_worker(workspace: Workspace, agent: str) -> Worker | None:
    form = _ADDRESS.fullmatch(agent)
    team = find(workspace, form["team"]) if form and form["team"] else None
    return team.worker(agent) if team and team.policy.headless and team.standing is not Standing.STOPPED else None


def as_headless(worker: Worker) -> Headless:
    return Headless(worker.tool, timeout_seconds=_LONGEST_RUN_SECONDS)


def headless_workers(workspace: Workspace) -> dict[str, Headless]:
    workers = (each for team in running(workspace) if team.policy.headless for each in team.workers)
    return {each.id: as_headless(each) for each in workers}
