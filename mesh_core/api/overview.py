"""The fleet or one team at a glance, as `hud` and `team status` show it."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mesh_core.api import fleet_status
from mesh_core.api.fleet_status import FleetStatus
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo
from mesh_core.base.errors import NoFleet, Unreachable
from mesh_core.fleet.discovery import View
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import LEADER, Standing, Team, Worker
from mesh_core.mail import state_times
from mesh_core.mail.message import Message
from mesh_core.work import needs, remote_needs
from mesh_core.work.needs import Need
from mesh_core.work.plans import journal as journals
from mesh_core.work.plans import recent, report
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import Stage, is_internal
from mesh_core.work.teams.remote import last_heard

UNSEEN = "unseen"  # the key of the need that says why the fleet cannot be seen


@dataclass(frozen=True)
class AgentRow:
    agent: AgentInfo
    queued: int
    task: str
    seconds: int  # in its present state
    worker: Worker | None = None
    leads: bool = False

    def describe(self) -> dict[str, Any]:
        document = self.agent.describe() | {"queued": self.queued, "task": self.task, "seconds": self.seconds}
        if worker := self.worker:
            document |= {"name": worker.name, "tool": worker.tool, "role": worker.role or None}
            document |= {"remote": worker.remote} if worker.remote else {}
            return document | {"worktree": worker.worktree or None, "branch": worker.branch or None}
        return document | ({"name": LEADER, "role": None} if self.leads else {})


@dataclass(frozen=True)
class Glance:
    team: str | None
    needs: tuple[Need, ...]
    plans: tuple[Plan, ...]
    rows: tuple[AgentRow, ...]
    inbox: int
    # For the live HUD:
    earlier_plans: tuple[Plan, ...]
    mail: tuple[Message, ...]  # all that is open
    status: FleetStatus | None

    def describe(self) -> dict[str, Any]:
        return {
            "team": self.team,
            "needs": list(dict.fromkeys(need.detail for need in self.needs)),
            "plans": list(map(report.heading, self.plans)),
            "agents": [row.describe() for row in self.rows],
            "queued": sum(row.queued for row in self.rows),
            "inbox": self.inbox,
        }


class Overview:
    """Kept between looks, so that a look reads only what is new in each plan."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._plans = recent.PlanReader(mesh.workspace)
        self._seen: state_times.Ages = {}
        self._view: View | None = None

    def look(self, team: Team | None = None) -> Glance:
        mesh = self._mesh
        status, why_unseen = self._status()
        mesh.store.refresh()
        mail, unread = mesh.store.active(), mesh.store.count_unread()
        plans, earlier_plans, found = self._read_plans(team)
        rows = self._rows(team, status, plans, mail)
        found += [need for row in rows for need in self._needs_of(row, mail)]
        found += _of_remotes(mesh, mail, plans if team else None)
        gone = [row.agent.id for row in rows if row.agent.state is State.EXITED]
        if team and gone and team.standing is Standing.RUNNING:
            found.append(Need("exited", f"{', '.join(gone)} exited: mesh-team resume {team.name}"))
        of_plans = (need for plan in plans for need in needs.of_plan(plan, mesh.store))
        found += [need for need in of_plans if not any(need.detail in other.detail for other in found)]
        found += [Need(UNSEEN, why_unseen)] if why_unseen else []
        name = team.name if team else None
        return Glance(name, tuple(found), tuple(plans), tuple(rows), unread, tuple(earlier_plans), tuple(mail), status)

    def _rows(
        self, team: Team | None, status: FleetStatus | None, plans: list[Plan], mail: list[Message]
    ) -> list[AgentRow]:
        agents, queued = (status.agents, status.queued) if status else ((), Counter[str]())
        if team:
            members = _members(team, [*agents, *self._remote_workers(team, mail)])
        else:
            members = [(agent, None) for agent in agents]
        noted = state_times.load(self._mesh.workspace)
        self._seen = {agent.instance: (agent.state, self._since(agent, noted)) for agent, _ in members}
        rows = []
        for agent, worker in members:
            _, since = self._seen[agent.instance]
            task, leads = _task(agent, plans, mail), bool(team) and not worker
            rows.append(AgentRow(agent, queued[agent.instance], task, round(time.time() - since), worker, leads))
        return rows

    def _needs_of(self, row: AgentRow, mail: list[Message]) -> list[Need]:
        agent = row.agent
        questions = needs.of_questions(message for message in mail if message.from_instance == agent.instance)
        if row.worker and row.worker.remote:  # what holds up its mail is among the remotes' needs
            return questions
        _, since = self._seen[agent.instance]
        seen = needs.Seen(agent.id, agent.instance, agent.state, agent.reason, agent.window_number, since)
        return needs.of_agent(seen, (message for message in mail if message.to_instance == agent.instance)) + questions

    def _remote_workers(self, team: Team, mail: list[Message]) -> Iterator[AgentInfo]:
        for worker in (worker for worker in team.workers if worker.remote):
            state, reason = last_heard.state_of(self._mesh.workspace, team, worker, mail)
            yield AgentInfo(worker.id, worker.tool, state, reason, last_heard.endpoint(team, worker).instance)

    def _status(self) -> tuple[FleetStatus | None, str]:
        """The fleet's status; or if the fleet cannot be seen, why."""
        previous, self._view = self._view, None
        try:
            status = fleet_status.status(self._mesh, previous)
        except NoFleet:
            return None, ""
        except Unreachable as error:
            return None, str(error)
        self._view = status.view
        return status, ""

    def _read_plans(self, team: Team | None) -> tuple[list[Plan], list[Plan], list[Need]]:
        """The plans to show, other recent ones, and a need for each that cannot be read.

        A held plan is shown too, though it is no longer marked as active.
        """
        workspace = self._mesh.workspace
        active = [team.plan] if team else journals.active(workspace)
        plans, problems = self._plans.read([*active, *([] if team else recent.latest(workspace))])
        shown = [plan for name, plan in plans.items() if name in active or (plan.lost_checks and not plan.is_at_rest)]
        unreadable = [needs.of_unreadable_plan(name, problem) for name, problem in problems.items() if name in active]
        return shown, [plan for plan in plans.values() if plan not in shown], unreadable

    def _since(self, agent: AgentInfo, noted: state_times.Ages) -> float:
        """When it came into its state. At the first look, only the dispatcher knows."""
        state, since = self._seen.get(agent.instance) or noted.get(agent.instance) or ("", 0.0)
        return since if state == agent.state else time.time()


