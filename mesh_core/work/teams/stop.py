"""Stopping a team. It destroys nothing that a worker made."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import replace

from mesh_core.base import bus, processes
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.jobs.job import Job
from mesh_core.base.tmux import set_pane_options
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.teams import LEADER, Standing, Team
from mesh_core.mail import events
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import actions
from mesh_core.work.plans.journal import Journal
from mesh_core.work.teams import files, layout, worktrees

_ENDING_SECONDS = 10.0


def stop(fleet: Fleet, team: Team, store: MessageStore, spare: str) -> tuple[list[str], dict[str, str]]:
    """What was removed, and why each other thing was kept. `spare` is the caller's pane."""
    workspace, journal = fleet.workspace, Journal(fleet.workspace, team.plan)
    with contextlib.suppress(NoFleet):
        discover(fleet)  # panes that cannot be seen cannot be ended
    files.save(workspace, team := replace(team, standing=Standing.STOPPED))
    with contextlib.suppress(FileNotFoundError, MeshError):  # a lost or damaged plan must not keep a team alive
        actions.pause(journal, store, f"its team is stopped. To go on: mesh-team resume {team.name}")
    store.refresh()
    runs = [Job(journal.private / "runs" / name) for name in (journal.private / "runs").names()]
    headless = {Endpoint.headless(each.id).instance for each in team.workers}
    for name in (workspace.private / "runs").names():
        if (message := store.find(name)) and message.to_instance in headless:
            store.record(events.cancelled(name, "its team was stopped"))
            runs.append(Job(workspace.private / "runs" / name))
    for run in runs:
        with contextlib.suppress(FileNotFoundError):  # the dispatcher has just cleared it away
            run.stop()
    outcome = take_down(fleet, team, spare, lambda: any(run.is_running() for run in runs))
    bus.append(workspace, bus.event("team-stopped", team.name, kept=list(outcome[1])))
    return outcome


def take_down(
    fleet: Fleet, team: Team, spare: str, others_run: Callable[[], bool] = lambda: False
) -> tuple[list[str], dict[str, str]]:
    """Worktrees are judged only once nothing that the team started can write them."""
    try:
        pids, kept = _close_panes(fleet, team, spare)
    except NoFleet:
        pids, kept = [], {}
    deadline = time.monotonic() + _ENDING_SECONDS
    while others_run() or any(map(processes.lookup(), pids)):
        if time.monotonic() > deadline:
            return [], kept | {w.worktree: "an agent has not ended yet; stop again" for w in team.workers if w.worktree}
        time.sleep(0.05)
    if not team.policy.worktrees:
        return [], kept
    removed, holding = worktrees.clear_away(fleet.workspace, team.name, team.workers)
    return removed, kept | holding


def _close_panes(fleet: Fleet, team: Team, spare: str) -> tuple[list[int], dict[str, str]]:
    server, find = discover(fleet).server, processes.lookup()
    panes, kept = [each for each in layout.places(fleet, team) if each.part], {}
    for leader in [each for each in panes if each.part == LEADER]:
        shell = find(leader.pid)
        in_use = shell and not team.policy.leader_tool and shell.foreground != shell.pid
        if leader.pane == spare or in_use:
            panes.remove(leader)
            fleet.tmux.run(*set_pane_options(leader.pane, team="", part="", name=""))
            if leader.pane != spare:
                kept[f"the leader's pane, {leader.pane}"] = "a program is running in it"
    layout.close(fleet, team, panes, unhook=server == team.server)
    return [each.pid for each in panes], kept
