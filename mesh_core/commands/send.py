"""agent-mesh send"""

from __future__ import annotations

from mesh_core.api import posting
from mesh_core.base.errors import MeshError, UsageError
from mesh_core.cli import bodies, values
from mesh_core.cli.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

EXAMPLE = 'mesh-send --wait codex "Review the last commit"'
TAKES_TEXT = True
_USAGE = "mesh-send [OPTIONS] ID TEXT...\n       agent-mesh send --to ID --summary TEXT [OPTIONS]"
_LONGEST_ENVELOPE = 64_000
_SWITCHES = ("--json", "--manual", "--no-reply", "--wait")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = _USAGE
    add = parser.add_argument
    add(
        "--to",
        metavar="ID",
        nargs="+",
        action="extend",
        help="an id, a runtime with one agent, operator, or all",
    )
    add("--summary", metavar="TEXT", help="the task in a line; this is what gets typed")
    add(
        "--from",
        dest="sender",
        metavar="ID",
        help="needed only with no terminal and no agent's pane, as in cron",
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
    add("--no-reply", action="store_true", help="a notice: ask for no reply")
    add("--wait", action="store_true", help="wait for the answer")
    add("--timeout", metavar="SECONDS", type=values.seconds, help="how long to wait (default: 90)")


def run(args: argparse.Namespace, context: Context) -> int:
    words = list(args.words)
    addresses = [each for given in args.to or words[:1] for each in given.split(",") if each]
    text = words if args.to else words[1:]
    if not addresses or (args.summary is None) == (not text):
        raise UsageError(f"give a receiver and one message.\nusage: {_USAGE}\nexample: {EXAMPLE}")
    if text[:2] == ["--body-file", "-"]:  # as text, it would be sent in place of the body
        raise UsageError("put --body-file - before the id; nothing was sent. As in: mesh-send --body-file - ID 'task'")
    summary = " ".join(text) if text else args.summary
    bodies.require_text(summary, EXAMPLE)
    if len(args.context + args.expected_output + "".join(args.constraint)) > _LONGEST_ENVELOPE:
        raise MeshError(f"the envelope is over {_LONGEST_ENVELOPE} characters; nothing was sent. Use --body-file.")
    body = bodies.read_body(args, context)
    fields = {
        "kind": "notice" if args.no_reply else "request",
        "from": args.sender,
        "manual": args.manual,
        "parent": args.parent,
        "context": args.context,
        "constraints": args.constraint,
        "expected_output": args.expected_output,
    }
    receivers = _everyone(context, args.sender) if "all" in addresses else list(dict.fromkeys(addresses))
    ids = posting.post(context, [fields | {"to": each} for each in receivers], summary, body)
    if args.wait:  # the caller's shell tool may stop watching long before the answer comes
        context.notice(f"sent {' '.join(ids)}; waiting for the answer. To wait again: mesh-wait {' '.join(ids)}")

    from mesh_core.cli import letters  # only now: the dispatcher types while this loads

    if len(text) > 1 and text[-1] in _SWITCHES:
        context.notice(f"{text[-1]} was sent as a part of the text. Options go before the id.")
    return letters.after_posting(context, ids, addresses == ["all"] or len(addresses) > 1, args.wait, args.timeout)


def _everyone(context: Context, sender: str | None) -> list[str]:
    from mesh_core.api import following, looking

    own = following.own_mailbox(context)
    agents = (each for each in looking.status(context)["agents"] if each["instance"] != own and each["id"] != sender)
    if ids := [each["id"] for each in agents if each["state"] not in ("exited", "foreign")]:
        return list(dict.fromkeys(ids))
    raise MeshError("there is no other agent; nothing was sent. To start one: mesh-open TOOL.")
