"""agent-mesh attach"""

import argparse
import os
import sys

from mesh_core.api import agents, fleet_status, remote_entry
from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import TARGET, Tmux
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.fleet.relaunch import Member

EXAMPLE = "ta"


def configure(parser: Parser) -> None:
    parser.add_argument("remote", metavar="REMOTE", nargs="?", help="enter this remote's fleet instead")
    parser.add_argument(
        "--restore",
        action=argparse.BooleanOptionalAction,
        help="bring back the agents that a reboot or a killed server took, or forget them, without asking",
    )


def run(args: argparse.Namespace, context: Context) -> int:
    mesh = context.mesh
    is_at_a_terminal = not context.json and sys.stdin.isatty()
    if args.remote:
        return _enter_remote(context, args.remote, args.restore, is_at_a_terminal)
    bring_back, notices = _offer_restore(context, args.restore, is_at_a_terminal)
    started = agents.start_fleet(mesh, bring_back)
    notices += started.notices
    for notice in notices:
        context.notice(notice)
    if is_at_a_terminal:
        return _enter(mesh.fleet.tmux, notices)
    document = fleet_status.status(mesh).describe() | {
        "restored": [_describe(member) for member in started.restored],
        "restorable": [_describe(member) for member in agents.lost(mesh)],
    }
    return context.emit(document, "The fleet is running. There is no terminal here to enter it from.")


def _enter(tmux: Tmux, notices: list[str]) -> int:
    is_inside = bool(tmux.own_pane)
    argv = [tmux.program, "-u", "-S", tmux.socket, "switch-client" if is_inside else "attach", "-t", TARGET]
    if notices:  # entering the fleet hides what was printed above
        argv += [";", "display-message", "-d", "8000", _for_status_line(notices)]
    # Without TMUX, tmux nests inside the person's everyday one instead of refusing.
    return os.execve(argv[0], argv, {name: value for name, value in os.environ.items() if is_inside or name != "TMUX"})


def _enter_remote(context: Context, name: str, restore: bool | None, is_at_a_terminal: bool) -> int:
    entry = remote_entry.find(context.mesh, name)
    flags = [] if restore is None else ["--restore" if restore else "--no-restore"]
    if is_at_a_terminal:
        argv, environment = entry.command(flags)
        return os.execve(argv[0], argv, environment)
    entry.start_fleet(flags)
    text = f"The fleet of {entry.name} is running. There is no terminal here to enter it from."
    return context.emit({"remote": entry.name, "fleet": True}, text)


def _offer_restore(context: Context, wanted: bool | None, can_ask: bool) -> tuple[list[Member], list[str]]:
    """The agents to bring back, and a notice if that is left undecided."""
    if not (lost := agents.lost(context.mesh)):
        return [], []
    listed = ", ".join(member.label + " (with its conversation)" * bool(member.conversation) for member in lost)
    if wanted is None and not can_ask:
        return [], [f"when the fleet ended, it had {listed}. To bring them back: ta --restore"]
    if wanted or (wanted is None and _agrees(f"When the fleet ended, it had {listed}. Bring them back?")):
        context.notice(f"restoring {listed}")
        return lost, []
    agents.forget(context.mesh, lost)
    return [], []


def _agrees(question: str) -> bool:
    while True:
        print(f"{question} [Y/n] ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            raise MeshError("there was no answer, so nothing was changed. Run ta --restore, or ta --no-restore.")
        if (answer := line.strip().lower()) in ("", "y", "yes", "n", "no"):
            return not answer.startswith("n")


def _describe(member: Member) -> dict[str, object]:
    named = {"name": member.name} if member.name else {}
    return {"tool": member.tool, "ordinal": member.ordinal, "conversation": member.conversation or None} | named


def _for_status_line(notices: list[str]) -> str:
    text = " ".join(notice.partition("\n")[0] for notice in notices)
    return "mesh: " + text.replace("#", "##").replace("%", "%%") + " "
