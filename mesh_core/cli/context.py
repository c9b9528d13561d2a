"""What a command works with, and prints through."""

from __future__ import annotations

import sys

from mesh_core.api.handle import Mesh

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Context(Mesh):
    program = "agent-mesh"
    json = False

    def emit(self, document: object, text: str | Callable[[], None] = "") -> None:
        """Print a command's result: the document under --json, else the text, or what a function draws."""
        if self.json:
            import json

            _write(json.dumps(document, ensure_ascii=False))
        elif callable(text):
            text()
        elif text:
            from mesh_core.cli import output

            output.say(text)
        sys.stdout.flush()

    def notice(self, text: str) -> None:
        """A word for a person, beside the result."""
        from mesh_core.cli import output

        print(f"{self.program}: {output.harmless(text)}", file=sys.stderr)

    def fail(self, text: str, status: int, document: dict[str, object] | None = None) -> int:
        if self.json:
            self.emit((document or {}) | {"error": text})
        else:
            self.notice(text)
        return status


def _write(line: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
