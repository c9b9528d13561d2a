"""Answers and notices that wait for one agent go in one prompt: the first is handed over, and the others ride with it.

- Who rides is on the bus before the carrier's intent, in the same write.
- A rider ends as its carrier does. It goes back to the queue only on proof that the agent was not given it.
- With no proof either way it is unconfirmed, so nothing goes twice.
"""

from collections.abc import Iterator, Sequence

from mesh_core.delivery import prompt_text
from mesh_core.delivery.pane import typist
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.channel import Channel, Op, Outcome, Stage, order_name
from mesh_core.mail import events, riders
from mesh_core.mail.endpoint import OPERATOR, Via
from mesh_core.mail.events import Event
from mesh_core.mail.message import QUEUED, Message, MessageStatus
from mesh_core.mail.store import MessageStore

_NOBODY = ""  # as a carrier


def candidates(queue: Sequence[Message]) -> Iterator[Message]:
    """Those that may ride with the head of a queue. Take them from the start, and leave none out."""
    carrier, held_back = queue[0], set()
    if not riders.may_share_a_prompt(carrier):
        return
    for message in queue[1:]:
        if message.fresh:  # what is behind it is for the next conversation
            return
        sender = message.sender if message.from_instance == OPERATOR else message.from_instance
        is_free = message.via is None and message.number > carrier.number
        if is_free and riders.may_share_a_prompt(message) and sender not in held_back:
            yield message
        else:
            held_back.add(sender)


def boarding(carrier: Message, riding: Sequence[Message]) -> list[Event]:
    return [events.bundled(rider.id, carrier.id) for rider in riding if rider.rides_with != carrier.id]


def is_intact(prompt: str, store: MessageStore) -> bool:
    """False if one of its riders was cancelled or read before the intent reached the bus."""
    riding = map(store.find, prompt_text.messages_in(prompt)[1:])
    return all(rider and rider.status in QUEUED for rider in riding)


def is_riding(message: Message) -> bool:
    return bool(message.rides_with) and message.via is None


def endings(queue: Sequence[Message], store: MessageStore, agent: Agent | None = None) -> list[Event]:
    """For each rider that has nothing more to wait for: its ending, or its way back to the queue."""
    riding = [message for message in queue if is_riding(message)]
    happened = []
    for carrier_id in dict.fromkeys(rider.rides_with for rider in riding):
        carrier = store.find(carrier_id)
        fate = _fate(carrier, store, agent) if carrier else None
        for rider in (rider for rider in riding if rider.rides_with == carrier_id):
            if not carrier or not fate or not _is_in_its_prompt(rider, carrier):
                happened.append(events.bundled(rider.id, _NOBODY))
            elif fate not in QUEUED:
                happened.append(_ending(rider, carrier, fate))
    return happened


def taken_with(carrier: Message, store: MessageStore) -> list[Event]:
    """For a prompt that the agent is known to have taken. That also settles a rider that was unconfirmed."""
    unsettled = (rider for rider in riders.of(carrier, store) if rider.status in (*QUEUED, MessageStatus.UNCONFIRMED))
    taken = (rider for rider in unsettled if _is_in_its_prompt(rider, carrier))
    return [_ending(rider, carrier, MessageStatus.DELIVERED) for rider in taken]


def _ending(rider: Message, carrier: Message, fate: MessageStatus) -> Event:
    if fate is MessageStatus.DELIVERED:
        return events.delivered(rider.id, f"with {carrier.id}", carrier.via)
    reason = f"it was in one prompt with {carrier.id}, and nobody can tell whether that was taken: {carrier.reason}"
    return events.unconfirmed(rider.id, reason, carrier.via)


def _is_in_its_prompt(rider: Message, carrier: Message) -> bool:
    """A line may be pasted again with fewer riders. An order's riders stay the same until it is returned."""
    if carrier.via is not Via.TYPED:
        return carrier.via is Via.NATIVE
    is_an_earlier_releases = f"/{carrier.id}-all.md [end]" in carrier.line  # it named one note that held them all
    return is_an_earlier_releases or rider.id in prompt_text.messages_in(carrier.line)


def _fate(carrier: Message, store: MessageStore, agent: Agent | None) -> MessageStatus | None:
    """What became of its prompt. None if that is known not to have been taken."""
    if carrier.via not in (Via.TYPED, Via.NATIVE) or carrier.status is MessageStatus.FAILED:
        return None
    ended_apart_from_its_prompt = carrier.read or carrier.status in (MessageStatus.CANCELLED, MessageStatus.COMPLETED)
    if not ended_apart_from_its_prompt:
        return carrier.status
    if carrier.via is Via.NATIVE:
        return _fate_in_the_channel(carrier, Channel.of(store.workspace, carrier.to_instance))
    return _fate_in_the_pane(carrier, agent)


def _fate_in_the_channel(carrier: Message, channel: Channel) -> MessageStatus | None:
    name = order_name(carrier.id, Op.SUBMIT)
    stage, report = channel.stage(name), channel.report()
    outcome = channel.answer(name).outcome if stage is Stage.ANSWERED else None
    if outcome is Outcome.DONE or (report and report.message == carrier.id):
        return MessageStatus.DELIVERED
    was_never_placed = not stage and report is not None
    if was_never_placed or stage is Stage.WITHDRAWN or outcome in (Outcome.DECLINED, Outcome.REFUSED):
        return None
    return MessageStatus.UNCONFIRMED


def _fate_in_the_pane(carrier: Message, agent: Agent | None) -> MessageStatus | None:
    if not agent or not carrier.pane.endswith(f" {agent.pane.id}"):
        return MessageStatus.UNCONFIRMED
    if agent.pasted != carrier.id:
        return None
    has_left_the_box = typist.presses(carrier, agent) > 0 and agent.for_typing.box == ""
    return MessageStatus.DELIVERED if has_left_the_box else MessageStatus.UNCONFIRMED
