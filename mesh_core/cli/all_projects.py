"""Printing what `--all` has found in each project."""

from collections.abc import Callable, Sequence

from mesh_core.api.projects import Found, Look
from mesh_core.base.errors import OK, UNREACHABLE
from mesh_core.cli import output
from mesh_core.cli.context import Context


def report(context: Context, looks: Sequence[Look[Found]], draw: Callable[[Found], None]) -> int:
    def draw_all() -> None:
        for number, look in enumerate(looks):
            output.say(("\n" if number else "") + look.root)
            if look.found:
                draw(look.found)
            else:
                output.say(f"It cannot be seen: {look.error}")
        if not looks:
            output.say("No fleet is running. To start one, in a project: ta")

    status = OK if all(look.found for look in looks) else UNREACHABLE
    return context.emit({"fleets": [look.describe() for look in looks]}, draw_all, status)
