"""`mesh-open codex@box`: asking a remote for a free agent, and giving one to a remote that asks."""

from dataclasses import dataclass, replace
from typing import Any

from mesh_core.api import agents, looking, remote_questions
from mesh_core.api.agents import Opened
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo
from mesh_core.base import printable, schema
from mesh_core.base.errors import MeshError
from mesh_core.base.settings import NAME
from mesh_core.fleet import remotes
from mesh_core.fleet.link import Link
from mesh_core.link.questions import Question
from mesh_core.mail.endpoint import Endpoint

_OPENING_SECONDS = 140  # a dial, the allocation lock, and then a start-up
_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class _Wanted:
    tool: str
    new: bool = False
    name: str = ""


@dataclass(frozen=True)
class _Given(AgentInfo):
    reused: bool = False
    problem: str | None = None
    warning: str | None = None


def open_agent(mesh: Mesh, address: str, new: bool, flags: tuple[str, ...], *, name: str, folder: str) -> Opened:
    found = remotes.resolve(mesh.fleet, address)
    assert found
    tool, link = found
    if flags or folder:
        raise MeshError(
            f"launch flags and --folder do not go to a remote; nothing was opened. "
            f"Put them in a profile in the config on {link.name}, and open that."
        )

    def here() -> Opened:
        wanted = vars(_Wanted(tool, new, name))
        return _as_known_here(remote_questions.ask(mesh, link, "open", wanted, _OPENING_SECONDS), link)

    words = ["open", address, *(["--new"] if new else []), *(["--name", name] if name else [])]
    return looking.here_or_relayed(mesh, here, words, Opened.parse)


def _as_known_here(document: dict[str, Any], link: Link) -> Opened:
    given = schema.build_known(_Given, document)
    if not NAME.fullmatch(given.id):
        raise MeshError(f"{link.name} has given no agent's name.")
    to, window = Endpoint.remote(link, given.id), given.window and printable.line(given.window)
    agent = replace(
        AgentInfo.parse(vars(given)), id=to.name, instance=to.instance, window=window, target=None, pane=None
    )
    problem, warning = (text and f"on {link.name}: {text[:_LONGEST_TEXT]}" for text in (given.problem, given.warning))
    return Opened(agent, given.reused, problem, warning)


def answer(mesh: Mesh, question: Question) -> dict[str, Any]:
    wanted, grant = schema.build_known(_Wanted, question.arguments), question.grant
    # A new name could be one that another remote may ask, or one that this remote may not.
    for name in filter(None, (wanted.tool, wanted.name)):
        if not grant.accepts(name):
            raise MeshError(grant.why_not(name, question.link.name))
    if not NAME.fullmatch(wanted.tool):
        raise MeshError(f"{wanted.tool!r:.80} is no runtime's name.")
    opened = agents.open_agent(mesh, wanted.tool, wanted.new, name=wanted.name)
    return opened.describe() | {"problem": opened.problem}
