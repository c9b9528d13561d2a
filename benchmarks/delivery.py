"""How soon a message reaches an agent, beside the peers."""

import os
import random
import statistics
import time
from collections.abc import Mapping, Sequence
from functools import partial

from benchmarks import rig
from benchmarks.contenders import (
    Contender,
    Hcom,
    MeshByHand,
    MeshNative,
    MeshTyped,
    Orchestrator,
    TmuxCli,
    lined_up,
    received,
)
from benchmarks.report import Table, duration, times, verdict
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_HCOM_REST_SECONDS = 1.8  # it submits no sooner than 1.5 s after its last submit

Seconds = Mapping[str, Sequence[float]]  # of each trial, by the contender's name


def _post(tool: Contender, agent: StandIn) -> str:
    text = f"hello {os.urandom(4).hex()}"
    done = tool.send(agent, text)
    assert done.code == 0, done
    return text


def _check_the_way(tool: Contender, agent: StandIn) -> None:
    """The mesh falls back on typing, which must not be timed under the other name."""
    assert bool(agent.typed) != tool.is_native, f"{tool.name} was typed: {agent.typed}"


def _beside_hcom(what: str, seconds: Seconds, targets: Mapping[str, float]) -> Table:
    """A target is a multiple of hcom's median."""
    rows = []
    for name, trials in seconds.items():
        median = statistics.median(trials)
        ratio = median / statistics.median(seconds[Hcom.name])
        target = verdict(f"at most {targets[name]:g}×", ratio <= targets[name]) if name in targets else ""
        figures = map(duration, (median, min(trials), max(trials)))
        rows.append((name, str(len(trials)), *figures, times(ratio), target))
    return Table((what, "Trials", "Median", "Best", "Worst", "Against hcom", "Target"), rows)


def _submitted(tool: Contender, agent: StandIn) -> float:
    """Seconds from the command's start to the agent's next prompt."""
    earlier, started = len(agent.prompts), time.time()
    text = _post(tool, agent)
    wait_until(lambda: received(agent, text) and len(agent.prompts) > earlier)
    _check_the_way(tool, agent)
    return agent.events("prompt")[earlier]["time"] - started


def _to_idle_agents(trials: int, *kinds: type[Contender]) -> dict[str, list[float]]:
    with lined_up(*kinds) as tools:
        ways = [partial(_submitted, tool, tool.start_agent()) for tool in tools]
        results = rig.interleaved(trials, *ways, rest=_HCOM_REST_SECONDS / len(ways))
    return {kind.name: seconds for kind, seconds in zip(kinds, results, strict=True)}


def latency(trials: int = 20, trials_of_the_slow: int = 3) -> Table:
    """One message to an idle agent"""
    quick = _to_idle_agents(trials, MeshNative, MeshTyped, MeshByHand, Hcom)
    slow = _to_idle_agents(trials_of_the_slow, Orchestrator, TmuxCli)
    return _beside_hcom("Start to prompt submitted", quick | slow, {MeshNative.name: 1.5})


def _ten(tool: Contender, agent: StandIn) -> float:
    started = time.time()
    for _ in range(10):
        arrived = wait_until(partial(received, agent, _post(tool, agent)))[0]
    return arrived - started


def burst() -> Table:
    """Ten messages to one agent"""
    with lined_up(MeshNative, MeshTyped, MeshByHand, Hcom) as tools:
        pairs = [(tool, tool.start_agent()) for tool in tools]
        time.sleep(_HCOM_REST_SECONDS)
        seconds = {tool.name: _ten(tool, agent) for tool, agent in pairs}
    rows = [(name, duration(took), times(took / seconds[Hcom.name])) for name, took in seconds.items()]
    return Table(("Each sent once the last has arrived", "Until all have arrived", "Against hcom"), rows)


def _after_a_turn(tool: Contender, agent: StandIn) -> float:
    """Seconds from the end of the agent's work, which is before its hooks run, until it has the waiting message."""
    agent.set(busy=True)
    text = _post(tool, agent)
    time.sleep(0.8 + random.random() / 4)  # so that the turn ends at any point between two looks
    assert not received(agent, text)
    agent.set(busy=False)
    time.sleep(rig.REST_SECONDS)  # looking for the arrival would compete with it for the CPU
    return wait_until(lambda: received(agent, text))[0] - agent.events("order")[-1]["time"]


def queued(trials: int = 15) -> Table:
    """A message that waits for a busy agent"""
    with lined_up(MeshNative, MeshTyped, MeshByHand, Hcom) as tools:
        pairs = [(tool, tool.start_agent()) for tool in tools]
        results = rig.interleaved(trials, *(partial(_after_a_turn, *pair) for pair in pairs), rest=0)
        _check_the_way(*pairs[0])
    seconds = {tool.name: own for tool, own in zip(tools, results, strict=True)}
    return _beside_hcom("End of the turn to arrival", seconds, {MeshNative.name: 1, MeshTyped.name: 2})
