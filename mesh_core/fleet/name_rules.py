"""Which names are free for an agent or a mailbox to take."""

from collections.abc import Sequence

from mesh_core.base.errors import MeshError
from mesh_core.base.settings import NAME
from mesh_core.fleet import addresses, joined
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.registry import Record
from mesh_core.fleet.standing_names import standing_meaning


def refuse_if_taken(fleet: Fleet, name: str, records: Sequence[Record]) -> None:
    """Raises unless it is a plain word that, in any letter case, is no address and could not become one."""
    if not NAME.fullmatch(name):
        raise MeshError(
            f"{name!r:.80} cannot be a name. Use one word of up to 64 letters, digits, '_', '.' and '-', such as docs."
        )
    if meaning := _meaning(fleet, name, records):
        raise MeshError(f"the name {name} is taken: it is {meaning}. Choose another.")


def _meaning(fleet: Fleet, name: str, records: Sequence[Record]) -> str:
    if meaning := standing_meaning(name, fleet.settings, fleet.runtimes):
        return meaning
    if addresses.is_among(name, (record.id for record in records if record.present and record.alive)):
        return "a running agent's"
    if addresses.is_among(name, joined.names(fleet.workspace)):
        return "the mailbox of an agent that has joined"
    return ""
