"""What a dispatcher and a live HUD cost while nothing happens, and the dispatcher after much has."""

import os
import time
from pathlib import Path

from benchmarks import rig
from benchmarks.report import HEADINGS, Table, duration, megabytes, verdict
from mesh_core.base.workspace import Workspace
from mesh_core.delivery.prompt_text import messages_in
from mesh_core.mail import outbox
from tests.support.harness import Mesh
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_AGENTS = 12
_BATCH = 500


def cpu_seconds(pid: int) -> float:
    """With the children that it has waited for, which are a dispatcher's tmux clients."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def resident(pid: int, figure: str = "VmRSS") -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{figure}:")[2].split()[0]) * 1024


def _share_of_a_core(mesh: Mesh, seconds: float) -> float:
    return _share_of((mesh.dispatcher_pid(), int(mesh.tmux("display-message", "-p", "#{pid}"))), seconds)


def _share_of(pids: tuple[int, int], seconds: float) -> float:
    before = sum(map(cpu_seconds, pids))
    time.sleep(seconds)
    return (sum(map(cpu_seconds, pids)) - before) / seconds


def hud(seconds: float = 60) -> Table:
    """The live HUD, while nothing changes"""
    rows = []
    for count in (3, _AGENTS):
        with rig.scratch() as mesh:
            rig.open_agents(mesh, count)
            watching = mesh.terminal("agent-mesh", "hud", "--watch")
            watching.wait_for("interrupt")
            time.sleep(5)
            pids = (watching.process.pid, int(mesh.tmux("display-message", "-p", "#{pid}")))
            share, memory = _share_of(pids, seconds), resident(pids[0])
        result = f"{share:.2%} of a core, in {megabytes(memory)}"
        rows.append((f"CPU with {count} agents, tmux included", result, verdict("under 2%", share < 0.02)))
    return Table(HEADINGS, rows)


def _deliver(mesh: Mesh, agents: list[StandIn], count: int) -> None:
    """Posted by the calls that mesh-send makes, without starting it for each."""
    workspace = Workspace(str(mesh.workspace))
    for _ in range(count // _BATCH):
        receivers = [agents[number % len(agents)] for number in range(_BATCH)]
        routes = ({"from": "operator", "to": agent.id, "kind": "notice"} for agent in receivers)
        events = [outbox.compose(workspace, route, f"hello {os.urandom(4).hex()}") for route in routes]
        outbox.post(workspace, *events)
        for agent, last in dict(zip(receivers, events, strict=True)).items():
            wait_until(lambda: last["id"].encode() in agent.log.read_bytes()[-2000:])  # noqa: B023


def idle(seconds: float = 20, messages: int = 10_000) -> Table:
    """The dispatcher, with 12 agents"""
    with rig.scratch() as mesh:
        agents = rig.open_agents(mesh, _AGENTS)
        _deliver(mesh, agents, 2 * _BATCH)
        time.sleep(1)
        pid, size = mesh.dispatcher_pid(), mesh.bus.stat().st_size
        at_rest = _share_of_a_core(mesh, seconds)
        grown, before = mesh.bus.stat().st_size - size, resident(pid)

        started = time.monotonic()
        _deliver(mesh, agents, messages)
        took, after = time.monotonic() - started, resident(pid)
        prompts = [prompt for agent in agents for prompt in agent.prompts]
        arrived = [message for prompt in prompts for message in messages_in(prompt)]
        assert len(arrived) == len(set(arrived)) == 2 * _BATCH + messages

        mesh.stage.on("think", seconds=3600)
        for agent in agents:
            mesh.send(agent, "think")
        working = _share_of_a_core(mesh, seconds)
        mesh.send(agents[0], "then this")
        holding = _share_of_a_core(mesh, seconds)
    rows = [
        ("CPU when idle, tmux included", f"{at_rest:.2%} of a core", verdict("under 1%", at_rest < 0.01)),
        ("CPU while all 12 work on requests", f"{working:.2%}", ""),
        ("CPU while a message also waits for one of them", f"{holding:.2%}", ""),
        ("growth of the bus when idle", f"{grown} bytes", verdict("none", not grown)),
        (f"memory after {2 * _BATCH:,} messages", megabytes(before), verdict("under 40 MB", before < 40e6)),
        (
            f"memory after {messages:,} more, delivered in {duration(took)}",
            megabytes(after),
            verdict("no growth (within 2%)", after <= 1.02 * before),
        ),
    ]
    return Table(HEADINGS, rows)
