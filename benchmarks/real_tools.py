"""How each tool starts a real agent in the lab, and how a person or a model sends by it."""

import contextlib
import json
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import rig
from benchmarks.install import OWN, PEERS
from tests.agents import pane
from tests.agents.fleet import Agent
from tests.agents.install import PINS
from tests.agents.lab import Lab, open_lab, wait_for
from tests.agents.model.model import Model
from tests.agents.pane import Pane

_READY_SIGNS = {"claude": "for shortcuts", "pi": "scripted"}  # in each one's footer


@dataclass(frozen=True)
class Started:
    address: str  # what its tool calls it
    pane: Pane


@contextlib.contextmanager
def real_lab(model_kind: Callable[[Path], Model] = Model) -> Iterator[Lab]:
    """A lab with the installed wheel and hcom on its PATH."""
    missing = [runtime for runtime in _READY_SIGNS if not PINS[runtime].link.exists()]
    assert not missing, f"Not installed: {missing}. Run: python -m tests.agents.install"
    with open_lab(model_kind) as lab:
        for program in (*OWN.glob("bin/mesh-*"), PEERS["hcom"].folder / "bin/hcom"):
            (lab.bin / program.name).symlink_to(program)
        lab.write(".hcom/.tmp/flags/update_check", "")  # or else each hcom command looks for an update
        yield replace(lab, agent_mesh=OWN / "bin/agent-mesh")


def paste_and_enter(target: Pane, text: str) -> list[str]:
    """One tmux command, with no look at the pane before it or after."""
    paste = ["set-buffer", text, ";", "paste-buffer", "-p", "-d", "-t", target.id]
    return ["tmux", "-S", target.socket, *paste, ";", "send-keys", "-t", target.id, "Enter"]


class NoTool:
    """The agent as it comes, in a pane."""

    name = "a bare paste and Enter"

    def __init__(self, lab: Lab) -> None:
        self.lab = lab

    def start(self, runtime: str) -> Started:
        own = pane.start(self.lab, runtime)
        own.wait_for(_READY_SIGNS[runtime])
        return Started(own.id, own)

    def send_command(self, agent: Started, text: str) -> list[str]:
        return paste_and_enter(agent.pane, text)


class AgentMesh:
    name = "agent-mesh"

    def __init__(self, lab: Lab, delivery: str = "") -> None:
        self.lab = replace(lab, delivery=delivery)
        self.lab.configure("default_fleet = []")

    def start(self, runtime: str) -> Started:
        opened = self.lab.mesh("open", runtime, "--new")
        own = Pane(self.lab, self.lab.mesh("discover")["socket"], opened["pane"])
        agent = Agent(self.lab, opened["id"], runtime, own)
        wait_for(lambda: agent.status()["via"] == self.lab.via(runtime), f"{agent.id}'s way of delivery")
        return Started(agent.id, own)

    def send_command(self, agent: Started, text: str) -> list[str]:
        return [*rig.SEND, agent.address, text]

    def is_idle(self, agent: Started) -> bool:
        return any(
            (row["pane"], row["state"]) == (agent.pane.id, "idle") for row in self.lab.mesh("discover")["agents"]
        )

    @staticmethod
    def ask_command(primer: str, address: str, question: str) -> str:
        assert "`mesh-send ID 'task'`" in primer, primer
        return f"mesh-send {address} {shlex.quote(question)}"

    @staticmethod
    def reply_command(primer: str, message: str, answer: str) -> str:
        assert "`mesh-reply MSG 'DONE: result'`" in primer, primer
        request = re.findall(r"\[mesh (\w+) from ", message)[-1]
        return f"mesh-reply {request} {shlex.quote(f'DONE: {answer}')}"


class Hcom:
    """It launches the agent itself, with its own hooks and its own Claude Code mod."""

    name = "hcom"

    def __init__(self, lab: Lab, delivery: str = "native") -> None:
        self.lab, self._delivery = lab, delivery

    def start(self, runtime: str) -> Started:
        own = pane.start(self.lab, f"HCOM_CLAUDE_DELIVERY={self._delivery}", "hcom", runtime)

        def names() -> list[str]:
            ready = (agent for agent in self._agents() if agent["status"] == "listening" and agent["hooks_bound"])
            return [agent["name"] for agent in ready if agent["launch_context"]["pane_id"] == own.id]

        own.wait_for(_READY_SIGNS[runtime])
        return Started(wait_for(names, f"hcom's {runtime} to listen")[0], own)

    def _agents(self) -> list[dict]:
        return json.loads(self.lab.output("hcom", "list", "--json"))

    def send_command(self, agent: Started, text: str) -> list[str]:
        return ["hcom", "send", "-b", f"@{agent.address}", "--", text]

    def is_idle(self, agent: Started) -> bool:
        return any((row["name"], row["status"]) == (agent.address, "listening") for row in self._agents())

    @classmethod
    def ask_command(cls, primer: str, address: str, question: str) -> str:
        assert "request (want reply)" in primer, primer
        return f"hcom send @{address} --intent request --name {cls._own_name(primer)} -- {shlex.quote(question)}"

    @classmethod
    def reply_command(cls, primer: str, message: str, answer: str) -> str:
        assert "--intent ack --reply-to" in primer, primer
        request, sender = re.findall(r"\[request #(\d+)\] (\w+) →", message)[-1]
        options = f"--intent ack --reply-to {request} --name {cls._own_name(primer)}"
        return f"hcom send @{sender} {options} -- {shlex.quote(answer)}"

    @staticmethod
    def _own_name(primer: str) -> str:
        return re.findall(r"Your name: (\w+)", primer)[0]
