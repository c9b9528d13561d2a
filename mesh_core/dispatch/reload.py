"""Noticing what changes around a running dispatcher: the config, and the installation."""

import sys

from mesh_core.base import installation, settings
from mesh_core.base.errors import MeshError
from mesh_core.base.files import file_version
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import fleet as fleets
from mesh_core.fleet.fleet import Catalog, Fleet
from mesh_core.mail.writer import BusWriter, MeshMessage

_LAST_GOOD = "last-good-config.toml"


def load_fleet(workspace: Workspace, catalog: Catalog, socket: str | None) -> Fleet:
    """With the config as it is, or if that is broken, as it last was good."""
    try:
        return fleets.load(workspace, catalog, socket)
    except MeshError:
        if _LAST_GOOD not in workspace.private.names():
            raise
        return fleets.load(workspace, catalog, socket, workspace.private.read(_LAST_GOOD))


class Reloader:
    def __init__(self, writer: BusWriter) -> None:
        self._writer = writer
        self._config: tuple[int, ...] | None = None
        files = (getattr(module, "__file__", None) or "" for module in list(sys.modules.values()))
        own = [installation.ENTRY_POINT, *(file for file in files if file.startswith(installation.PACKAGE))]
        self._code = {file: file_version(file) for file in own}

    def with_current_config(self, fleet: Fleet) -> Fleet:
        if (version := file_version(settings.config_path())) == self._config:
            return fleet
        config = b""
        try:
            config = fleets.read_config(fleet.workspace.root)
            fleet = fleets.load(fleet.workspace, fleet.catalog, fleet.tmux.socket, config)
            fleet.workspace.private.write(_LAST_GOOD, config)
        except MeshError as error:
            summary = f"The config is broken, so the last good one runs on. {error}"
            self._writer.send(MeshMessage(f"config {digest(repr(config))}", summary))
        self._config = version
        return fleet

    def was_upgraded(self) -> bool:
        return any(file_version(file) != version for file, version in self._code.items())
