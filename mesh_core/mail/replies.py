"""What a receiver may say about a request, and what that does to it.

- DONE completes it and FAIL fails it, once.
- A reply with neither completes it too, and may be followed by one of those. But an agent's reply with neither leaves
  a plan's step open, so that the agent can be asked.
- A progress report and a question leave it open.
"""

from dataclasses import replace

from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.mail.desk import Desk, Event
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import OPEN, Kind, Message, MessageStatus
from mesh_core.mail.verdict import FAIL

_MOST_REMARKS = 20


def as_reply(message: Message, request: Message, desk: Desk) -> Message:
    """A reply or a progress report, routed to whoever asked."""
    message = message if message.kind is Kind.PROGRESS else replace(message, kind=Kind.REPLY)
    decides_for_agent = _decides_for_agent(message, request)
    if not decides_for_agent:
        _refuse_unless_receiver(message, request)
    _refuse_if_closed(message, request, desk)
    _refuse_if_meant_for_a_question(message, request, desk)
    if message.by_person and request.needs_verdict and request.to_instance != OPERATOR:
        message = replace(
            message, sender=OPERATOR, from_instance=OPERATOR
        )  # its retry must not quote it as the agent's
    elif not decides_for_agent:
        message = _from_receiver(message, request)
    return _routed(replace(message, reply_to=request.id, parent=""), request, request.from_instance, desk)


def as_question(message: Message, request: Message, desk: Desk) -> Message:
    """A request in the other direction. It is no delegation, so it takes no hop."""
    _refuse_unless_receiver(message, request)
    _refuse_if_closed(message, request, desk)
    if request.receiver.is_headless:
        raise MeshError("a headless run cannot be given an answer. End with FAIL: and your question.")
    asked = request.starter or request.from_instance
    asked = OPERATOR if asked == request.to_instance else asked
    message = replace(_from_receiver(message, request), about=request.id, parent=request.id)
    routed = _routed(message, request, asked, desk)
    return replace(routed, to=OPERATOR) if request.owner and routed.to_instance == OPERATOR else routed


def effect_on(request: Message, message: Message, desk: Desk) -> Event:
    """The event that an accepted reply, progress report or question brings to its request."""
    if message.is_question:
        still_open = [question.id for question in desk.store.open_questions(request)]
        return bus.event("asked", request.id, questions=[*still_open, message.id])
    if message.kind is Kind.PROGRESS:
        return bus.event("progressed", request.id, progress=message.id)
    if leaves_step_open(message, request):
        return bus.event("remarked", request.id, remarks=_with(request.remarks, message.id))
    fields: dict[str, object] = {"reply": message.id}
    if request.reply not in ("", message.id):
        fields |= {"replaces": request.reply, "remarks": _with(request.remarks, request.reply)}
    if message.verdict == FAIL:
        return bus.event("failed", request.id, reason=f"{message.sender} answered FAIL", **fields)
    return bus.event("completed", request.id, **fields)


def leaves_step_open(reply: Message, request: Message) -> bool:
    """With no agent to ask, a step is closed, and its plan sees that there was no verdict."""
    is_plain = reply.kind is Kind.REPLY and not reply.verdict and not reply.by_person
    return is_plain and request.needs_verdict and request.to_instance != OPERATOR


def has_no_verdict(request: Message, desk: Desk) -> bool:
    """Whether it was completed by a reply that said neither DONE nor FAIL."""
    reply = desk.store.find(request.reply)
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
        raise MeshError(f"{request.id} was sent to {request.to}, and only its receiver can answer it.")


def _refuse_if_closed(message: Message, request: Message, desk: Desk) -> None:
    is_open = request.status in (*OPEN, MessageStatus.UNCONFIRMED)
    was_half_admitted = request.reply == message.id
    awaits_verdict = has_no_verdict(request, desk)
    if request.accepted and (is_open or was_half_admitted or (awaits_verdict and message.verdict)):
        return
    state = "already answered" if request.reply else request.status
    more = "Only a DONE or a FAIL can follow. For anything else" if awaits_verdict else "To say more"
    raise MeshError(f"{request.id} is {state}, so this reply changes nothing. {more}, use mesh-send.")


def _refuse_if_meant_for_a_question(message: Message, request: Message, desk: Desk) -> None:
    """A question shows both ids, and a person's plain reply to the wrong one would pass for finished work."""
    if message.by_person and not message.verdict and (questions := desk.store.open_questions(request)):
        raise MeshError(
            f"{request.id} waits for the answer to a question, and this reply would have closed it. To answer that: "
            f"mesh-reply {questions[0].id} '...'. To close {request.id} anyway, start with DONE or FAIL."
        )


def _from_receiver(message: Message, request: Message) -> Message:
    is_known = bool(message.from_instance) and not message.origin.is_mesh
    return replace(message, sender=message.sender if is_known else request.to, from_instance=request.to_instance)


def _routed(message: Message, request: Message, instance: str, desk: Desk) -> Message:
    """To an instance, or to the operator's mailbox if that is no living agent."""
    known = next((each for each in (*desk.present, *desk.records) if each.instance == instance), None)
    if not known or desk.is_dead(known.instance, known.server):
        to, instance, server = request.sender, OPERATOR, ""
    else:
        to, server = known.id, known.server
    chain = request.task_chain
    return replace(message, to=to, to_instance=instance, server=server, task_chain=chain, depth=request.depth)
