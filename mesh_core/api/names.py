"""What the names that a caller gives stand for. The comparing itself is in fleet/addresses.py."""

from collections.abc import Iterable, Sequence

from mesh_core.api.handle import Mesh
from mesh_core.base.errors import MeshError
from mesh_core.base.settings import Settings
from mesh_core.fleet import addresses, fleet, joined, registry
from mesh_core.fleet.link import split_address
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.outbox import EVERYONE
from mesh_core.mail.store import Filter

_RECENT_MESSAGES = 1000


def configured(mesh: Mesh) -> tuple[Settings, dict[str, AgentSpec]]:
    """The settings and runtimes, or if the config is broken, the defaults: that must keep nobody from their mail."""
    try:
        return fleet.configure(mesh.catalog)
    except MeshError:
        return fleet.configure(mesh.catalog, b"")


def settings(mesh: Mesh) -> Settings:
    chosen, _ = configured(mesh)
    return chosen


class _Known:
    """The names that the config gives, and those of the fleet as it was last seen."""

    def __init__(self, mesh: Mesh) -> None:
        chosen, self._runtimes = configured(mesh)
        self.headless = chosen.headless
        self.records = registry.load(mesh.workspace)

    def agent_id(self, name: str) -> str | None:
        """The id of the agent that answers to a name. Raises if several do."""
        present = [record for record in self.records if record.present]
        if addresses.any_answers_to(present, name, self._runtimes):
            return addresses.resolve(name, present, self._runtimes).id
        return None

    def meant_by(self, address: str, earlier: Iterable[str]) -> str:
        if address in self.headless:
            return address
        try:
            return self.agent_id(address) or addresses.pick(address, earlier) or address
        except MeshError:
            return address  # it names several agents, which the dispatcher will say


def receivers(mesh: Mesh, given: Sequence[str], sender: str | None) -> list[str]:
    """Each receiver once. `all` is every other agent in a pane. A headless agent may be called `All`, or `Codex`."""
    headless = settings(mesh).headless
    listed: list[str] = []
    for address in given:
        means_everyone = addresses.pick(address, [EVERYONE]) and address not in headless
        listed += _everyone_else(mesh, sender) if means_everyone else [address]
    known = _Known(mesh)  # only now, since listing everyone brings the registry up to date
    chosen: dict[str, str] = {}  # by whom it means
    for name in listed:
        chosen.setdefault(known.meant_by(name, chosen), name)
    return list(chosen.values())


def _everyone_else(mesh: Mesh, sender: str | None) -> list[str]:
    from mesh_core.api import fleet_status  # late: see base/quick_start.py

    agents = [agent for agent in fleet_status.status(mesh).agents if agent.pane]
    sender_id = sender and (_Known(mesh).agent_id(sender) or addresses.pick(sender, (agent.id for agent in agents)))
    others = (agent for agent in agents if agent.instance != mesh.caller.mailbox and agent.id != sender_id)
    if ids := [agent.id for agent in others if agent.state not in (State.EXITED, State.FOREIGN)]:
        return list(dict.fromkeys(ids))
    raise MeshError("there is no other agent; nothing was sent. To start one: mesh-open TOOL.")


def as_on_the_bus(mesh: Mesh, name: str) -> str:
    """How messages spell a sender or a receiver, who may be gone by now."""
    if any(message.accepted for message in mesh.store.latest(1, Filter(agent=name))):
        return name
    known = _Known(mesh)
    if agent_id := known.agent_id(name):
        return agent_id
    recent = (message for message in mesh.store.latest(_RECENT_MESSAGES) if message.accepted)
    spellings = [OPERATOR, *known.headless, *joined.names(mesh.workspace), *(record.id for record in known.records)]
    spellings += [party for message in recent for party in (message.sender, message.to)]
    return addresses.pick(name, spellings) or name


def remote_aliases(mesh: Mesh, address: str) -> tuple[str, ...]:
    """Mail to `codex@box` keeps that address, while the answers come from whoever had it, such as `codex-cloud@box`."""
    if not split_address(address):
        return ()
    taken = {(message.to, message.far_name) for message in mesh.store.latest(_RECENT_MESSAGES) if message.far_name}
    agents = {agent for to, agent in taken if addresses.is_among(address, (to, agent))}
    return tuple(sorted({name for to, agent in taken if agent in agents for name in (to, agent)}))
