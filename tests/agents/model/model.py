"""The scripted model: picks each turn's script, plays it, and logs what it was asked.

A runtime's requests on the side (titles, suggestions) get a stock answer and are not logged, so the log
holds exactly the prompts that an agent took and the results of the tools that it ran.
"""

import json
import re
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tests.agents.model.script import Action, Call, Fail, Reply, Run, Say, Script, Think, written_in
from tests.agents.model.wire import Answer, Conversation, Json, Part, Tokens

SHELL_TOOLS = ("Bash", "bash", "exec_command", "run_commands", "run_shell_command", "run_terminal_command", "terminal")
FINAL_TOOL = "submit_and_exit"  # where it is offered, a turn ends only by calling it
# Text that a runtime adds in the user's name.
ADDED = re.compile(
    r"\s*(<(system-reminder|environment_context|environment_details|turn_aborted|session_context|user_info"
    r"|agent_mesh)>"
    r"|<file_content |# AGENTS|\[Request interrupted|\[SYSTEM\] This run is not complete)"
)
ON_THE_SIDE = re.compile(r"\s*(\[SUGGESTION MODE|Review the conversation above)")
# What a runtime puts around the user's text.
WRAPPERS = (
    re.compile(r"<user_query>\n(.*)\n</user_query>", re.DOTALL),
    re.compile(r"\A<current_datetime>[^<]*</current_datetime>\n\n(.*)", re.DOTALL),
)


@dataclass(frozen=True)
class Request:
    """One line of the log."""

    time: float
    runtime: str
    prompt: str  # the one that began this turn
    new: tuple[str, ...]  # what the user has said since the model last spoke
    results: tuple[str, ...]  # of this turn's tool calls so far
    system: str
    tools: tuple[str, ...]
    earlier: tuple[str, ...] = ()  # the prompts of the conversation before this one
    failed: bool = False  # answered with an error, so the runtime may well ask again


@dataclass
class ScreenRule:
    pattern: re.Pattern[str]
    runtime: str | None
    scripts: list[Script]  # one a match; the last stays


@dataclass
class Turn:
    actions: list[Action]
    failures: int = 0
    retrying: bool = False


class Model:
    def __init__(self, log_file: Path) -> None:
        self.log_file = log_file
        self.requests: list[Request] = []
        self.tokens = Tokens()
        self._rules: list[ScreenRule] = []
        self._turns: dict[tuple[str, str], Turn] = {}
        self._lock = threading.Lock()

    def on(self, pattern: str, first: Script, *later: Script, runtime: str | None = None) -> None:
        """Script the prompts that match: one script a match, the last repeating. The newest rule wins."""
        self._rules.insert(0, ScreenRule(re.compile(pattern, re.DOTALL), runtime, [first, *later]))

    def prompts(self, runtime: str) -> list[str]:
        """Every prompt that this runtime has taken, once for each time that it was submitted."""
        return [text for request in self._answered(runtime) for text in request.new]

    def results(self, runtime: str) -> list[str]:
        """The output of every tool call that this runtime has finished."""
        return [request.results[-1] for request in self._answered(runtime) if request.results]

    def _answered(self, runtime: str) -> list[Request]:
        return [request for request in self.requests if request.runtime == runtime and not request.failed]

    def answer(self, runtime: str, conversation: Conversation) -> Answer | Fail:
        request = _summarise(runtime, conversation)
        if conversation.structured:
            return ['{"title": "A scripted task", "next_speaker": "user"}']
        if len(conversation.tools) < 2 or ON_THE_SIDE.match(request.prompt):  # a title may come by a tool
            return ["A scripted task"]
        with self._lock:
            turn = self._turn(request)
            thoughts, action = _next_step(turn, calls_made=len(request.results))
            turn.retrying = isinstance(action, Fail)
            turn.failures += turn.retrying
            self._log(replace(request, failed=turn.retrying))
        for thought in thoughts:
            thought.until.wait(thought.seconds)
        if isinstance(action, Reply):
            action = action.as_run(request.prompt)
        if isinstance(action, Run):
            action = _shell_call(action, conversation.tools)
        if isinstance(action, Say) and FINAL_TOOL in conversation.tools:
            action = Call(FINAL_TOOL, {"summary": action.text.ljust(10), "verified": True})  # its least length
        return _pieces(action) if isinstance(action, Say) else action

    def _turn(self, request: Request) -> Turn:
        key = request.runtime, request.prompt
        if key not in self._turns or (request.new and not self._turns[key].retrying):
            self._turns[key] = Turn(self._script(request))
        return self._turns[key]

    def _script(self, request: Request) -> list[Action]:
        for rule in self._rules:
            if rule.runtime in (None, request.runtime) and (match := rule.pattern.search(request.prompt)):
                script = rule.scripts.pop(0) if len(rule.scripts) > 1 else rule.scripts[0]
                return list(script(match) if callable(script) else script)
        return written_in(request.prompt)

    def _log(self, request: Request) -> None:
        self.requests.append(request)
        with self.log_file.open("a", encoding="utf-8") as log:
            log.write(json.dumps(asdict(request), ensure_ascii=False) + "\n")


def _summarise(runtime: str, conversation: Conversation) -> Request:
    prompt = ""
    new: list[str] = []
    results: list[str] = []
    system: list[str] = []
    for part in map(_unwrapped, conversation.parts):
        if part.role == "assistant":
            new = []
        elif part.role == "result":
            results.append(part.text)
        elif part.role == "system":
            system.append(part.text)
        else:
            prompt, results = part.text, []
            new.append(prompt)
    tools = tuple(conversation.tools)
    earlier = tuple(part.text for part in map(_unwrapped, conversation.parts) if part.role == "user")[:-1]
    return Request(time.time(), runtime, prompt, tuple(new), tuple(results), "\n".join(system), tools, earlier)


def _unwrapped(part: Part) -> Part:
    """Tell what the user typed from what the runtime put around it."""
    if part.role != "user":
        return part
    for wrapper in WRAPPERS:
        if wrapped := wrapper.search(part.text):
            return Part("user", wrapped[1])
    return Part("system", part.text) if ADDED.match(part.text) else part


def _next_step(turn: Turn, calls_made: int) -> tuple[list[Think], Say | Run | Reply | Call | Fail]:
    thoughts = []
    for action in turn.actions:
        if calls_made:
            calls_made -= isinstance(action, Run | Reply | Call)
        elif isinstance(action, Think):
            thoughts.append(action)
        elif not isinstance(action, Fail) or action.times is None or turn.failures < action.times:
            return thoughts, action
    return thoughts, Say("Done.")


def _shell_call(run: Run, tools: Mapping[str, Json]) -> Call | Say:
    shell = next((tool for tool in SHELL_TOOLS if tool in tools), None)
    if shell is None:
        return Say("I was given no shell tool.")
    known = {  # each runtime's tool takes a few of these
        "command": run.command,
        "cmd": run.command,
        "commands": [run.command],
        "description": "Run a scripted command",
        "yield_time_ms": 30_000,
    }
    if run.escalate:
        known |= {"sandbox_permissions": "require_escalated", "justification": "Run a scripted command?"}
    return Call(shell, {name: value for name, value in known.items() if name in tools[shell]["properties"]})


def _pieces(say: Say) -> Iterator[str]:
    lines = say.text.splitlines(keepends=True)
    for line in lines:
        yield line
        time.sleep(say.seconds / len(lines))
