"""agent-mesh team"""

import argparse
import contextlib
import signal
from collections.abc import Iterator

from mesh_core.api import team_start, teams
from mesh_core.base.errors import OK, REFUSED, UsageError
from mesh_core.cli import diffs, hud, output, progress
from mesh_core.cli import main as cli
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.fleet.teams import Standing, Team
from mesh_core.work.listing import first_few
from mesh_core.work.plans.plan import Phase
from mesh_core.work.teams.merge import Conflicted, Merge

EXAMPLE = "mesh-team start fix-auth --workers codex,claude:reviewer --worktree --plan plan.toml"


def configure(parser: Parser) -> None:
    action = cli.actions(parser)
    start = action("start", _start, "start a leader, its workers and a HUD", "docs --workers claude,codex --worktree")
    start.add_argument("name", metavar="NAME", help="the team's name")
    start.add_argument(
        "--workers",
        metavar="TOOL[:ROLE],...|COUNT",
        required=True,
        help="its runtimes or profiles, here or as TOOL@REMOTE",
    )
    start.add_argument("--worktree", action="store_true", help="give each worker its own worktree and branch")
    start.add_argument("--plan", metavar="PLAN", help="a plan's file (default: none; the leader adds steps)")
    start.add_argument("--leader", metavar="TOOL", default="", help="a runtime or profile to lead (default: you)")
    start.add_argument("--headless", action="store_true", help="workers are one-shot runs, with no panes")
    start.add_argument("--allow-edits", action="store_true", help="let headless workers edit files in their worktrees")
    status = action("status", _status, "show a team, and its plan")
    resume = action("resume", _resume, "start again whatever of a team is missing, and carry on")
    merge = action("merge", _merge, "merge the finished work into the branch that the team was started from")
    stop = action("stop", _stop, "end a team's panes, and remove the worktrees that hold nothing of their own")
    stop.add_argument("--discard", action="store_true", help="also delete all that is not merged, and list it")
    diff = action("diff", _diff, "show what a merge would bring, or what one step has changed", "--stat")
    diff.add_argument("step", metavar="STEP", nargs="?", help="default: all of the team's finished work")
    diff.add_argument("--team", metavar="NAME", help="default: your team, or the only one")
    diff.add_argument("--stat", action="store_true", help="only count the files and lines")
    for subparser in (status, resume, merge, stop):
        subparser.add_argument("name", metavar="NAME", nargs="?", help="default: your team, or the only one")
    for subparser in (start, status, resume):
        progress.add_wait_options(subparser)


