"""A project's remotes, with each link's state and the mail that waits for it. It reads files, and dials nothing."""

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from mesh_core.base import printable, schema
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.link import Link
from mesh_core.mail.message import QUEUED, Message


class Reach(StrEnum):
    UP = "up"
    DOWN = "down"  # the last try failed, or the link was cut
    DIALLING = "dialling"
    UNUSED = "unused"  # it is dialled once there is mail or a question for it
    AWAY = "away"  # only it can dial, and it is not connected


@dataclass(frozen=True)
class LinkInfo:
    name: str
    dials_us: bool
    reach: Reach  # `link` in JSON
    reason: str = ""  # why it is not up
    since: float = 0.0  # by the epoch; 0 if that is unknown
    queued: int = 0
    project: str = ""  # its folder, if it is a project on this machine

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "LinkInfo":
        return schema.build_known(cls, {**document, "reach": document.get("link")})

    def describe(self) -> dict[str, Any]:
        return {"link" if name == "reach" else name: value for name, value in schema.to_table(self).items()}

    @property
    def as_link(self) -> Link:
        return Link(self.name, self.dials_us)


def listed(fleet: Fleet, mail: Iterable[Message] = ()) -> list[LinkInfo]:
    """Each name once, with the link that an address of that name takes. `mail` is what is open."""
    links: dict[str, Link] = {}
    for link in remotes.links(fleet):
        links.setdefault(link.name, link)
    if not links:
        return []
    waiting = (message.receiver for message in mail if message.status in QUEUED)
    queued = Counter(receiver.link.name for receiver in waiting if receiver.link)
    return [of(fleet, link, queued[name]) for name, link in links.items()]


def of(fleet: Fleet, link: Link, queued: int = 0) -> LinkInfo:
    from mesh_core.link import state as link_state  # late, so that a project with no remote does not load the link

    state = link_state.read(fleet.workspace, link)
    if state.is_up:
        reach, reason = Reach.UP, ""
    elif link.is_caller:
        reach, reason = Reach.AWAY, "only it can dial, and it is not connected"
    elif state.error:
        reach, reason = Reach.DOWN, printable.line(link_state.why_down(link, state))
    else:
        is_dialling = link_state.is_running(fleet.workspace, link)
        reach, reason = (Reach.DIALLING if is_dialling else Reach.UNUSED), ""
    project = "" if link.is_caller else remotes.local_project(fleet.settings.remotes[link.name])
    return LinkInfo(link.name, link.is_caller, reach, reason, state.since, queued, project)


def leads_to(workspace: Workspace, link: LinkInfo, roots: Collection[str]) -> bool:
    """Whether a remote is one of these projects on this machine. One that dials us is known only by its id."""
    from mesh_core.link import identity
    from mesh_core.link import state as link_state

    if link.project or not (far := link_state.read(workspace, link.as_link).workspace):
        return link.project in roots
    linked = (other for other in map(Workspace, roots) if remotes.all_folders(other).names())
    with contextlib.suppress(OSError):  # a sandbox cannot lock the file
        return any(identity.of_workspace(other) == far for other in linked)
    return False
