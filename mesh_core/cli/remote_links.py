"""Printing how each link to a remote stands."""

from collections.abc import Sequence

from mesh_core.api.remote_links import LinkInfo, Reach
from mesh_core.cli import output

_WORDS = {Reach.UNUSED: "not dialled now", Reach.AWAY: "not connected"}


def line(link: LinkInfo) -> str:
    queued = f", {link.queued} queued" if link.queued else ""
    why = f". {link.reason.removesuffix('.')}" if link.link is Reach.DOWN else ""
    return f"Remote {link.name}: {_WORDS.get(link.link, link.link)}{queued}{why}."


def draw(links: Sequence[LinkInfo], with_advice: bool) -> None:
    for link in links:
        output.say(line(link))
    if with_advice and (name := next((link.name for link in links if link.link is not Reach.AWAY), "")):
        output.say(f"To list a remote's agents: mesh-status {name}. To ask one: mesh-send ID@{name} 'task'")
