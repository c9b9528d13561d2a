"""Asking a remote for its agents. Its answer is its own word, so only known fields are kept, as plain text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mesh_core.api import remote_links, remote_questions
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import here_or_relayed
from mesh_core.api.projects import Project
from mesh_core.api.remote_links import LinkInfo, Reach
from mesh_core.base import printable, schema
from mesh_core.base.errors import MeshError, Sandboxed
from mesh_core.base.settings import NAME
from mesh_core.fleet import remotes
from mesh_core.fleet.states import State
from mesh_core.link.wire import LinkDown

JOINED = "joined"  # in place of a state, for an agent outside the fleet
PATIENT_SECONDS = 30.0  # for one that is asked alone; more than ssh takes to give up
_MOST_AGENTS = 500
_LONGEST_SCREEN = 20_000


@dataclass(frozen=True)
class RemoteAgent:
    id: str
    tool: str = ""
    state: str = State.UNKNOWN
    window_number: int | None = None  # in the fleet there
    queued: int = 0
    task: str = ""
    remark: str = ""
    address: str = ""  # by its ordinal, since a name may move to another agent
    screen: str = ""  # only if that was asked for

    def describe(self) -> dict[str, Any]:
        shown = ("id", "tool", "state", "window_number", "queued", "task", "remark")
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True)
class Answer:
    """To the question `status`."""

    fleet: bool = False  # whether one is running
    agents: tuple[RemoteAgent, ...] = ()
    accepts_everyone: bool = True


@dataclass(frozen=True)
class RemoteStatus:
    link: LinkInfo
    answer: Answer | None = None  # its ids are addresses here, such as codex-cloud@box
    error: str = ""  # why there is none

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> "RemoteStatus":
        return cls(LinkInfo.parse(document), schema.build_known(Answer, document))

    def describe(self) -> dict[str, Any]:
        if not (answer := self.answer):
            return self.link.describe() | {"agents": [], "error": self.error}
        agents = [agent.describe() for agent in answer.agents]
        found = {"fleet": answer.fleet, "accepts_everyone": answer.accepts_everyone, "agents": agents}
        return self.link.describe() | found

    @property
    def agents(self) -> tuple[RemoteAgent, ...]:
        return self.answer.agents if self.answer else ()

    @property
    def remark(self) -> str:
        """Why no agent is listed, or not every one."""
        name = self.link.name
        if not self.answer:
            return self.error
        if not self.answer.accepts_everyone:
            return "Only those that you may ask are listed." if self.agents else "It has no agent that you may ask."
        if not self.answer.fleet:
            return f"No fleet is running there. To start an agent: mesh-open TOOL@{name}"
        return "" if self.agents else f"No agents. To start one: mesh-open TOOL@{name}"


def status(mesh: Mesh, name: str) -> RemoteStatus:
    """The agents of one of this project's remotes, even from a sandbox. Raises if it gives no answer."""

    def here() -> RemoteStatus:
        link = remotes.find(mesh.fleet, name)
        answer = _ask(mesh, remote_links.of(mesh.fleet, link), PATIENT_SECONDS, with_screens=False)
        mesh.store.refresh()
        links = remote_links.listed(mesh.fleet, mesh.store.active())
        return RemoteStatus(next(info for info in links if info.name == link.name), answer)

    return here_or_relayed(mesh, here, ["discover", name], RemoteStatus.parse)


def glance(project: Project, link: LinkInfo, seconds: float, with_screens: bool = False) -> RemoteStatus:
    """As `status`, with a handle of its own so that a thread may call it. Whatever goes wrong is the `error`."""
    if link.reach is Reach.AWAY:
        return RemoteStatus(link, error=link.reason)
    try:
        with project.opened() as mesh:
            return _glance(mesh, link, seconds, with_screens)
    except Sandboxed:
        return RemoteStatus(link, error=f"from a sandbox, ask it alone: mesh-status {link.name}")
    except (MeshError, OSError) as error:
        return RemoteStatus(link, error=printable.line(str(error)))


def _glance(mesh: Mesh, link: LinkInfo, seconds: float, with_screens: bool) -> RemoteStatus:
    """The result has the link as it is afterwards, since asking dials it."""
    try:
        answer = _ask(mesh, link, seconds, with_screens)
    except LinkDown as error:
        link = remote_links.of(mesh.fleet, link.as_link, link.queued)
        if link.reach in (Reach.DIALLING, Reach.UNUSED):  # no dial has failed
            return RemoteStatus(link, error=f"it has not answered yet. To wait longer: mesh-status {link.name}")
        return RemoteStatus(link, error=printable.line(str(error)))
    return RemoteStatus(remote_links.of(mesh.fleet, link.as_link, link.queued), answer)


def _ask(mesh: Mesh, link: LinkInfo, seconds: float, with_screens: bool) -> Answer:
    document = remote_questions.ask(mesh, link.as_link, "status", {"screens": with_screens}, seconds)
    return read_answer(document, link.name)


def read_answer(document: object, remote: str) -> Answer:
    try:
        answer = schema.build_known(Answer, document)
    except MeshError as error:
        raise MeshError(
            f"{remote} gave a list of agents that cannot be read ({printable.line(str(error))}) "
            "Compare the two versions with: agent-mesh doctor"
        ) from None
    named = (agent for agent in answer.agents[:_MOST_AGENTS] if NAME.fullmatch(agent.id))
    return replace(answer, agents=tuple(_as_seen_here(agent, remote) for agent in named))


def _as_seen_here(agent: RemoteAgent, remote: str) -> RemoteAgent:
    return replace(
        agent,
        id=f"{agent.id}@{remote}",
        tool=agent.tool if NAME.fullmatch(agent.tool) else "",
        state=agent.state if agent.state in (*State, JOINED) else State.UNKNOWN,
        task=printable.line(agent.task),
        remark=printable.line(agent.remark),
        address=f"{agent.address}@{remote}" if NAME.fullmatch(agent.address) else "",
        screen=printable.lines(agent.screen[-_LONGEST_SCREEN:]),
    )
