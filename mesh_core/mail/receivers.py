"""Finding the endpoint for an address, an agent or an instance."""

from mesh_core.base.errors import MeshError, NoFleet, suggest
from mesh_core.fleet import addresses, joined, remotes, teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.registry import Record
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR, Endpoint, EndpointKind
from mesh_core.mail.message import Message


def full_address(message: Message, snapshot: FleetSnapshot) -> str:
    """What `leader` or `worker-2` means depends on the sender's team."""
    fleet = snapshot.fleet
    if message.to_instance or fleet.headless_name(message.to):
        return message.to
    return teams.full_address(fleet.workspace, message.to, message.sender, message.from_instance, snapshot.present)


def find(message: Message, snapshot: FleetSnapshot) -> Endpoint:
    """Raises NoFleet if the address may be an agent's, and no agent is known."""
    address, fleet = message.to, snapshot.fleet
    if message.origin.is_mesh and message.to_instance:
        return message.receiver
    if message.to_instance:
        return _just_opened(message, snapshot)
    if afar := remotes.resolve(fleet, address):
        return Endpoint.remote(afar[1], afar[0])
    if name := fleet.headless_name(address):
        return Endpoint.headless(name)
    if addresses.pick(address, [OPERATOR]):
        return Endpoint.mailbox()
    if worker := teams.headless_worker(fleet.workspace, address):
        return Endpoint.headless(worker.id)
    if name := joined_name(address, snapshot):
        return Endpoint.joined(name)
    if not snapshot.view and not snapshot.present and addresses.could_be_agent(address, fleet.runtimes):
        raise NoFleet
    is_a_remotes = addresses.is_among(address, fleet.settings.remotes)
    if is_a_remotes and not addresses.any_answers_to(snapshot.present, address, fleet.runtimes):
        raise MeshError(f"{address} is a remote. Name an agent there, as ID@{address}. See: mesh-status {address}")
    if message.opens and not addresses.means_an_agent(address, snapshot.present, fleet.runtimes):
        _refuse_a_misspelt_kind(address, snapshot)
    others = [*fleet.settings.headless, *joined.names(fleet.workspace)]
    return _of_running(fleet.resolve(address, snapshot.present, others), snapshot)


def _refuse_a_misspelt_kind(address: str, snapshot: FleetSnapshot) -> None:
    """A remote that asks for a free agent names a runtime or a profile, which may have no agent to suggest."""
    fleet = snapshot.fleet
    names = [*fleet.kinds, *(record.id for record in snapshot.present if record.alive)]
    if not fleet.kind_name(address) and (hint := suggest(address, names)):
        raise MeshError(f"there is no agent or runtime {address!r}.{hint}")


def joined_name(given: str, snapshot: FleetSnapshot) -> str | None:
    return joined.meant_by(snapshot.fleet, given, snapshot.present)


def _just_opened(message: Message, snapshot: FleetSnapshot) -> Endpoint:
    """`mesh-send --open` gives the instance, since the name may have moved by now."""
    if record := next((record for record in snapshot.present if record.instance == message.to_instance), None):
        return _of_running(record, snapshot)
    raise MeshError(
        f"{message.to} was closed as soon as it had been opened; nothing was typed. To see who is left: mesh-status"
    )


def _of_running(record: Record, snapshot: FleetSnapshot) -> Endpoint:
    agent = snapshot.agent(record.instance)
    if agent and agent.state in (State.FOREIGN, State.EXITED):
        another = f"mesh-open {agent.kind or agent.tool}"
        raise MeshError(f"{agent.id} is {agent.state}: {agent.reason}; nothing was typed. Try: {another}.")
    return _of_record(record)


def of_agent(agent: Agent, snapshot: FleetSnapshot) -> Endpoint:
    return Endpoint(EndpointKind.AGENT, agent.id, agent.instance, snapshot.server)


def agent_or_mailbox(instance: str, snapshot: FleetSnapshot) -> Endpoint:
    """The operator stands in for an agent that is dead, has left, or is unknown."""
    endpoint = Endpoint.stored("", instance)
    if endpoint.is_remote or (endpoint.is_joined and not joined.has_left(snapshot.fleet.workspace, endpoint.name)):
        return endpoint
    record = snapshot.living(instance)
    return _of_record(record) if record else Endpoint.mailbox()


def _of_record(record: Record) -> Endpoint:
    return Endpoint(EndpointKind.AGENT, record.id, record.instance, record.server)
