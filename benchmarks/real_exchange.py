"""What one short request and its answer cost in model requests and prompt bytes, between two real Claudes."""

import re
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.real_tools import AgentMesh, Hcom, NoTool, Started, paste_and_enter, real_lab
from benchmarks.report import Table, verdict
from tests.agents.lab import wait_for
from tests.agents.model.model import Model
from tests.agents.model.script import Call
from tests.agents.model.wire import Answer, Conversation

QUESTION, ANSWER = "Which port does the server use?", "Port 8080."
_ORDER = re.compile(rf"Ask (\S+): {re.escape(QUESTION)}")  # what the person types to the asker


def text_bytes(conversation: Conversation) -> int:
    """All that a model reads in a request but the tools' definitions, with no JSON around it."""
    return sum(len(part.text.encode()) for part in conversation.parts)


class PrimerFollower(Model):
    """The model of both agents. It asks and replies by the commands in its primer, and then ends its turn."""

    def __init__(self, tool: type[AgentMesh | Hcom], log_file: Path) -> None:
        super().__init__(log_file)
        self._tool = tool
        self.by_asker: list[Conversation] = []  # one for each request
        self.by_worker: list[Conversation] = []
        self.for_titles: list[Conversation] = []
        self.may_reply = threading.Event()
        self.has_told_the_person = threading.Event()

    def answer(self, runtime: str, conversation: Conversation) -> Answer:
        if not conversation.tools:
            self.for_titles.append(conversation)
            return ['{"title": "Server port"}']
        parts = conversation.parts
        last_said = max((number for number, part in enumerate(parts) if part.role == "assistant"), default=-1)
        everything = "\n".join(part.text for part in parts)
        news = "\n".join(part.text for part in parts[last_said + 1 :])
        (self.by_asker if _ORDER.search(everything) else self.by_worker).append(conversation)
        if order := _ORDER.search(news):
            return Call("Bash", {"command": self._tool.ask_command(everything, order[1], QUESTION)})
        if QUESTION in news:
            self.may_reply.wait()
            return Call("Bash", {"command": self._tool.reply_command(everything, news, ANSWER)})
        if ANSWER in news:
            self.has_told_the_person.set()
            return [ANSWER]
        return ["Sent."]


@dataclass(frozen=True)
class Totals:
    """Since the two agents started."""

    requests: int
    titles: int
    bytes_read: int  # over all of those requests
    bytes_held: int  # by the two conversations, at the last request of each


def _one_exchange(tool: AgentMesh | Hcom, asker: Started, worker: Started) -> Totals:
    model: PrimerFollower = tool.lab.model
    model.may_reply.clear()
    model.has_told_the_person.clear()
    earlier = len(model.by_asker)
    tool.lab.output(*paste_and_enter(asker.pane, f"Ask {worker.address}: {QUESTION}"))
    # A real answer takes seconds, so it does not find its asker still in the turn that sent the request.
    wait_for(lambda: len(model.by_asker) > earlier + 1 and tool.is_idle(asker), "the asker to end its turn")
    model.may_reply.set()
    wait_for(model.has_told_the_person.is_set, "the answer")
    wait_for(lambda: tool.is_idle(asker) and tool.is_idle(worker), "both agents to end their turns")
    requests = model.by_asker + model.by_worker
    held = text_bytes(model.by_asker[-1]) + text_bytes(model.by_worker[-1])
    return Totals(len(requests), len(model.for_titles), sum(map(text_bytes, requests)), held)


def _plain_request() -> Conversation:
    """What Claude Code sends with no tool, for a prompt of one character."""
    with real_lab(partial(PrimerFollower, AgentMesh)) as lab:
        no_tool = NoTool(lab)
        lab.output(*no_tool.send_command(no_tool.start("claude"), "."))
        return wait_for(lambda: lab.model.by_worker, "a request")[0]


def _figures(kind: type[AgentMesh | Hcom], plain: Conversation) -> dict[str, int]:
    with real_lab(partial(PrimerFollower, kind)) as lab:
        tool = kind(lab)
        asker, worker = tool.start("claude"), tool.start("claude")
        first = _one_exchange(tool, asker, worker)
        second = _one_exchange(tool, asker, worker)
    offered = (request.tools for request in lab.model.by_asker + lab.model.by_worker)
    assert all(tools == plain.tools for tools in offered), f"{kind.name} changes Claude's tools, which is not counted"
    return {
        "model requests": first.requests,
        "requests that Claude Code adds, to name a session": first.titles,
        "bytes added to the two conversations, primers included": first.bytes_held - 2 * text_bytes(plain),
        "bytes in all of the model requests, Claude Code's own text included": first.bytes_read,
        "a second exchange: model requests": second.requests - first.requests,
        "a second exchange: bytes added": second.bytes_held - first.bytes_held,
    }


def exchange() -> Table:
    """One short request and its answer, between two real Claudes"""
    plain = _plain_request()
    own, hcom = _figures(AgentMesh, plain), _figures(Hcom, plain)
    rows = [
        (what, f"{own[what]:,}", f"{hcom[what]:,}", verdict("no more than hcom", own[what] <= hcom[what]))
        for what in own
    ]
    return Table(("What", "agent-mesh", "hcom", "Target"), rows)
