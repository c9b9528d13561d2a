"""How the costs grow with the number of agents and the size of a message."""

import os
import shlex
import statistics
import subprocess
import termios
import time
from functools import partial

from benchmarks import rig
from benchmarks.install import OWN
from benchmarks.report import HEADINGS, Table, duration, megabytes, times, verdict
from tests.support.harness import Mesh
from tests.support.stage import StandIn


def _looking_itself(mesh: Mesh) -> dict[str, str]:
    """Variables with which `mesh-status` gets no answer from the dispatcher, since they differ from its own."""
    return {"TMPDIR": str(mesh.home)}


def _tmux_calls(mesh: Mesh, *argv: str) -> int:
    """Of a command that looks for itself, counted by a tmux that only it finds."""
    folder, tally = mesh.home / "counting", mesh.home / "tally"
    folder.mkdir()
    real = shlex.quote(mesh.machine.tmux_program)
    (folder / "tmux").write_text(f'#!/bin/sh\nprintf . >> {shlex.quote(str(tally))}\nexec {real} "$@"\n')
    (folder / "tmux").chmod(0o755)
    assert mesh.execute(*argv, env=_looking_itself(mesh) | {"PATH": f"{folder}:{mesh.env['PATH']}"}).code == 0
    return tally.stat().st_size


def _reach(mesh: Mesh, agents: list[StandIn]) -> float:
    """Seconds from the start of one mesh-send until the last of the agents has its prompt."""
    text, started = f"hello {os.urandom(4).hex()}", time.time()
    assert mesh.execute(*rig.SEND, ",".join(agent.id for agent in agents), text).code == 0
    return max(rig.arrival(agent, text) for agent in agents) - started


def _seconds(mesh: Mesh, *argv: object, at_terminal: bool = False, env: dict[str, str] | None = None) -> float:
    """From a program's start to its end. What it prints is small enough to lie unread in the terminal or the pipe."""
    reading, writing = os.openpty() if at_terminal else os.pipe()
    if at_terminal:
        termios.tcsetwinsize(writing, (40, 120))
    started = time.monotonic()
    subprocess.run(argv, cwd=mesh.workspace, env=mesh.env | (env or {}), stdout=writing, check=True)
    seconds = time.monotonic() - started
    os.close(reading)
    os.close(writing)
    return seconds


def _start_up_rows(trials: int, small: Mesh, large: Mesh) -> list[tuple[str, ...]]:
    """Each way of running `mesh-status`, over a bare start-up of the same installation's Python."""
    program = OWN / "bin/mesh-status"
    with_a_target = {
        "`mesh-status`, piped, 3 agents": partial(_seconds, small, program),
        "at a terminal, 3 agents": partial(_seconds, small, program, at_terminal=True),
        "piped, 32 agents": partial(_seconds, large, program),
        "at a terminal, 32 agents": partial(_seconds, large, program, at_terminal=True),
    }
    unanswered = partial(_seconds, small, program, env=_looking_itself(small))
    ways = with_a_target | {"piped, 3 agents, with no answer from the dispatcher": unanswered}
    start_up = partial(_seconds, small, OWN / "bin/python", "-c", "pass")
    bare, *medians = map(statistics.median, rig.interleaved(trials, start_up, *ways.values()))
    return [
        (
            name,
            f"{duration(seconds)}, {seconds / bare:.1f} Python start-ups of {duration(bare)}",
            verdict("at most 4", seconds <= 4 * bare) if name in with_a_target else "",
        )
        for name, seconds in zip(ways, medians, strict=True)
    ]


def scale(trials: int = 15) -> Table:
    """A large fleet"""
    status = ("mesh-status", "--json")
    with rig.scratch() as small, rig.scratch() as large:
        rig.open_agents(small, 3)
        agents = rig.open_agents(large, 32)
        calls = [_tmux_calls(mesh, *status) for mesh in (small, large)]
        costs = rig.interleaved(trials, *(partial(rig.cost, mesh, *status) for mesh in (small, large)))
        start_up_rows = _start_up_rows(trials, small, large)
        reaches = rig.interleaved(trials, *(partial(_reach, large, agents[:count]) for count in (1, 30)))
    few, many = (rig.typical(own).seconds for own in costs)
    one, thirty = map(statistics.median, reaches)
    rows = [
        *start_up_rows,
        (
            "`mesh-status --json`: tmux calls with 3 and 32 agents, when it looks for itself",
            f"{calls[0]} and {calls[1]}",
            verdict("constant", calls[0] == calls[1]),
        ),
        (
            "its time with 3 and 32 agents, when the dispatcher answers",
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
