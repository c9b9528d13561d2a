"""What `mesh-status` finds: every agent, with its work, its mail and the way to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mesh_core.api import remote_links
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo, here_or_relayed, look
from mesh_core.api.remote_links import LinkInfo
from mesh_core.base.errors import NoFleet, NoTmux
from mesh_core.base.settings import Headless
from mesh_core.delivery.routes import Route, route_to
from mesh_core.fleet import joined, participation, teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import Endpoint, Via
from mesh_core.mail.message import QUEUED, Message, MessageStatus


@dataclass(frozen=True)
class FleetStatus:
    workspace: str
    socket: str
    is_running: bool  # if not, there are only headless agents
    agents: tuple[AgentInfo, ...] = ()
    queued: Counter[str] = field(default_factory=Counter)  # how many messages wait, by instance
    routes: Mapping[str, Route] = field(default_factory=dict)  # by instance
    inbox: int = 0  # how many the operator has not read
    tasks: Mapping[str, str] = field(default_factory=dict)  # by instance: what it is working on
    remarks: Mapping[str, str] = field(default_factory=dict)  # by instance: what its state does not say
    joined: Mapping[str, int] = field(default_factory=dict)  # by name: what each agent outside the fleet has not read
    remotes: tuple[LinkInfo, ...] = ()
    view: View | None = None  # unless it was relayed

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "FleetStatus":
        agents = document["agents"]
        return cls(
            workspace=document["workspace"],
            socket=document["socket"],
            is_running=document["fleet"],
            agents=tuple(map(AgentInfo.parse, agents)),
            queued=Counter({agent["instance"]: agent["queued"] for agent in agents}),
            routes={agent["instance"]: Route(Via(agent["via"]), agent["via_reason"]) for agent in agents},
            inbox=document["inbox"],
            tasks={agent["instance"]: agent["task"] for agent in agents},
            remarks={agent["instance"]: agent["remark"] for agent in agents},
            joined={agent["id"]: agent["unread"] for agent in document["joined"]},
            remotes=tuple(map(LinkInfo.parse, document.get("remotes", ()))),
        )

    def describe(self) -> dict[str, Any]:
        return {
            "workspace": self.workspace,
            "fleet": self.is_running,
            "socket": self.socket,
            "agents": list(map(self._describe_agent, self.agents)),
            "joined": [{"id": name, "unread": unread} for name, unread in self.joined.items()],
            "inbox": self.inbox,
            "remotes": [link.describe() for link in self.remotes],
        }

    def _describe_agent(self, agent: AgentInfo) -> dict[str, Any]:
        route = self.routes[agent.instance]
        return agent.describe() | {
            "window_number": agent.window_number,
            "task": self.tasks[agent.instance],
            "remark": self.remarks[agent.instance],
            "queued": self.queued[agent.instance],
            "via": route.via,
            "via_reason": route.reason,
        }


def status(mesh: Mesh, previous: View | None = None) -> FleetStatus:
    """Every agent, the headless ones last. The view of an earlier status saves a call of tmux."""
    try:
        return here_or_relayed(mesh, lambda: of_view(mesh, look(mesh, previous)), ["discover"], FleetStatus.parse)
    except (NoFleet, NoTmux):
        if _headless(mesh) or joined.names(mesh.workspace):
            return of_view(mesh, None)
        if not (links := remote_links.listed(mesh.fleet)):
            raise
        if mesh.has_bus:
            return of_view(mesh, None)
        # A remote may be for every folder, and asking the store would make this one a project.
        return FleetStatus(mesh.workspace.root, mesh.fleet.tmux.socket, is_running=False, remotes=tuple(links))


def _headless(mesh: Mesh) -> dict[str, Headless]:
    return mesh.fleet.settings.headless | teams.headless_workers(mesh.workspace)


def of_view(mesh: Mesh, view: View | None) -> FleetStatus:
    """For a caller that has looked at the fleet itself. With no view, no fleet is running."""
    mesh.store.refresh()
    root, active = mesh.workspace.root, mesh.store.active()
    queued = Counter(message.to_instance for message in active if message.status in QUEUED)
    running = Counter(message.to_instance for message in active if message.status is MessageStatus.DELIVERED)
    owed, in_panes = [message for message in active if message.owed], view.agents if view else ()
    agents = [AgentInfo.of(agent) for agent in in_panes]
    routes = {agent.instance: route_to(agent, mesh.workspace) for agent in in_panes}
    tasks = {agent.instance: _task(agent, owed) for agent in in_panes}
    remarks = {agent.instance: _remark(agent) for agent in in_panes}
    for name, headless in _headless(mesh).items():
        instance = Endpoint.headless(name).instance
        routes[instance] = Route(Via.HEADLESS, "each message is one run")
        state = State.BUSY if running[instance] else State.IDLE
        reason = f"headless, {running[instance]} of {headless.max_concurrent_runs} runs"
        agents.append(AgentInfo(name, headless.runtime, state, reason, instance, cwd=root))
        tasks[instance] = next((request.summary for request in owed if request.to_instance == instance), "")
        remarks[instance] = reason if running[instance] > 1 else ""
    outside = {name: mesh.store.count_unread(Endpoint.joined(name).instance) for name in joined.names(mesh.workspace)}
    socket, unread = mesh.fleet.tmux.socket, mesh.store.count_unread()
    links = tuple(remote_links.listed(mesh.fleet, active))
    return FleetStatus(
        root, socket, view is not None, tuple(agents), queued, routes, unread, tasks, remarks, outside, links, view
    )


def _task(agent: Agent, owed: Sequence[Message]) -> str:
    """The request that began its latest turn, or else the newest that it owes."""
    its_own = [request for request in reversed(owed) if request.to_instance == agent.instance]
    if _is_busy_for_a_person(agent):
        its_own = [request for request in its_own if request.via is Via.INBOX]
    likeliest = next((request for request in its_own if request.id == agent.last_message), None)
    return request.summary if (request := likeliest or next(iter(its_own), None)) else ""


def _is_busy_for_a_person(agent: Agent) -> bool:
    return agent.state is State.BUSY and participation.is_a_persons_turn(agent)


def _remark(agent: Agent) -> str:
    """What the agent's state does not say. The name of a screen rule is left to `agent-mesh explain`."""
    if _is_busy_for_a_person(agent):
        return "a prompt from its own pane"
    if agent.state in (State.IDLE, State.BUSY, State.DRAFT):
        return agent.channel.reason if agent.channel else ""
    if agent.state is State.UNKNOWN:
        return f"see why with agent-mesh explain {agent.id}"
    if any(rule.name == agent.reason for rule in agent.runtime.screen.in_order()):
        return f"needs you in window {agent.window_number}"
    return agent.reason
