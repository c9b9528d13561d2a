"""Scratch machines to measure on, and the ways of measuring."""

import contextlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.install import OWN
from tests.support.harness import Mesh
from tests.support.machine import Machine, link_tools
from tests.support.native import give_channels
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

SEND = ("mesh-send", "--from", "operator", "--no-reply")
REST_SECONDS = 0.2  # between trials, so that none pays for the end of another
_STOPWATCH = Path(__file__).with_name("stopwatch.py")


@contextlib.contextmanager
def scratch(native: bool = False) -> Iterator[Mesh]:
    """A git project on a machine with stand-in agents, the installed wheel, and no config file."""
    with tempfile.TemporaryDirectory() as tools, contextlib.closing(Machine(link_tools(Path(tools)))) as machine:
        machine.config = {}
        machine.config_file.unlink()
        for pattern in ("agent-mesh", "ta", "mesh-*"):
            for program in (OWN / "bin").glob(pattern):
                (machine.bin / program.name).symlink_to(program)
        if native:
            give_channels(machine)
        yield Mesh(machine)


def open_agents(mesh: Mesh, count: int) -> list[StandIn]:
    opening = [mesh.spawn("mesh-open", "claude", "--new") for _ in range(count)]
    for process in opening:
        complaint = process.communicate()[1]
        assert process.returncode == 0, complaint
    return [mesh.standin(agent) for agent in mesh.agents().values()]


def wait_for_channels(mesh: Mesh) -> None:
    wait_until(lambda: all(agent["via"] == "native" for agent in mesh.agents().values()))


def arrival(agent: StandIn, text: str) -> float:
    """When the agent logged a prompt that holds this text."""
    return wait_until(lambda: [event["time"] for event in agent.events("prompt") if text in event["text"]])[0]


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float  # peak resident bytes


def cost(mesh: Mesh, *argv: object, code: int = 0) -> Cost:
    done = mesh.execute(sys.executable, "-IS", _STOPWATCH, *argv)
    status, seconds, memory = done.out.split()
    assert int(status) == code, done
    return Cost(float(seconds), int(memory))


def typical(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(run.seconds for run in costs), statistics.median(run.memory for run in costs))


def interleaved(trials: int, *ways: Callable, rest: float = REST_SECONDS) -> list[list]:
    """Each way's results. They take turns, after one round that warms the caches and is not counted."""
    results = [[] for _ in ways]
    for _ in range(1 + trials):
        for way, own in zip(ways, results, strict=True):
            time.sleep(rest)
            own.append(way())
    return [own[1:] for own in results]
