"""Looking at the fleet and its agents: directly, or from a sandbox through the dispatcher."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeVar

from mesh_core.api.handle import Mesh
from mesh_core.base import bus, schema
from mesh_core.base.errors import MeshError, NoFleet, NoTmux, Sandboxed
from mesh_core.base.settings import Headless
from mesh_core.delivery.routes import Route, route_to
from mesh_core.dispatch import autostart, sandbox_requests
from mesh_core.fleet import fleet, joined, participation, teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.screen.reading import Reading, read_screen
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import Endpoint, Via
from mesh_core.mail.message import QUEUED, Message, MessageStatus

Result = TypeVar("Result")


@dataclass(frozen=True)
class AgentInfo:
    """An agent as callers see it. One that is headless or missing has no place in tmux."""

    id: str
    tool: str
    state: State
    reason: str
    instance: str
    cwd: str | None = None
    ordinal: int | None = None
    window: str | None = None
    target: str | None = None
    pane: str | None = None

    @classmethod
    def of(cls, agent: Agent) -> "AgentInfo":
        return cls.parse(agent.describe())

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "AgentInfo":
        known = {field.name: document[field.name] for field in fields(cls)}
        known["state"] = State(known["state"])
        return cls(**known)

    @property
    def window_number(self) -> int | None:
        """As tmux's keys take it. The number in the window's name is the ordinal, which may differ."""
        return int(self.target.partition(":")[2].partition(".")[0]) if self.target else None

    def describe(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class FleetStatus:
    workspace: str
    socket: str
    is_running: bool  # if not, there are only headless agents
    agents: tuple[AgentInfo, ...]
    queued: Counter[str]  # how many messages wait, by instance
    routes: Mapping[str, Route]  # by instance
    inbox: int  # how many the operator has not read
    tasks: Mapping[str, str]  # by instance: what it is working on
    remarks: Mapping[str, str]  # by instance: what its state does not say
    joined: Mapping[str, int]  # by name, how many messages each agent outside the fleet has not read
    view: View | None = None  # unless it was relayed

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "FleetStatus":
        agents = tuple(map(AgentInfo.parse, document["agents"]))
        queued = Counter({agent["instance"]: agent["queued"] for agent in document["agents"]})
        routes = {agent["instance"]: Route(Via(agent["via"]), agent["via_reason"]) for agent in document["agents"]}
        where = document["workspace"], document["socket"]
        tasks, remarks = ({agent["instance"]: agent[key] for agent in document["agents"]} for key in ("task", "remark"))
        outside = {agent["id"]: agent["unread"] for agent in document["joined"]}
        return cls(*where, document["fleet"], agents, queued, routes, document["inbox"], tasks, remarks, outside)

    def describe(self) -> dict[str, Any]:
        return {
            "workspace": self.workspace,
            "fleet": self.is_running,
            "socket": self.socket,
            "agents": list(map(self._describe_agent, self.agents)),
            "joined": [{"id": name, "unread": unread} for name, unread in self.joined.items()],
            "inbox": self.inbox,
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


@dataclass(frozen=True)
class Peek:
    agent: AgentInfo
    screen: str

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "Peek":
        return cls(AgentInfo.parse(document), document["screen"])

    def describe(self) -> dict[str, Any]:
        return self.agent.describe() | {"screen": self.screen}


@dataclass(frozen=True)
class Capture:
    runtime: str
    state: State
    screen: Screen

    def describe(self) -> dict[str, Any]:
        """The running version is not asked for: that would start the agent's program."""
        return {"runtime": self.runtime, "version": "", "state": self.state, **asdict(self.screen)}


@dataclass(frozen=True)
class Explanation:
    source: str
    state: State
    reason: str
    box: str | None


def look(mesh: Mesh, previous: View | None = None) -> View:
    """Discover the fleet, and start its dispatcher if none is running."""
    view = discover(mesh.fleet, previous)
    autostart.ensure_running(mesh.fleet)
    return view


