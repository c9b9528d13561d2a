"""Finding the fleet's agents. Discovery is the truth, and "cannot see" is never taken for "gone"."""

import functools
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from mesh_core.base import fleet_file, processes
from mesh_core.base.errors import NoFleet, Sandboxed, Unreachable
from mesh_core.base.tmux import only_if
from mesh_core.fleet import addresses, agent_ids, helpers, moved_sessions, names, registry, relaunch
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.judging import judge
from mesh_core.fleet.panes import OPTIONS, Listing, Pane, list_panes, set_options
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.states import State


@dataclass(frozen=True)
class View:
    server: str
    agents: tuple[Agent, ...]
    panes: tuple[Pane, ...]  # every pane of the session, agent or not
    helpers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by instance, the panes of its own helpers

    def instance(self, instance: str) -> Agent | None:
        return next((agent for agent in self.agents if agent.instance == instance), None)

    @property
    def captured_panes(self) -> list[str]:
        return [pane.id for pane in self.panes if pane.screen]

    @functools.cached_property
    def records(self) -> list[registry.Record]:
        return [
            replace(
                registry.record(agent, self.server),
                session=moved_sessions.session_of(agent.runtime, agent.pid) or "",
                helpers=self.helpers.get(agent.instance, ()),
            )
            for agent in self.agents
        ]

    def resolve(self, address: str) -> Agent:
        runtimes = {agent.tool: agent.runtime for agent in self.agents}
        return self.agents[self.records.index(addresses.resolve(address, self.records, runtimes))]


def discover(fleet: Fleet, previous: View | None = None, only: Collection[str] | None = None) -> View:
    """Look at the fleet, adopt new agents, and register what was found.

    A previous view says which panes to capture, which saves a tmux call. With it, `only` may name the
    instances to judge afresh; the others stay as they were, unless the panes themselves have changed.
    """
    if previous and only is not None and (view := _look_again(fleet, previous, only)):
        return view
    if previous:
        return _look_at_all(fleet, previous.captured_panes, registered=previous.records)
    return discover_afresh(fleet)


def discover_afresh(fleet: Fleet, likely_panes: Sequence[str] = ()) -> View:
    """Takes nothing for registered already. If `likely_panes` has every agent's pane, that saves a tmux call."""
    return _look_at_all(fleet, likely_panes, registered=None)


def _look_at_all(fleet: Fleet, likely_panes: Sequence[str], registered: list[registry.Record] | None) -> View:
    began = time.time()
    listing = _listing(fleet, likely_panes)
    missed_a_screen = any(not pane.screen and _claim(fleet, pane) for pane in listing.panes)
    if missed_a_screen:
        listing = _listing(fleet, [pane.id for pane in listing.panes if _claim(fleet, pane)])
    agents = agent_ids.with_ids(fleet, _agents(fleet, listing))
    beside = {agent.instance: tuple(pane.id for pane in helpers.beside(agent, listing.panes)) for agent in agents}
    view = View(listing.server, agents, tuple(listing.panes), beside)
    if adoptions := [line for agent in view.agents for line in _adoption(agent)]:
        fleet.tmux.run(*adoptions)
    if registered != view.records:
        registry.register(fleet.workspace, view.records)
        relaunch.take_in(fleet.workspace, view.server, view.agents, began)
        fleet_file.remember(fleet.workspace, socket=fleet.tmux.socket, server=view.server)
    return view


def _listing(fleet: Fleet, capture: Sequence[str]) -> Listing:
    try:
        return list_panes(fleet.tmux, capture)
    except NoFleet as error:
        known = fleet_file.recall(fleet.workspace.private)
        if error.server_answered or known.socket != fleet.tmux.socket:
            raise
        if not processes.server_is_seen(known.server):
            if not fleet.workspace.private.is_writable():  # a sandbox hides both the socket and the process
                raise Sandboxed("the fleet cannot be seen from this sandbox.") from None
            raise
        raise Unreachable(
            f"the fleet's tmux server is running, but does not answer at {known.socket}. "
            f"If the socket was deleted, this makes it again: kill -USR1 {processes.server_pid(known.server)}"
        ) from None


def _look_again(fleet: Fleet, previous: View, only: Collection[str]) -> View | None:
    listing = _listing(fleet, [agent.pane.id for agent in previous.agents if agent.instance in only])
    panes = {pane.id: pane for pane in listing.panes}
    if listing.server != previous.server or list(panes) != [pane.id for pane in previous.panes]:
        return None
    agents = list(previous.agents)
    for number, before in enumerate(agents):
        if before.instance in only:
            now = _with_folder_checked(
                fleet,
                judge(panes[before.pane.id], before.runtime, before.ordinal, listing.server, fleet.workspace),
            )
            is_the_same_process = now.stamped and (now.instance, now.pid) == (before.instance, before.pid)
            if not is_the_same_process:
                return None
            agents[number] = replace(now, id=before.id, profile=before.profile)
    return replace(previous, agents=tuple(agents))


def _claim(fleet: Fleet, pane: Pane) -> tuple[AgentSpec, int] | None:
    """The runtime and ordinal that a pane's options, or else its window's name, give it."""
    named = names.parse_window(pane.formats["window_name"], pane.position[0], fleet.runtimes.values())
    stamped = fleet.runtimes.get(pane.option("tool"))
    if not stamped:
        return named
    name_agrees = named is not None and named[0] is stamped  # then the name decides the ordinal too
    if pane.option("team") or (not name_agrees and _stamped_process_runs(pane)):
        return stamped, int(pane.option("ordinal"))
    return named


def _stamped_process_runs(pane: Pane) -> bool:
    pid = pane.option("pid")
    return pid.isdecimal() and processes.find(int(pid)) is not None


def _agents(fleet: Fleet, listing: Listing) -> list[Agent]:
    agents = []
    for _, panes in groupby(listing.panes, lambda pane: pane.position[0]):
        candidates = [
            judge(pane, *claim, listing.server, fleet.workspace)
            for pane in panes
            if (claim := _claim(fleet, pane)) and not helpers.is_helper(pane, claim[0])
        ]
        agents += _agents_of_window(candidates)
    return [_with_folder_checked(fleet, agent) for agent in agents]


def _agents_of_window(candidates: list[Agent]) -> list[Agent]:
    """Other panes of an agent's window are someone's shells. With no agent in sight, one pane stands for it."""
    known = [agent for agent in candidates if agent.recognised and (agent.alive or agent.option("team"))]
    if known or not candidates:
        return known
    likeliest = max(candidates, key=lambda agent: (agent.stamped, agent.alive))
    return [likeliest]


def _with_folder_checked(fleet: Fleet, agent: Agent) -> Agent:
    if not agent.alive or fleet.workspace.contains(agent.pane.cwd):
        return agent
    if not agent.pane.cwd:  # it is starting or ending at this moment
        return replace(agent, state=State.UNKNOWN, reason="its folder cannot be seen")
    return replace(agent, state=State.FOREIGN, reason=f"it is in {agent.pane.cwd}, outside this workspace")


def _adoption(agent: Agent) -> list[str]:
    """Stamp a hand-started agent's pane, so that it is still known when suspended or renamed."""
    if agent.stamped or not agent.recognised or agent.state is State.FOREIGN:
        return []
    options = dict.fromkeys(OPTIONS, "")
    options |= {"instance": agent.instance, "pid": str(agent.pid), "tool": agent.tool, "ordinal": str(agent.ordinal)}
    unchanged = {name: agent.pane.formats[name] for name in ("pid", "pane_pid", "@mesh_instance")}
    return [only_if(agent.pane.id, unchanged, set_options(agent.pane.id, options))]
