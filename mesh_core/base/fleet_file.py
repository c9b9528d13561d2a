"""What the user's state folder remembers of each fleet, for callers with a bare environment, such as cron."""

from dataclasses import dataclass, replace

from mesh_core.base import json_store
from mesh_core.base.files import Folder
from mesh_core.base.processes import server_is_alive
from mesh_core.base.state_keys import FLEET_FILE
from mesh_core.base.system import real_path
from mesh_core.base.workspace import Workspace, state_home


@dataclass(frozen=True)
class FleetFile:
    workspace: str = ""
    socket: str = ""
    server: str = ""  # as `processes.server_identity` writes it
    shell: str = ""  # the user's SHELL and PATH when they last started an agent from a terminal
    path: str = ""


def _file(private: Folder) -> json_store.Document[FleetFile]:
    return json_store.Document(FleetFile, private, FLEET_FILE, is_cache=True, has_version_key=False)


def recall(private: Folder) -> FleetFile:
    return _file(private).read() or FleetFile()


def remember(workspace: Workspace, **facts: str) -> None:
    _file(workspace.private).update(lambda known: replace(known or FleetFile(), workspace=workspace.root, **facts))


def running() -> list[FleetFile]:
    fleets = (recall(state_home() / key) for key in state_home().names())
    return [replace(fleet, workspace=real_path(fleet.workspace)) for fleet in fleets if server_is_alive(fleet.server)]


def running_workspaces() -> list[str]:
    return list(dict.fromkeys(fleet.workspace for fleet in running()))
