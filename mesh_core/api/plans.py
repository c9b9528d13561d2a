"""Running a plan, and following it to its end."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from mesh_core.api import dispatching, following, interrupting, looking, plan_lookup, posting
from mesh_core.api.handle import Mesh
from mesh_core.api.messages import Outcome
from mesh_core.api.person import is_a_person
from mesh_core.base import polling
from mesh_core.base.errors import MeshError, NoFleet, Unreachable
from mesh_core.fleet import addresses, discovery, registry
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.registry import Record
from mesh_core.fleet.teams import LEADER
from mesh_core.mail import waiting
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.work.plans import actions, lost_checks, planfile, recent, report, reviews, validation
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans.actions import Starter
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.dependencies import waves
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Phase, Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import REPLAN
from mesh_core.work.plans.terms import TrustedCommands

LISTED = 20
_LOOK_SECONDS = 0.05
_REPORT_SECONDS = 0.5


@dataclass(frozen=True)
class PlanText:
    text: str  # TOML or JSON
    name: str  # what errors call it


@dataclass(frozen=True)
class PlanReport:
    id: str
    phase: Phase
    has_ended: bool
    described: dict[str, Any]  # its form in JSON, with its steps
    notices: tuple[str, ...] = ()
    trouble: Unreachable | None = None  # why no dispatcher could be started for it


@dataclass(frozen=True)
class Cancelled:
    plan: PlanReport
    still_at_work: tuple[str, ...]  # the agents that had been given a step
    interrupts: dict[str, Outcome] | None  # by step; None if none was asked for

    def describe(self) -> dict[str, Any]:
        if self.interrupts is None:
            return self.plan.described
        stops = [stop.described | {"step": step} for step, stop in self.interrupts.items()]
        return self.plan.described | {"interrupts": stops}


@dataclass(frozen=True)
class DryRun:
    parsed: ParsedPlan
    order: list[list[str]]  # the steps that can run side by side, one wave after another

    def describe(self) -> dict[str, Any]:
        steps = [
            {"id": step.id, "status": step.status, "attempts": 0, **planfile.stored_fields(step)}
            | {"check": self.parsed.checks.get(step.id), "fresh": step.fresh, "fallbacks": list(step.fallbacks)}
            | {"review": asdict(self.parsed.reviews[step.id]) if step.id in self.parsed.reviews else None}
            for step in self.parsed.steps
        ]
        commands = {"setup": self.parsed.setup or None, "check": self.parsed.check or None}
        return {"id": None, "phase": None, **self.parsed.settings, **commands, "order": self.order, "steps": steps}


@dataclass(frozen=True)
class Listing:
    headings: tuple[dict[str, Any], ...]
    unreadable: tuple[str, ...]  # why, for each plan that is left out

    def describe(self) -> dict[str, Any]:
        return {"plans": list(self.headings)}


def dry_run(mesh: Mesh, source: PlanText, refuse_checks: bool = False) -> DryRun:
    parsed = _checked(mesh, source, journals.new_id(mesh.workspace), refuse_checks)
    return DryRun(parsed, waves({step.id: step for step in parsed.steps}))


def run(mesh: Mesh, source: PlanText, refuse_checks: bool = False) -> PlanReport:
    """Check a plan whole, and start it."""
    workspace = mesh.workspace
    journal = Journal(workspace, journals.new_id(workspace))
    parsed = _checked(mesh, source, journal.id, refuse_checks)
    posting.check_bus(mesh)
    notices = [
        f"plan {other} has the same name, and runs on. To end it: mesh-task cancel {other}"
        for other in _running_with_the_name(mesh, parsed.settings["name"])
    ]
    if parsed.setup:
        notices.append("its setup is for a team's worktrees, so it was not run: the steps work in your own tree.")
    mesh.stored_plan = lambda: journal.id if journal.id in journals.stored(workspace) else None
    actions.start(journal, parsed, starter(mesh))
    return _have_it_run(mesh, journal, notices)


def status(mesh: Mesh, name: str | None = None) -> PlanReport:
    journal = plan_lookup.find(mesh, name)
    if not journal.plan.header.ended:
        dispatching.nudge(mesh)
    journal.read()
    return _report(mesh, journal)


def resume(mesh: Mesh, name: str | None = None, checks_from: PlanText | None = None) -> PlanReport:
    """Try the failed steps again. `checks_from` is for a plan whose checks are lost: the file it was run from."""
    journal = plan_lookup.find(mesh, name)
    notices = _restore_checks(mesh, journal, checks_from) if checks_from else []
    by_a_person = is_a_person(mesh)
    has_reopened = actions.resume(journal, mesh.store, _is_its_planner(mesh, journal.plan), by_a_person)
    if not has_reopened and not checks_from:
        notices.append("no step has failed, so none was reopened.")
    if not by_a_person:
        notices += [
            f"step {step.id} was not approved, and only a person may give it more rounds of review."
            for step in reviews.unapproved(journal.plan)
        ]
    mesh.stored_plan = lambda: journal.id
    return _have_it_run(mesh, journal, notices)


def cancel(mesh: Mesh, name: str | None = None, interrupt: bool = False) -> Cancelled:
    """With `interrupt`, also stop the turns that work on its steps, even if it was cancelled earlier."""
    journal = plan_lookup.find(mesh, name)
    is_only_to_interrupt = interrupt and journal.plan.header.cancelled
    if not is_only_to_interrupt:
        actions.cancel(journal, mesh.store)
    dispatching.nudge(mesh)
    withdrawn = actions.withdrawn(journal.plan, mesh.store)
    at_work = {message.to for message in withdrawn.values() if interrupting.may_be_worked_on(mesh, message)}
    interrupts = None
    if interrupt:
        steps = {message.id: step for step, message in withdrawn.items()}
        interrupts = {steps[stop.message.about]: stop for stop in interrupting.stop_work_on(mesh, withdrawn.values())}
    return Cancelled(_report(mesh, journal), tuple(sorted(at_work)), interrupts)


def latest(mesh: Mesh, most: int = LISTED) -> Listing:
    headings, unreadable = [], []
    for plan_id in recent.in_order(mesh.workspace)[-most:]:
        try:
            headings.append(report.heading(Journal(mesh.workspace, plan_id).read()))
        except MeshError as error:
            unreadable.append(str(error))
    return Listing(tuple(headings), tuple(unreadable))


@contextlib.contextmanager
def ending(
    mesh: Mesh, plan_id: str, seconds: float | None, on_look: Callable[[PlanReport], None] | None = None
) -> Iterator[PlanReport]:
    """Wait until a plan has ended, is held, or needs the caller. Its starter then gets no notice of the end."""
    dispatching.load_before_waiting(mesh)
    journal, reported = Journal(mesh.workspace, plan_id), -_REPORT_SECONDS
    with following.reader(mesh) as own:
        for waited in polling.watch(seconds, _LOOK_SECONDS):
            if not _is_going(plan := journal.read()):
                break
            if waited - reported < _REPORT_SECONDS:
                continue
            reported = waited
            dispatching.nudge(mesh)
            mesh.store.refresh()
            if on_look:
                on_look(_report(mesh, journal))
            is_its_starting_agent = own.mailbox != OPERATOR and own.mailbox == plan.header.starter
            if is_its_starting_agent and _needs_its_starter(mesh, plan):
                break
        mesh.store.refresh()
        yield _report(mesh, journal)
        mail = waiting.mail_for(mesh.store, own.mailbox)
        own.mark_seen([message for message in mail if message.id == plan.header.notice])


def parse(mesh: Mesh, source: PlanText, assigner: Assigner) -> ParsedPlan:
    """A plan that has been checked whole."""
    present = present_agents(mesh)
    try:
        parsed = validation.validated(assigner, planfile.parse(source.text), present)
        if not parsed.steps and not assigner.plan.trusted.team:
            raise MeshError("it has no steps. Add a [[steps]] table with an id, an action and a to.")
    except MeshError as error:
        raise MeshError(f"{source.name} cannot be run, and nothing was sent:\n{error}") from None
    return parsed


def starter(mesh: Mesh) -> Starter:
    """The caller as a plan's starter, with the request that it is working on."""
    caller = mesh.caller
    if not caller.agent and not caller.joined:
        return Starter(is_a_person=is_a_person(mesh))
    owed = [message.id for message in mesh.store.active() if message.owed and message.to_instance == caller.mailbox]
    return Starter(caller.mailbox, owed[-1] if owed else "")


