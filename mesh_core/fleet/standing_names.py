"""The names that mean something whoever is running, and so that no profile, headless agent or mailbox may take."""

from mesh_core.base.errors import MeshError
from mesh_core.base.settings import Settings
from mesh_core.fleet import addresses, configured_rows, kinds, teams
from mesh_core.fleet.runtime import AgentSpec

RESERVED_NAMES = ("operator", "mesh", "all", "leader")


def standing_meaning(name: str, chosen: Settings, runtimes: dict[str, AgentSpec], but_for: str = "") -> str:
    """What a name means in any letter case, whoever is running; or nothing. `but_for` is a profile to leave out."""
    if addresses.is_among(name, (*RESERVED_NAMES, addresses.ANYONE)):
        return "a word that the mesh itself uses"
    if addresses.could_be_agent(name, runtimes):
        return "an address of a runtime's agents"
    if teams.could_be_member(name):
        return "an address of a team's leader or worker"
    if addresses.is_among(name, chosen.headless):
        return "a headless agent in the config"
    if profile := kinds.profile_at(name, chosen.profiles.keys() - {but_for}):
        return f"an address of the profile {profile}"
    return ""


def check_profile(name: str, chosen: Settings, runtimes: dict[str, AgentSpec]) -> None:
    others = (*chosen.headless, *(name for row in runtimes.values() for name in (row.tool, row.agent_id)))
    for address in (name, f"{name}-2", *(other for other in others if kinds.profile_at(other, [name]))):
        if meaning := standing_meaning(address, chosen, runtimes, but_for=name):
            raise MeshError(f"profiles.{name}: its agent could be called {address}, which is {meaning}. Rename it.")


def check_headless(name: str, runtimes: dict[str, AgentSpec]) -> None:
    for newer in (other for other in runtimes.values() if other.gives_way):
        if addresses.is_kept_for_an_agent(name, {newer.tool: newer}):
            raise MeshError(
                f"headless.{name}: that name is already an address of the built-in {newer.tool}, which this config "
                "uses too. Choose another; or to use that runtime under another name, "
                f"{configured_rows.under_another_name(newer)}."
            )
    if name in RESERVED_NAMES or addresses.is_kept_for_an_agent(name, runtimes):
        raise MeshError(f"headless.{name}: that name is already an address. Choose another.")
