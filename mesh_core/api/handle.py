"""The handle on a workspace that every operation takes."""

from __future__ import annotations

import os

from mesh_core.base.locating import locate
from mesh_core.base.quick_start import TYPE_CHECKING
from mesh_core.base.workspace import BUS, Workspace

if TYPE_CHECKING:
    from collections.abc import Callable

    from mesh_core.api.caller import Caller
    from mesh_core.fleet.fleet import Catalog, Fleet
    from mesh_core.mail.store import MessageStore


class Mesh:
    """Each part is loaded on first use, so that an operation pays only for its own. It is for one thread."""

    def __init__(self, catalog: Callable[[], Catalog], folder: str | None = None, socket: str | None = None) -> None:
        self.socket = socket  # the one that the caller asked for, if any
        # For whoever interrupts an operation. They look at the files, since it may have stopped at any point.
        self.stored_messages: Callable[[], list[str]] = list
        self.stored_as = ""  # the joined agent whose messages those are
        self.stored_plan: Callable[[], str | None] = lambda: None
        self._load_catalog, self._folder = catalog, folder
        self._workspace: Workspace | None = None
        self._catalog: Catalog | None = None
        self._fleet: Fleet | None = None
        self._store: MessageStore | None = None
        self._caller: Caller | None = None

    @property
    def workspace(self) -> Workspace:
        if not self._workspace:
            self._workspace = locate(self._folder)
        return self._workspace

    @property
    def catalog(self) -> Catalog:
        if not self._catalog:
            self._catalog = self._load_catalog()
        return self._catalog

    @property
    def fleet(self) -> Fleet:
        if not self._fleet:
            from mesh_core.fleet import fleet

            self._fleet = fleet.load(self.workspace, self.catalog, self.socket)
        return self._fleet

    def use_last_good_config(self) -> None:
        """Load the config, or if it is broken, the last good one: a typo must not keep a person from their work."""
        from mesh_core.dispatch import reload

        self._fleet = reload.load_fleet(self.workspace, self.catalog, self.socket)

    @property
    def has_bus(self) -> bool:
        """Ask this before a query of the store, which would make the bus."""
        return os.path.lexists(self.workspace.mesh.path(BUS))

    @property
    def store(self) -> MessageStore:
        if not self._store:
            from mesh_core.mail.store import MessageStore

            self._store = MessageStore(self.workspace)
        return self._store

    @property
    def caller(self) -> Caller:
        """Sought anew until it is an agent: one that was started by hand is known only after a discovery."""
        if not self._caller or not self._caller.agent:
            from mesh_core.api import caller

            self._caller = caller.identify(self.workspace, self.catalog)
        return self._caller

    def close(self) -> None:
        if self._store:
            self._store.index.close()
