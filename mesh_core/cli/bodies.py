"""Reading the text that a command is given. The rule in base/quick_start.py holds here."""

from __future__ import annotations

import os
import sys

from mesh_core.base.errors import MeshError
from mesh_core.base.quick_start import TYPE_CHECKING
from mesh_core.cli.context import Context

if TYPE_CHECKING:
    import argparse

    from mesh_core.cli.parser import Parser


def add_body_options(parser: Parser) -> None:
    add = parser.one_of()
    add("--body", metavar="TEXT", help="more text, for the note")
    add("--body-file", metavar="FILE", help="the same from a UTF-8 file, or from stdin with -")


def read_body(args: argparse.Namespace, context: Context) -> str:
    if args.body_file:
        return read_text(args.body_file, context)
    return _as_text(os.fsencode(args.body), "the body", context) if args.body else ""


def read_text(path: str, context: Context) -> str:
    """A file, or stdin for `-`. It reads no more than the limit allows."""
    name = "stdin" if path == "-" else path
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(context.mesh.fleet.settings.limits.body_bytes + 1)
    except OSError as error:
        raise MeshError(f"cannot read {name}: {error.strerror}; nothing was sent. Check the path.") from None
    return _as_text(data, name, context)


def _as_text(data: bytes, name: str, context: Context) -> str:
    if len(data) > (limit := context.mesh.fleet.settings.limits.body_bytes):
        raise MeshError(
            f"{name} is over {limit} bytes (limits.body_bytes); nothing was sent. Give a long text by its path instead."
        )
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise MeshError(f"{name} is not UTF-8 text; nothing was sent. Save it as UTF-8.") from None
