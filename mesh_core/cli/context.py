"""What a command works with: the handle on its workspace, the way it prints, and its time limit."""

from __future__ import annotations

import sys

from mesh_core.api.handle import Mesh
from mesh_core.base.errors import OK
from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from mesh_core.cli.time_limit import TimeLimit
    from mesh_core.fleet.fleet import Catalog
    from mesh_core.fleet.runtime import AgentSpec

    Table = Mapping[str, Sequence[tuple[str, str, str]]]


def json_document(document: object) -> bytes:
    import json

    return json.dumps(document, ensure_ascii=False).encode(errors="replace") + b"\n"


class Context:
    def __init__(self, table: Table, rows: Callable[[], tuple[AgentSpec, ...]], default_fleet: tuple[str, ...]) -> None:
        self.table, self._rows, self._default_fleet = table, rows, default_fleet
        self.program = "agent-mesh"
        self.json = False
        self.mesh = Mesh(self._catalog)
        self.status: int | None = None  # once the result has been printed
        self._limit: TimeLimit | None = None

    def _catalog(self) -> Catalog:
        from mesh_core.fleet.fleet import Catalog

        short_forms = {short: name for group in self.table.values() for name, short, _ in group if short}
        return Catalog(self._rows(), self._default_fleet, short_forms)

    def use(self, folder: str | None, socket: str | None) -> None:
        self.mesh = Mesh(self._catalog, folder, socket)

    def limit_time(self, seconds: float | None, waits: bool, undone: str = "") -> None:
        """From now on, in place of any earlier limit. `undone` is what to say if the command has stored nothing."""
        self.lift_time_limit()
        if seconds is not None:
            from mesh_core.cli.time_limit import TimeLimit

            self._limit = TimeLimit(self, seconds, waits, undone)

    def lift_time_limit(self) -> None:
        if self._limit:
            self._limit.lift()
        self._limit = None

    @property
    def seconds_left(self) -> float | None:
        return self._limit.seconds_left if self._limit else None

    def emit(self, document: object, text: str | Callable[[], None] = "", status: int = OK) -> int:
        """Print a command's result: the document under --json, else the text, or what a function draws."""
        if self.json:
            return self.emit_bytes(json_document(document), status)
        if callable(text):
            text()
        elif text:
            from mesh_core.cli import output

            output.say(text)
        sys.stdout.flush()
        self.status = status
        return status

    def emit_bytes(self, result: bytes, status: int = OK) -> int:
        """Print a result that is ready as it is. The time limit cannot cut it in two."""
        if self._limit:
            self._limit.hold_back(True)
        try:
            sys.stdout.flush()
            sys.stdout.buffer.write(result)
            sys.stdout.flush()
            self.status = status
        finally:
            if self._limit:
                self._limit.hold_back(False)
        return status

    def notice(self, text: str) -> None:
        """A word for a person, beside the result."""
        from mesh_core.cli import output

        print(f"{self.program}: {output.harmless(text)}", file=sys.stderr)

    def fail(self, text: str, status: int, document: Mapping[str, object] | None = None) -> int:
        return self.emit({**(document or {}), "error": text}, lambda: self.notice(text), status)