def present_agents(mesh: Mesh) -> list[Record]:
    """The fleet's agents; from a sandbox, as they were last seen."""
    try:
        return discovery.discover(mesh.fleet).records
    except NoFleet:
        return []
    except Unreachable:
        return [record for record in registry.load(mesh.workspace) if record.present]


def _checked(mesh: Mesh, source: PlanText, plan_id: str, refuse_checks: bool) -> ParsedPlan:
    parsed = parse(mesh, source, Assigner(mesh.fleet, Plan(plan_id, TrustedCommands())))
    if parsed.first_command and refuse_checks:
        raise MeshError(
            f"{parsed.first_command}, which is a command that runs with the user's own rights; "
            "nothing was sent. Leave the checks and the setup out, or ask a person to run the plan."
        )
    return parsed


def _running_with_the_name(mesh: Mesh, name: str) -> list[str]:
    found = []
    for plan_id in journals.active(mesh.workspace) if name else ():
        with contextlib.suppress(MeshError, FileNotFoundError):
            if Journal(mesh.workspace, plan_id).read().header.name == name:
                found.append(plan_id)
    return found


def _have_it_run(mesh: Mesh, journal: Journal, notices: list[str]) -> PlanReport:
    trouble = None
    try:
        dispatching.start(mesh)
    except Unreachable as error:
        trouble = error
    journal.read()
    return replace(_report(mesh, journal), notices=tuple(notices), trouble=trouble)