def find_agent(mesh: Mesh, address: str) -> Agent:
    """For an operation on an agent's pane."""
    if name := mesh.fleet.headless_name(address):
        raise MeshError(f"{name} is headless, so it has no pane. To see its work: agent-mesh log --agent {name}")
    return look(mesh).resolve(address)


def here_or_relayed(
    mesh: Mesh, here: Callable[[], Result], words: Sequence[str], parse: Callable[[Mapping[str, Any]], Result]
) -> Result:
    """The result of `here`. If tmux is out of this process's reach, the dispatcher runs the command `words` instead."""
    try:
        return here()
    except (Sandboxed, NoTmux):
        if os.environ.get("AGENT_MESH_RELAYED") or not bus.wake(mesh.workspace):
            raise
    status, document = sandbox_requests.ask(mesh.workspace, *words)
    if status:
        error = MeshError(document["error"])
        error.status = status
        raise error
    return parse(document)


def status(mesh: Mesh, previous: View | None = None) -> FleetStatus:
    """Every agent, the headless ones last. The view of an earlier status saves a call of tmux."""
    try:
        return here_or_relayed(mesh, lambda: _status(mesh, look(mesh, previous)), ["discover"], FleetStatus.parse)
    except (NoFleet, NoTmux):
        if not _headless(mesh) and not joined.names(mesh.workspace):
            raise
        return _status(mesh, None)


def _headless(mesh: Mesh) -> dict[str, Headless]:
    return mesh.fleet.settings.headless | teams.headless_workers(mesh.workspace)


def _status(mesh: Mesh, view: View | None) -> FleetStatus:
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
    return FleetStatus(
        root, socket, view is not None, tuple(agents), queued, routes, unread, tasks, remarks, outside, view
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
    """A rule's name is for `explain`."""
    if _is_busy_for_a_person(agent):
        return "a prompt from its own pane"
    if agent.state in (State.IDLE, State.BUSY, State.DRAFT):
        return agent.channel.reason if agent.channel else ""
    if agent.state is State.UNKNOWN:
        return f"see why with agent-mesh explain {agent.id}"
    if any(rule.name == agent.reason for rule in agent.runtime.screen.in_order()):
        return f"needs you in window {agent.window_number}"
    return agent.reason


def peek(mesh: Mesh, address: str, lines: int) -> Peek:
    def here() -> Peek:
        agent = find_agent(mesh, address)
        if agent.state is State.FOREIGN:
            raise MeshError(
                f"{agent.id} is foreign: {agent.reason}. Look at it yourself: ta, window {agent.window_number}."
            )
        return Peek(AgentInfo.of(agent), last_lines(mesh.fleet.tmux, agent.pane.id, lines))

    return here_or_relayed(mesh, here, ["peek", address, "--lines", str(lines)], Peek.parse)


def capture(mesh: Mesh, address: str) -> Capture:
    agent = find_agent(mesh, address)
    assert agent.pane.screen  # a whole discovery captures every agent
    return Capture(agent.tool, agent.state, agent.pane.screen)


def explain(mesh: Mesh, source: str) -> Explanation:
    """Which rule decides the state of a live agent, or of a captured screen. A file needs no workspace."""
    is_file = os.path.isfile(source) or "/" in source or source.endswith(".json")
    judged = _read_capture(mesh, source) if is_file else find_agent(mesh, source)
    return Explanation(source, judged.state, judged.reason, judged.box)


def _read_capture(mesh: Mesh, path: str) -> Reading:
    runtimes = fleet.configure(mesh.catalog)[1]
    try:
        with open(path, "rb") as file:
            recorded = json.load(file)
        runtime = fleet.find_runtime(runtimes, str(recorded["runtime"]))
        screen = schema.build(Screen, {field.name: recorded[field.name] for field in fields(Screen)})
    except (ValueError, TypeError, KeyError, MeshError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise MeshError(f"{path} is not a screen file ({cause}). Make one with: agent-mesh capture ID") from None
    return read_screen(screen, runtime.screen)
