"""Who sent a message. What its origin proves outranks what it says of itself."""

from dataclasses import replace

from mesh_core.base import clock, system
from mesh_core.base.errors import MeshError, NoFleet
from mesh_core.base.settings import NAME
from mesh_core.fleet import addresses, identification
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.origin import OriginKind
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.standing_names import RESERVED_NAMES
from mesh_core.fleet.states import State
from mesh_core.mail import person, receivers
from mesh_core.mail.endpoint import OPERATOR, Endpoint
from mesh_core.mail.message import MESH, Kind, Message
from mesh_core.mail.store import MessageStore

UNKNOWN = (
    "cannot tell who is sending. Add --from with your id (see mesh-status), or --from operator. "
    "An agent outside the fleet gets an id with agent-mesh join NAME."
)


def with_sender(message: Message, store: MessageStore, snapshot: FleetSnapshot) -> Message:
    origin = message.origin
    if origin.is_mesh:
        return replace(message, sender=message.sender or MESH, from_instance=message.from_instance or OPERATOR)
    if origin.link:
        return _from_a_remote(message, store)
    if origin.kind is OriginKind.RUN and (run := store.find(origin.detail)):
        return replace(message, sender=run.to, from_instance=run.to_instance, parent=run.id)
    resting = [agent.instance for agent in snapshot.agents if agent.state in (State.IDLE, State.DRAFT)]
    record = identification.verified(origin, snapshot.records, snapshot.fleet.runtimes, resting)
    if record and not _came_to_the_pane_later(snapshot.agent(record.instance), message):
        return replace(message, sender=record.id, from_instance=record.instance)
    if message.sender and (name := receivers.joined_name(message.sender, snapshot)):
        return replace(message, sender=name, from_instance=Endpoint.joined(name).instance)
    may_be_an_agent = identification.claimed(origin, snapshot.records) is not None
    message = replace(message, by_person=not may_be_an_agent and person.has_mark(store.workspace, message.id))
    if message.reply_to or message.is_question:  # its author is the request's receiver
        return replace(message, from_instance="")
    if message.sender:
        return _with_given_sender(message, snapshot)
    only_stops_a_turn = message.kind is Kind.INTERRUPT  # it has no answer that would need an address
    if (message.terminal or only_stops_a_turn) and not may_be_an_agent:
        return replace(message, sender=OPERATOR, from_instance=OPERATOR)
    raise MeshError(UNKNOWN)


def _came_to_the_pane_later(agent: Agent | None, message: Message) -> bool:
    """While a message waits for the dispatcher, its sender may exit, and another agent start in the same shell."""
    if not agent or message.origin.kind is not OriginKind.PANE:
        return False
    return system.process_start(agent.pid) > clock.seconds(message.sent)


def _from_a_remote(message: Message, store: MessageStore) -> Message:
    """The link's process has named it. That leaves a person's mark only for a remote that has a shell here."""
    if Endpoint.stored("", message.from_instance).link != message.origin.link:
        raise MeshError("it says that it came over a link, and names no sender there.")
    return replace(message, by_person=person.has_mark(store.workspace, message.id))


def _with_given_sender(message: Message, snapshot: FleetSnapshot) -> Message:
    given, runtimes = message.sender, snapshot.fleet.runtimes
    if addresses.means_an_agent(given, snapshot.present, runtimes):
        if not snapshot.view and not snapshot.present:
            raise NoFleet
        record = addresses.resolve(given, snapshot.present, runtimes)
        return replace(message, sender=record.id, from_instance=record.instance)
    if addresses.pick(given, [OPERATOR]):
        return replace(message, sender=OPERATOR, from_instance=OPERATOR)
    refuse_unless_plain(given)
    return replace(message, from_instance=OPERATOR)


def refuse_unless_plain(sender: str) -> None:
    if sender != OPERATOR and (sender in RESERVED_NAMES or not NAME.fullmatch(sender)):
        raise MeshError(f"{sender!r:.80} cannot be a sender. Use an agent's id, operator, or one plain word.")
