"""How soon a message reaches the model of a real agent."""

import contextlib
import os
import random
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks import rig
from benchmarks.install import OWN
from benchmarks.real_tools import AgentMesh, Hcom, NoTool, Started, real_lab
from benchmarks.report import Table, duration, times, verdict
from tests.agents.install import PINS
from tests.agents.lab import wait_for

# For the agent to end its turn. It also keeps one agent's trials 2 s apart, and hcom wants 1.5 s between prompts.
_TURN_SECONDS = 0.4


def _until_requested(tool: AgentMesh | Hcom | NoTool, agent: Started) -> float:
    """Seconds from the command's start until the model has a request with the text. hcom puts that in a system part."""
    text, requests = f"hello {os.urandom(4).hex()}", tool.lab.model.requests
    command, earlier = tool.send_command(agent, text), len(requests)

    def arrivals() -> list[float]:
        return [request.time for request in requests[earlier:] if text in request.prompt or text in request.system]

    started = time.time()
    tool.lab.output(*command)
    arrived = wait_for(arrivals, f"a request by {tool.name}")[0]
    time.sleep(_TURN_SECONDS + random.random() / 10)  # so that no trial keeps step with a tool's polling
    return arrived - started


def _ready(labs: contextlib.ExitStack, runtime: str, kind: type, *options: str) -> Callable[[], float]:
    """A trial, on an agent in a lab of its own."""
    tool = kind(labs.enter_context(real_lab()), *options)
    return partial(_until_requested, tool, tool.start(runtime))


def _spread(seconds: Sequence[float]) -> tuple[str, str, str]:
    return duration(statistics.median(seconds)), duration(min(seconds)), duration(max(seconds))


def claude(trials: int = 25) -> Table:
    """One message to real Claude Code"""
    with contextlib.ExitStack() as labs:
        ways = ((AgentMesh, "native"), (Hcom, "native"), (AgentMesh, "typed"), (Hcom, "inject"))
        results = rig.interleaved(trials, *(_ready(labs, "claude", *way) for way in ways))
    own_native, hcom_native, own_typed, hcom_typed = results
    own_best = min(map(statistics.median, (own_native, own_typed)))
    hcom_best = min(map(statistics.median, (hcom_native, hcom_typed)))
    target = verdict("at most 1×", own_best <= hcom_best)
    rows = [
        ("agent-mesh, native", *_spread(own_native), ""),
        ("agent-mesh, typed", *_spread(own_typed), ""),
        ("hcom, native", *_spread(hcom_native), ""),
        ("hcom, typed", *_spread(hcom_typed), ""),
        ("agent-mesh's best way against hcom's", times(own_best / hcom_best), "", "", target),
    ]
    heading = f"Start to the model's request, on Claude Code {PINS['claude'].version}"
    return Table((heading, f"Median of {trials}", "Best", "Worst", "Target"), rows)


def _python_start_up() -> float:
    """Of the interpreter that mesh-send runs on, until it has exited."""
    python, started = OWN / "bin/python", time.monotonic()
    os.waitpid(os.posix_spawn(python, [python, "-c", "pass"], {}), 0)
    return time.monotonic() - started


def pi(trials: int = 40) -> Table:
    """One message to real pi"""
    with contextlib.ExitStack() as labs:
        ways = _ready(labs, "pi", AgentMesh), _ready(labs, "pi", NoTool), _python_start_up
        own, bare, python = rig.interleaved(trials, *ways)
    added = statistics.median(own) - statistics.median(bare)
    start_ups = added / statistics.median(python)
    target = verdict("at most 2", start_ups <= 2)
    rows = [
        (AgentMesh.name, *_spread(own), ""),
        (NoTool.name, *_spread(bare), ""),
        ("for scale, `python -c pass`", *_spread(python), ""),
        ("what agent-mesh adds", f"{duration(added)}, or {start_ups:.1f} Python start-ups", "", "", target),
    ]
    heading = f"Start to the model's request, on pi {PINS['pi'].version}"
    return Table((heading, f"Median of {trials}", "Best", "Worst", "Target"), rows)
