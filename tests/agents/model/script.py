"""What the model does in a turn: a list of actions, the same for every wire format.

A turn goes on after each tool call's result, and ends at `Say`, or with "Done." when the list runs out.
"""

import json
import re
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Say:
    text: str
    seconds: float = 0  # stream it over this long


@dataclass(frozen=True)
class Run:
    """Call the runtime's own shell tool."""

    command: str
    escalate: bool = False  # ask to leave the sandbox, where the tool can


@dataclass(frozen=True)
class Reply:
    """Run the `mesh-reply` command that the prompt gives, with this text."""

    text: str

    def as_run(self, prompt: str) -> Run:
        offered = re.findall(r"\| [a-z ]+: ([^|]*mesh-reply'? \S+) 'DONE", prompt)
        if not offered:
            return Run("echo 'The prompt has no mesh-reply command.'; false")
        return Run(f"{offered[-1]} {shlex.quote(self.text)}")


@dataclass(frozen=True)
class Call:
    """Call any tool. Codex's MCP tools are named `namespace.tool`."""

    tool: str
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Think:
    """Send nothing until `until` is set, or the seconds have passed."""

    seconds: float = 300
    until: threading.Event = field(default_factory=threading.Event, compare=False)


@dataclass(frozen=True)
class Fail:
    """Answer with an HTTP error: every time, or only so many times."""

    status: int
    times: int | None = None
    usage_limit: bool = False  # the account is spent, as opposed to a passing fault


USAGE_LIMIT = Fail(429, usage_limit=True)

Action = Say | Run | Reply | Call | Think | Fail
Script = Sequence[Action] | Callable[[re.Match[str]], Sequence[Action]]

_WORDS: dict[str, Callable[[str], Action]] = {
    "say": Say,
    "stream": lambda seconds: Say("One line of a slow answer.\n\n" * 20, float(seconds)),
    "run": Run,
    "escalate": lambda command: Run(command, escalate=True),
    "reply": Reply,
    "call": lambda text: Call(text.partition(" ")[0], json.loads(text.partition(" ")[2] or "{}")),
    "think": lambda seconds: Think(float(seconds)),
    "fail": lambda status: Fail(int(status)),
    "limit": lambda _: USAGE_LIMIT,
}


def written_in(prompt: str) -> list[Action]:
    """The script that a prompt spells out, as in `<<think 2>> <<run ls>> <<reply DONE: listed>>`."""
    found = re.findall(rf"<<({'|'.join(_WORDS)})\b ?(.*?)>>", prompt, re.DOTALL)
    return [_WORDS[word](argument) for word, argument in found]
