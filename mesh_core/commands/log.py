"""agent-mesh log"""

import argparse
import re
import time
from datetime import datetime

from mesh_core.base import clock
from mesh_core.base.errors import OK
from mesh_core.cli import output, values
from mesh_core.cli.context import Context
from mesh_core.mail.message import Message, MessageStatus
from mesh_core.mail.store import Filter

EXAMPLE = "agent-mesh log --agent codex-cloud --since 2h -f"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _moment(text: str) -> str:
    try:
        if ago := re.fullmatch(r"([0-9.]+)([smhd]?)", text):
            return clock.stamp(max(time.time() - float(ago[1]) * _UNITS[ago[2] or "s"], 0))
        return clock.stamp(datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time. Use 30m, 2h, 7d or 2026-03-01T09:00") from None


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-f", "--follow", action="store_true", help="go on printing changes; with --json, one message a line")
    add("-n", "--limit", metavar="N", type=values.count, default=50, help="the newest N (default: 50)")
    add("--agent", metavar="ID", default="", help="from or to this agent")
    add("--status", choices=[each.value for each in MessageStatus], default="", help="with this status")
    add("--since", metavar="TIME", type=_moment, help="sent since then: 30m, 2h, 7d, or a date and time")
    add("--until", metavar="TIME", type=_moment, help="sent before then")


def run(args: argparse.Namespace, context: Context) -> int:
    store, wanted = context.store, Filter(args.agent, args.status, args.since or "", args.until or "")
    messages, skipped = store.latest(args.limit, wanted), store.count_skipped()
    if skipped and not context.json:
        first = "; ".join(f"line {number}: {why}" for number, why in store.skipped(most=3))
        context.notice(f"{skipped} bus lines were skipped ({first}).")
    if args.follow:
        _follow(context, messages, wanted)
    described = [store.describe(each) for each in messages]
    unusable = [{"line": number, "reason": why} for number, why in store.skipped()]
    headings = ("TIME", "ID", "FROM", "TO", "STATUS", "SUMMARY")
    document = {"messages": described, "skipped": skipped, "skipped_lines": unusable}
    context.emit(document, lambda: output.table(headings, [_row(each) for each in messages]))
    return OK


def _row(message: Message) -> tuple[str, ...]:
    summary = output.clipped(message.summary, 120)
    summary += f" ({message.reason})" if message.reason and not message.read else ""
    return (
        clock.local(message.updated),
        message.id,
        message.sender or "?",
        message.to,
        message.status,
        summary,
    )


def _follow(context: Context, changed: list[Message], wanted: Filter) -> None:
    store = context.store
    shown: dict[str, tuple[MessageStatus, str]] = {}
    while True:
        for message in changed:
            if shown.get(message.id) != (message.status, message.reason):
                context.emit(store.describe(message), "  ".join(_row(message)))
            shown[message.id] = message.status, message.reason
        line = store.index.line
        time.sleep(0.2)
        store.refresh()
        changed = store.changed_since(line, wanted)