def _restore_checks(mesh: Mesh, journal: Journal, source: PlanText) -> list[str]:
    if not is_a_person(mesh):
        raise MeshError("only a person may give a plan its checks, since they run outside every sandbox.")
    try:
        parsed = planfile.parse(source.text)
    except MeshError as error:
        raise MeshError(f"{source.name} cannot be read as a plan: {error}") from None
    lost_checks.restore(journal, mesh.store, parsed)
    own = [f"the plan's check is now: {parsed.check}"] if parsed.check else []
    return [*(f"the check of step {name} is now: {check}" for name, check in parsed.checks.items()), *own]


def _is_its_planner(mesh: Mesh, plan: Plan) -> bool:
    """Whether the caller is the one that is replanning. A person may speak for a team's leader."""
    replan, agent = plan.steps.get(REPLAN), mesh.caller.agent
    if not replan:
        return False
    if agent:
        return agent.instance == replan.instance
    return is_a_person(mesh) and (replan.instance == OPERATOR or bool(addresses.pick(replan.to, [LEADER])))


def _report(mesh: Mesh, journal: Journal) -> PlanReport:
    plan = journal.plan
    return PlanReport(plan.id, plan.phase, bool(plan.header.ended), report.describe(journal, mesh.store))


def _is_going(plan: Plan) -> bool:
    is_held = plan.why_held and not plan.is_at_rest
    return not plan.header.ended and not is_held and plan.phase is not Phase.PLAN


def _needs_its_starter(mesh: Mesh, plan: Plan) -> bool:
    """Whether a step waits for the starter. An agent takes no mail while it waits, so each would wait for the other."""
    running = plan.running_steps()
    requests = list(filter(None, (mesh.store.find(step.message_id) for step in running)))
    stopped = (request.receiver for request in requests if request.hold is Hold.STOPPED)
    is_stopped = any(not looking.is_hold_outdated(mesh, receiver, Hold.STOPPED) for receiver in stopped)
    return is_stopped or any(step.is_undecided for step in running) or any(map(mesh.store.open_questions, requests))
