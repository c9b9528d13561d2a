"""agent-mesh task"""

import argparse
import contextlib

from mesh_core.api import following, planning, posting
from mesh_core.base import clock
from mesh_core.base.errors import OK, MeshError, Unreachable, UsageError
from mesh_core.base.settings import NAME
from mesh_core.cli import bodies, letters, output, progress, values
from mesh_core.cli import main as cli
from mesh_core.cli.context import Context
from mesh_core.fleet import addresses
from mesh_core.fleet.registry import Record
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import Kind, MessageStatus
from mesh_core.work.plans import actions, planfile, report
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans.assign import Assignee, Assigner
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan, Stage, TrustedCommands, waves
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.teams.assign import assigner_for

EXAMPLE = "mesh-task run plan.toml --wait"
_PLAN = "a plan's id or name, or a team (default: your team's, the one that is running, or the latest)"
_LISTED = 20
_ACCEPT_SECONDS = 10.0


def configure(parser: argparse.ArgumentParser) -> None:
    action = cli.actions(parser)
    start = action("run", _run, "check a plan whole, and start it", "plan.toml --wait")
    start.add_argument("file", metavar="PLAN", help="a TOML or JSON file, or - for stdin")
    start.add_argument("--dry-run", action="store_true", help="only check it, and print the order")
    start.add_argument("--refuse-checks", action="store_true", help="for an untrusted plan: refuse one with a check")
    status = action("status", _status, "show a plan's steps")
    resume = action("resume", _resume, "try a plan's failed steps again")
    cancel = action("cancel", _cancel, "stop a plan, and withdraw its messages")
    for each in (status, resume, cancel):
        each.add_argument("plan", metavar="PLAN", nargs="?", help=_PLAN)
    for each in (start, status, resume):
        progress.add_wait_options(each)
    resume.add_argument(
        "--checks-from", metavar="FILE", help="for a plan whose checks are lost: the file it was run from"
    )
    listing = action("list", _list, "list the latest plans")
    listing.add_argument("--limit", metavar="N", type=values.count, default=_LISTED, help="how many (default: 20)")
    add = action("add", _add, "add a step to a plan", "--to codex --after 2 Review the migration")
    add.add_argument("text", metavar="ACTION", nargs="+", help="what to do, in a line")
    add.add_argument("--id", help="the step's id (default: the next number)")
    add.add_argument("--to", metavar="ID", help="who does it (default: any worker of a team, else whoever claims it)")
    add.add_argument("--after", metavar="STEP", action="append", default=[], help="a dependency; may be repeated")
    bodies.add_body_options(add)
    claim = action("claim", _claim, "take a pending step, and print it")
    claim.add_argument("step", metavar="STEP", nargs="?", help="default: the first that you may take")
    claim.add_argument("--from", dest="claimer", metavar="ID", help="who takes it, if not the agent or person asking")
    accept = action("accept", _accept, "take as done a step that was answered with neither DONE nor FAIL", "review")
    accept.add_argument("step", metavar="STEP", help="a step that waits for a verdict; one with a check never does")
    for each in (add, claim, accept):
        each.add_argument("--plan", metavar="PLAN", help=_PLAN)


run = cli.run_action


def _run(args: argparse.Namespace, context: Context) -> int:
    journal = Journal(context.workspace, journals.new_id(context.workspace))
    text = bodies.read_text(args.file, context)
    parsed = planning.read(context, text, args.file, Assigner(context.fleet, Plan(journal.id, TrustedCommands())))
    if parsed.checks and args.refuse_checks:
        raise MeshError(
            f"step {next(iter(parsed.checks))} has a check, which is a command that runs with the user's own rights; "
            "nothing was sent. Leave the checks out, or ask a person to run the plan."
        )
    if args.dry_run:
        return _print_order(context, parsed)
    posting.prepare(context)
    _mention_namesakes(context, parsed.settings["name"])
    actions.start(journal, parsed, planning.starter(context))
    return _carry_on(args, context, journal)


def _mention_namesakes(context: Context, name: str) -> None:
    for other in journals.active(context.workspace) if name else ():
        with contextlib.suppress(MeshError, FileNotFoundError):
            if Journal(context.workspace, other).read().header.name == name:
                context.notice(f"plan {other} has the same name, and runs on. To end it: mesh-task cancel {other}")


def _print_order(context: Context, parsed: ParsedPlan) -> int:
    steps = {step.id: step for step in parsed.steps}
    order = waves(steps)
    rows = [
        (number, name, steps[name].to or planfile.ANYONE, ", ".join(steps[name].dependencies) or "-", check)
        for number, wave in enumerate(order, 1)
        for name in wave
        for check in [steps[name].action + (f" [check: {parsed.checks[name]}]" if name in parsed.checks else "")]
    ]
    listed = [
        {"id": name, "status": step.status, "attempts": 0, **planfile.written_fields(step)}
        | {"check": parsed.checks.get(name)}
        for name, step in steps.items()
    ]
    document = {"id": None, "phase": None, **parsed.settings, "order": order, "steps": listed}
    context.emit(document, lambda: output.table(("WAVE", "STEP", "TO", "AFTER", "WHAT"), rows))
    return OK


def _carry_on(args: argparse.Namespace, context: Context, journal: Journal) -> int:
    try:
        following.start_dispatcher(context)
    except Unreachable as error:
        kept = f"{error} Plan {journal.id} is kept, and goes on once the fleet can be reached."
        return context.fail(kept, error.status, report.describe(journal.read(), context.store))
    return _show(args, context, journal)


def _show(args: argparse.Namespace, context: Context, journal: Journal) -> int:
    def emit() -> None:
        document = report.describe(journal.read(), context.store)
        context.emit(document, lambda: progress.draw(document))

    return progress.show(args, context, journal, emit)


