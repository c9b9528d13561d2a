"""agent-mesh attach"""

import argparse
import os
import sys

from mesh_core.api import following, looking
from mesh_core.base.errors import OK, MeshError
from mesh_core.base.tmux import TARGET
from mesh_core.cli.context import Context
from mesh_core.fleet import capacity, launch, relaunch
from mesh_core.work import restore

EXAMPLE = "ta"
_PATIENCE_SECONDS = 8  # long enough to report a crash; a slow start is better watched from inside


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--restore",
        action=argparse.BooleanOptionalAction,
        help="bring back the agents that a reboot or a killed server took, or forget them, without asking",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    fleet = context.fleet
    restored = _offer_restore(context, args.restore)
    started, problems = capacity.top_up(fleet, fleet.default_tools)
    following.start_dispatcher(context)
    notices = [
        *restored.notices,
        *map(str, problems.values()),
        *launch.wait_until_ready(fleet, started, _PATIENCE_SECONDS).values(),
    ]
    for notice in notices:
        context.notice(notice)
    inside = bool(fleet.tmux.own_pane)
    if context.json or not sys.stdin.isatty():
        document = looking.status(context) | {
            "restored": [_describe(each) for each in restored.members],
            "restorable": [_describe(each) for each in restore.lost(fleet)],
        }
        context.emit(document, "The fleet is running. There is no terminal here to enter it from.")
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


def _offer_restore(context: Context, wanted: bool | None) -> restore.Restored:
    if not (lost := restore.lost(context.fleet)):
        return restore.Restored()
    listed = ", ".join(each.address + " (with its conversation)" * bool(each.conversation) for each in lost)
    if wanted is None and (context.json or not sys.stdin.isatty()):
        return restore.Restored(notices=[f"when the fleet ended, it had {listed}. To bring them back: ta --restore"])
    if wanted or (wanted is None and _agrees(f"When the fleet ended, it had {listed}. Bring them back?")):
        context.notice(f"restoring {listed}")
        return restore.restore(context.fleet, context.store, lost)
    relaunch.forget(context.workspace, [each.instance for each in lost])
    return restore.Restored()


def _agrees(question: str) -> bool:
    while True:
        print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            raise MeshError("there was no answer, so nothing was changed. Run ta --restore, or ta --no-restore.")
        if (answer := line.strip().lower()) in ("", "y", "yes", "n", "no"):
            return not answer.startswith("n")


def _describe(member: relaunch.Member) -> dict[str, object]:
    return {"tool": member.tool, "ordinal": member.ordinal, "conversation": member.conversation or None}


def _for_status_line(notices: list[str]) -> str:
    text = " ".join(notice.partition("\n")[0] for notice in notices)
    return "mesh: " + text.replace("#", "##").replace("%", "%%") + " "
