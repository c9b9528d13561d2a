"""What the live HUD lists: each thing that a person can look at or act on, as one item."""

import functools
import time
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

from mesh_core.api.handle import Mesh
from mesh_core.api.overview import UNSEEN, AgentRow, Glance
from mesh_core.api.projects import Project
from mesh_core.base import clock
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.teams import LEADER
from mesh_core.mail import notes
from mesh_core.mail.endpoint import Endpoint, EndpointKind
from mesh_core.mail.message import ID, QUEUED, Message
from mesh_core.work import needs, restore
from mesh_core.work.needs import Need
from mesh_core.work.plans import outcome_text
from mesh_core.work.plans.plan import Phase, Plan
from mesh_core.work.plans.step import Stage, Step, StepStatus

_NEWEST_MAIL = 50
_MOST_STEPS = 40  # of one plan
_ENDED_PLANS, _ENDED_SECONDS = 2, 86400.0
_STEPS_BY_INTEREST = (StepStatus.IN_PROGRESS, StepStatus.FAILED, StepStatus.PENDING, StepStatus.BLOCKED)
_PHASES = {Phase.PLAN: "empty", Phase.EXEC: "running", Phase.FIX: "failed"}
_STATUSES = {StepStatus.COMPLETED: "done", StepStatus.IN_PROGRESS: "running", StepStatus.PENDING: "waiting"}


class Section(StrEnum):
    NEEDS = "Needs you"
    AGENTS = "Agents"
    REMOTES = "Remotes"
    PLANS = "Plans"
    INBOX = "Inbox"


@dataclass(frozen=True)
class Item:
    project: Project
    section: Section
    key: str  # stays the same from look to look
    name: str = ""
    runtime: str = ""  # and its role, unless its name says so
    status: str = ""
    since: float = 0.0  # by the epoch; 0 if that is unknown, or of no interest
    text: str = ""
    detail: str = ""  # for the preview, if there is no screen
    # What a key acts on:
    agent: str = ""
    address: str = ""  # by its ordinal, since a name may move to another agent
    pane: str = ""
    remote: str = ""  # where the agent is, if it has no pane here
    window: int | None = None
    screen: str = ""  # with its colours, as escape sequences
    question: str = ""  # a message that the person can answer
    request: str = ""  # a message that they can withdraw
    letter: str = ""  # a message that they can read
    plan: str = ""
    step: str = ""
    is_plan_running: bool = False
    is_nested: bool = False  # it is listed under its plan, or under its remote
    queued: int = 0
    plan_name: str = ""
    order: tuple[float, ...] = ()  # a need's place among those of every project


def items(project: Project, mesh: Mesh, glance: Glance) -> list[Item]:
    agents = {row.agent.instance: _agent(project, row, glance) for row in glance.rows}
    receivers = _remote_receivers(project, glance) | agents
    can_see = not any(need.key == UNSEEN for need in glance.needs)
    found = [_need(project, need, receivers.get(need.instance), can_see) for need in all_needs(glance)]
    if can_see and not (glance.status and glance.status.is_running):
        found += _no_fleet(project, mesh)
    found += agents.values()
    if glance.status and not glance.team:
        for name, unread in glance.status.joined.items():
            item = Item(project, Section.AGENTS, f"joined {name}", name, "joined", agent=name, queued=unread)
            found.append(replace(item, detail=f"{name} is outside the fleet, and reads its mail with mesh-inbox."))
    for plan in (*glance.plans, *_lately_ended(glance)):
        found += _plan(project, plan, receivers)
    asked = {item.question for item in found}
    newest_first = reversed(mesh.store.newest_unread(_NEWEST_MAIL))
    return found + [_letter(project, message) for message in newest_first if message.id not in asked]


def all_needs(glance: Glance) -> list[Need]:
    """What has waited longest comes first. Unless it is a team's, the list has questions from outside the fleet too."""
    from_anybody = [] if glance.team else needs.of_questions(glance.mail)[-_NEWEST_MAIL:]
    distinct = {need.key: need for need in (*from_anybody, *glance.needs)}
    return sorted(distinct.values(), key=lambda need: need.order)


def _agent(project: Project, row: AgentRow, glance: Glance) -> Item:
    agent, status = row.agent, glance.status
    live = status.view.instance(agent.instance) if status and status.view else None
    its_mail = [message for message in glance.mail if message.to_instance == agent.instance]
    owed = next((message for message in reversed(its_mail) if message.owed), None)
    steps = ((plan, step) for plan in glance.plans for step in plan.running_steps())
    plan, step = next(((plan, step) for plan, step in steps if owed and step.message_id == owed.id), (None, None))
    remark = status.remarks.get(agent.instance, "") if status and agent.state != "blocked" else ""
    waiting = [f"{message.id}, from {message.sender}: {message.summary}" for message in its_mail]
    return Item(
        project,
        Section.AGENTS,
        key=agent.instance,
        name=_name(row),
        runtime=_runtime(row),
        status=agent.state,
        since=round(time.time() - row.seconds),
        text=row.task or remark,
        detail="\n".join([f"{agent.id} is {agent.state}. {agent.reason}", *waiting]),
        agent=agent.id,
        address=f"{agent.tool}-{agent.ordinal}" if live and not live.option("team") else "",
        pane=agent.pane or "",
        remote=row.worker.remote if row.worker else "",
        window=agent.window_number,
        screen=live.pane.screen.screen if live and live.pane.screen else "",
        request=next((message.id for message in (owed, *its_mail) if message and not message.untold), ""),
        plan=plan.id if plan else "",
        step=(step.reviewed_step or step.id) if step else "",
        queued=sum(message.status in QUEUED for message in its_mail),
    )


