"""What the user's state folder remembers of each fleet, for callers with a bare environment, such as cron."""

from dataclasses import asdict, dataclass, replace

from mesh_core.base.files import Folder
from mesh_core.base.processes import server_is_alive
from mesh_core.base.workspace import Workspace, state_home

_FILE = "fleet.json"


@dataclass(frozen=True)
class FleetFile:
    workspace: str = ""
    socket: str = ""
    server: str = ""  # as `processes.server_identity` writes it
    shell: str = ""  # the user's SHELL and PATH when they last started an agent from a terminal
    path: str = ""


def recall(private: Folder) -> FleetFile:
    return FleetFile(**(private.read_json(_FILE) or {}))


def remember(workspace: Workspace, **facts: str) -> None:
    known = recall(workspace.private)
    if (merged := replace(known, workspace=workspace.root, **facts)) != known:
        workspace.private.write_json(_FILE, asdict(merged))


def running_workspaces() -> list[str]:
    fleets = (recall(state_home() / key) for key in state_home().names())
    return [fleet.workspace for fleet in fleets if server_is_alive(fleet.server)]
