"""Looking at the fleet and its agents: directly, or from a sandbox through the dispatcher."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeVar

from mesh_core.api.handle import Mesh
from mesh_core.base import bus, printable, schema
from mesh_core.base.errors import MeshError, NoTmux, Sandboxed
from mesh_core.base.settings import NAME
from mesh_core.dispatch import autostart, sandbox_requests
from mesh_core.fleet import fleet, remotes, teams
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.link import Link, split_address
from mesh_core.fleet.panes import last_lines
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.screen.reading import Reading, read_screen
from mesh_core.fleet.states import State
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import Endpoint, EndpointKind

Result = TypeVar("Result")
_REMOTE_SECONDS = 30.0
_START_IT_OUTSIDE = "No dispatcher answers, and a sandbox cannot start one: ask a person to run agent-mesh attach."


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
        return dict(vars(self))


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
class _RemotePeek:
    """A remote's answer."""

    id: str
    tool: str
    state: str
    reason: str
    screen: str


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
    if parts := split_address(_with_its_remote(mesh, address)):
        far_name, remote = parts
        raise MeshError(
            f"{address} has no pane here, since it is an agent of the remote {remote}; nothing was done. Run this "
            f"there (ta {remote}), with {far_name} for its name. To see its screen from here: agent-mesh peek {address}"
        )
    if name := mesh.fleet.headless_name(address):
        raise MeshError(f"{name} is headless, so it has no pane. To see its work: agent-mesh log --agent {name}")
    return look(mesh).resolve(address)


def _with_its_remote(mesh: Mesh, address: str) -> str:
    """A team's worker goes by an id here, even if its agent is on a remote."""
    full = teams.full_address(mesh.workspace, address, "", "", ())
    return full if split_address(full) else address


def here_or_relayed(
    mesh: Mesh, here: Callable[[], Result], words: Sequence[str], parse: Callable[[Mapping[str, Any]], Result]
) -> Result:
    """The result of `here`. If tmux is out of this process's reach, the dispatcher runs the command `words` instead."""
    try:
        return here()
    except (Sandboxed, NoTmux) as unseen:
        if os.environ.get(outbox.RELAYED_VARIABLE) or not bus.wake(mesh.workspace):
            if isinstance(unseen, Sandboxed):
                unseen.args = (f"{str(unseen).removesuffix('.')}. {_START_IT_OUTSIDE}",)
            raise
    status, document = sandbox_requests.ask(mesh.workspace, *words)
    if status:
        error = MeshError(document["error"])
        error.status = status
        raise error
    return parse(document)


def peek(mesh: Mesh, address: str, lines: int) -> Peek:
    def here() -> Peek:
        if found := remotes.resolve(mesh.fleet, _with_its_remote(mesh, address)):
            return _peek_at_remote(mesh, *found, lines)
        agent = find_agent(mesh, address)
        if agent.state is State.FOREIGN:
            raise MeshError(
                f"{agent.id} is foreign: {agent.reason}. Look at it yourself: ta, window {agent.window_number}."
            )
        return Peek(AgentInfo.of(agent), last_lines(mesh.fleet.tmux, agent.pane.id, lines))

    return here_or_relayed(mesh, here, ["peek", address, "--lines", str(lines)], Peek.parse)


def is_hold_outdated(mesh: Mesh, receiver: Endpoint, hold: Hold) -> bool:
    """A hold is as old as the dispatcher's last look, and whoever has dealt with its cause may wait again at once."""
    if hold not in (Hold.BLOCKED, Hold.LIMITED, Hold.STOPPED) or receiver.kind is not EndpointKind.AGENT:
        return False
    try:
        current = Hold.of(peek(mesh, receiver.name, lines=1).agent.state)
    except MeshError:
        return False
    return current is Hold.BUSY if hold is Hold.STOPPED else current is not hold


def _peek_at_remote(mesh: Mesh, name: str, link: Link, lines: int) -> Peek:
    """The result has no pane, window or folder, since those would be taken for this machine's."""
    from mesh_core.api import remote_questions  # late, so that mesh-status does not load the link

    document = remote_questions.ask(mesh, link, "peek", {"agent": name, "lines": lines}, _REMOTE_SECONDS)
    seen = schema.build_known(_RemotePeek, document)
    receiver = Endpoint.remote(link, seen.id if NAME.fullmatch(seen.id) else name)
    state = State(seen.state) if seen.state in tuple(State) else State.UNKNOWN
    agent = AgentInfo(receiver.name, printable.line(seen.tool), state, printable.line(seen.reason), receiver.instance)
    return Peek(agent, printable.lines(seen.screen))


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
    _, runtimes = fleet.configure(mesh.catalog)
    try:
        with open(path, "rb") as file:
            recorded = json.load(file)
        runtime = fleet.find_runtime(runtimes, str(recorded["runtime"]))
        screen = schema.build(Screen, {field.name: recorded[field.name] for field in fields(Screen)})
    except (ValueError, TypeError, KeyError, MeshError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise MeshError(f"{path} is not a screen file ({cause}). Make one with: agent-mesh capture ID") from None
    return read_screen(screen, runtime.screen)
