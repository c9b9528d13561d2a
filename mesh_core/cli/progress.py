"""Showing a plan: as it stands, or live until it ends."""

import argparse
import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from mesh_core.api import following
from mesh_core.base import clock
from mesh_core.base.errors import NO_ANSWER, OK, REFUSED
from mesh_core.cli import output, values
from mesh_core.cli.context import Context
from mesh_core.mail import waiting
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans import report
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Phase, Plan, StepStatus

_HEADINGS = ("STEP", "AFTER", "STATUS", "AGENT", "TRY", "TIME", "WHAT")
_URGENCY = (StepStatus.FAILED, StepStatus.IN_PROGRESS, StepStatus.PENDING, StepStatus.BLOCKED, StepStatus.COMPLETED)
_REDRAW_SECONDS = 0.5
_LONGEST_CELL = 24

Document = dict[str, Any]


def add_wait_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--wait", action="store_true", help="show progress until it ends; Ctrl-C only stops watching")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=values.seconds, help="how long to wait (default: no limit)"
    )


def headline(plan: Document) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in plan["counts"].items() if count)
    line = f"{plan['id']} {plan['name']}".rstrip() + f": {plan['phase']}; {counts or 'no steps'}"
    turn = plan["replanning"]
    return f"{line}; {turn['to']} is replanning{turn['reason'] and ': '}{turn['reason']}" if turn else line


def _row(step: Document) -> tuple[object, ...]:
    timed = step["started"] and step["status"] not in (StepStatus.PENDING, StepStatus.BLOCKED)
    took = (clock.seconds(step["ended"]) if step["ended"] else time.time()) - clock.seconds(step["started"] or "")
    after = ", ".join(step["dependencies"])
    after = after if len(after) <= _LONGEST_CELL else f"{after[: _LONGEST_CELL - 5]}… ({len(step['dependencies'])})"
    what = output.clipped((step["reason"] or step["action"]).partition("\n")[0])
    agent = step["agent"] or step["to"] or "-"
    return (
        step["id"],
        after or "-",
        step["status"],
        agent,
        step["attempts"] or "",
        clock.span(took) if timed else "",
        what,
    )


def draw(plan: Document) -> None:
    output.say(headline(plan))
    if plan["steps"]:
        output.table(_HEADINGS, [_row(step) for step in plan["steps"]])
    if plan["paused"] and not plan["team"]:
        output.say(f"\nThe plan is held: {plan['paused']}")
    for step in (each for each in plan["steps"] if each["undecided"] is not None):
        output.say(f"\nStep {step['id']} waits, since {step['reason']}\nIts answer:\n{step['undecided']}")
    if plan["outcome"]:
        output.say(plan["outcome"])


def show(args: argparse.Namespace, context: Context, journal: Journal, emit: Callable[[], None]) -> int:
    """Print a plan by `emit`: now, or with --wait once it has ended or needs the caller. Returns the exit status."""
    if not args.wait:
        emit()
        return OK
    with following.reader(context) as reader:
        _wait(context, journal, args.timeout, reader.mailbox)
        emit()
        plan = journal.plan
        mail = waiting.mail_for(context.store, reader.mailbox)
        reader.mark_seen([each for each in mail if each.id == plan.header.notice])  # it needs no notice of the end
    return NO_ANSWER if not plan.header.ended else OK if plan.phase is Phase.COMPLETE else REFUSED


def _wait(context: Context, journal: Journal, seconds: float | None, mailbox: str) -> None:
    """Ctrl-C only stops the watching."""
    drawn = 0.0

    def is_over(plan: Plan) -> bool:
        nonlocal drawn
        if not _is_going(plan):
            return True
        if time.monotonic() - drawn < _REDRAW_SECONDS:
            return False
        drawn = time.monotonic()
        following.nudge_dispatcher(context)
        redraw(plan)
        return mailbox == plan.header.starter != OPERATOR and _needs_its_starter(context, plan)

    try:
        with _display(context) as redraw:
            wait_until(context, journal, is_over, seconds)
    except KeyboardInterrupt:
        context.notice(f"the plan goes on. To watch again: mesh-task status {journal.id} --wait")
        raise


def wait_until(context: Context, journal: Journal, is_over: Callable[[Plan], bool], seconds: float | None) -> None:
    began = time.monotonic()
    while not is_over(journal.read()) and (seconds is None or time.monotonic() - began < seconds):
        time.sleep(0.05)
    context.store.refresh()


def _is_going(plan: Plan) -> bool:
    return not plan.header.ended and not (plan.held and not plan.is_at_rest) and plan.phase is not Phase.PLAN


def _needs_its_starter(context: Context, plan: Plan) -> bool:
    """An agent takes no mail while it waits, and the plan would wait for it in turn."""
    context.store.refresh()
    running = [plan.steps[name] for name in plan.running]
    requests = filter(None, (context.store.find(step.message_id) for step in running))
    return any(map(report.is_undecided, running)) or any(map(context.store.open_questions, requests))


@contextlib.contextmanager
def _display(context: Context) -> Iterator[Callable[[Plan], None]]:
    """A table that is redrawn at a terminal; elsewhere, a line on stderr for each change."""
    said: dict[str, str] = {}

    def described(plan: Plan) -> Document:
        context.store.refresh()
        return report.describe(plan, context.store)

    def log(plan: Plan) -> None:
        for step in described(plan)["steps"]:
            line = ": ".join(filter(None, (f"step {step['id']} is {step['status']}", step["agent"], step["reason"])))
            if (step["attempts"] or step["reason"]) and said.get(step["id"]) != line:
                said[step["id"]] = line
                context.notice(line)

    if context.json or not sys.stdout.isatty():
        yield (lambda _: None) if context.json else log
        return
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    def redraw(plan: Plan) -> None:
        document = described(plan)
        urgent = sorted(document["steps"], key=lambda step: _URGENCY.index(step["status"]))
        shown = {step["id"] for step in urgent[: max(live.console.height - 3, 1)]}
        rows = [_row(step) for step in document["steps"] if step["id"] in shown]
        title = Text(output.harmless(headline(document)), no_wrap=True, overflow="ellipsis")
        live.update(Group(title, output.drawn_table(_HEADINGS, rows, wrap=False)), refresh=True)

    with Live(console=output.console(), auto_refresh=False, transient=True) as live:
        yield redraw
