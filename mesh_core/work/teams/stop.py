"""Stopping a team. It destroys nothing that a worker made, unless a person says to discard it."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from mesh_core.base import bus, processes
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.jobs.job import Job
from mesh_core.base.polling import watch
from mesh_core.delivery.headless.transport import runs_folder
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.panes import set_options
from mesh_core.fleet.teams import LEADER, Standing, Team
from mesh_core.mail import events
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.store import MessageStore
from mesh_core.work.events import TeamEvent
from mesh_core.work.plans import actions
from mesh_core.work.plans.jobs import folder_of
from mesh_core.work.plans.journal import Journal
from mesh_core.work.teams import files, layout
from mesh_core.work.teams.clear_away import Cleared, clear_away
from mesh_core.work.teams.remote.workers import RemoteWorkers
from mesh_core.work.teams.worktrees import Trees

_ENDING_SECONDS = 10.0


def stop(
    fleet: Fleet, team: Team, store: MessageStore, remote_workers: RemoteWorkers, callers_pane: str, discard: bool
) -> Cleared:
    """The caller's own pane is left open."""
    workspace, journal = fleet.workspace, Journal(fleet.workspace, team.plan)
    with contextlib.suppress(NoFleet):
        discover(fleet)  # panes that cannot be seen cannot be ended
    team = replace(team, standing=Standing.STOPPED)
    files.save(workspace, team)
    with contextlib.suppress(FileNotFoundError, MeshError):  # a lost or damaged plan must not keep a team alive
        actions.pause(journal, store, f"its team is stopped. To go on: mesh-team resume {team.name}")
    jobs = _stop_jobs(journal, team, store)
    cleared = take_down(fleet, team, remote_workers, callers_pane, jobs, discard)
    bus.append(workspace, bus.event(TeamEvent.STOPPED, team.name, kept=list(cleared.kept)))
    return cleared


def _stop_jobs(journal: Journal, team: Team, store: MessageStore) -> list[Job]:
    """Stop its plan's checks and git work, and its headless workers' runs. Those returned may not have ended yet."""
    plan_jobs, headless_runs = folder_of(journal), runs_folder(journal.workspace)
    jobs = [Job(plan_jobs / name) for name in plan_jobs.names()]
    workers = {Endpoint.headless(worker.id).instance for worker in team.workers}
    store.refresh()
    for message_id in headless_runs.names():
        message = store.find(message_id)
        is_for_its_plan = message and message.owner == journal.plan.owner  # as is a review from outside the team
        if message and (message.to_instance in workers or is_for_its_plan):
            store.record(events.cancelled(message_id, "its team was stopped"))
            jobs.append(Job(headless_runs / message_id))
    for job in jobs:
        with contextlib.suppress(FileNotFoundError):  # the dispatcher has just cleared it away
            job.stop()
    return jobs


def take_down(
    fleet: Fleet,
    team: Team,
    remote_workers: RemoteWorkers,
    callers_pane: str,
    jobs: Sequence[Job] = (),
    discard: bool = False,
) -> Cleared:
    """Worktrees are judged only once nothing that the team started can write them."""
    have_ended, kept = end_all(fleet, team, callers_pane, jobs)
    if not have_ended:
        in_use = [worker.worktree for worker in team.workers if worker.worktree]
        return Cleared(kept=kept | dict.fromkeys(in_use, "an agent has not ended yet; stop again"))
    if not team.policy.worktrees:
        return Cleared(kept=kept)
    there, unreached = remote_workers.take_down(discard)
    here = clear_away(Trees(fleet.workspace, team), discard, unreached)
    removed, discarded = here.removed + there.removed, here.discarded | there.discarded
    return replace(here, removed=removed, kept=kept | here.kept | there.kept, discarded=discarded)


def end_all(fleet: Fleet, team: Team, callers_pane: str, jobs: Sequence[Job]) -> tuple[bool, dict[str, str]]:
    """Close a team's panes, and wait. Returns whether their processes and the jobs have ended, and the panes kept."""
    try:
        pids, kept = _close_panes(fleet, team, callers_pane)
    except NoFleet:
        pids, kept = [], {}
    return _wait_until_ended(jobs, pids), kept


def _wait_until_ended(jobs: Sequence[Job], pids: list[int]) -> bool:
    for _ in watch(_ENDING_SECONDS):
        if not any(job.is_running() for job in jobs) and not any(map(processes.find, pids)):
            return True
    return False


def _close_panes(fleet: Fleet, team: Team, callers_pane: str) -> tuple[list[int], dict[str, str]]:
    """The processes of the panes that were closed, and why any other was kept."""
    server = discover(fleet).server
    closing, kept = [], {}
    for place in layout.places(fleet, team):
        if place.part == LEADER and place.pane == callers_pane:
            _release(fleet, place.pane)
        elif place.part == LEADER and not team.policy.leader_tool and _runs_a_program(processes.find(place.pid)):
            _release(fleet, place.pane)
            kept[f"the leader's pane, {place.pane}"] = "a program is running in it"
        elif place.part:
            closing.append(place)
    layout.close(fleet, team, closing, unhook=server == team.server)
    return [place.pid for place in closing], kept


def _runs_a_program(shell: processes.Process | None) -> bool:
    return shell is not None and shell.foreground != shell.pid


def _release(fleet: Fleet, pane: str) -> None:
    """Make a pane the user's own again."""
    fleet.tmux.run(*set_options(pane, {"team": "", "part": "", "name": ""}))
