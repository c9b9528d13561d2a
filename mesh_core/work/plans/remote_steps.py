"""Steps whose agent is on a remote: whether an address can be used, and where such a step's check runs."""

from dataclasses import dataclass

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import Link, split_address
from mesh_core.link import state
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import Message
from mesh_core.work.plans import outcome_text
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.planfile import ParsedPlan
from mesh_core.work.plans.step import Step


@dataclass(frozen=True)
class FarPlace:
    """Where a step's work is, if not here."""

    link: Link
    worker: str = ""  # the id there of the worker whose worktree has it; empty for the workspace itself


def is_remote(to: str) -> bool:
    return split_address(to) is not None


def among_choices(step: Step) -> tuple[str, ...]:
    """The names of the remotes that a step may go to."""
    return tuple(parts[1].casefold() for to in step.choices if (parts := split_address(to)))


def check_remotes(parsed: ParsedPlan) -> dict[str, tuple[str, ...]]:
    """By step, the remotes on which its check may run."""
    return {step.id: named for step in parsed.steps if step.id in parsed.checks and (named := among_choices(step))}


def why_not_checked_there(plan: Plan, step: Step, far: FarPlace) -> str:
    """A check runs only where a person has put its step. An edited journal could move it to where it passes anyway."""
    if far.worker or far.link.name.casefold() in plan.terms.check_remotes.get(step.id, ()):
        return ""
    reassign = outcome_text.command("reassign", plan, step.id, "--to", far.link.address("ID"))
    return f"it was not run, since no person has given this step to {far.link.name}. To do so: {reassign}"


def endpoint(fleet: Fleet, to: str) -> Endpoint:
    """The receiver at an address such as codex@box. Raises MeshError if there is no such remote."""
    found = remotes.resolve(fleet, to)
    assert found
    name, link = found
    return Endpoint.remote(link, name)


def wrong_with(fleet: Fleet, to: str) -> str:
    """Why the remote in an address cannot be used. Only that remote can tell whether it has such an agent."""
    try:
        endpoint(fleet, to)
    except MeshError as error:
        return str(error)
    except PermissionError:  # a sandbox hides who has dialled; the dispatcher can tell
        return ""
    return ""


def why_no_commands(workspace: Workspace, link: Link) -> str:
    """Empty unless a remote is known to run no command for us."""
    if link.is_caller:
        return f"{link.name} dials this machine, and the side that dials runs no command for the other."
    known = state.read(workspace, link)
    return how_to_allow_commands(link.name) if known.is_up and not known.allows_commands else ""


def how_to_allow_commands(remote: str) -> str:
    return (
        f"{remote} runs no command for this key. To let it, add --allow-commands to the key's forced command, "
        "in ~/.ssh/authorized_keys there. The link takes that up within a minute."
    )


def bound_receiver(message: Message) -> Endpoint:
    """A message's receiver. On a remote, that is the very agent that a name such as codex@box turned out to mean."""
    link, parts = message.receiver.link, split_address(message.far_name)
    if not link or not parts:
        return message.receiver
    name, _ = parts
    return Endpoint.remote(link, name)
