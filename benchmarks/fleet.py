"""How the costs grow with the number of agents and the size of a message."""

import os
import shlex
import statistics
import time
from functools import partial

from benchmarks import rig
from benchmarks.report import HEADINGS, Table, duration, megabytes, times, verdict
from tests.support.harness import Mesh
from tests.support.stage import StandIn


def _tmux_calls(mesh: Mesh, *argv: str) -> int:
    """Counted by a tmux that only this command finds."""
    folder, tally = mesh.home / "counting", mesh.home / "tally"
    folder.mkdir()
    real = shlex.quote(mesh.machine.tmux_program)
    (folder / "tmux").write_text(f'#!/bin/sh\nprintf . >> {shlex.quote(str(tally))}\nexec {real} "$@"\n')
    (folder / "tmux").chmod(0o755)
    assert mesh.execute(*argv, env={"PATH": f"{folder}:{mesh.env['PATH']}"}).code == 0
    return tally.stat().st_size


def _reach(mesh: Mesh, agents: list[StandIn]) -> float:
    """Seconds from the start of one mesh-send until the last of the agents has its prompt."""
    text, started = f"hello {os.urandom(4).hex()}", time.time()
    assert mesh.execute(*rig.SEND, ",".join(agent.id for agent in agents), text).code == 0
    return max(rig.arrival(agent, text) for agent in agents) - started


def scale(trials: int = 15) -> Table:
    """A large fleet"""
    status = ("mesh-status", "--json")
    with rig.scratch() as small, rig.scratch() as large:
        rig.open_agents(small, 3)
        agents = rig.open_agents(large, 32)
        calls = [_tmux_calls(mesh, *status) for mesh in (small, large)]
        costs = rig.interleaved(trials, *(partial(rig.cost, mesh, *status) for mesh in (small, large)))
        reaches = rig.interleaved(trials, *(partial(_reach, large, agents[:count]) for count in (1, 30)))
    few, many = (rig.typical(each).seconds for each in costs)
    one, thirty = map(statistics.median, reaches)
    rows = [
        (
            "`mesh-status --json`: tmux calls with 3 and 32 agents",
            f"{calls[0]} and {calls[1]}",
            verdict("constant", calls[0] == calls[1]),
        ),
        (
            "its time with 3 and 32 agents",
            f"{duration(few)} and {duration(many)}, {times(many / few)}",
            verdict("at most 1.5×", many <= 1.5 * few),
        ),
        (
            "one `mesh-send` to 1 and to 30 of 32 agents, until the last prompt",
            f"{duration(one)} and {duration(thirty)}, {times(thirty / one)}",
            verdict("at most 5×", thirty <= 5 * one),
        ),
    ]
    return Table(HEADINGS, rows)


def body(trials: int = 5) -> Table:
    """A large body"""
    with rig.scratch() as mesh:
        (agent,) = rig.open_agents(mesh, 1)
        largest, huge = mesh.home / "largest.txt", mesh.home / "huge.txt"
        largest.write_bytes((b"x" * 63 + b"\n") * (1 << 17))
        huge.touch()
        os.truncate(huge, 16 << 30)  # sparse
        sent, refused = rig.interleaved(
            trials,
            lambda: rig.cost(mesh, *rig.SEND, "--body-file", largest, agent.id, "read this"),
            lambda: rig.cost(mesh, *rig.SEND, "--body-file", huge, agent.id, "read this", code=1),
        )
        assert len(agent.prompts) == 1 + trials
    sent, refused = rig.typical(sent), rig.typical(refused)
    rows = [
        ("8 MiB, until `mesh-send` says delivered", duration(sent.seconds), verdict("under 1 s", sent.seconds < 1)),
        (
            "16 GiB, until it is refused",
            f"{duration(refused.seconds)}, in {megabytes(refused.memory)}",
            verdict("at once, unread", refused.seconds < 1),
        ),
    ]
    return Table(HEADINGS, rows)
