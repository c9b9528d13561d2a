"""Since when each agent has been in its state. Only the dispatcher watches all the time, so it leaves a note."""

from dataclasses import dataclass

from mesh_core.base import json_store
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.snapshot import FleetSnapshot

Ages = dict[str, tuple[str, float]]  # by instance: its state, and since when, in seconds since the epoch
_FILE = "ages.json"
_SAME_MOMENT_SECONDS = 2


@dataclass(frozen=True)
class _Age:
    state: str
    since: float


def _file(workspace: Workspace) -> json_store.Rows[_Age]:
    return json_store.Rows(_Age, workspace.run, _FILE, as_lists=True, is_cache=True, in_workspace=True)


def path(workspace: Workspace) -> str:
    return workspace.run.path(_FILE)


def load(workspace: Workspace) -> Ages:
    return {instance: (age.state, age.since) for instance, age in _file(workspace).read().items()}


def save(workspace: Workspace, ages: Ages) -> None:
    _file(workspace).write({instance: _Age(state, since) for instance, (state, since) in ages.items()})


def note(snapshot: FleetSnapshot, watching_since: float) -> None:
    """A state that is as old as this dispatcher may be older still."""
    workspace, ahead = snapshot.fleet.workspace, snapshot.now.epoch - snapshot.now.awake
    known, ages = load(workspace), Ages()
    for instance, (state, since) in snapshot.since.items():
        was, noted = known.get(instance, ("", 0.0))
        is_as_noted = abs(since + ahead - noted) < _SAME_MOMENT_SECONDS
        may_be_older = since - watching_since < _SAME_MOMENT_SECONDS
        keeps_its_note = was == state and (is_as_noted or may_be_older)
        ages[instance] = state, noted if keeps_its_note else since + ahead
    if ages != known:
        save(workspace, ages)
