"""From a remote's message to its copy on this bus. Only what is listed here is copied."""

import base64
import re
import time

from mesh_core.base import bus, clock, printable
from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.settings import NAME
from mesh_core.fleet.grant import Grant
from mesh_core.fleet.link import Link
from mesh_core.fleet.origin import Origin, OriginKind
from mesh_core.link import identity
from mesh_core.link.frames import Mail
from mesh_core.mail import limits, outbox
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.events import Event, EventName
from mesh_core.mail.fold import fold
from mesh_core.mail.message import Kind, Message

_SENDER = re.compile(r"\w[\w.:-]{0,79}")  # also `plan:ID` and `schedule:NAME`
_MOST_HOPS = 1000


def text(mail: Mail, link: Link, most_bytes: int) -> bytes:
    """The text of the copy's note. Raises MeshError if it is too long."""
    try:
        whole = base64.b64decode(mail.text, validate=True)
    except ValueError:
        raise MeshError("its text is not in Base64.") from None
    summary_bytes = len(encode(outbox.full_text(outbox.shortened(mail.summary), "\n")))  # the limit is for the body
    if len(whole) > most_bytes + summary_bytes:
        raise MeshError(f"its text is over {most_bytes} bytes (limits.body_bytes). Send less, or raise that there.")
    if not mail.source:
        return whole
    source = printable.line(mail.source)
    return whole + encode(
        f"\n(This is from the remote {link.name}, whose project is {source}. "
        "Only this text came: the paths that it names and any uncommitted files are there, not here.)\n"
    )


def event(mail: Mail, link: Link, grant: Grant, answered: Message | None) -> Event:
    """The line that posts it. `answered` is our own request that it is about, if it says that it is about one."""
    if not _SENDER.fullmatch(mail.sender):
        raise MeshError(f"{mail.sender!r:.80} cannot be a sender.")
    fields: Event = {
        "origin": str(Origin(OriginKind.LINK, link.key)),
        "far_ref": mail.ref,
        "from": link.address(mail.sender),
        "context": mail.context,
        "constraints": list(mail.constraints),
        "expected_output": mail.expected_output,
    }
    fields |= _as_answer(mail, answered) if mail.answers else _as_new(mail, link, grant)
    given = {key: value for key, value in fields.items() if value}
    posted = bus.event(EventName.MESSAGE, identity.copy_id(link, mail.ref), **given)
    posted["summary"] = outbox.shortened(mail.summary)
    message = fold(None, posted, 0)
    assert message
    limits.check(message)
    return posted


def _as_answer(mail: Mail, request: Message | None) -> Event:
    if not request:
        raise MeshError("the request that it answers is not on this bus, which may have been erased since.")
    route: Event = {"kind": mail.kind, "from_instance": request.to_instance}
    if mail.kind == Kind.REQUEST:
        return route | {"about": request.id}
    if mail.kind not in (Kind.REPLY, Kind.PROGRESS):
        raise MeshError(f"a {mail.kind!r:.40} is unsupported as an answer.")
    marks = {"automatic": mail.automatic, "limited": mail.limited, "inferred": mail.inferred}
    return route | {"reply_to": request.id, **marks}


def _as_new(mail: Mail, link: Link, grant: Grant) -> Event:
    if mail.kind not in (Kind.REQUEST, Kind.NOTICE, Kind.INTERRUPT):
        raise MeshError(f"a {mail.kind!r:.40} is unsupported.")
    if not NAME.fullmatch(mail.to):
        raise MeshError(f"{mail.to!r:.80} is no agent's name. No remote passes mail on to another.")
    names = (name[: limits.LONGEST_NAME] for name in mail.task_chain[:-1][-_MOST_HOPS:])
    is_about_a_turn = mail.kind == Kind.INTERRUPT and mail.interrupts
    return {
        "kind": mail.kind,
        "from_instance": Endpoint.remote(link, mail.sender).instance,
        "to": mail.to,
        "accept": list(grant.accept),
        "about": identity.copy_id(link, mail.interrupts) if is_about_a_turn else "",
        "task_chain": [name if "@" in name else link.address(name) for name in names],
        "delegation_depth": min(max(mail.depth, 1), _MOST_HOPS),
        "earlier_wakes": min(max(mail.wakes, 0), 1 << 20),
        "expires": "" if mail.expires_in is None else _expiry(mail.expires_in),
        "manual": mail.manual,
        "steer": mail.steer,
        "interrupt": mail.interrupt,
        "fresh": mail.fresh,
        "opens": mail.opens,
        "needs_verdict": mail.needs_verdict,
    }


def _expiry(seconds: float) -> str:
    return clock.stamp(time.time() + min(max(seconds, 0), outbox.LONGEST_EXPIRY))
