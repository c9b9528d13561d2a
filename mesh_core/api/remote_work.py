"""What this side does for a remote's plans and teams: it runs checks, and hosts workers. Each keeps to the grant."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from mesh_core.api import dispatching
from mesh_core.api.handle import Mesh
from mesh_core.base import schema
from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.base.repository import Repository
from mesh_core.fleet import hosted, launch, teams
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.hosted import Hosted
from mesh_core.fleet.kinds import Kind
from mesh_core.fleet.teams import Worker
from mesh_core.link.questions import Question
from mesh_core.work.plans import hosted_checks, jobs
from mesh_core.work.plans.hosted_checks import Check, Progress
from mesh_core.work.teams import files, set_up, stop, variables, worktrees
from mesh_core.work.teams.remote import bundles, hosted_agent, wire
from mesh_core.work.teams.remote.hosted_tree import HostedTree
from mesh_core.work.teams.remote.wire import Answer, Asked, Who


def _may_run_commands(question: Question) -> bool:
    return question.link.is_caller and question.grant.allows_commands


def _check(mesh: Mesh, question: Question) -> dict[str, Any]:
    check = schema.build_known(Check, question.arguments)
    if not _may_run_commands(question):
        return asdict(Progress(is_allowed=False))
    argv = jobs.shell_command(check.command)
    command = jobs.Command(argv, mesh.workspace.root, check.seconds)
    if check.worker:
        if not (guest := _askers_tree(mesh, question, check.worker)):
            raise MeshError(f"{check.worker!r:.80} is no worker of {question.link.name}'s here.")
        home, folder = guest.trees.home.tree, guest.trees.of(guest.worker).tree
        command = jobs.Command(argv, folder, check.seconds, partial(variables.adapted, home, folder))
    return asdict(hosted_checks.run(mesh.workspace, question.link, check.key, command))


def _stop_check(mesh: Mesh, question: Question) -> dict[str, Any]:
    if _may_run_commands(question):
        hosted_checks.stop(mesh.workspace, question.link, schema.build_known(Check, question.arguments).key)
    return {}


def _askers_tree(mesh: Mesh, question: Question, worker_id: str) -> HostedTree | None:
    """The worktree of a worker that is hosted for the remote that asks. None if it is another's, or there is none."""
    known = hosted.find(mesh.workspace, worker_id)
    return _tree_of(mesh, question, known) if known and known.link == question.link.key else None


def _tree_of(mesh: Mesh, question: Question, known: Hosted) -> HostedTree:
    return HostedTree(mesh.workspace, known, guarded=() if _may_run_commands(question) else mesh.fleet.runtimes)


def _accepted(mesh: Mesh, question: Question, who: Who) -> tuple[Kind, Repository]:
    if not question.grant.accepts(who.kind):
        raise MeshError(question.grant.why_not(who.kind, question.link.name))
    return mesh.fleet.kind(who.kind), worktrees.repository_of(mesh.workspace, "use a worker elsewhere")


