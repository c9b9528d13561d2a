"""Which addresses a team's plan may name, and which workers each one means."""

from mesh_core.base.errors import suggest
from mesh_core.fleet import addresses
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import Link
from mesh_core.fleet.registry import Record
from mesh_core.fleet.teams import LEADER, Team, Worker
from mesh_core.work.plans import remote_steps
from mesh_core.work.plans.address_rules import AddressRules
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import Step


def is_leader(to: str) -> bool:
    return bool(addresses.pick(to, [LEADER]))


def workers_meant(team: Team, to: str) -> list[Worker]:
    """The workers that a step's `to` names: by name, id, role, profile or runtime. An empty `to` means them all."""

    def is_meant(worker: Worker) -> bool:
        names = worker.name, worker.id, worker.role, worker.kind, worker.kind_and_place
        return any(addresses.pick(to, [name]) for name in names)

    return [worker for worker in team.workers if not to or is_meant(worker)]


def why_no_commands(fleet: Fleet, worker: Worker) -> str:
    """Empty unless the worker is on a remote that is known to run no check or setup for us."""
    return remote_steps.why_no_commands(fleet.workspace, Link(worker.remote)) if worker.remote else ""


def why_commands_are_needed(team: Team, parsed: ParsedPlan, worker: Worker) -> str:
    """Why a plan may have a command run where a worker is. Empty if it will not."""
    if parsed.setup:
        return "the plan has a setup"
    for step in (step for step in parsed.steps if step.id in parsed.checks):
        if any(worker in workers_meant(team, to) for to in step.choices):
            return f"step {step.id} has a check and may go to {worker.kind_and_place}"
    return ""


class TeamAddressRules(AddressRules):
    def __init__(self, fleet: Fleet, team: Team) -> None:
        super().__init__(fleet)
        self._team = team

    def wrong_with(self, to: str, present: list[Record]) -> str:
        team = self._team
        if workers_meant(team, to) or (is_leader(to) and not team.policy.worktrees):
            return ""
        if "," in to:
            return super().wrong_with(to, present)
        if is_leader(to):
            return "the leader has no worktree, so it takes no step in this team. Leave `to` out, or name a worker."
        listed = (name for worker in team.workers for name in (worker.name, worker.kind_and_place, worker.role))
        names = dict.fromkeys(filter(None, listed))
        return f"{to!r} is no worker of this team.{suggest(to, names)} Leave `to` out, or use: {', '.join(names)}."

    def wrong_with_commands(self, to: str) -> str:
        """It is enough that one of the workers that it means can run them."""
        refusals = [why_no_commands(self.fleet, worker) for worker in workers_meant(self._team, to)]
        return refusals[0] if refusals and all(refusals) else ""

    def wrong_with_planner(self, to: str, present: list[Record]) -> str:
        """A planner may be from outside the team."""
        return "" if is_leader(to) or workers_meant(self._team, to) else super().wrong_with(to, present)

    def wrong_with_reviewer(self, step: Step, to: str, present: list[Record]) -> str:
        """A reviewer may be from outside the team."""
        reviewers = workers_meant(self._team, to)
        authors = {worker for choice in step.choices for worker in workers_meant(self._team, choice)}
        if len(reviewers) == 1 and authors == set(reviewers):
            return f"{reviewers[0].name} would review its own work. Name another reviewer, or add a worker."
        return "" if reviewers or is_leader(to) else super().wrong_with(to, present)
