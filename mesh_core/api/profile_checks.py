"""For `doctor`: whether each of the config's profiles can be opened here."""

from mesh_core.base.errors import MeshError
from mesh_core.fleet import launch
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet


def problems(fleet: Fleet) -> dict[str, str]:
    """By profile, why it cannot be opened, with the fix; or an empty string if it can."""
    return {name: _problem(fleet, name) for name in fleet.settings.profiles}


def _problem(fleet: Fleet, name: str) -> str:
    try:
        launch.check(fleet, fleet.kind(name), user_environment(fleet.workspace))
    except MeshError as error:
        return str(error)
    return ""
