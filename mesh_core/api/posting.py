"""Putting messages on the bus. Each operation returns their ids, for `following`.

The rule in base/quick_start.py holds here, so these take keywords where others take a dataclass.
"""

from __future__ import annotations

import os
import time

from mesh_core.api.handle import Mesh
from mesh_core.base import bus, clock
from mesh_core.base.errors import MeshError, UsageError
from mesh_core.base.quick_start import JOINED, TYPE_CHECKING, are_distinct_ids, may_have_joined
from mesh_core.base.workspace import BUS, REGISTRY, Workspace
from mesh_core.mail import outbox, person

if TYPE_CHECKING:
    from collections.abc import Sequence

SEND_EXAMPLE = 'mesh-send --wait codex "Review the last commit"'
REPLY_EXAMPLE = "mesh-reply m7k2q9x4td 'DONE: the tests pass'"
_MOST_JOINED_BYTES = 4 << 20


class Sent:
    def __init__(
        self, ids: list[str], to_several: bool, joined: str = "", notices: Sequence[str] = (), bus_offset: int = 0
    ) -> None:
        self.ids = ids
        self.to_several = to_several  # as it was addressed, even if that came to one receiver
        self.joined = joined  # the caller's name, if it is an agent that has joined
        self.notices = notices  # for the caller, beside the outcome
        self.bus_offset = bus_offset  # their lines come after it


def wait_command(ids: Sequence[str], joined: str) -> str:
    return " ".join(["mesh-wait", *(["--from", joined] if joined else []), *ids])


def send(
    mesh: Mesh,
    to: Sequence[str],
    summary: str,
    body: str = "",
    *,
    sender: str | None = None,
    manual: bool = False,
    steer: bool = False,
    interrupt: bool = False,
    fresh: bool = False,
    no_reply: bool = False,
    parent: str | None = None,
    context: str = "",
    constraints: Sequence[str] = (),
    expected_output: str = "",
    open_first: bool = False,
    expires: float | None = None,
) -> Sent:
    """One message for each receiver. Each item of `to` may list several, with commas.

    With `open_first`, those are runtimes or profiles. `expires` is in seconds from when the messages are stored.
    """
    addresses = [address for listed in to for address in listed.split(",") if address]
    if not addresses:
        raise UsageError(f"give a receiver and one message.\nexample: {SEND_EXAMPLE}")
    _require_text(summary, SEND_EXAMPLE)
    if clash := outbox.clash(manual, steer, interrupt, fresh):
        raise UsageError(f"{clash}; nothing was sent.")
    if len(context + expected_output + "".join(constraints)) > outbox.LONGEST_ENVELOPE:
        raise MeshError(
            f"the envelope is over {outbox.LONGEST_ENVELOPE} characters; nothing was sent. Use --body-file."
        )
    if expires is not None and not 0 < expires <= outbox.LONGEST_EXPIRY:
        raise UsageError(
            "--expires takes a number of seconds above 0, such as 600, and up to a year; nothing was sent."
        )
    if open_first and (steer or interrupt):
        raise UsageError("--open gets an agent that is free, with no turn to steer or interrupt; nothing was sent.")
    joined = joined_name(mesh, sender)
    if open_first:
        from mesh_core.api import opened_receivers

        check_bus(mesh)
        opened_receivers.refuse_what_admission_would(mesh, sender, parent)
        routes, notices = opened_receivers.open_each(mesh, addresses)
        to_several = len(addresses) > 1
    else:
        receivers = _distinct_receivers(mesh, addresses, sender)
        routes, notices = [{"to": receiver} for receiver in receivers], []
        to_several = len(addresses) > 1 or receivers != addresses
    fields: dict[str, object] = {
        "kind": "notice" if no_reply else "request",
        "from": sender,
        "manual": manual,
        "steer": steer,
        "interrupt": interrupt,
        "fresh": fresh,
        "parent": parent,
        "context": context,
        "constraints": list(constraints),
        "expected_output": expected_output,
    }
    bus_offset = _bus_size(mesh.workspace)
    ids = post(mesh, [fields | route for route in routes], summary, body, joined, expires)
    return Sent(ids, to_several, joined, notices, bus_offset)


def joined_name(mesh: Mesh, sender: str | None = None) -> str:
    """The caller's, if it is an agent that has joined: by `sender`, or else by its variable."""
    may_be_one = os.environ.get(outbox.NAME_VARIABLE) or (sender and may_have_joined(sender, _joined_bytes(mesh)))
    if outbox.is_launched() or not may_be_one:
        return ""
    from mesh_core.api import caller
    from mesh_core.mail.endpoint import OPERATOR

    name = caller.identify(mesh.workspace, mesh.catalog, sender or "").joined
    if name and sender and sender.casefold() == OPERATOR:
        raise MeshError(
            f"{outbox.NAME_VARIABLE} says that you are {name}, and an agent may not send as {OPERATOR}; nothing was "
            "sent. Drop --from, or if you are a person, unset the variable."
        )
    return name


