"""Adding a step to a plan, claiming or reassigning one, and accepting its answer."""

from dataclasses import dataclass, replace
from typing import Any

from mesh_core.api import caller, dispatching, following, interrupting, messages, plan_lookup, plans, posting
from mesh_core.api.handle import Mesh
from mesh_core.api.messages import Letter
from mesh_core.api.person import is_a_person
from mesh_core.base import polling
from mesh_core.base.errors import MeshError, UsageError
from mesh_core.base.jobs.job import Job
from mesh_core.base.settings import NAME
from mesh_core.delivery.headless.transport import runs_folder
from mesh_core.fleet import addresses
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.registry import Record
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.work.plans import planfile, report, step_actions
from mesh_core.work.plans.assignee import Assignee
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.step import Stage, Step
from mesh_core.work.teams.assign import assigner_for

_ACCEPT_SECONDS = 10.0
_RUN_ENDING_SECONDS = 20.0
_LOOK_SECONDS = 0.05
_RECORDING = (Stage.CHECKING, Stage.SAVING, Stage.APPROVED)  # the stages that follow an acceptance by themselves


@dataclass(frozen=True)
class NewStep:
    action: str
    body: str = ""
    id: str | None = None  # by default, the next number
    to: str | None = None
    after: tuple[str, ...] = ()
    fresh: bool = False
    check: str = ""


@dataclass(frozen=True)
class StepReport:
    id: str
    plan: str
    described: dict[str, Any]
    letter: Letter | None = None  # after a claim: the step's text, unless its worktree must be prepared first
    notice: str = ""


def add(mesh: Mesh, new: NewStep, plan: str | None = None) -> StepReport:
    journal = plan_lookup.find(mesh, plan)
    row: dict[str, object] = {"id": new.id, "action": new.action, "body": new.body}
    row |= {"to": new.to or planfile.ANYONE, "dependencies": list(new.after), "fresh": new.fresh}
    row |= {"check": new.check} if new.check else {}
    assigner = assigner_for(mesh.fleet, journal.plan)
    step = step_actions.add(journal, assigner, row, plans.present_agents(mesh), is_a_person(mesh))
    dispatching.nudge(mesh)
    return _report(mesh, journal, step)


def claim(mesh: Mesh, step_id: str | None = None, plan: str | None = None, claimer: str | None = None) -> StepReport:
    """Take a pending step, by default the first that the claimer may. By default, that is the caller."""
    journal = plan_lookup.find(mesh, plan)
    assignee, record = _claimer(mesh, claimer)
    step = step_actions.claim(journal, mesh.store, assigner_for(mesh.fleet, journal.plan), step_id, assignee, record)
    dispatching.nudge(mesh)
    mesh.store.refresh()
    letter = messages.letter(mesh, mesh.store.get(step.message_id)) if step.stage is Stage.WORKING else None
    return replace(_report(mesh, journal, step), letter=letter)


def reassign(mesh: Mesh, step_id: str, to: list[str], plan: str | None = None) -> StepReport:
    """The agent that has it is stopped before the next one begins."""
    journal, by_a_person = plan_lookup.find(mesh, plan), is_a_person(mesh)
    is_its_starter = not mesh.caller.is_operator and mesh.caller.mailbox == journal.plan.header.starter
    if not by_a_person and not is_its_starter:
        raise MeshError(f"only a person, or the agent that started plan {journal.id}, may reassign its steps.")
    assigner, name = assigner_for(mesh.fleet, journal.plan), step_actions.named(journal.plan, step_id).id
    withdrawn = step_actions.reassign(journal, mesh.store, assigner, name, to, plans.present_agents(mesh), by_a_person)
    dispatching.nudge(mesh)
    notice = ""
    if withdrawn:
        notice = _stop_work_on(mesh, withdrawn)
        step_actions.release(journal, name)
        dispatching.nudge(mesh)
    return replace(_report(mesh, journal, journal.plan.steps[name]), notice=notice)


def _stop_work_on(mesh: Mesh, withdrawn: Message) -> str:
    """Returns a warning if its agent may still be at work."""
    stops = interrupting.stop_work_on(mesh, [withdrawn])
    if failed := next((stop.message for stop in stops if stop.message.status is MessageStatus.FAILED), None):
        return f"{withdrawn.to} may still be at work on it: {failed.reason}"
    if late := next((stop.message for stop in stops if stop.message.hold is Hold.UNREACHABLE), None):
        return f"{withdrawn.to} may still be at work on it, and is stopped once it can be: {late.reason}"
    run = Job(runs_folder(mesh.workspace) / withdrawn.id)
    has_ended = any(not run.is_running() for _ in polling.watch(_RUN_ENDING_SECONDS, _LOOK_SECONDS))
    return "" if has_ended else f"{withdrawn.to} may still be at work on it: its run has not ended."


def accept(mesh: Mesh, step_id: str, plan: str | None = None) -> StepReport:
    journal = plan_lookup.find(mesh, plan)
    step = step_actions.undecided(journal.plan, step_id, mesh.store)
    if not step.is_under_review:
        _answer_done(mesh, step)
    elif is_a_person(mesh):
        step_actions.approve(journal, step)
        dispatching.nudge(mesh)
    else:
        raise MeshError(f"step {step.id} has a review, and only a person may take its work without an approval.")
    for _ in polling.watch(_ACCEPT_SECONDS, _LOOK_SECONDS):
        now = journal.read().steps.get(step.id)
        is_being_recorded = now and now.stage in _RECORDING and now.id in journal.plan.running
        if now != step and not is_being_recorded:
            break
    mesh.store.refresh()
    return _report(mesh, journal, journal.plan.steps.get(step.id, step))


def _answer_done(mesh: Mesh, step: Step) -> None:
    """It is a DONE on the agent's behalf, so the dispatcher judges who gives it, and the step goes on as usual."""
    route: dict[str, object] = {"kind": Kind.REPLY, "reply_to": step.message_id, "accepts": True}
    ids = posting.post(mesh, [route], "DONE: the answer above was accepted as it is.", "")
    [reply] = following.until_settled(mesh, ids)
    if reply.status is not MessageStatus.DELIVERED:
        raise MeshError(
            reply.reason or "the dispatcher did not answer. The acceptance is kept, and counts once it does."
        )


def _claimer(mesh: Mesh, given: str | None) -> tuple[Assignee, Record | None]:
    if name := caller.identify(mesh.workspace, mesh.catalog, given or "").joined:
        return Assignee.at(Endpoint.joined(name)), None
    record = mesh.caller.agent
    if not record and not given and not mesh.caller.is_operator:
        raise MeshError("cannot tell which agent is claiming. Add --from with your id (see mesh-status).")
    if not record and given:
        present, runtimes = plans.present_agents(mesh), mesh.fleet.runtimes
        if addresses.means_an_agent(given, present, runtimes):
            record = addresses.resolve(given, present, runtimes)
        elif not NAME.fullmatch(given):
            raise UsageError(f"{given!r:.80} cannot claim. Use an agent's id, operator, or one plain word.")
    if record:
        return Assignee(record.id, record.instance, record.server), record
    name = given if given and not addresses.pick(given, [OPERATOR]) else OPERATOR
    return Assignee(name, OPERATOR), None


def _report(mesh: Mesh, journal: Journal, step: Step) -> StepReport:
    return StepReport(step.id, journal.id, report.describe_step(journal, step, mesh.store) | {"plan": journal.id})
