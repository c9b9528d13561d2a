"""What needs a person because of a remote: it cannot be reached, or a receiver there is held up."""

from collections.abc import Iterable

from mesh_core.base import clock, printable
from mesh_core.base.settings import Occasion
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link
from mesh_core.link import state as link_state
from mesh_core.mail.message import Kind, Message
from mesh_core.work import needs
from mesh_core.work.needs import HoldWords, Need

_NO_FLEET = HoldWords(Occasion.BLOCKED, "has mail, and no fleet is running there", "Start it")


def of_mail(workspace: Workspace, mail: Iterable[Message]) -> list[Need]:
    """`mail` is what is open. A link that is down is one need, however much waits for it."""
    found: dict[str, Need] = {}
    for message in filter(needs_a_person, mail):
        link = message.receiver.link
        assert link
        if message.hold is not Hold.UNREACHABLE:
            need = _of_receiver(link, message)
            found.setdefault(need.key, need)
        elif (key := f"link {link.key}") not in found:
            found[key] = _of_link(workspace, link, key, message)
    return list(found.values())


def needs_a_person(message: Message) -> bool:
    """An answer may wait for a remote that dials us, such as a laptop that sleeps. That holds up nobody here."""
    if not message.hold.needs_a_person or not (link := message.receiver.link):
        return False
    is_an_answer = message.kind in (Kind.REPLY, Kind.PROGRESS) or (message.kind is Kind.NOTICE and bool(message.about))
    return not (is_an_answer and link.is_caller)


def _of_link(workspace: Workspace, link: Link, key: str, message: Message) -> Need:
    name = needs.plain_name(link.name) or "a remote"
    fix = "See why with agent-mesh doctor. The mail goes once it is back."
    if link.is_caller:
        fix = f"Only {name} can dial. The mail goes once it has: there, run mesh-status --all"
    return Need(
        key,
        detail=printable.line(message.reason),
        occasion=Occasion.BLOCKED,
        headline=f"{name} is unreachable, and mail waits for it",
        fix=fix,
        since=max(link_state.read(workspace, link).since, clock.seconds(message.sent)),
        message=message.id,
        remote=link.name,
    )


def _of_receiver(link: Link, message: Message) -> Need:
    hold = message.hold
    agent, name = needs.plain_name(message.to), needs.plain_name(link.name)
    words = _NO_FLEET if hold is Hold.NO_FLEET else needs.HOLDS.get(hold, HoldWords())
    how_to_go_there = "" if link.is_caller else f". To go there: ta {name}"
    where = f"on {name}" if link.is_caller else f"with ta {name}"
    return Need(
        key=needs.key_of(message.to_instance, hold) + (f" {message.id}" if hold is Hold.UNANSWERED else ""),
        detail=printable.line(message.reason).removesuffix(".") + how_to_go_there,
        occasion=words.occasion,
        headline=f"{agent or 'an agent of a remote'} {words.what}",
        fix=f"{words.fix}, {where}.",
        since=clock.seconds(message.updated),
        agent=agent,
        instance=message.to_instance,
        message=message.id,
        remote=link.name,
    )