def _remote_receivers(project: Project, glance: Glance) -> dict[str, Item]:
    """The receivers on remotes, by instance. They are not listed, but the keys on a need or a step act on them."""
    receivers = (message.receiver for message in glance.mail)
    return {
        to.instance: Item(project, Section.REMOTES, to.instance, agent=needs.plain_name(to.name), remote=to.link.name)
        for to in receivers
        if to.link
    }


def _name(row: AgentRow) -> str:
    if row.worker:
        return row.worker.name
    return LEADER if row.leads else row.agent.id


def _runtime(row: AgentRow) -> str:
    if worker := row.worker:
        return ":".join(filter(None, (worker.profile or worker.tool, worker.role)))
    return "" if row.agent.id.startswith(row.agent.tool) and not row.leads else row.agent.tool


def _no_fleet(project: Project, mesh: Mesh) -> list[Item]:
    if not (lost := restore.lost(mesh.fleet)):
        return []
    text = f"the fleet has ended; ta --restore brings back {len(lost)} agent(s)"
    return [Item(project, Section.NEEDS, "ended", text=text, detail=text)]


@functools.lru_cache(_NEWEST_MAIL * 4)
def _short_text(root: str, message: str) -> str | None:
    """It is cached, since a note's text does not change and every look asks for it."""
    return notes.short_text(Workspace(root), message) if ID.fullmatch(message) else None


def _need(project: Project, need: Need, agent: Item | None, can_see: bool) -> Item:
    about, text = agent or Item(project, Section.NEEDS, ""), need.quoting
    is_an_agents = need.instance and Endpoint.stored("", need.instance).kind is EndpointKind.AGENT
    if need.asks and is_an_agents and can_see and not agent:
        text = f"{need.agent} has gone, but had asked: {need.asks}"
    return replace(
        about,
        section=Section.NEEDS,
        key=need.key,
        since=need.since,
        text=text,
        detail=(need.asks and _short_text(project.root, need.message)) or text,
        order=need.order,
        screen=about.screen if need.is_in_pane else "",
        question=need.message if need.asks else "",
        letter=need.message if need.asks else "",
        request=need.message,
        remote=need.remote or about.remote,
        plan=need.plan or about.plan,
        step=need.step or about.step,
        is_plan_running=bool(need.plan),
    )


def _lately_ended(glance: Glance) -> list[Plan]:
    oldest = time.time() - _ENDED_SECONDS
    return [plan for plan in reversed(glance.earlier_plans) if clock.seconds(plan.header.ended) > oldest][:_ENDED_PLANS]


def _plan(project: Project, plan: Plan, agents: dict[str, Item]) -> list[Item]:
    header, steps = plan.header, plan.listed()
    name = plan.label
    counts = Counter(_STATUSES.get(step.status, step.status) for step in steps)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items()) or "no steps yet"
    heading = Item(
        project,
        Section.PLANS,
        key=plan.id,
        name=name,
        plan_name=name,
        status=_plan_status(plan),
        since=clock.seconds(header.ended or header.started),
        text=summary,
        detail=outcome_text.outcome(plan) if header.ended else f"Plan {plan.id}: {summary}. {plan.why_held}",
        plan=plan.id,
        is_plan_running=not plan.is_at_rest,
    )
    by_interest = [*(step for status in _STEPS_BY_INTEREST for step in plan.listed(status)), *reversed(steps)]
    shown = set(list(dict.fromkeys(step.id for step in by_interest))[:_MOST_STEPS])
    rows = [_step(heading, step, agents) for step in steps if step.id in shown]
    if len(steps) > len(rows):
        more = f"{len(steps) - len(rows)} more steps: mesh-task status {plan.id}"
        rows.append(replace(heading, key=f"{plan.id} more", name="…", is_nested=True, status="", since=0.0, text=more))
    return [heading, *rows]


def _plan_status(plan: Plan) -> str:
    if plan.header.cancelled:
        return "cancelled"
    return "held" if plan.why_held else _PHASES.get(plan.phase, plan.phase)


def _step(heading: Item, step: Step, agents: dict[str, Item]) -> Item:
    is_running = step.status is StepStatus.IN_PROGRESS
    has_a_stage = is_running and step.stage is not Stage.WORKING
    agent = agents.get(step.instance, heading) if is_running else heading
    who = f"{step.assignee}: " if step.assignee and step.status is not StepStatus.PENDING else ""
    after = f"After: {', '.join(step.dependencies)}" if step.dependencies else ""
    problem = f"Attempt {step.attempts}: {step.problem}" if step.problem else ""
    return replace(
        heading,
        key=f"{heading.plan} step {step.id}",
        name=step.id,
        is_nested=True,
        status=step.stage if has_a_stage else _STATUSES.get(step.status, step.status),
        since=clock.seconds(step.started) if is_running else 0.0,
        text=who + step.action,
        detail="\n".join(filter(None, (who + step.action, after, problem, step.evidence, step.body))),
        agent=agent.agent,
        address=agent.address,
        pane=agent.pane,
        remote=agent.remote,
        window=agent.window,
        screen="" if has_a_stage else agent.screen,
        letter=step.reply,
        step=step.id,
    )


def _letter(project: Project, message: Message) -> Item:
    return Item(
        project,
        Section.INBOX,
        key=message.id,
        name=message.sender,
        status=message.kind,
        since=clock.seconds(message.sent),
        text=message.summary,
        detail=_short_text(project.root, message.id) or message.summary,
        question=message.id if message.awaits_reply else "",
        letter=message.id,
    )
