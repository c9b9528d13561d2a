"""agent-mesh team"""

import argparse
import contextlib
import os
import signal
from collections.abc import Collection, Iterator
from dataclasses import asdict
from typing import Any

from mesh_core.api import following, planning, posting
from mesh_core.api.overview import Overview
from mesh_core.base import bus
from mesh_core.base.errors import OK, REFUSED, MeshError, UsageError
from mesh_core.cli import bodies, hud, output, progress
from mesh_core.cli import main as cli
from mesh_core.cli.context import Context
from mesh_core.fleet import teams
from mesh_core.fleet.discovery import View
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import LEADER, Policy, Standing, Team
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans import report
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Phase, Plan, TrustedCommands
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.teams import files, layout_watch, start, stop, worker_list, worktrees
from mesh_core.work.teams.assign import TeamAssigner

EXAMPLE = "mesh-team start fix-auth --workers codex,claude:reviewer --worktree --plan plan.toml"
_DIALOG_LINES = 15


def configure(parser: argparse.ArgumentParser) -> None:
    action = cli.actions(parser)
    start = action("start", _start, "start a leader, its workers and a HUD", "docs --workers claude,codex --worktree")
    start.add_argument("name", metavar="NAME", help="the team's name")
    start.add_argument("--workers", metavar="TOOL[:ROLE],...|COUNT", required=True, help="who works in it")
    start.add_argument("--worktree", action="store_true", help="give each worker its own worktree and branch")
    start.add_argument("--plan", metavar="PLAN", help="a plan's file (default: none; the leader adds steps)")
    start.add_argument("--leader", metavar="TOOL", default="", help="start an agent to lead (default: you lead)")
    start.add_argument("--headless", action="store_true", help="workers are one-shot runs, with no panes")
    status = action("status", _status, "show a team, and its plan")
    resume = action("resume", _resume, "start again whatever of a team is missing, and carry on")
    merge = action("merge", _merge, "merge the workers' branches into the leader's tree")
    stop = action("stop", _stop, "end a team's panes, and remove the worktrees that hold nothing of their own")
    for each in (status, resume, merge, stop):
        each.add_argument("name", metavar="NAME", nargs="?", help="default: your team, or the only one")
    for each in (start, status, resume):
        progress.add_wait_options(each)


run = cli.run_action


def _named(context: Context, name: str | None) -> Team:
    workspace = context.workspace
    if not name and (own := planning.own_team(context)):
        return own
    may_be_running = [*(team.name for team in teams.running(workspace)), *teams.unreadable(workspace)]
    known = [name] if name else may_be_running or teams.names(workspace)
    if not known:
        raise MeshError("there is no team. To start one: mesh-team start NAME --workers codex,claude")
    if len(known) > 1:
        raise MeshError(f"there are several teams. Name one: {', '.join(known)}.")
    return teams.get(workspace, known[0])


