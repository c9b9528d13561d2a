"""agents.json: a cache of what discovery found, for those who cannot look. It is never delivered from."""

from dataclasses import asdict, dataclass, replace

from mesh_core.base import clock, schema
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.agent import Agent

FILE = "agents.json"
VERSION = 1


@dataclass(frozen=True)
class Record:
    id: str
    tool: str
    ordinal: int
    pane: str
    cwd: str
    instance: str
    server: str
    launched: bool  # by the mesh, not by hand
    team: str = ""
    alive: bool = True  # its process was running when it was last seen
    present: bool = True  # the last discovery found its pane


def record(agent: Agent, server: str) -> Record:
    launched, team = bool(agent.option("launched")), agent.option("team")
    pane = agent.pane
    return Record(
        agent.id,
        agent.tool,
        agent.ordinal,
        pane.id,
        pane.cwd,
        agent.instance,
        server,
        launched,
        team,
        agent.alive,
    )


def load(workspace: Workspace) -> list[Record]:
    """A damaged cache is an empty one: the next discovery writes it again."""
    try:
        return [schema.build(Record, row) for row in workspace.mesh.read_json(FILE)["agents"]]
    except (ValueError, TypeError, KeyError, MeshError):
        return []


def _save(workspace: Workspace, records: list[Record]) -> None:
    workspace.mesh.write_json(FILE, {"version": VERSION, "agents": [asdict(each) for each in records]})


def register(workspace: Workspace, found: list[Record]) -> None:
    """Records that were not found stay, marked absent, until they are pruned."""
    instances, panes = {each.instance for each in found}, {(each.server, each.pane) for each in found}
    with workspace.run.lock("registry.lock"):
        known = load(workspace)
        absent = [old for old in known if old.instance not in instances and (old.server, old.pane) not in panes]
        if (merged := found + [replace(old, present=False) for old in absent]) != known:
            _save(workspace, merged)


def prune(workspace: Workspace, apply: bool) -> tuple[list[Record], str | None]:
    """The absent records, and the path of the backup that was made before they were dropped."""
    with workspace.run.lock("registry.lock"):
        known = load(workspace)
        stale = [old for old in known if not old.present]
        if not apply or not stale:
            return stale, None
        backup = f"{FILE}.{clock.stamp().replace(':', '')}.bak"
        workspace.mesh.write(backup, workspace.mesh.read(FILE))
        _save(workspace, [old for old in known if old.present])
        return stale, workspace.mesh.path(backup)
