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


@dataclass(frozen=True)
class FarPlace:
    """Where a step's work is, if not here."""

    link: Link
    worker: str = ""  # the id there of the worker whose worktree has it; empty for the workspace itself


def is_remote(to: str) -> bool:
    return split_address(to) is not None


def endpoint(fleet: Fleet, to: str) -> Endpoint:
    """Of an address such as codex@box. Raises MeshError if there is no such remote."""
    found = remotes.resolve(fleet, to)
    assert found
    return Endpoint.remote(found[1], found[0])


def wrong_with(fleet: Fleet, to: str) -> str:
    """Only the remote can tell whether it has such an agent."""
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
        "in authorized_keys there."
    )


def bound_receiver(message: Message) -> Endpoint:
    """On a remote, the very agent that a name such as codex@box has come to mean."""
    link, bound = message.receiver.link, split_address(message.far_name)
    return Endpoint.remote(link, bound[0]) if link and bound else message.receiver