def _offer(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    kind, _ = _accepted(mesh, question, asked.who)
    launch.check(mesh.fleet, kind, user_environment(mesh.workspace))
    return Answer(allows_commands=_may_run_commands(question))


def _has(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    _, checkout = _accepted(mesh, question, asked.who)
    return Answer(commits=tuple(bundles.present(Git(mesh.workspace.root, checkout), asked.commits)))


def _open(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    who, remote = asked.who, question.link.name
    kind, checkout = _accepted(mesh, question, who)
    if asked.setup and not _may_run_commands(question):
        raise MeshError(
            f"the plan has a setup, and {remote} may run no command here. Add --allow-commands for its key."
        )
    with hosted.folder(mesh.workspace).lock("naming.lock"):
        guest = _askers_tree(mesh, question, who.far_id) or _begin_hosting(mesh, question, who, kind, checkout)
    with guest.lock():
        if not guest.is_there:  # an agent may be left in the folder that is gone
            stop.end_all(mesh.fleet, guest.team, "", ())
        notices = guest.open(asked, question.received)
        instructions = files.when_hosted(who.team, guest.worker)
        wait = hosted_agent.open_agent(mesh.fleet, guest.team, guest.worker, instructions)
    dispatching.nudge(mesh)
    return Answer(wait=wait, notices=tuple(notices))


def _begin_hosting(mesh: Mesh, question: Question, who: Who, kind: Kind, checkout: Repository) -> HostedTree:
    workspace, profile = mesh.workspace, kind.name if kind.profile else ""
    place = worktrees.place(workspace, who.far_team, who.name)
    worker = Worker(who.name, who.far_id, kind.runtime.tool, who.role, *place, profile=profile)
    known = Hosted(question.link.key, worker, checkout)
    guest = _tree_of(mesh, question, known)
    has_leftovers = (
        guest.trees.leftovers([worker]) or guest.trees.tip(worker) or hosted_agent.running(mesh.fleet, worker)
    )
    if has_leftovers or hosted.find(workspace, worker.id) or teams.find(workspace, who.far_team):
        raise MeshError(f"the name {worker.id} is in use here, and what has it was kept. Start a new team.")
    hosted.document(workspace, worker.id).write(known)
    return guest


def _get(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    if not (guest := _askers_tree(mesh, question, asked.who.far_id)):
        return Answer(is_missing=True)
    with guest.lock():
        if not guest.is_there:
            return Answer(is_missing=True)
        if asked.before_a_step:
            if not (agent := hosted_agent.running(mesh.fleet, guest.worker)):
                return Answer(is_missing=True)
            if wait := hosted_agent.why_not_at_rest(agent):
                return Answer(wait=wait)
        return guest.get(asked, question.reply_file)


def _put(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    if not (guest := _askers_tree(mesh, question, asked.who.far_id)):
        return Answer(is_missing=True)
    with guest.lock():
        if not guest.is_there:
            return Answer(is_missing=True)
        guest.put(asked, question.received)
    return Answer()


def _close(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    """End its setup, its checks and its agent."""
    if not (guest := _askers_tree(mesh, question, asked.who.far_id)):
        return Answer()
    running = hosted_checks.running_in(mesh.workspace, question.link, guest.worker.worktree)
    if os.path.isdir((setup := set_up.job_of(guest.trees, guest.worker)).folder.path()):
        running.append(setup)
    for job in running:
        with contextlib.suppress(FileNotFoundError):  # it has just been cleared away
            job.stop()
    with guest.lock():
        have_ended, _ = stop.end_all(mesh.fleet, guest.team, "", running)
        if not have_ended:
            raise MeshError(f"{guest.worker.id} has not ended yet.")
    return Answer()


def _clear(mesh: Mesh, question: Question, asked: Asked) -> Answer:
    if not (guest := _askers_tree(mesh, question, asked.who.far_id)):
        return Answer()
    with guest.lock():
        if hosted_agent.running(mesh.fleet, guest.worker):
            raise MeshError(f"{guest.worker.id} has not ended yet.")
        holds = guest.holds(asked.seen)
        if asked.discard or not holds:
            guest.remove()
    return Answer(holds=holds)


def _about_a_worker(
    answer: Callable[[Mesh, Question, Asked], Answer], mesh: Mesh, question: Question
) -> dict[str, Any]:
    if not question.link.is_caller:
        raise MeshError("only a side that is dialled hosts workers.")
    asked = schema.build_known(Asked, question.arguments)
    if question.name in (wire.OPEN, wire.PUT) and not asked.state:
        raise MeshError("the question does not say what the worktree is to hold.")
    return asdict(answer(mesh, question, asked))


_ABOUT_A_WORKER = {
    wire.OFFER: _offer,
    wire.HAS: _has,
    wire.OPEN: _open,
    wire.GET: _get,
    wire.PUT: _put,
    wire.CLOSE: _close,
    wire.CLEAR: _clear,
}
ANSWERS: dict[str, Callable[[Mesh, Question], dict[str, Any]]] = {
    hosted_checks.RUN: _check,
    hosted_checks.STOP: _stop_check,
    **{name: partial(_about_a_worker, answer) for name, answer in _ABOUT_A_WORKER.items()},
}
