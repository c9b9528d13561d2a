"""What a receiver may say about a request, and what that does to it.

- DONE completes it and FAIL fails it, once.
- A reply with neither completes it too, and may be followed by one of those. But an agent's reply with neither leaves
  a plan's step open, so that the agent can be asked.
- A progress report and a question leave it open.
"""

from dataclasses import replace

from mesh_core.base.errors import MeshError
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, receivers
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.events import Event
from mesh_core.mail.message import OPEN, Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore
from mesh_core.mail.verdict import FAIL

_MOST_REMARKS = 20


def as_reply(message: Message, request: Message, store: MessageStore, snapshot: FleetSnapshot) -> Message:
    """A reply or a progress report, routed to whoever asked."""
    message = message if message.kind is Kind.PROGRESS else replace(message, kind=Kind.REPLY)
    decides_for_agent = _decides_for_agent(message, request)
    if not decides_for_agent:
        _refuse_unless_receiver(message, request)
    _refuse_if_closed(message, request, store)
    _refuse_if_meant_for_a_question(message, request, store)
    if message.by_person and request.needs_verdict and not request.receiver.is_operator:
        # The step's retry must not quote it as the agent's.
        message = replace(message, sender=OPERATOR, from_instance=OPERATOR)
    elif not decides_for_agent:
        message = _from_receiver(message, request)
    return _routed(replace(message, reply_to=request.id, parent=""), request, request.from_instance, snapshot)


def as_question(message: Message, request: Message, store: MessageStore, snapshot: FleetSnapshot) -> Message:
    """A request in the other direction. It is no delegation, so it takes no hop."""
    _refuse_unless_receiver(message, request)
    _refuse_if_closed(message, request, store)
    if request.receiver.is_headless:
        raise MeshError("a headless run cannot be given an answer. End with FAIL: and your question.")
    asked = request.starter or request.from_instance
    asked = OPERATOR if asked == request.to_instance else asked
    message = replace(_from_receiver(message, request), about=request.id, parent=request.id)
    routed = _routed(message, request, asked, snapshot)
    return replace(routed, to=OPERATOR) if request.owner and routed.receiver.is_operator else routed


def effects_on(request: Message, message: Message, store: MessageStore) -> list[Event]:
    """The events that an accepted reply, progress report or question brings to its request."""
    effect = _effect_on(request, message, store)
    if request.status is MessageStatus.UNCONFIRMED and not message.by_person:
        return [events.delivered(request.id, "its receiver has answered it"), effect]
    return [effect]


def _effect_on(request: Message, message: Message, store: MessageStore) -> Event:
    if message.is_question:
        still_open = [question.id for question in store.open_questions(request)]
        return events.asked(request.id, [*still_open, message.id])
    if message.kind is Kind.PROGRESS:
        return events.progressed(request.id, message.id)
    if leaves_step_open(message, request):
        return events.remarked(request.id, _with(request.remarks, message.id))
    replaces = request.reply if request.reply != message.id else ""
    remarks = _with(request.remarks, replaces) if replaces else []
    if message.verdict == FAIL:
        return events.answered_fail(request.id, f"{message.sender} answered FAIL", message.id, replaces, remarks)
    return events.completed(request.id, message.id, replaces, remarks)


def leaves_step_open(reply: Message, request: Message) -> bool:
    """With no agent to ask, a step is closed, and its plan sees that there was no verdict."""
    is_plain = reply.kind is Kind.REPLY and not reply.verdict and not reply.by_person
    return is_plain and request.needs_verdict and not request.receiver.is_mailbox


def has_no_verdict(request: Message, store: MessageStore) -> bool:
    """Whether it was completed by a reply that said neither DONE nor FAIL."""
    reply = store.find(request.reply)
    return request.status is MessageStatus.COMPLETED and reply is not None and not reply.verdict


def _with(remarks: list[str], reply: str) -> list[str]:
    return list(dict.fromkeys([*remarks, reply]))[-_MOST_REMARKS:]


def _decides_for_agent(message: Message, request: Message) -> bool:
    """A step that was answered with no verdict may be given one by a person, or by whoever started its plan."""
    is_starter = message.from_instance == request.starter != ""
    if message.accepts and not (message.by_person or is_starter):
        raise MeshError("only a person, or the agent that started the plan, may accept a step; it still waits.")
    was_answered = bool(request.remarks or request.reply)
    return message.accepts or (is_starter and was_answered and bool(message.verdict))


def _refuse_unless_receiver(message: Message, request: Message) -> None:
    if request.kind is not Kind.REQUEST:
        raise MeshError(f"{request.id} is a {request.kind}, which takes no reply. For new work, use mesh-send.")
    if not message.origin.is_mesh and message.from_instance not in ("", request.to_instance):
        raise MeshError(
            f"{request.id} was sent to {request.to}, and only its receiver can answer it. To add to it, use mesh-send."
        )


def _refuse_if_closed(message: Message, request: Message, store: MessageStore) -> None:
    is_open = request.status in (*OPEN, MessageStatus.UNCONFIRMED)
    was_half_admitted = request.reply == message.id
    awaits_verdict = has_no_verdict(request, store)
    brings_the_missing_verdict = awaits_verdict and bool(message.verdict)
    if request.accepted and (is_open or was_half_admitted or brings_the_missing_verdict):
        return
    state = "already answered" if request.reply else request.status
    more = "Only a DONE or a FAIL can follow. For anything else" if awaits_verdict else "To say more"
    raise MeshError(f"{request.id} is {state}, so this reply changes nothing. {more}, use mesh-send.")


def _refuse_if_meant_for_a_question(message: Message, request: Message, store: MessageStore) -> None:
    """A question shows both ids, and a person's plain reply to the wrong one would pass for finished work."""
    if message.by_person and not message.verdict and (questions := store.open_questions(request)):
        raise MeshError(
            f"{request.id} waits for the answer to a question, and this reply would have closed it. To answer that: "
            f"mesh-reply {questions[0].id} '...'. To close {request.id} anyway, start with DONE or FAIL."
        )


def _from_receiver(message: Message, request: Message) -> Message:
    is_known = bool(message.from_instance) and not message.origin.is_mesh
    return replace(message, sender=message.sender if is_known else request.to, from_instance=request.to_instance)


def _routed(message: Message, request: Message, instance: str, snapshot: FleetSnapshot) -> Message:
    to = receivers.agent_or_mailbox(instance, snapshot)
    name = request.sender if to.is_operator else to.name
    chain = request.task_chain
    return replace(message, to=name, to_instance=to.instance, server=to.server, task_chain=chain, depth=request.depth)
