"""agent-mesh log"""

import argparse
import re
import time
from datetime import datetime

from mesh_core.api import messages
from mesh_core.base import clock
from mesh_core.cli import output, values
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.message import STATUS_WORDS, Message
from mesh_core.mail.store import Filter

EXAMPLE = "agent-mesh log --agent codex-cloud --since 2h -f"
_HEADINGS = ("TIME", "ID", "FROM", "TO", "STATUS", "SUMMARY")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _moment(text: str) -> str:
    try:
        if ago := re.fullmatch(r"([0-9.]+)([smhd]?)", text):
            return clock.stamp(max(time.time() - float(ago[1]) * _UNITS[ago[2] or "s"], 0))
        return clock.stamp(datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time. Use 30m, 2h, 7d or 2026-03-01T09:00") from None


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("-f", "--follow", action="store_true", help="go on printing changes; with --json, one message a line")
    add("-n", "--limit", metavar="N", type=values.count, default=50, help="the newest N (default: 50)")
    add("--agent", metavar="ID", default="", help="from or to this agent")
    add("--status", choices=STATUS_WORDS, default="", help="with this status; held is pending, with a reason to wait")
    add("--grep", metavar="TEXT", default="", help="with this plain text anywhere in it, in any letter case")
    add("--since", metavar="TIME", type=_moment, help="sent since then: 30m, 2h, 7d, or a date and time")
    add("--until", metavar="TIME", type=_moment, help="sent before then")


def run(args: argparse.Namespace, context: Context) -> int:
    wanted = Filter(args.agent, args.status, args.since or "", args.until or "", args.grep)
    log = messages.log(context.mesh, args.limit, wanted)
    if log.skipped and not context.json:
        first = "; ".join(f"line {number}: {why}" for number, why in log.skipped_lines[:3])
        context.notice(f"{log.skipped} bus lines were skipped ({first}).")
    if args.follow:
        for entry in messages.follow(context.mesh, log, wanted):
            context.emit(entry.described, "  ".join(_row(entry.message)))
    return context.emit(log.describe(), lambda: output.table(_HEADINGS, [_row(entry.message) for entry in log.entries]))


def _row(message: Message) -> tuple[str, ...]:
    summary = output.clipped(message.summary, 120)
    summary += f" ({message.reason})" if message.reason and not message.read else ""
    return (
        clock.local(message.updated),
        message.id,
        message.sender or "?",
        message.to,
        message.status_word,
        summary,
    )
