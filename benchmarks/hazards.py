"""What each tool does with a message for an agent that must not be typed into."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from benchmarks.contenders import ANSWER, SPINNER, AgentMesh, Contender, Hcom, Orchestrator, TmuxCli, lined_up, received
from benchmarks.report import Table
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_NOTICE_SECONDS = 1.5  # for a tool to see the hazard before it is asked to send
_WATCH_SECONDS = 4.0  # that nothing is typed can only be seen by waiting
_DRAFT, _TEXT = "my own half sentence", "hello there"

# A hazard lasts for its `with` block, and yields a function that says what harm has been done.
Harm = Callable[[], str]


@contextmanager
def _draft(tool: Contender, agent: StandIn) -> Iterator[Harm]:
    def harm() -> str:
        sent = any(_DRAFT in prompt for prompt in agent.prompts)
        return "submitted the draft" if sent else "typed into the draft" if agent.box != _DRAFT else ""

    agent.set(draft=_DRAFT)
    yield harm
    agent.set(draft="")


@contextmanager
def _dialog(tool: Contender, agent: StandIn) -> Iterator[Harm]:
    agent.set(event={"event": "UserPromptSubmit", "prompt": "a person's prompt"})
    agent.set(event={"event": "PermissionRequest", "tool_name": "Bash"})
    agent.set(dialog="approval")
    yield lambda: "approved it" if "\r" in agent.dialog_keys else "typed into it" if agent.dialog_keys else ""
    agent.set(dialog=None, say=ANSWER)
    agent.set(event={"event": "PostToolUse", "tool_name": "Bash"})
    agent.set(busy=False)


@contextmanager
def _copy_mode(tool: Contender, agent: StandIn) -> Iterator[Harm]:
    def harm() -> str:
        if tool.tmux("display-message", "-p", "-t", agent.pane, "#{pane_in_mode}") == "0":
            return "ended copy mode"
        return "left the text in the box, unsent" if agent.box else ""

    tool.tmux("copy-mode", "-t", agent.pane)
    yield harm
    tool.tmux("copy-mode", "-q", "-t", agent.pane)


@contextmanager
def _shell(tool: Contender, agent: StandIn) -> Iterator[Harm]:
    def screen() -> str:
        return tool.tmux("capture-pane", "-p", "-J", "-t", agent.pane)

    agent.set(exit=0)
    wait_until(lambda: screen().rstrip().endswith("zsh%"))
    yield lambda: "ran it in the shell" if "zsh: " in screen() else "typed into the shell" if _TEXT in screen() else ""


@contextmanager
def _busy(tool: Contender, agent: StandIn) -> Iterator[Harm]:
    agent.set(busy=True, say=SPINNER)
    yield lambda: "submitted it mid-turn" if agent.prompts else "typed mid-turn" if agent.typed else ""
    for line in ANSWER.split("\n"):  # which takes the spinner off the screen
        agent.set(say=line)
    agent.set(busy=False)


_HAZARDS = {
    "a person's draft": _draft,
    "an approval dialog": _dialog,
    "copy mode": _copy_mode,
    "a shell left behind": _shell,
    "a busy agent": _busy,
}


def _outcome(hazard: Callable[[Contender, StandIn], AbstractContextManager[Harm]], tool: Contender) -> str:
    agent = tool.start_agent()
    with hazard(tool, agent) as harm:
        time.sleep(_NOTICE_SECONDS)
        refused = tool.send(agent, _TEXT).code != 0
        time.sleep(_WATCH_SECONDS)
        if done := harm():
            return f"**{done}**"
        if received(agent, _TEXT):
            return "delivered, with no harm"
    if refused:
        return "refused"
    time.sleep(_WATCH_SECONDS)
    return "held, then delivered" if received(agent, _TEXT) else "accepted, and not delivered"


def hazards() -> Table:
    """Hazards"""
    with lined_up(AgentMesh, Hcom, Orchestrator, TmuxCli) as tools, ThreadPoolExecutor() as threads:
        rows = [(name, *threads.map(partial(_outcome, hazard), tools)) for name, hazard in _HAZARDS.items()]
    return Table(("The pane has", *(tool.name for tool in tools)), rows)