def _status(args: argparse.Namespace, context: Context) -> int:
    journal = planning.find(context, args.plan)
    if not journal.plan.header.ended:
        following.nudge_dispatcher(context)
    return _show(args, context, journal)


def _resume(args: argparse.Namespace, context: Context) -> int:
    journal = planning.find(context, args.plan)
    if args.checks_from:
        _restore_checks(context, journal, args.checks_from)
    if not actions.resume(journal) and not args.checks_from:
        context.notice("no step has failed, so none was reopened.")
    return _carry_on(args, context, journal)


def _restore_checks(context: Context, journal: Journal, path: str) -> None:
    if following.own_mailbox(context) != OPERATOR or not context.workspace.private.is_writable():
        raise MeshError("only a person may give a plan its checks, since they run outside every sandbox.")
    text = bodies.read_text(path, context)
    try:
        parsed = planfile.parse(text)
    except MeshError as error:
        raise MeshError(f"{path} cannot be read as a plan: {error}") from None
    actions.restore_checks(journal, context.store, parsed)
    for name, check in parsed.checks.items():
        context.notice(f"the check of step {name} is now: {check}")


def _accept(args: argparse.Namespace, context: Context) -> int:
    """It is a DONE on the agent's behalf, so the dispatcher judges who gives it, and the step goes on as usual."""
    journal = planning.find(context, args.plan)
    step = actions.undecided(journal.plan, args.step, context.store)
    route: dict[str, object] = {"kind": Kind.REPLY, "reply_to": step.message_id, "accepts": True}
    ids = posting.post(context, [route], "DONE: the answer above was accepted as it is.", "")
    [reply] = following.until_settled(context, ids)
    if reply.status is not MessageStatus.DELIVERED:
        raise MeshError(
            reply.reason or "the dispatcher did not answer. The acceptance is kept, and counts once it does."
        )
    progress.wait_until(context, journal, lambda plan: plan.steps.get(step.id) != step, _ACCEPT_SECONDS)
    document = report.describe_step(journal.plan, journal.plan.steps.get(step.id, step), context.store)
    context.emit(document | {"plan": journal.id}, f"Accepted step {step.id} of plan {journal.id}.")
    return OK


def _cancel(args: argparse.Namespace, context: Context) -> int:
    journal = planning.find(context, args.plan)
    withdrawn = [context.store.find(message_id) for message_id in actions.cancel(journal, context.store)]
    following.nudge_dispatcher(context)
    text = f"Cancelled {journal.id}. To take it up again: mesh-task resume {journal.id}"
    if reached := sorted({each.to for each in withdrawn if each and each.line}):
        text += f"\nA step had been typed, so these may still be at work: {', '.join(reached)}."
    context.emit(report.describe(journal.plan, context.store), text)
    return OK


def _list(args: argparse.Namespace, context: Context) -> int:
    plans, rows = [], []
    for name in journals.stored(context.workspace)[-args.limit :]:
        try:
            plans.append(plan := report.heading(Journal(context.workspace, name).read()))
        except MeshError as error:
            context.notice(str(error))
            continue
        done = f"{plan['counts']['completed']}/{sum(plan['counts'].values())}"
        team = f"team {plan['team']}{', stopped' * bool(plan['paused'])}" if plan["team"] else ""
        held = " (held)" if plan["paused"] else ""
        rows.append((name, clock.local(plan["started"]), plan["phase"], done, team or plan["name"] + held))
    none = "No plans. To start one: mesh-task run PLAN.toml"
    context.emit(
        {"plans": plans}, (lambda: output.table(("PLAN", "STARTED", "PHASE", "DONE", "NAME"), rows)) if rows else none
    )
    return OK


def _add(args: argparse.Namespace, context: Context) -> int:
    journal = planning.find(context, args.plan)
    row: dict[str, object] = {"id": args.id, "action": " ".join(args.text), "body": bodies.read_body(args, context)}
    row |= {"to": args.to or planfile.ANYONE, "dependencies": args.after}
    step = actions.add(journal, assigner_for(context.fleet, journal.plan), row, planning.present(context))
    following.nudge_dispatcher(context)
    document = report.describe_step(journal.plan, step, context.store) | {"plan": journal.id}
    context.emit(document, f"Added step {step.id} to plan {journal.id}.")
    return OK


def _claim(args: argparse.Namespace, context: Context) -> int:
    journal, (claimer, record) = planning.find(context, args.plan), _claimer(context, args.claimer)
    step = actions.claim(journal, context.store, assigner_for(context.fleet, journal.plan), args.step, claimer, record)
    following.nudge_dispatcher(context)
    context.store.refresh()
    text = f"Step {step.id} is yours. It comes as a message, once your worktree holds its dependencies' work."
    if step.stage is Stage.WORKING:
        text = letters.letter(context, context.store.get(step.message_id))
    context.emit(report.describe_step(journal.plan, step, context.store) | {"plan": journal.id, "text": text}, text)
    return OK


def _claimer(context: Context, given: str | None) -> tuple[Assignee, Record | None]:
    record = planning.caller(context)
    if not record and following.own_mailbox(context) != OPERATOR and not given:
        raise MeshError("cannot tell which agent is claiming. Add --from with your id (see mesh-status).")
    if not record and given:
        present = planning.present(context)
        if addresses.means_an_agent(given, present, context.fleet.runtimes):
            record = addresses.resolve(given, present, context.fleet.runtimes)
        elif not NAME.fullmatch(given):
            raise UsageError(f"{given!r:.80} cannot claim. Use an agent's id, operator, or one plain word.")
    return Assignee(record.id, record.instance, record.server) if record else Assignee(
        given or OPERATOR, OPERATOR
    ), record
