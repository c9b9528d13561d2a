"""agent-mesh hud"""

import argparse
import contextlib
import os
import sys
from functools import partial

from mesh_core.api import all_remotes, teams
from mesh_core.api.overview import Overview
from mesh_core.api.projects import Project
from mesh_core.base.errors import OK, UsageError
from mesh_core.cli import all_projects, hud, output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "agent-mesh hud --watch"
_REMOTE_SECONDS = 3.0


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("team", metavar="TEAM", nargs="?", help="show this team (default: the whole fleet)")
    add("--watch", action="store_true", help="an interactive screen that keeps up to date, until q or Ctrl-C")
    add("--all", action="store_true", help="every project that has a fleet, and every remote; works from any folder")


def run(args: argparse.Namespace, context: Context) -> int:
    if args.all and args.team:
        raise UsageError("give a team or --all, not both.")
    team = teams.find(context.mesh, args.team) if args.team else None
    if args.watch:
        return _watch(context, None if args.all else Project.of(context.mesh), team.name if team else None)
    if args.all:
        return _show_all(context)
    answers = all_remotes.begin([] if team else all_remotes.of_project(context.mesh), _REMOTE_SECONDS)
    document = Overview(context.mesh).look(team).describe()
    if not context.json:
        hud.draw(document)  # before the remotes have answered
    document["remotes"] = [status.describe() for status in answers()]
    return context.emit(document, lambda: hud.draw_remotes(document["remotes"]))


def _show_all(context: Context) -> int:
    return all_projects.report(
        context, lambda mesh: Overview(mesh).look(), lambda glance: hud.draw(glance.describe()), _REMOTE_SECONDS
    )


def _watch(context: Context, project: Project | None, team: str | None) -> int:
    if context.json or not sys.stdout.isatty():
        raise UsageError("--watch needs a terminal, and prints no JSON. Drop it for a single look.")
    if project:
        context.mesh.use_last_good_config()  # with none, that is an error now, and not a line on the screen
    from mesh_core.api.board_watch import BoardWatch
    from mesh_core.cli.live_hud.app import Hud  # late, since Textual takes long to load

    output.load_before_waiting()
    for stream in (stream for stream in (0, 2) if not os.isatty(stream)):
        os.dup2(1, stream)  # Textual reads stdin, and draws on stderr
    app = Hud(partial(BoardWatch, context.mesh.catalog, project, team), with_projects=not project)
    with contextlib.suppress(KeyboardInterrupt):
        app.run()
    return app.return_code or OK
