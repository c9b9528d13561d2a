"""What a dispatcher and a live HUD cost while nothing happens, and the dispatcher after much has."""

import os
import time
from collections.abc import Sequence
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
_SETTLE_SECONDS = 10.0  # after a change, the dispatcher goes on looking for up to two heartbeats


def cpu_seconds(pid: int) -> float:
    """With the children that it has waited for, which are a dispatcher's tmux clients, and count in whole ticks."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    nanoseconds = sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)
    ticks_of_children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return nanoseconds / 1e9 + sum(map(int, ticks_of_children)) / os.sysconf("SC_CLK_TCK")


def resident(pid: int, figure: str = "VmRSS") -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{figure}:")[2].split()[0]) * 1024


def shares_of_a_core(seconds: float, *groups: Sequence[int]) -> list[float]:
    """What each group of processes uses, over the same seconds."""
    before = [sum(map(cpu_seconds, pids)) for pids in groups]
    time.sleep(seconds)
    return [(sum(map(cpu_seconds, pids)) - was) / seconds for pids, was in zip(groups, before, strict=True)]


def children(mesh: Mesh, *parents: int, pattern: str) -> list[int]:
    return list(map(int, mesh.execute("pgrep", "-P", ",".join(map(str, parents)), "-f", "--", pattern).out.split()))


def _tmux_server(mesh: Mesh) -> int:
    return int(mesh.tmux("display-message", "-p", "#{pid}"))


def hud(seconds: float = 30) -> Table:
    """The live HUD, while nothing changes"""
    with rig.scratch() as small, rig.scratch() as large:
        fleets, groups = {3: small, _AGENTS: large}, []
        for count, mesh in fleets.items():
            rig.open_agents(mesh, count)
            watching = mesh.terminal("agent-mesh", "hud", "--watch")
            watching.wait_for("interrupt")
            groups.append((watching.process.pid, _tmux_server(mesh)))
        time.sleep(_SETTLE_SECONDS / 2)
        shares, memory = shares_of_a_core(seconds, *groups), [resident(pid) for pid, _ in groups]
    rows = [
        (
            f"CPU with {count} agents, tmux included",
            f"{share:.2%} of a core, in {megabytes(size)}",
            verdict("under 2%", share < 0.02),
        )
        for count, share, size in zip(fleets, shares, memory, strict=True)
    ]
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


def _cpu_row(what: str, shares: Sequence[float], target: float | None = None) -> tuple[str, ...]:
    native, typed = shares
    met = verdict(f"at most {target * 100:g}%", native <= target) if target else ""
    return what, f"{native:.2%}", f"{typed:.2%}", met


def _cpu(seconds: float = 20) -> Table:
    """Both fleets are measured over the same seconds. A fleet at rest is looked at once in each 20."""
    with rig.scratch(native=True) as native, rig.scratch() as typed:
        fleets = {mesh: rig.open_agents(mesh, _AGENTS) for mesh in (native, typed)}
        rig.wait_for_channels(native)
        bridges = children(native, *(agent.pid for agent in fleets[native]), pattern="bridge")
        assert len(bridges) == _AGENTS

        def send_to_all(text: str) -> None:
            for mesh in fleets:
                mesh.json("send", "--from", "operator", "all", text)

        def measure(seconds: float) -> list[float]:
            time.sleep(_SETTLE_SECONDS)
            own = [[mesh.dispatcher_pid(), _tmux_server(mesh)] for mesh in fleets]
            return shares_of_a_core(seconds, own[0] + bridges, own[1])

        for mesh in fleets:
            mesh.stage.on("think", seconds=3600)
        at_rest = measure(2 * seconds)
        assert not any(mesh.bus.stat().st_size for mesh in fleets)
        send_to_all("think")
        working = measure(seconds)
        send_to_all("then this")
        holding = measure(seconds)
        assert all(len(agent.prompts) == 1 for agents in fleets.values() for agent in agents)
        assert not any(agent.typed for agent in fleets[native])
    rows = [
        _cpu_row("all idle", at_rest, 0.002),
        _cpu_row("all busy with requests", working),
        _cpu_row("all busy, and mail waits for each", holding, 0.01),
    ]
    return Table(("Share of a core, with tmux and the bridges", "Native", "Typed", "Target, native"), rows)


def _memory(messages: int = 10_000) -> Table:
    with rig.scratch() as mesh:
        agents = rig.open_agents(mesh, _AGENTS)
        _deliver(mesh, agents, 2 * _BATCH)
        pid = mesh.dispatcher_pid()
        before, started = resident(pid), time.monotonic()
        _deliver(mesh, agents, messages)
        took, after = time.monotonic() - started, resident(pid)
        prompts = [prompt for agent in agents for prompt in agent.prompts]
        arrived = [message for prompt in prompts for message in messages_in(prompt)]
        assert len(arrived) == len(set(arrived)) == 2 * _BATCH + messages
    rows = [
        (f"memory after {2 * _BATCH:,} messages", megabytes(before), verdict("under 40 MB", before < 40e6)),
        (
            f"memory after {messages:,} more, delivered in {duration(took)}",
            megabytes(after),
            verdict("no growth (within 2%)", after <= 1.02 * before),
        ),
    ]
    return Table(HEADINGS, rows)


def idle() -> list[Table]:
    """The dispatcher, with 12 agents"""
    return [_cpu(), _memory()]
