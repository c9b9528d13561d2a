"""Printing what `--all` has found in each project, and on each remote."""

import sys
from collections.abc import Callable

from mesh_core.api import all_remotes, projects
from mesh_core.api.handle import Mesh
from mesh_core.api.projects import Found
from mesh_core.base.errors import OK, UNREACHABLE
from mesh_core.cli import output, remotes
from mesh_core.cli.context import Context


def report(context: Context, look: Callable[[Mesh], Found], draw: Callable[[Found], None], seconds: float) -> int:
    """The fleets are printed at once, and then the remotes, which have `seconds` to answer."""
    answers = all_remotes.begin(all_remotes.of_every_project(context.mesh), seconds)
    looks = projects.look_at_all(context.mesh.catalog, look)
    if not context.json:
        _draw_fleets(looks, draw)
    statuses = answers()

    def draw_remotes() -> None:
        for status in statuses:
            output.say("")
            remotes.draw(status)

    every_remote_has_answered = all(remote.answer or remote.link.dials_us for remote in statuses)
    is_all_seen = all(look.found for look in looks) and every_remote_has_answered
    document = {"fleets": [look.describe() for look in looks], "remotes": [remote.describe() for remote in statuses]}
    return context.emit(document, draw_remotes, OK if is_all_seen else UNREACHABLE)


def _draw_fleets(looks: list[projects.Look[Found]], draw: Callable[[Found], None]) -> None:
    for number, look in enumerate(looks):
        output.say(("\n" if number else "") + look.root)
        if look.found:
            draw(look.found)
        else:
            output.say(f"It cannot be seen: {look.error}")
    if not looks:
        output.say("No fleet is running. To start one, in a project: ta")
    sys.stdout.flush()
