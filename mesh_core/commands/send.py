"""agent-mesh send. The rule in base/quick_start.py holds here."""

from __future__ import annotations

from mesh_core.api import posting
from mesh_core.base.errors import UsageError
from mesh_core.base.quick_start import TYPE_CHECKING
from mesh_core.cli import bodies, values
from mesh_core.cli.context import Context

if TYPE_CHECKING:
    import argparse

    from mesh_core.cli.parser import Parser

EXAMPLE = posting.SEND_EXAMPLE
TAKES_TEXT = True
_USAGE = "mesh-send [OPTIONS] ID TEXT...\n       agent-mesh send --to ID --summary TEXT [OPTIONS]"
_SWITCHES = ("--json", "--manual", "--no-reply", "--wait", "--steer", "--interrupt", "--fresh", "--open")


def configure(parser: Parser) -> None:
    parser.usage = _USAGE
    add = parser.add_argument
    add(
        "--to",
        metavar="ID",
        nargs="+",
        action="extend",
        help="an id, a runtime with one agent, operator, or all",
    )
    add("--summary", metavar="TEXT", help="the task in a line; this is what the agent sees first")
    add(
        "--from",
        dest="sender",
        metavar="ID",
        help="the name with which you joined; or needed with no terminal and no agent's pane, as in cron",
    )
    bodies.add_body_options(parser)
    add("--context", metavar="TEXT", default="", help="what the receiver should know")
    add("--constraint", metavar="TEXT", action="append", default=[], help="a rule to keep; may be repeated")
    add("--expected-output", metavar="TEXT", default="", help="what the answer should be")
    add("--parent", metavar="MSG", help="the request that this is part of (default: your latest open one)")
    add(
        "--manual",
        action="store_true",
        help="leave it in the input box for a person to submit; for outside text",
    )
    add("--steer", action="store_true", help="reach the running turn; if the agent cannot, go first in its queue")
    add("--interrupt", action="store_true", help="stop the running turn first")
    add("--fresh", action="store_true", help="start a new conversation first")
    add("--open", action="store_true", help="get a free agent of that runtime or profile first, as mesh-open does")
    add("--expires", metavar="SECONDS", type=values.seconds, help="fail, with notice, unless it is taken by then")
    add("--no-reply", action="store_true", help="a notice: ask for no reply")
    add("--wait", action="store_true", help="wait for the answer")
    add("--timeout", metavar="SECONDS", type=values.seconds, help="how long to wait (default: 90)")


def run(args: argparse.Namespace, context: Context) -> int:
    receivers, text = (args.to, args.words) if args.to else (args.words[:1], args.words[1:])
    has_one_message = bool(text) != (args.summary is not None)
    if not "".join(receivers).strip(",") or not has_one_message:
        raise UsageError(f"give a receiver and one message.\nusage: {_USAGE}\nexample: {EXAMPLE}")
    if text[:2] == ["--body-file", "-"]:  # as text, it would be sent in place of the body
        raise UsageError("put --body-file - before the id; nothing was sent. As in: mesh-send --body-file - ID 'task'")
    context.limit_time(args.timeout, waits=args.wait, undone="nothing was sent")
    sent = posting.send(
        context.mesh,
        receivers,
        " ".join(text) if text else args.summary,
        bodies.read_body(args, context),
        sender=args.sender,
        manual=args.manual,
        steer=args.steer,
        interrupt=args.interrupt,
        fresh=args.fresh,
        no_reply=args.no_reply,
        parent=args.parent,
        context=args.context,
        constraints=args.constraint,
        expected_output=args.expected_output,
        open_first=args.open,
        expires=args.expires,
    )
    if args.wait and args.timeout is None:
        context.limit_time(values.WAIT_SECONDS, waits=True)
    if args.wait:  # the caller's shell tool may stop watching long before the answer comes
        again = posting.wait_command(sent.ids, sent.joined)
        context.notice(f"sent {' '.join(sent.ids)}; waiting for the answer. To wait again: {again}")
    if len(text) > 1 and text[-1] in _SWITCHES:
        context.notice(f"{text[-1]} was sent as a part of the text. Options go before the id.")

    from mesh_core.cli import sent_report

    return sent_report.report(context, sent, args.wait)
