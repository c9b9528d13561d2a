"""Which names are free for an agent or a mailbox to take."""

from collections.abc import Sequence

from mesh_core.base.errors import MeshError
from mesh_core.base.settings import NAME
from mesh_core.fleet import addresses, joined, teams
from mesh_core.fleet.fleet import RESERVED_NAMES, Fleet
from mesh_core.fleet.registry import Record


def refuse_if_taken(fleet: Fleet, name: str, records: Sequence[Record]) -> None:
    """Raises unless it is a plain word that, in any letter case, is no address and could not become one."""
    if not NAME.fullmatch(name):
        raise MeshError(
            f"{name!r} cannot be a name. Use one word of up to 64 letters, digits, '_', '.' and '-', such as docs."
        )
    if owner := _owner(fleet, name, records):
        raise MeshError(f"the name {name} is taken: it is {owner}. Choose another.")


def _owner(fleet: Fleet, name: str, records: Sequence[Record]) -> str:
    if addresses.is_among(name, RESERVED_NAMES) or addresses.is_among(name, [addresses.ANYONE]):
        return "a word that the mesh itself uses"
    if addresses.could_be_agent(name, fleet.runtimes):
        return "an address of a runtime's agents"
    if addresses.is_among(name, fleet.settings.headless):
        return "a headless agent in the config"
    if teams.could_be_member(name):
        return "an address of a team's leader or worker"
    if addresses.is_among(name, (record.id for record in records if record.present and record.alive)):
        return "a running agent's"
    if addresses.is_among(name, joined.names(fleet.workspace)):
        return "the mailbox of an agent that has joined"
    return ""
