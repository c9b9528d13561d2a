"""The fleet or one team at a glance, as `hud` and `team status` show it."""

import re
import time
from dataclasses import dataclass, field
from typing import Any

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.states import State
from mesh_core.fleet.teams import Standing, Team
from mesh_core.mail import state_times, waiting
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import Message
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import journal, prompts, report
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import REPLAN, Plan, Stage, StepStatus

Row = dict[str, Any]
_FAILURES_NAMED = 5


@dataclass
class Overview:
    """Kept between looks, so that a look reads only what is new in each plan."""

    workspace: Workspace
    store: MessageStore
    _journals: dict[str, Journal] = field(default_factory=dict)
    _seen: dict[str, tuple[str, float]] = field(default_factory=dict)  # by instance: its state, and since when

    def look(self, agents: list[Row], team: Team | None, unseen: str = "") -> Row:
        """`agents` are as `discover` lists them; `unseen` says why there are none."""
        self.store.refresh()
        plans, needs = self._plans([team.plan] if team else journal.active(self.workspace))
        mail, known = self.store.active(), state_times.load(self.workspace)
        rows = [self._row(each, plans, mail, known) for each in (_members(team, agents) if team else agents)]
        self._seen = {each["instance"]: self._seen[each["instance"]] for each in rows}
        for row in rows:
            held = next(
                (each for each in mail if each.to_instance == row["instance"] and each.hold.needs_a_person), None
            )
            if Hold.of(State(row["state"])).is_stalled or held:
                why = held.reason if held else f"{row['id']} is {row['state']}: {row['reason']}"
                window = re.search(r":(\d+)", row["target"] or "")
                needs.append(f"{why}, in window {window[1]}" if window else why)
            asked = (each for each in mail if each.from_instance == row["instance"] and each.to_instance == OPERATOR)
            needs += [waiting.question(each) for each in asked if each.owed]
        gone = [row["id"] for row in rows if row["state"] == State.EXITED]
        if team and gone and team.standing is Standing.RUNNING:
            needs.append(f"{', '.join(gone)} exited: mesh-team resume {team.name}")
        needs += [text for plan in plans for text in _troubles(plan) if not any(text in each for each in needs)]
        needs += [unseen] if unseen else []
        unread = self.store.count_unread()
        return {
            "team": team and team.name,
            "needs": list(dict.fromkeys(needs)),
            "plans": [report.heading(plan) for plan in plans],
            "agents": rows,
            "queued": sum(row["queued"] for row in rows),
            "inbox": unread,
        }

    def _plans(self, names: list[str]) -> tuple[list[Plan], list[str]]:
        self._journals = {name: self._journals.get(name) or Journal(self.workspace, name) for name in names}
        plans, problems = [], []
        for each in self._journals.values():
            try:
                plans.append(each.read())
            except FileNotFoundError:  # a team's plan is stored once its workers have started
                continue
            except MeshError as error:
                problems.append(str(error))
        return plans, problems

    def _row(self, agent: Row, plans: list[Plan], mail: list[Message], known: state_times.Ages) -> Row:
        instance, state = agent["instance"], agent["state"]
        if instance not in self._seen or self._seen[instance][0] != state:
            first = instance not in self._seen and instance in known and known[instance][0] == state
            self._seen[instance] = state, known[instance][1] if first else time.time()
        steps = (plan.steps[name] for plan in plans for name in plan.running)
        step = next((each for each in steps if each.instance == instance), None)
        task = next((each.summary for each in mail if each.to_instance == instance and each.owed), "")
        if step:
            again = f", try {step.attempts}" if step.attempts > 1 else ""
            stage = "" if step.stage is Stage.WORKING else f", {step.stage}"
            task = step.action if step.id == REPLAN else f"{step.id}{again}{stage}: {step.action}"
        return agent | {"task": task, "seconds": round(time.time() - self._seen[instance][1])}


def _troubles(plan: Plan) -> list[str]:
    failed = plan.listed(StepStatus.FAILED) if plan.counts[StepStatus.FAILED] and REPLAN not in plan.steps else []
    mine = (plan.steps[name] for name in plan.running if plan.steps[name].instance == OPERATOR)
    undecided = filter(report.is_undecided, (plan.steps[name] for name in plan.running))
    return [
        *([f"plan {plan.id}: {plan.lost_checks}"] if plan.lost_checks and plan.held else []),
        *plan.header.waiting.values(),
        *(f"step {each.id} waits, since {prompts.how_to_decide(plan, each)}" for each in undecided),
        *(f"step {each.id} failed: {each.problem}" for each in failed[:_FAILURES_NAMED] if not plan.header.cancelled),
        *(f"{each.action} is yours: agent-mesh show {each.message_id}" for each in mine),
    ]


def _members(team: Team, agents: list[Row]) -> list[Row]:
    """The leader if it is an agent, and every worker, running or not."""
    by_id = {each["id"]: each for each in agents}
    rows = [each | {"name": teams.LEADER, "role": None} for each in agents if each["instance"] == team.leader]
    for worker in team.workers:
        state = State.STARTING if team.standing is Standing.STARTING else State.EXITED
        absent = {"id": worker.id, "instance": worker.id, "state": state, "reason": "", "queued": 0}
        absent |= dict.fromkeys(("ordinal", "window", "target", "pane", "cwd"))
        place = {"worktree": worker.worktree or None, "branch": worker.branch or None}
        own = {"name": worker.name, "tool": worker.tool, "role": worker.role or None}
        rows.append(by_id.get(worker.id, absent) | own | place)
    return rows
