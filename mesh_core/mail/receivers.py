"""Finding the endpoint for an address, an agent or an instance."""

from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.fleet import addresses, teams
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
    if name := fleet.headless_name(address):
        return Endpoint.headless(name)
    if addresses.pick(address, [OPERATOR]):
        return Endpoint.mailbox()
    if worker := teams.headless_worker(fleet.workspace, address):
        return Endpoint.headless(worker.id)
    if not snapshot.view and not snapshot.present and addresses.could_be_agent(address, fleet.runtimes):
        raise NoFleet
    record = addresses.resolve(address, snapshot.present, fleet.runtimes, list(fleet.settings.headless))
    agent = snapshot.agent(record.instance)
    if agent and agent.state in (State.FOREIGN, State.EXITED):
        raise MeshError(f"{agent.id} is {agent.state}: {agent.reason}; nothing was typed. Try: mesh-open {agent.tool}.")
    return _of_record(record)


def of_agent(agent: Agent, snapshot: FleetSnapshot) -> Endpoint:
    return Endpoint(EndpointKind.AGENT, agent.id, agent.instance, snapshot.server)


def agent_or_mailbox(instance: str, snapshot: FleetSnapshot) -> Endpoint:
    """The operator stands in for an agent that is dead or unknown."""
    record = snapshot.living(instance)
    return _of_record(record) if record else Endpoint.mailbox()


def _of_record(record: Record) -> Endpoint:
    return Endpoint(EndpointKind.AGENT, record.id, record.instance, record.server)
