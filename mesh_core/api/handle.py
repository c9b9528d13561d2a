"""What a command works with. Each part is loaded on first use, so that a command pays only for its own."""

from __future__ import annotations

from mesh_core.base import workspace
from mesh_core.base.workspace import Workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from functools import cached_property

    from mesh_core.fleet.fleet import Catalog, Fleet
    from mesh_core.fleet.runtime import AgentSpec
    from mesh_core.mail.store import MessageStore

    Table = Mapping[str, Sequence[tuple[str, str, str]]]
else:

    class cached_property:
        """As in functools, which every mesh-send would otherwise load before its message is on its way."""

        def __init__(self, load):
            self._load = load

        def __get__(self, context, _):
            return vars(context).setdefault(self._load.__name__, self._load(context))


class Mesh:
    def __init__(self, table: Table, rows: Callable[[], tuple[AgentSpec, ...]], default_fleet: tuple[str, ...]) -> None:
        self.table, self._rows, self._default_fleet = table, rows, default_fleet
        self.workspace_option: str | None = None
        self.socket_option: str | None = None

    @cached_property
    def workspace(self) -> Workspace:
        return workspace.locate(self.workspace_option)

    @cached_property
    def catalog(self) -> Catalog:
        from mesh_core.fleet.fleet import Catalog

        short_forms = {short: name for group in self.table.values() for name, short, _ in group if short}
        return Catalog(self._rows(), self._default_fleet, short_forms)

    @cached_property
    def fleet(self) -> Fleet:
        from mesh_core.fleet import fleet

        return fleet.load(self.workspace, self.catalog, self.socket_option)

    @cached_property
    def store(self) -> MessageStore:
        from mesh_core.mail.store import MessageStore

        return MessageStore(self.workspace)

    def close(self) -> None:
        if "store" in vars(self):
            self.store.index.close()
