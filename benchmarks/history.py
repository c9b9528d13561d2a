"""Commands after a year of use, and rebuilding the index of that year."""

import os
import re
import shutil
import time
from functools import partial

from benchmarks import rig
from benchmarks.dispatcher import resident
from benchmarks.report import HEADINGS, Table, duration, megabytes, times, verdict
from mesh_core.base import clock
from mesh_core.mail import outbox
from tests.support.harness import Mesh
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_YEAR = 365 * 86400


def _exchange(mesh: Mesh, agent: StandIn) -> tuple[str, str]:
    mesh.stage.on("Review", reply="DONE: two small faults, both mended")
    request = mesh.send(agent, "Review the last commit, and mend what you find", "--wait")
    return request["id"], request["reply"]["id"]


def _grow(mesh: Mesh, model: Mesh, ids: tuple[str, str], events: int, notes: int) -> None:
    """Repeat a real exchange over the past year, with new ids. The newest messages get notes."""
    lines = model.bus.read_text()
    texts = [(model.workspace / f"memory/handoff/{name}.md").read_text() for name in ids]
    copies, folder = events // lines.count("\n"), mesh.workspace / "memory/handoff"
    for made in (mesh.state, folder):
        made.mkdir(parents=True, exist_ok=True)
    with mesh.bus.open("a") as bus:
        for left in range(copies, 0, -1):
            request, reply = outbox.new_id(), outbox.new_id()
            sent = clock.stamp(time.time() - _YEAR * left / copies)
            bus.write(_STAMP.sub(sent, lines).replace(ids[0], request).replace(ids[1], reply))
            for name, text in zip((request, reply), texts, strict=True) if 2 * left <= notes else ():
                (folder / f"{name}.md").write_text(text.replace(ids[0], request).replace(ids[1], reply))
    os.sync()  # or else the commands' own syncs would pay for all this


def _restart(mesh: Mesh, agent: StandIn) -> rig.Cost:
    """From killing the dispatcher until its successor has delivered a message."""
    pid, text, started = mesh.dispatcher_pid(), f"hello {os.urandom(4).hex()}", time.time()
    os.kill(pid, 9)
    assert mesh.execute(*rig.SEND, agent.id, text).code == 0
    return rig.Cost(rig.arrival(agent, text) - started, resident(wait_until(mesh.dispatcher_pid), "VmHWM"))


def _comparison(name: str, trials: int, *ways: partial) -> tuple[str, ...]:
    new, old = map(rig.typical, rig.interleaved(trials, *ways))
    slower, larger = old.seconds / new.seconds, old.memory / new.memory
    return (
        name,
        f"{duration(new.seconds)} and {duration(old.seconds)}, {times(slower)}",
        f"{megabytes(new.memory)} and {megabytes(old.memory)}, {times(larger)}",
        verdict("at most 1.2×", max(slower, larger) <= 1.2),
    )


def _shows_progress(mesh: Mesh) -> bool:
    shutil.rmtree(mesh.state / "run")
    terminal = mesh.terminal("agent-mesh", "log", "-n", "1")
    terminal.wait_for("SUMMARY")
    return "Indexing the bus" in terminal.output


def year(events: int = 1_000_000, notes: int = 100_000, trials: int = 15) -> list[Table]:
    """After a year: 1,000,000 events and 100,000 notes"""
    with rig.scratch() as new, rig.scratch() as tenth, rig.scratch() as old:
        (young_agent,) = rig.open_agents(new, 1)
        ids = _exchange(new, young_agent)
        _grow(tenth, new, ids, events // 10, 0)
        _grow(old, new, ids, events, notes)
        part, whole = (rig.cost(mesh, "agent-mesh", "log", "--json") for mesh in (tenth, old))
        bar = _shows_progress(tenth)

        agents = {new: young_agent, old: rig.open_agents(old, 1)[0]}
        shown = {new: ids[0], old: old.json("log", "-n", "10000")["messages"][0]["id"]}
        commands = {
            "`mesh-send`, until it exits": lambda mesh: rig.cost(mesh, *rig.SEND, agents[mesh].id, "hello"),
            "`mesh-status`": lambda mesh: rig.cost(mesh, "mesh-status"),
            "`show`": lambda mesh: rig.cost(mesh, "agent-mesh", "show", shown[mesh]),
            "`log`": lambda mesh: rig.cost(mesh, "agent-mesh", "log"),
            "dispatcher killed, until a message arrives": lambda mesh: _restart(mesh, agents[mesh]),
        }
        rows = [_comparison(name, trials, partial(run, new), partial(run, old)) for name, run in commands.items()]
        bus_size = old.bus.stat().st_size
        index_size = sum(path.stat().st_size for path in old.state.glob("run/index.sqlite*"))  # with its log
        archived = rig.cost(old, "mesh-prune", "--history", "0", "--apply")
    growth = whole.seconds / part.seconds
    upkeep = [
        (
            f"rebuilding the index of {events // 10:,} and of {events:,} events",
            f"{duration(part.seconds)} and {duration(whole.seconds)}, {times(growth)}",
            verdict("linear (within 20%)", growth <= 12),
        ),
        (
            "its memory",
            f"{megabytes(part.memory)} and {megabytes(whole.memory)}",
            verdict("constant (within 20%)", whole.memory <= 1.2 * part.memory),
        ),
        ("its progress bar, at a terminal", "shown" if bar else "not shown", verdict("shown", bar)),
        (
            "the bus and its index on disk",
            f"{megabytes(bus_size)} and {megabytes(index_size)}, {index_size / bus_size:.0%}",
            verdict("under half", index_size < bus_size / 2),
        ),
        (f"`mesh-prune --history 0 --apply`, of {notes:,} notes", duration(archived.seconds), ""),
    ]
    return [Table(("New workspace and old", "Time", "Peak memory", "Target"), rows), Table(HEADINGS, upkeep)]