run = cli.run_action


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """A closed terminal interrupts a change of a team as Ctrl-C does, so that it is rolled back."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in (signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _start(args: argparse.Namespace, context: Context) -> int:
    if args.wait and not args.plan:
        raise UsageError("--wait needs --plan: a team with no steps has nothing to finish.")
    context.limit_time(args.timeout, waits=args.wait, undone="no team was started")
    plan = progress.read_plan(args.plan, context) if args.plan else None
    context.lift_time_limit()  # it must not roll a starting team back; those steps have their own limits
    new = team_start.NewTeam(
        args.name, args.workers, args.worktree, args.headless, args.leader, plan, args.plan or "", args.allow_edits
    )
    with _interruptible():
        team = team_start.start(context.mesh, new, context.notice)
    context.limit_time(args.timeout, waits=args.wait)
    return _show(context, team, args.wait)


def _status(args: argparse.Namespace, context: Context) -> int:
    context.limit_time(args.timeout, waits=args.wait)
    return _show(context, teams.find(context.mesh, args.name), args.wait)


def _resume(args: argparse.Namespace, context: Context) -> int:
    with _interruptible():
        resumed = team_start.resume(context.mesh, teams.find(context.mesh, args.name), context.notice)
    context.limit_time(args.timeout, waits=args.wait)
    if resumed.problems:
        document = teams.status(context.mesh, resumed.team).describe()
        return context.fail("\n".join([*resumed.problems, "The others carry on."]), REFUSED, document)
    return _show(context, resumed.team, args.wait)


def _show(context: Context, team: Team, wait: bool) -> int:
    def emit(status: int) -> int:
        report = teams.status(context.mesh, team, has_waited=wait)
        return context.emit(report.describe(), lambda: _draw(context, report), status)

    if not wait:
        return emit(OK)
    output.load_before_waiting()
    with progress.watching(context, team.plan) as ended:
        return emit(progress.exit_status(ended))


def _draw(context: Context, report: teams.TeamReport) -> None:
    team = report.team
    hud.draw(report.glance.describe())
    if report.plan and report.plan["steps"]:
        output.say("")
        progress.draw(report.plan)
    if team.standing is Standing.STOPPED:
        output.say(f"The team is stopped. To start it again: mesh-team resume {team.name}")
    elif team.policy.worktrees and report.phase is Phase.COMPLETE:
        output.say(_next_with_its_work(context, team))


def _next_with_its_work(context: Context, team: Team) -> str:
    if teams.has_work_to_merge(context.mesh, team) is False:
        return f"Nothing is left to merge. To clear the team away: mesh-team stop {team.name}"
    return f"To see the work: mesh-team diff --team {team.name}. To take it: mesh-team merge {team.name}"


def _diff(args: argparse.Namespace, context: Context) -> int:
    return diffs.report(context, args.team, args.step, args.stat)


def _merge(args: argparse.Namespace, context: Context) -> int:
    team = teams.find(context.mesh, args.name)
    try:
        with _interruptible():
            merge = teams.merge(context.mesh, team, context.notice)
    except KeyboardInterrupt:
        if teams.has_work_to_merge(context.mesh, team):  # it may have come just too late
            context.notice("interrupted; nothing was merged, and your tree is as it was.")
        raise
    except Conflicted as error:
        return _report_conflict(context, team, error)
    report = teams.status(context.mesh, team)
    result: dict[str, object] = {
        "commit": merge.commit,
        "merged": merge.merged,
        "conflicts": [],
        "uncommitted": merge.left,
    }
    result |= {"into": {"tree": merge.tree, "branch": merge.branch or None}, "steps": merge.steps}
    result |= {"checked": merge.checked or None, "set_aside": merge.set_aside}
    return context.emit(report.describe() | result, "\n".join(_merge_lines(merge, report.phase)))


def _report_conflict(context: Context, team: Team, error: Conflicted) -> int:
    conflict = error.conflict
    if error.step:
        wait = f"mesh-team status {team.name} --wait"
        way_on = f"A worker is to settle it, as step {error.step}. Merge again after: {wait}"
    else:
        way_on = f"To settle it yourself, run git merge on each of {conflict.ours[:12]}, {conflict.theirs[:12]}."
    document = teams.status(context.mesh, team).describe()
    document |= {"merged": [], "conflicts": conflict.files, "conflict_step": error.step or None}
    return context.fail(f"{error}; nothing was merged, and your tree is as it was. {way_on}", REFUSED, document)


def _merge_lines(merge: Merge, phase: Phase) -> Iterator[str]:
    into = f"{merge.branch or 'the detached HEAD'}, in {merge.tree}"
    steps = f" ({'step' if len(merge.steps) == 1 else 'steps'} {first_few(merge.steps)})" if merge.steps else ""
    what = ", ".join(merge.merged) + steps
    yield f"Merged {what.strip()} into {into}." if what else f"There was nothing to merge into {into}."
    if merge.checked:
        yield f"The plan's check passed on the result: {merge.checked}"
    yield from (f"Not committed, so not merged, in {who}: {first_few(files)}" for who, files in merge.left.items())
    yield from (f"Not finished, so not merged: the branch {branch}" for branch in merge.set_aside)
    if phase not in (Phase.COMPLETE, Phase.PLAN):
        yield f"The plan is not complete; its phase is {phase}."


def _stop(args: argparse.Namespace, context: Context) -> int:
    team = teams.find(context.mesh, args.name)
    with _interruptible():
        stopped = teams.stop(context.mesh, team, args.discard, context.notice)
    lines = [f"Stopped team {team.name}.", *(f"Kept {what}: {why}." for what, why in stopped.kept.items())]
    lines += [f"Deleted {what}, though {why}." for what, why in stopped.discarded.items()]
    if stopped.has_finished_work:
        lines.append(f"To take its finished work: mesh-team merge {team.name}")
    if stopped.unfinished:
        lines.append(f"To take an unfinished branch: git merge {stopped.unfinished[0]}")
    if stopped.kept and team.policy.worktrees and not args.discard:
        lines.append(f"To delete all that was kept: mesh-team stop {team.name} --discard")
    result = {
        "removed": stopped.removed,
        "kept": _with_reasons(stopped.kept),
        "discarded": _with_reasons(stopped.discarded),
    }
    return context.emit(teams.status(context.mesh, team).describe() | result, "\n".join(lines))


def _with_reasons(reasons: dict[str, str]) -> list[dict[str, str]]:
    return [{"what": what, "why": why} for what, why in reasons.items()]
