"""agent-mesh attach"""

import argparse
import os
import sys

from mesh_core.base.errors import OK
from mesh_core.base.tmux import TARGET
from mesh_core.commands import discover, following
from mesh_core.commands.context import Context
from mesh_core.fleet import capacity, launch

EXAMPLE = "ta"
_PATIENCE_SECONDS = 8  # long enough to report a crash; a slow start is better watched from inside


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    fleet = context.fleet
    started, problems = capacity.top_up(fleet, fleet.default_tools)
    following.start_dispatcher(context)
    notices = [
        *map(str, problems.values()),
        *launch.wait_until_ready(fleet, started, _PATIENCE_SECONDS).values(),
    ]
    for notice in notices:
        context.notice(notice)
    inside = os.environ.get("TMUX", "").rsplit(",", 2)[0] == fleet.tmux.socket
    if context.json or not sys.stdin.isatty():
        context.emit(discover.status(context), "The fleet is running. There is no terminal here to enter it from.")
        return OK
    tmux = [
        fleet.tmux.program,
        "-u",
        "-S",
        fleet.tmux.socket,
        "switch-client" if inside else "attach",
        "-t",
        TARGET,
    ]
    if notices:  # entering the fleet hides what was printed above
        tmux += [";", "display-message", "-d", "8000", _for_status_line(notices)]
    # Without TMUX, tmux nests inside the person's everyday one instead of refusing.
    return os.execve(tmux[0], tmux, {name: value for name, value in os.environ.items() if inside or name != "TMUX"})


def _for_status_line(notices: list[str]) -> str:
    text = " ".join(notice.partition("\n")[0] for notice in notices)
    return "mesh: " + text.replace("#", "##").replace("%", "%%") + " "
