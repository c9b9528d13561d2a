"""Who may steer or interrupt an agent, and who may drop its conversation.

Admission asks, so that a sender hears at once. Delivery asks again, since the agent may have moved on by then, and
since an acceptance on the bus may be forged.
"""

from mesh_core.fleet import addresses, participation
from mesh_core.fleet.agent import Agent
from mesh_core.mail import person, riders
from mesh_core.mail.endpoint import OPERATOR, Via
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore


def is_a_persons(message: Message, store: MessageStore) -> bool:
    return message.by_person and not message.origin.is_mesh and person.has_mark(store.workspace, message.id)


def request_served(prompt: Message, store: MessageStore) -> Message | None:
    """The request that a prompt sets an agent to work on. None if its messages are for several that are open."""
    in_the_prompt = (prompt, *riders.of(prompt, store))
    served = {request.id: request for message in in_the_prompt if (request := _served_by(message, store))}
    likeliest = [request for request in served.values() if request.awaits_reply] or list(served.values())
    return likeliest[0] if len(likeliest) == 1 else None


def _served_by(prompt: Message, store: MessageStore) -> Message | None:
    """Itself, the request that it recalls, or the parent of the one whose outcome it brings."""
    if prompt.kind is Kind.REQUEST:
        return prompt
    about = store.find(prompt.reply_to or (prompt.about if prompt.origin.is_mesh else ""))
    if not about or prompt.kind is Kind.REMINDER:
        return about
    return store.find(about.parent)


def in_hand(agent: Agent, queues: Queues, withdrawn: Message | None = None) -> list[Message]:
    """The requests that an agent's latest turn works on: the one that began it, and any that it read with a command.

    A turn that a notice began may be going on with any that it owes. `withdrawn` counts as if it were still owed.
    """
    owed = [*queues.owed(agent.instance), *([withdrawn] if withdrawn and withdrawn.is_handed_over else [])]
    read_by_itself = [request for request in owed if request.via is Via.INBOX]
    if participation.is_a_persons_turn(agent):
        return read_by_itself
    prompt = queues.store.find(agent.last_message)
    served = request_served(prompt, queues.store) if prompt else None
    return [served, *read_by_itself] if served else owed


def may_cut_in(message: Message, agent: Agent | None, queues: Queues) -> bool:
    """Whether it may steer or interrupt. With no agent in sight, as for a headless one, all that is owed is in hand."""
    if is_a_persons(message, queues.store):
        return True
    if message.from_instance == OPERATOR:  # anybody can claim that name
        return False
    withdrawn = queues.store.find(message.about)
    if message.receiver.is_remote:
        requests = _sent_to_the_same_agent(message, [*queues.all(), *filter(None, [withdrawn])])
    else:
        requests = in_hand(agent, queues, withdrawn) if agent else queues.owed(message.to_instance)
    if link := message.origin.link:  # that side has told its own agents apart
        return any(request.origin.link == link and request.kind is Kind.REQUEST for request in requests)
    return any(message.from_instance in (request.from_instance, request.starter) for request in requests)


def _sent_to_the_same_agent(message: Message, mail: list[Message]) -> list[Message]:
    """Only the remote knows which of them is in hand, and it judges again."""
    requests = (sent for sent in mail if sent.kind is Kind.REQUEST and sent.is_handed_over)
    over_its_link = (request for request in requests if request.receiver.link == message.receiver.link)
    return [request for request in over_its_link if addresses.is_among(message.to, (request.to, request.far_name))]


def why_not_cut_in(message: Message) -> str:
    verb = "interrupt" if message.interrupt else "steer"
    instead = "" if message.kind is Kind.INTERRUPT else f" Send it without --{verb}, and it waits its turn."
    return f"only a person, or the sender of the request that {message.to} is working on, may {verb} it.{instead}"


def why_not_drop(message: Message, agent: Agent, store: MessageStore) -> str:
    """Why it may not start a new conversation; empty if it may. A plan's step is marked if a person asked for that."""
    is_a_persons_step = message.origin.is_mesh and person.has_mark(store.workspace, message.id)
    if is_a_persons_step or is_a_persons(message, store) or not participation.has_a_person(agent):
        return ""
    return (
        f"a person has taken part in {agent.id}'s conversation, or may have, so only a person may drop it. "
        f"Send it without --fresh, or to a new agent: mesh-open --new {agent.kind or agent.tool}."
    )
