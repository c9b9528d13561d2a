"""Which part of the state folder is a workspace's, where its name can be typed in more ways than one.

Earlier releases took the key from the name as it was typed. Such a part stays in use, with its fleet, teams and plans.
The rule in quick_start.py holds here.
"""

from mesh_core.base import system
from mesh_core.base.files import Folder
from mesh_core.base.quick_start import json_without_the_library

FLEET_FILE = "fleet.json"  # see fleet_file.py

_fleet_files: dict[str, dict[str, str]] = {}  # by state folder and key; folded, and read once in a process's life


def in_use(home: Folder, root: str, own: str) -> str:
    """`own` is the key of the name as it is stored. Of several, the one whose fleet runs wins, or else ran last."""
    if not (others := _under_other_names(home, root, own)):
        return own
    return max((own, *others), key=lambda key: (*_how_recent(home / key), key != own))


def unused(home: Folder, root: str, own: str) -> list[str]:
    """Those that have had a fleet of this workspace, and have lost to another."""
    keys = {own, *_under_other_names(home, root, own)} - {in_use(home, root, own)}
    return sorted(key for key in keys if _fact(home / key, "server"))


def _under_other_names(home: Folder, root: str, own: str) -> list[str]:
    if not system.ignores_case(root):
        return []
    if home.path() not in _fleet_files:
        _fleet_files[home.path()] = {key: system.folded(_text(home / key)) for key in _keys(home)}
    name = system.folded(json_without_the_library(root))
    likely = (key for key, text in _fleet_files[home.path()].items() if key != own and name in text)
    return [key for key in likely if system.real_path(_fact(home / key, "workspace") or "/") == root]


def _keys(home: Folder) -> list[str]:
    try:
        return home.names()
    except OSError:
        return []


def _text(private: Folder) -> str:
    try:
        with open(private.path(FLEET_FILE), encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _fact(private: Folder, name: str) -> str:
    import json

    try:
        return str(json.loads(_text(private))[name])
    except (ValueError, LookupError, TypeError):
        return ""


def _how_recent(private: Folder) -> tuple[bool, int]:
    from mesh_core.base import processes

    server = _fact(private, "server")
    return processes.server_is_alive(server), processes.server_start(server)
