"""How soon a message reaches an agent, beside the peers."""

import os
import random
import statistics
import time
from functools import partial

from benchmarks import rig
from benchmarks.contenders import EVERYONE, AgentMesh, Contender, Hcom, lined_up, received
from benchmarks.report import Table, duration, times, verdict
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_HCOM_REST_SECONDS = 2.0  # it submits no sooner than 1.5 s after its last submit


def _post(tool: Contender, agent: StandIn) -> str:
    text = f"hello {os.urandom(4).hex()}"
    done = tool.send(agent, text)
    assert done.code == 0, done
    return text


def _submitted(tool: Contender, agent: StandIn) -> float:
    """Seconds from the command's start to the agent's next prompt."""
    earlier, started = len(agent.prompts), time.time()
    text = _post(tool, agent)
    wait_until(lambda: received(agent, text) and len(agent.prompts) > earlier)
    return agent.events("prompt")[earlier]["time"] - started


def latency(trials: int = 20) -> Table:
    """One message to an idle agent"""
    with lined_up(*EVERYONE) as tools:
        results = rig.interleaved(trials, *(partial(_submitted, tool, tool.start_agent()) for tool in tools))
    own, hcom, *others = medians = [statistics.median(each) for each in results]
    targets = [
        "",
        verdict(f"{times(own / hcom)} its time; at most 2×", own <= 2 * hcom),
        *(verdict(f"{times(other / own)} faster; at least 10×", other >= 10 * own) for other in others),
    ]
    rows = [
        (tool.name, duration(median), duration(min(each)), duration(max(each)), target)
        for tool, each, median, target in zip(tools, results, medians, targets, strict=True)
    ]
    return Table(("Start to prompt submitted", f"Median of {trials}", "Best", "Worst", "agent-mesh against it"), rows)


def _ten(tool: Contender, agent: StandIn, in_step: bool) -> float:
    time.sleep(_HCOM_REST_SECONDS)
    started, texts = time.time(), []
    for _ in range(10):
        texts.append(_post(tool, agent))
        if in_step:
            wait_until(lambda: received(agent, texts[-1]))
    return max(wait_until(partial(received, agent, text))[0] for text in texts) - started


def burst(trials: int = 3) -> Table:
    """Ten messages to one agent"""
    rows = []
    with lined_up(AgentMesh, Hcom) as tools:
        pairs = [(tool, tool.start_agent()) for tool in tools]
        for label, in_step in (("each sent once the last has arrived", True), ("sent without waiting", False)):
            results = rig.interleaved(trials, *(partial(_ten, *pair, in_step) for pair in pairs))
            own, hcom = map(statistics.median, results)
            target = verdict("at least 10×", hcom >= 10 * own)
            rows.append((label, duration(own), duration(hcom), times(hcom / own), target))
    return Table((f"Until all have arrived, median of {trials}", "agent-mesh", "hcom", "Faster by", "Target"), rows)


def _after_a_turn(tool: Contender, agent: StandIn) -> float:
    tool.signal(agent, "UserPromptSubmit")
    agent.set(busy=True)
    text = _post(tool, agent)
    time.sleep(1 + random.random() / 2)  # so that the turn ends at any point between two looks
    ended = time.time()
    tool.signal(agent, "Stop")
    agent.set(busy=False)
    return wait_until(lambda: received(agent, text))[0] - ended


def queued(trials: int = 15) -> Table:
    """A message that waits for a busy agent"""
    with lined_up(AgentMesh, Hcom) as tools:
        own, hcom = rig.interleaved(trials, *(partial(_after_a_turn, tool, tool.start_agent()) for tool in tools))
    target = verdict("under 250 ms", statistics.median(own) < 0.25)
    rows = [
        (name, duration(statistics.median(each)), duration(max(each)), note)
        for name, each, note in (("agent-mesh", own, target), ("hcom", hcom, ""))
    ]
    return Table(("End of the turn to arrival", f"Median of {trials}", "Worst", "Target"), rows)
