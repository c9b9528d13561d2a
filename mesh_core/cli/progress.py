"""Showing a plan: as it stands, or live until it ends."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from mesh_core.api import plans
from mesh_core.api.plan_steps import StepReport
from mesh_core.api.plans import PlanReport, PlanText
from mesh_core.base import clock
from mesh_core.base.errors import NO_ANSWER, OK, REFUSED
from mesh_core.cli import bodies, letters, output, usage_text, values
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.mail.message import MessageStatus
from mesh_core.work.plans.plan import Phase
from mesh_core.work.plans.step import StepStatus

_HEADINGS = ("STEP", "AFTER", "STATUS", "AGENT", "TRY", "TIME", "WHAT")
_USAGE_COLUMNS = {"TOKENS": usage_text.tokens, "COST": usage_text.marked_cost}
_URGENCY = (StepStatus.FAILED, StepStatus.IN_PROGRESS, StepStatus.PENDING, StepStatus.BLOCKED, StepStatus.COMPLETED)
_LONGEST_CELL = 24

Document = dict[str, Any]


def add_wait_options(parser: Parser) -> None:
    parser.add_argument("--wait", action="store_true", help="show progress until it ends; Ctrl-C only stops watching")
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=values.seconds, help="how long to wait (default: no limit)"
    )


def headline(plan: Document) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in plan["counts"].items() if count)
    line = f"{plan['id']} {plan['name']}".rstrip() + f": {plan['phase']}; {counts or 'no steps'}"
    line += "; testing the whole result" if plan["checking"] else ""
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


def _table(steps: list[Document]) -> tuple[tuple[str, ...], list[tuple[object, ...]]]:
    """Its headings and rows. A column of usage is there only if some step has a figure for it."""
    columns = {
        heading: [cell(step["usage"]) if step["usage"] else "" for step in steps]
        for heading, cell in _USAGE_COLUMNS.items()
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    rows = zip(map(_row, steps), *filled.values(), strict=True)
    return (*_HEADINGS[:-1], *filled, _HEADINGS[-1]), [(*row[:-1], *usage, row[-1]) for row, *usage in rows]


def _result(step: Document) -> str:
    facts = [step["diffstat"]["summary"]] if step["diffstat"] else []
    if rejections := step["review"] and step["review"]["rejections"]:
        facts.append(f"rejected {'once' if rejections == 1 else f'{rejections} times'} in review")
    about = f" ({'; '.join(facts)})" if facts else ""
    reviewers = step["review"]["reviewers"] if step["review"] else ()
    reviews = (review for review in reviewers if review["answer"])
    said = (f"\n  Review by {review['agent']}: {output.clipped(review['answer'])}" for review in reviews)
    return f"Step {step['id']}{about}: {output.clipped(step['answer'])}{''.join(said)}"


def draw(plan: Document) -> None:
    output.say(headline(plan))
    if plan["steps"]:
        output.table(*_table(plan["steps"]))
    for step in (step for step in plan["steps"] if step["answer"] and step["undecided"] is None):
        output.say(_result(step))
    if plan["usage"]:
        output.say(f"In total: {usage_text.in_full(plan['usage'])}")
    if plan["paused"] and not plan["team"]:
        output.say(f"\nThe plan is held: {plan['paused']}")
    for step in (step for step in plan["steps"] if step["undecided"] is not None):
        output.say(f"\nStep {step['id']} waits, since {step['reason']}\nWhat was said:\n{step['undecided']}")
    if plan["outcome"]:
        output.say(plan["outcome"])


def read_plan(path: str, context: Context) -> PlanText:
    """From a file, or from stdin for `-`."""
    return PlanText(bodies.read_text(path, context), "the plan on stdin" if path == "-" else path)


def report_plan(context: Context, plan: PlanReport, wait: bool = False) -> int:
    """Print a plan: now, or with `wait` once it has ended or needs the caller."""
    for notice in plan.notices:
        context.notice(notice)
    if plan.trouble:
        kept = f"{plan.trouble} Plan {plan.id} is kept, and goes on once the fleet can be reached."
        return context.fail(kept, plan.trouble.status, plan.described)
    if not wait:
        return context.emit(plan.described, lambda: draw(plan.described))
    with watching(context, plan.id) as ended:
        return context.emit(ended.described, lambda: draw(ended.described), exit_status(ended))


def report_claim(context: Context, step: StepReport) -> int:
    text = f"Step {step.id} is yours. It comes as a message, once your worktree holds its dependencies' work."
    if step.letter:
        text = letters.letter_text(context, step.letter)
    return context.emit(step.described | {"text": text}, text)


def report_reassigned(context: Context, step: StepReport) -> int:
    if step.notice:
        context.notice(step.notice)
    to = ", or else ".join(filter(None, [step.described["to"], *step.described["fallbacks"]])) or "anyone"
    return context.emit(step.described | {"warning": step.notice or None}, f"Step {step.id} now goes to {to}.")


def report_cancel(context: Context, cancelled: plans.Cancelled) -> int:
    plan_id, interrupts = cancelled.plan.id, cancelled.interrupts or {}
    lines = [f"Cancelled {plan_id}. To take it up again: mesh-task resume {plan_id}"]
    lines += [f"Step {step}, interrupt {letters.outcome_text(context, stop)}" for step, stop in interrupts.items()]
    if cancelled.interrupts is None and cancelled.still_at_work:
        lines.append(
            f"A step had been handed over, so these may still be at work: {', '.join(cancelled.still_at_work)}. "
            f"To stop them: mesh-task cancel --interrupt {plan_id}"
        )
    elif cancelled.interrupts == {}:
        lines.append("No other agent had one of its steps in hand, so there was no turn to stop.")
    has_failed = any(stop.message.status is MessageStatus.FAILED for stop in interrupts.values())
    return context.emit(cancelled.describe(), "\n".join(lines), REFUSED if has_failed else OK)


def exit_status(waited_for: PlanReport) -> int:
    if not waited_for.has_ended:
        return NO_ANSWER
    return OK if waited_for.phase is Phase.COMPLETE else REFUSED


@contextlib.contextmanager
def watching(context: Context, plan_id: str) -> Iterator[PlanReport]:
    """As `plans.ending`, with the progress shown until the block begins. Ctrl-C only stops the watching."""
    with contextlib.ExitStack() as until_printed:
        try:
            with _display(context) as redraw:
                ended = until_printed.enter_context(plans.ending(context.mesh, plan_id, context.seconds_left, redraw))
        except KeyboardInterrupt:
            context.notice(f"the plan goes on. To watch again: mesh-task status {plan_id} --wait")
            raise
        yield ended


@contextlib.contextmanager
def _display(context: Context) -> Iterator[Callable[[PlanReport], None] | None]:
    """A table that is redrawn at a terminal; elsewhere, a line on stderr for each change."""
    said: dict[str, str] = {}

    def log(plan: PlanReport) -> None:
        for step in plan.described["steps"]:
            line = ": ".join(filter(None, (f"step {step['id']} is {step['status']}", step["agent"], step["reason"])))
            if (step["attempts"] or step["reason"]) and said.get(step["id"]) != line:
                said[step["id"]] = line
                context.notice(line)

    if context.json or not sys.stdout.isatty():
        yield None if context.json else log
        return
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    def redraw(plan: PlanReport) -> None:
        steps = plan.described["steps"]
        urgent = sorted(steps, key=lambda step: _URGENCY.index(step["status"]))
        shown = {step["id"] for step in urgent[: max(live.console.height - 3, 1)]}
        headings, rows = _table([step for step in steps if step["id"] in shown])
        title = Text(output.harmless(headline(plan.described)), no_wrap=True, overflow="ellipsis")
        live.update(Group(title, output.drawn_table(headings, rows, wrap=False)), refresh=True)

    output.load_before_waiting()
    with Live(console=output.console(), auto_refresh=False, transient=True) as live:
        yield redraw
