"""How each link to a remote stands, as text."""

from collections.abc import Sequence

from mesh_core.api.remote_links import LinkInfo, Reach

_WORDS = {Reach.UNUSED: "not dialled now", Reach.AWAY: "not connected"}


def line(link: LinkInfo) -> str:
    queued = f", {link.queued} queued" if link.queued else ""
    why = f". {link.reason.removesuffix('.')}" if link.reach is Reach.DOWN else ""
    return f"Remote {link.name}: {_WORDS.get(link.reach, link.reach)}{queued}{why}."


def lines(links: Sequence[LinkInfo], with_advice: bool) -> list[str]:
    name = next((link.name for link in links if link.reach is not Reach.AWAY), "")
    advice = f"To list a remote's agents: mesh-status {name}. To ask one: mesh-send ID@{name} 'task'"
    return [*map(line, links), *([advice] if with_advice and name else [])]
