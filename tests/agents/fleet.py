"""The mesh as its user drives it: public commands only."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agent_mesh import AGENTS
from tests.agents.lab import Lab, wait_for
from tests.agents.pane import Pane


@dataclass(frozen=True)
class Agent:
    lab: Lab
    id: str
    tool: str
    pane: Pane

    def status(self) -> Any:
        return next(agent for agent in self.lab.mesh("discover")["agents"] if agent["id"] == self.id)

    def state(self) -> str:
        return str(self.status()["state"])

    def wait_until(self, state: str) -> None:
        wait_for(lambda: self.state() == state, f"{self.id} to be {state}")

    def send(self, summary: str, *options: str) -> Any:
        return self.lab.mesh("send", "--from", "operator", "--to", self.id, f"--summary={summary}", *options)

    def ask(self, summary: str) -> Any:
        return self.send(summary, "--wait")

    def type(self, text: str) -> None:
        """Leave text in the input box, as a person would."""
        self.wait_until("idle")
        self.pane.paste(text)
        self.pane.wait_for(text)

    def submit(self, text: str) -> None:
        self.type(text)
        # Gemini takes an Enter that comes sooner for a part of the paste, and its screen shows no sign of when.
        time.sleep(next(row.settle_seconds for row in AGENTS if row.tool == self.tool))
        self.pane.press("Enter")
        self.wait_for_prompt(lambda prompt: prompt == text)

    def wait_for_prompt(self, wanted: Callable[[str], bool]) -> None:
        wait_for(lambda: any(map(wanted, self.lab.model.prompts(self.tool))), f"a prompt to {self.id}")

    def all_prompts(self) -> list[str]:
        """What its model was sent, once all mail is through. Queues keep order, so a notice marks that."""
        mark = uuid.uuid4().hex[:8]
        wait_for(lambda: not self.status()["queued"], f"{self.id}'s queue to empty")  # or the mark would share a prompt
        self.send(mark, "--no-reply")
        self.wait_for_prompt(lambda prompt: mark in prompt)
        self.wait_until("idle")
        return [prompt for prompt in self.lab.model.prompts(self.tool) if mark not in prompt]


def open_agent(lab: Lab, tool: str) -> Agent:
    opened = lab.mesh("open", tool)
    return Agent(lab, opened["id"], tool, Pane(lab, lab.mesh("discover")["socket"], opened["pane"]))


def start_by_hand(beside: Agent, window: str, tool: str) -> Agent:
    """Open a window with a shell in it, and type the runtime's plain command."""
    lab, new_window = (
        beside.lab,
        ("new-window", "-d", "-t", "=agents:", "-n", window, "-P", "-F", "#{pane_id}"),
    )
    pane = Pane(lab, beside.pane.socket, beside.pane.tmux(*new_window).strip())
    pane.press(tool, "Enter")

    def found_idle() -> Any:
        agents = lab.mesh("discover")["agents"]
        return next((agent for agent in agents if (agent["pane"], agent["state"]) == (pane.id, "idle")), None)

    return Agent(lab, wait_for(found_idle, f"{tool} to be found idle")["id"], tool, pane)


def is_alone(prompt: str, message: Any) -> bool:
    """Whether a prompt is this message's line, with nothing of anyone else's joined to it."""
    opening = f"[mesh {message['id']} from {message['from']}] "
    return prompt.startswith(opening) and prompt.rstrip(" ").endswith(" [end]") and prompt.count("[mesh ") == 1
