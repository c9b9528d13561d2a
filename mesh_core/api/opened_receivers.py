"""The receivers of `mesh-send --open`. What can be refused beforehand is, so that no agent is opened for nothing."""

from collections.abc import Sequence

from mesh_core.api import agents, messages
from mesh_core.api.handle import Mesh
from mesh_core.base.errors import MeshError
from mesh_core.fleet import addresses, remotes
from mesh_core.fleet.origin import OriginKind
from mesh_core.mail import outbox, senders


def refuse_what_admission_would(mesh: Mesh, sender: str | None, parent: str | None) -> None:
    if parent:
        messages.get(mesh, parent)
    if mesh.caller.is_in_the_fleet or mesh.caller.joined:
        return
    if sender and not addresses.means_an_agent(sender, [], mesh.fleet.runtimes):
        senders.refuse_unless_plain(sender)
    if not sender and mesh.caller.origin.kind is OriginKind.OUTSIDE and not outbox.caller()["terminal"]:
        raise MeshError(senders.UNKNOWN)


def open_each(mesh: Mesh, tools: Sequence[str]) -> tuple[list[dict[str, object]], list[str]]:
    """The route to a free agent of each runtime or profile, and what to tell the caller.

    One that waits for a person, as at a start-up dialog, is given the message all the same, which is then held.
    """
    try:
        on_remotes = dict.fromkeys(tool for tool in tools if remotes.resolve(mesh.fleet, tool))  # opened on arrival
        kinds = dict.fromkeys(mesh.fleet.kind(tool).name for tool in tools if tool not in on_remotes)
        opened = [agents.open_agent(mesh, kind) for kind in kinds]
    except MeshError as error:
        error.args = (f"{error} Nothing was sent.",)
        raise
    routes: dict[str, dict[str, object]] = {}  # by instance, since two names may give the same agent
    notices = []
    for result in opened:
        agent = result.agent
        routes[agent.instance] = {"to": agent.id, "to_instance": agent.instance}
        if result.problem or not result.reused:
            notices.append(result.problem or f"opened {agent.id}")
    notices += [result.warning for result in opened if result.warning]
    return [*routes.values(), *({"to": address, "opens": True} for address in on_remotes)], notices