def _of_remotes(mesh: Mesh, mail: Sequence[Message], only: Sequence[Plan] | None) -> list[Need]:
    """The needs that remotes cause. For a team, `only` has its plan, and only what holds up those steps counts."""
    if only is not None:
        owners = {plan.owner for plan in only}
        return remote_needs.of_mail(mesh.workspace, (message for message in mail if message.owner in owners))
    from_remotes = (message for message in mail if message.origin.link)
    return remote_needs.of_mail(mesh.workspace, mail) + needs.of_questions(from_remotes)


def _members(team: Team, agents: Sequence[AgentInfo]) -> list[tuple[AgentInfo, Worker | None]]:
    """The leader if it is an agent, and every worker, running or not."""
    by_id = {agent.id: agent for agent in agents}
    if_missing = State.STARTING if team.standing is Standing.STARTING else State.EXITED
    members: list[tuple[AgentInfo, Worker | None]] = [
        (agent, None) for agent in agents if agent.instance == team.leader
    ]
    for worker in team.workers:
        missing = AgentInfo(worker.id, worker.tool, if_missing, reason="", instance=worker.id)
        members.append((by_id.get(worker.id, missing), worker))
    return members


def _task(agent: AgentInfo, plans: list[Plan], mail: list[Message]) -> str:
    in_hand = (step for plan in plans for step in plan.running_steps())
    running = sorted(in_hand, key=lambda step: step.is_under_review)  # its agent may have gone on to another
    if not (step := next((step for step in running if step.instance == agent.instance), None)):
        return next((message.summary for message in mail if message.to_instance == agent.instance and message.owed), "")
    again = f", try {step.attempts}" if step.attempts > 1 else ""
    stage = "" if step.stage is Stage.WORKING else f", {step.stage}"
    return step.action if is_internal(step.id) else f"{step.id}{again}{stage}: {step.action}"
