"""Since when each agent has been in its state. Only the dispatcher watches all the time, so it leaves a note."""

import time

from mesh_core.base.workspace import Workspace
from mesh_core.mail.desk import Desk

Ages = dict[str, tuple[str, float]]  # by instance: its state, and since when, in seconds since the epoch
_FILE = "ages.json"
_SAME_MOMENT_SECONDS = 2


def load(workspace: Workspace) -> Ages:
    try:
        return {instance: (state, float(since)) for instance, (state, since) in workspace.run.read_json(_FILE).items()}
    except (ValueError, TypeError, AttributeError):
        return {}


def note(desk: Desk, watching_since: float) -> None:
    """A state that is as old as this dispatcher may be older still."""
    workspace, ahead = desk.fleet.workspace, time.time() - time.monotonic()
    known, ages = load(workspace), Ages()
    for instance, (state, since) in desk.since.items():
        was, noted = known.get(instance, ("", 0.0))
        same = min(abs(since + ahead - noted), since - watching_since) < _SAME_MOMENT_SECONDS
        ages[instance] = state, noted if was == state and same else since + ahead
    if ages != known:
        workspace.run.write_json(_FILE, ages)
