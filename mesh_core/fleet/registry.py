"""agents.json: a cache of what discovery found, for those who cannot look. It is never delivered from."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar

from mesh_core.base import clock, json_store
from mesh_core.base.workspace import REGISTRY, Workspace
from mesh_core.fleet.agent import Agent


@dataclass(frozen=True)
class Row:
    """As agents.json has it. Release 0.1.0 takes any other key there for damage."""

    KEY: ClassVar[str] = "instance"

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


@dataclass(frozen=True)
class Record(Row):
    """With what agents.json has no key for. A second file has the records that have any of it."""

    session: str = ""  # if its runtime has moved that out of the pane
    helpers: tuple[str, ...] = ()  # the panes of its own helpers
    named: bool = False  # it was opened with a name or from a profile
    profile: str = ""  # as `Agent.profile`

    @property
    def kind(self) -> str:
        """As `Agent.kind`."""
        return self.profile if self.named else self.tool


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
        named=agent.is_named,
        profile=agent.profile,
    )


def file(workspace: Workspace) -> json_store.Rows[Row]:
    lock = (workspace.run, "registry.lock")
    return json_store.Rows(Row, workspace.mesh, REGISTRY, under="agents", is_cache=True, in_workspace=True, lock=lock)


def _origins(workspace: Workspace) -> json_store.Rows[Record]:
    lock = (workspace.run, "origins.lock")
    return json_store.Rows(
        Record, workspace.run, "origins.json", under="agents", is_cache=True, in_workspace=True, lock=lock
    )


def _row(record: Record) -> Row:
    return Row(**{field.name: getattr(record, field.name) for field in fields(Row)})


def _records(rows: dict[str, Row], origins: dict[str, Record]) -> list[Record]:
    return [
        replace(origins[instance], **vars(row)) if instance in origins else Record(**vars(row))
        for instance, row in rows.items()
    ]


def load(workspace: Workspace) -> list[Record]:
    return _records(file(workspace).read(), _origins(workspace).read())


def register(workspace: Workspace, found: list[Record]) -> None:
    file(workspace).update(lambda known: _merged(known, found))
    origins = {record.instance: record for record in found if record != Record(**vars(_row(record)))}
    if origins != _origins(workspace).read():
        _origins(workspace).update(lambda _: origins)


def load_with(workspace: Workspace, found: list[Record]) -> list[Record]:
    """As it is once these are registered, even if it is a later release's and so was left alone."""
    return _records(_merged(file(workspace).read(), found), {record.instance: record for record in found})


def _merged(known: dict[str, Row], found: list[Record]) -> dict[str, Row]:
    """Records that were not found stay, marked absent, until they are pruned or their pane is another's."""
    present = {record.instance: _row(record) for record in found}
    panes = {(record.server, record.pane) for record in found}
    absent = (old for old in known.values() if old.instance not in present and (old.server, old.pane) not in panes)
    return present | {old.instance: replace(old, present=False) for old in absent}


def prune(workspace: Workspace, apply: bool) -> tuple[list[Record], str | None]:
    """The absent records, and the path of the backup that was made before they were dropped."""
    stale = [old for old in load(workspace) if not old.present]
    if not apply or not stale:
        return stale, None
    file(workspace).read(strict=True)  # one of another version would be left as it is, so say so
    backup = f"{REGISTRY}.{clock.stamp().replace(':', '')}.bak"
    workspace.mesh.write(backup, workspace.mesh.read(REGISTRY))
    dropped = set(map(_row, stale))
    file(workspace).update(lambda known: {instance: old for instance, old in known.items() if old not in dropped})
    return stale, workspace.mesh.path(backup)
