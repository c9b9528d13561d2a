"""Notes: one Markdown file a message, in full. Front matter values are JSON, which YAML also reads."""

from __future__ import annotations

import os

from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder, encode
from mesh_core.base.quick_start import json_line
from mesh_core.base.workspace import Workspace

_FENCE = b"---\n"
_SHORT_BYTES = 32_768  # of a whole note
# Characters that JSON leaves as they are, and that YAML or an editor would take for a line's end, or refuse.
_ESCAPED = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029, 0xFFFE, 0xFFFF)}


def write(workspace: Workspace, message: str, front: dict[str, object], text: bytes) -> None:
    lines = (f"{key}: {json_line(value)}\n" for key, value in front.items() if value)
    header = encode(f"id: {message}\n" + "".join(lines).translate(_ESCAPED))
    workspace.notes.write(f"{message}.md", _FENCE + header + _FENCE + text)


def _folder(workspace: Workspace, message: str) -> Folder:
    return workspace.archive if os.path.lexists(workspace.archive.path(f"{message}.md")) else workspace.notes


def place(workspace: Workspace, message: str) -> str:
    """Where a note is now, from the workspace's root. `prune --history` may have moved it."""
    return os.path.join(*_folder(workspace, message).parts, f"{message}.md")


def read(workspace: Workspace, message: str, most_bytes: int = -1) -> bytes:
    """What follows the front matter, in the file's first `most_bytes`. Raises FileNotFoundError."""
    with _folder(workspace, message).reader(f"{message}.md") as file:
        return (file.read(most_bytes) or b"").partition(b"\n" + _FENCE)[2]


def text(workspace: Workspace, message: str) -> str:
    try:
        return read(workspace, message).decode(errors="replace").strip("\n")
    except FileNotFoundError:
        return ""


def short_text(workspace: Workspace, message: str) -> str | None:
    """For a prompt. None for a note that is long or cannot be read, since neither may hold up its message."""
    try:
        with _folder(workspace, message).reader(f"{message}.md") as file:
            start = file.read(_SHORT_BYTES + 1) or b""
        return start.partition(b"\n" + _FENCE)[2].decode().strip() if len(start) <= _SHORT_BYTES else None
    except (OSError, MeshError, UnicodeDecodeError):
        return None
