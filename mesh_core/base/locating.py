"""Which project a command is about. The rule in quick_start.py holds here."""

import os

from mesh_core.base.errors import MeshError, UsageError
from mesh_core.base.system import real_path
from mesh_core.base.workspace import BUS, Workspace, is_checkout, project_of, upwards


def locate(given: str | None) -> Workspace:
    if named := given or os.environ.get("AGENT_MESH_WORKSPACE"):
        if not os.path.isdir(named := os.path.expanduser(named)):
            raise UsageError(f"the workspace {named} is not a folder. Check --workspace and AGENT_MESH_WORKSPACE.")
        return Workspace(named)
    here, home = real_path(os.getcwd()), real_path(os.path.expanduser("~"))
    if here == home:
        return _only_running_workspace()
    for folder in upwards(here):
        if folder == home:
            break
        if os.path.isfile(os.path.join(folder, "memory", "mesh", BUS)):
            return Workspace(folder)
        if is_checkout(folder):
            return Workspace(project_of(folder))
    return Workspace(here)


def _only_running_workspace() -> Workspace:
    from mesh_core.base import fleet_file

    running = fleet_file.running_workspaces()
    if len(running) == 1:
        return Workspace(running[0])
    choices = f"Fleets are running in: {', '.join(running)}." if running else "No fleet is running."
    raise MeshError(f"the home folder is not a workspace. {choices} Go to a project, or pass --workspace FOLDER.")