def _joined_bytes(mesh: Mesh) -> bytes:
    try:
        with mesh.workspace.mesh.reader(JOINED) as file:
            return file.read(_MOST_JOINED_BYTES) or b""
    except (MeshError, OSError):
        return b""


def _distinct_receivers(mesh: Mesh, addresses: list[str], sender: str | None) -> list[str]:
    """The dispatcher resolves names. Here it matters only what `all` means, and whether two names mean one agent."""
    has_everyone = any(address.casefold() == outbox.EVERYONE for address in addresses)
    if not has_everyone and (len(addresses) == 1 or are_distinct_ids(addresses, _registry_json(mesh))):
        return addresses
    from mesh_core.api import names

    return names.receivers(mesh, addresses, sender)


def _registry_json(mesh: Mesh) -> object:
    try:
        return mesh.workspace.mesh.read_json(REGISTRY)
    except (MeshError, OSError, ValueError, RecursionError):
        return None


def reply(
    mesh: Mesh,
    request: str,
    summary: str,
    body: str = "",
    *,
    progress: bool = False,
    ask: bool = False,
    joined: str = "",
) -> Sent:
    """Answer a request. With `progress` it only reports, and with `ask` it asks the sender; both leave it open."""
    if not request:
        raise UsageError(f"give a message's id and your answer.\nexample: {REPLY_EXAMPLE}")
    if progress and ask:
        raise UsageError("give --progress or --ask, not both; nothing was sent.")
    _require_text(summary, REPLY_EXAMPLE)
    route: dict[str, object] = {"kind": "progress" if progress else "reply", "reply_to": request}
    if ask:
        route = {"kind": "request", "about": request}
    if joined:
        from mesh_core.api import caller

        caller.as_joined(mesh.workspace, mesh.catalog, joined)
    joined, bus_offset = joined_name(mesh, joined), _bus_size(mesh.workspace)
    return Sent(post(mesh, [route], summary, body, joined), to_several=False, joined=joined, bus_offset=bus_offset)


def interrupt(mesh: Mesh, address: str, sender: str | None = None, about: str = "") -> Sent:
    """Stop an agent's turn. With `about`, only if that request is what the turn works on."""
    joined, receivers = joined_name(mesh, sender), _distinct_receivers(mesh, [address], sender)
    fields: dict[str, object] = {"kind": "interrupt", "interrupt": True, "from": sender, "about": about}
    ids = post(mesh, [fields | {"to": receiver} for receiver in receivers], "Stop the running turn", "", joined)
    return Sent(ids, to_several=receivers != [address], joined=joined)


def _require_text(summary: str, example: str) -> None:
    if not summary.strip():
        raise UsageError(f"the message is empty; nothing was sent. Give its text, as in: {example}")


def check_bus(mesh: Mesh) -> None:
    """With no dispatcher running, nobody has checked the bus yet."""
    if not bus.has_listener(mesh.workspace):
        from mesh_core.base import git

        git.refuse_tracked_bus(mesh.workspace)


def post(
    mesh: Mesh, routes: list[dict[str, object]], summary: str, body: str, joined: str = "", expires: float | None = None
) -> list[str]:
    """One message for each route, which holds a bus event's fields. Returns their ids."""
    check_bus(mesh)
    if joined := joined or joined_name(mesh):
        routes = [route | {"from": route.get("from") or joined} for route in routes]
        mesh.stored_as = joined
    workspace, caller = mesh.workspace, outbox.caller()
    if socket := mesh.socket or os.environ.get("AGENT_MESH_SOCKET"):
        from mesh_core.base.tmux import socket_path

        caller["socket"] = socket_path(socket)
    if expires:  # counted from here, since the checks above may have waited for git
        routes = [route | {"expires": clock.stamp(time.time() + expires)} for route in routes]
    try:
        events = [outbox.compose(workspace, caller | route, summary, body) for route in routes]
        ids, size_before = [str(event["id"]) for event in events], _bus_size(workspace)
        for event in events:
            if not joined and _may_be_a_persons(event):
                person.leave_mark(workspace, str(event["id"]))
        mesh.stored_messages = lambda: ids if _is_on_the_bus(workspace, ids[0], size_before) else []
        outbox.post(workspace, *events)
        mesh.stored_messages = lambda: ids
    except OSError as error:
        error.strerror = f"{error.strerror}; nothing was sent"
        raise
    return ids


def _may_be_a_persons(event: dict[str, object]) -> bool:
    """Whoever calls an MCP tool is a model, though outside the fleet it may reply for the operator."""
    is_a_models = outbox.TOOL_CALL_VARIABLE in os.environ and event["kind"] != "reply"
    return not outbox.is_launched() and not is_a_models


def _bus_size(workspace: Workspace) -> int:
    try:
        return os.path.getsize(workspace.mesh.path(BUS))
    except OSError:  # if more is wrong than that there is no bus yet, the append will say so
        return 0


def _is_on_the_bus(workspace: Workspace, message_id: str, offset: int) -> bool:
    try:
        with bus.open_log(workspace) as log:
            return any(message_id.encode() in line for line, _ in log.lines(offset))
    except FileNotFoundError:
        return False
