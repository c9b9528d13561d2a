"""agent-mesh task"""

import argparse

from mesh_core.api import plan_steps, plans
from mesh_core.base import clock
from mesh_core.cli import bodies, output, progress, values
from mesh_core.cli import main as cli
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.work.plans import planfile

EXAMPLE = "mesh-task run plan.toml --wait"
_PLAN = "a plan's id or name, or a team (default: your team's, the one that is running, or the latest)"


def configure(parser: Parser) -> None:
    action = cli.actions(parser)
    start = action("run", _run, "check a plan whole, and start it", "plan.toml --wait")
    start.add_argument("file", metavar="PLAN", help="a TOML or JSON file, or - for stdin")
    start.add_argument("--dry-run", action="store_true", help="only check it, and print the order")
    start.add_argument(
        "--refuse-checks", action="store_true", help="for an untrusted plan: refuse one with a check or a setup"
    )
    status = action("status", _status, "show a plan's steps")
    resume = action("resume", _resume, "try a plan's failed steps again")
    cancel = action("cancel", _cancel, "stop a plan, and withdraw its messages")
    for subparser in (status, resume, cancel):
        subparser.add_argument("plan", metavar="PLAN", nargs="?", help=_PLAN)
    for subparser in (start, status, resume):
        progress.add_wait_options(subparser)
    resume.add_argument(
        "--checks-from", metavar="FILE", help="for a plan whose checks are lost: the file it was run from"
    )
    cancel.add_argument("--interrupt", action="store_true", help="also stop the turns that are working on its steps")
    listing = action("list", _list, "list the latest plans")
    listing.add_argument("--limit", metavar="N", type=values.count, default=plans.LISTED, help="how many (default: 20)")
    add = action("add", _add, "add a step to a plan", "--to codex --after 2 Review the migration")
    add.add_argument("text", metavar="ACTION", nargs="+", help="what to do, in a line")
    add.add_argument("--id", help="the step's id (default: the next number)")
    add.add_argument("--to", metavar="ID", help="who does it (default: any worker of a team, else whoever claims it)")
    add.add_argument("--after", metavar="STEP", action="append", default=[], help="a dependency; may be repeated")
    add.add_argument("--fresh", action="store_true", help="have each attempt begin a new conversation")
    add.add_argument("--check", metavar="COMMAND", default="", help="for a person: a command that its DONE must pass")
    bodies.add_body_options(add)
    claim = action("claim", _claim, "take a pending step, and print it")
    claim.add_argument("step", metavar="STEP", nargs="?", help="default: the first that you may take")
    claim.add_argument("--from", dest="claimer", metavar="ID", help="who takes it, if not the agent or person asking")
    accept = action("accept", _accept, "take as done a step that got no verdict, or no approval", "review")
    accept.add_argument("step", metavar="STEP", help="a step that waits for a person; this never passes a check")
    reassign = action("reassign", _reassign, "take a step from its agent, and give it to another", "2 --to claude")
    reassign.add_argument("step", metavar="STEP", help="any step that is not completed")
    reassign.add_argument("--to", metavar="ID", action="append", required=True, help="who; repeat it for fallbacks")
    for subparser in (add, claim, accept, reassign):
        subparser.add_argument("--plan", metavar="PLAN", help=_PLAN)


run = cli.run_action


def _run(args: argparse.Namespace, context: Context) -> int:
    context.limit_time(args.timeout, waits=args.wait, undone="no plan was started")
    source = progress.read_plan(args.file, context)
    if args.dry_run:
        dry_run = plans.dry_run(context.mesh, source, args.refuse_checks)
        return context.emit(dry_run.describe(), lambda: _draw_order(dry_run))
    return progress.report_plan(context, plans.run(context.mesh, source, args.refuse_checks), args.wait)


def _draw_order(dry_run: plans.DryRun) -> None:
    steps, checks = {step.id: step for step in dry_run.parsed.steps}, dry_run.parsed.checks
    reviews, rows = dry_run.parsed.reviews, []
    for number, wave in enumerate(dry_run.order, 1):
        for step in (steps[name] for name in wave):
            what = f"{step.action} [fresh]" if step.fresh else step.action
            what += f" [check: {checks[step.id]}]" if step.id in checks else ""
            what += f" [review: {', '.join(reviews[step.id].reviewers)}]" if step.id in reviews else ""
            to, after = ", then ".join(step.choices) or planfile.ANYONE, ", ".join(step.dependencies) or "-"
            rows.append((number, step.id, to, after, what))
    output.table(("WAVE", "STEP", "TO", "AFTER", "WHAT"), rows)
    for name, command in (("setup", dry_run.parsed.setup), ("check", dry_run.parsed.check)):
        if command:
            output.say(f"The plan's {name}: {command}")


def _status(args: argparse.Namespace, context: Context) -> int:
    context.limit_time(args.timeout, waits=args.wait)
    return progress.report_plan(context, plans.status(context.mesh, args.plan), args.wait)


def _resume(args: argparse.Namespace, context: Context) -> int:
    context.limit_time(args.timeout, waits=args.wait, undone="the plan is kept, and may not have been resumed")
    checks_from = progress.read_plan(args.checks_from, context) if args.checks_from else None
    return progress.report_plan(context, plans.resume(context.mesh, args.plan, checks_from), args.wait)


def _accept(args: argparse.Namespace, context: Context) -> int:
    step = plan_steps.accept(context.mesh, args.step, args.plan)
    return context.emit(step.described, f"Accepted step {step.id} of plan {step.plan}.")


def _reassign(args: argparse.Namespace, context: Context) -> int:
    return progress.report_reassigned(context, plan_steps.reassign(context.mesh, args.step, args.to, args.plan))


def _cancel(args: argparse.Namespace, context: Context) -> int:
    return progress.report_cancel(context, plans.cancel(context.mesh, args.plan, args.interrupt))


def _list(args: argparse.Namespace, context: Context) -> int:
    listing = plans.latest(context.mesh, args.limit)
    for why in listing.unreadable:
        context.notice(why)
    if not listing.headings:
        return context.emit(listing.describe(), "No plans. To start one: mesh-task run PLAN.toml")
    rows = [_listed(plan) for plan in listing.headings]
    return context.emit(listing.describe(), lambda: output.table(("PLAN", "STARTED", "PHASE", "DONE", "NAME"), rows))


def _listed(plan: progress.Document) -> tuple[str, ...]:
    done = f"{plan['counts']['completed']}/{sum(plan['counts'].values())}"
    if plan["team"]:
        name = f"team {plan['team']}" + (", stopped" if plan["paused"] else "")
    else:
        name = plan["name"] + (" (held)" if plan["paused"] else "")
    return plan["id"], clock.local(plan["started"]), plan["phase"], done, name


def _add(args: argparse.Namespace, context: Context) -> int:
    action, body = " ".join(args.text), bodies.read_body(args, context)
    new = plan_steps.NewStep(action, body, args.id, args.to, tuple(args.after), args.fresh, args.check)
    step = plan_steps.add(context.mesh, new, args.plan)
    return context.emit(step.described, f"Added step {step.id} to plan {step.plan}.")


def _claim(args: argparse.Namespace, context: Context) -> int:
    return progress.report_claim(context, plan_steps.claim(context.mesh, args.step, args.plan, args.claimer))