@contextlib.contextmanager
def _in_charge(context: Context, name: str) -> Iterator[None]:
    """One command changes a team at a time. A closed terminal interrupts it as Ctrl-C does."""
    if not context.workspace.private.is_writable():
        raise MeshError("a team cannot be changed from a sandbox; nothing was done. Run this at a terminal.")
    if (asking := planning.caller(context)) and asking.team and not asking.id.endswith(f"-{LEADER}"):
        raise MeshError(f"{asking.id} is a worker; nothing was done. Ask the leader: mesh-send leader '...'")
    with layout_watch.lock(context.workspace, name, wait=True):
        before = {each: signal.signal(each, signal.default_int_handler) for each in (signal.SIGTERM, signal.SIGHUP)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _caller(context: Context) -> start.Caller:
    shown: dict[str, State] = {}

    def on_look(view: View, instances: Collection[str]) -> None:
        for agent in (each for each in view.agents if each.instance in instances):
            if shown.get(agent.instance) is agent.state:
                continue
            shown[agent.instance] = agent.state
            text = f"{agent.id} ({agent.tool}) is {agent.state}"
            if agent.state is State.BLOCKED:
                window = agent.pane.formats["window_name"]
                screen = last_lines(context.fleet.tmux, agent.pane.id, _DIALOG_LINES)
                text += f", and waits for you in window {window} (enter the fleet with ta). It shows:\n{screen}"
            context.notice(text)

    return start.Caller(planning.starter(context), context.fleet.tmux.own_pane, context.notice, on_look)


def _start(args: argparse.Namespace, context: Context) -> int:
    fleet, workspace = context.fleet, context.workspace
    if not teams.NAME.fullmatch(args.name):
        raise UsageError(f"{args.name!r:.80} cannot be a team's name. Use up to 32 letters, digits, '_' and '-'.")
    if args.wait and not args.plan:
        raise UsageError("--wait needs --plan: a team with no steps has nothing to finish.")
    policy = Policy(args.worktree, args.headless, args.leader and fleet.runtime(args.leader).tool)
    workers = worker_list.workers(fleet, args.name, args.workers, policy, os.environ)
    team = Team(args.name, journals.new_id(workspace), workers, policy)
    assigner = TeamAssigner(fleet, Plan(team.plan, TrustedCommands(team=team.name)), team)
    parsed = (
        planning.read(context, bodies.read_text(args.plan, context), args.plan, assigner) if args.plan else ParsedPlan()
    )
    posting.prepare(context)
    with _in_charge(context, team.name):
        if policy.worktrees:
            worktrees.refuse_unless_ready(workspace, args.plan or "")
        start.refuse_if_taken(fleet, team)
        start.refuse_unless_installed(fleet, team)
        team = start.start(fleet, team, parsed, _caller(context))
    following.start_dispatcher(context)
    if not args.plan and not policy.leader_tool:
        context.notice(files.for_leader(team))
    if team.window and not context.fleet.tmux.own_pane:
        context.notice(f"to watch, enter the fleet with ta, and go to window team-{team.name}.")
    return _show(args, context, team)


def _status(args: argparse.Namespace, context: Context) -> int:
    return _show(args, context, _named(context, args.name))


def _resume(args: argparse.Namespace, context: Context) -> int:
    name = _named(context, args.name).name
    with _in_charge(context, name):
        team, problems = start.resume(context.fleet, teams.get(context.workspace, name), _caller(context))
    following.start_dispatcher(context)
    if problems:
        return context.fail("\n".join([*problems, "The others carry on."]), REFUSED, _document(context, team))
    return _show(args, context, team)


def _show(args: argparse.Namespace, context: Context, team: Team) -> int:
    journal = Journal(context.workspace, team.plan)
    return progress.show(args, context, journal, lambda: _emit(context, team))


def _emit(context: Context, team: Team) -> None:
    document = _document(context, team)

    def draw() -> None:
        hud.draw(document["overview"])
        if document["plan"] and document["plan"]["steps"]:
            output.say("")
            progress.draw(document["plan"])
        if team.standing is Standing.STOPPED:
            output.say(f"The team is stopped. To start it again: mesh-team resume {team.name}")
        elif team.policy.worktrees and document["phase"] is Phase.COMPLETE:
            output.say(f"To bring the work into your tree: mesh-team merge {team.name}")

    context.emit(document, draw)


def _document(context: Context, team: Team) -> dict[str, Any]:
    team = teams.find(context.workspace, team.name) or team
    overview = planning.glance(context, Overview(context.workspace, context.store), team)
    plan = overview["plans"] and report.describe(Journal(context.workspace, team.plan).read(), context.store)
    leader = next((each["id"] for each in overview["agents"] if each["name"] == LEADER), "operator")
    return {
        "name": team.name,
        "phase": plan["phase"] if plan else Phase.PLAN,
        "standing": team.standing,
        "policy": asdict(team.policy),
        "leader": {"id": leader, "pane": team.leader_pane or None},
        "workers": [each for each in overview["agents"] if each["name"] != LEADER],
        "plan": plan or None,
        "overview": overview,
    }


def _merge(args: argparse.Namespace, context: Context) -> int:
    team = _named(context, args.name)
    try:
        with _in_charge(context, team.name):
            merge = stop.merge(context.workspace, team)
    except worktrees.Conflict as conflict:
        branches = ", ".join(each.branch for each in team.workers)
        text = (
            f"{conflict}; nothing was merged, and your tree is as it was. To settle it yourself, run git merge "
            f"on each of {branches}."
        )
        return context.fail(text, REFUSED, _document(context, team) | {"merged": [], "conflicts": conflict.files})
    document = _document(context, team)
    lines = [f"Merged {', '.join(merge.merged)}." if merge.merged else "There was nothing to merge."]
    lines += [f"Not committed, so not merged, in {who}: {worktrees.some(files)}" for who, files in merge.left.items()]
    if document["phase"] is not Phase.COMPLETE:
        lines.append(f"The plan is not complete; its phase is {document['phase']}.")
    result = {"commit": merge.commit, "merged": merge.merged, "conflicts": [], "uncommitted": merge.left}
    context.emit(document | result, "\n".join(lines))
    return OK


def _stop(args: argparse.Namespace, context: Context) -> int:
    name = _named(context, args.name).name
    with _in_charge(context, name):
        team = teams.get(context.workspace, name)
        removed, kept = stop.stop(context.fleet, team, context.store, context.fleet.tmux.own_pane)
    bus.wake(context.workspace)
    lines = [f"Stopped team {name}.", *(f"Kept {what}: {why}." for what, why in kept.items())]
    if kept and team.policy.worktrees:
        lines += [
            f"To take a worker's files, commit them in its worktree, and: mesh-team merge {name}. To take an "
            "unfinished step: git merge BRANCH.",
            "To discard: git worktree remove --force PATH, or git branch -D BRANCH. Then stop the team again.",
        ]
    result = {"removed": removed, "kept": [{"what": what, "why": why} for what, why in kept.items()]}
    context.emit(_document(context, team) | result, "\n".join(lines))
    return OK
