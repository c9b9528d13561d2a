"""What a burst of bare lines from one program does to everybody else's mail."""

import json
import os
import time

from benchmarks import rig
from benchmarks.dispatcher import resident
from benchmarks.report import HEADINGS, Table, duration, megabytes, times, verdict
from mesh_core.base import clock
from mesh_core.base.settings import SHORTEST_HEARTBEAT
from tests.support.harness import Mesh
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_FLOODER = "cron"
_LONGEST_WAIT_SECONDS = 1800


class _Progress:
    """Follows the bus from its present end, reading each line once."""

    def __init__(self, mesh: Mesh) -> None:
        self._bus, self._offset = mesh.bus, mesh.bus.stat().st_size
        self.settled_at: list[float] = []  # of each line of the burst, in turn
        self.notices = 0

    def settled(self) -> int:
        with self._bus.open("rb") as file:
            file.seek(self._offset)
            whole_lines = file.read().split(b"\n")[:-1]
        for line in whole_lines:
            self._offset += len(line) + 1
            event = json.loads(line)
            if event.get("event") in ("accepted", "failed") and event.get("from") == _FLOODER:
                self.settled_at.append(clock.seconds(event["ts"]))
            elif event.get("event") == "message" and event.get("origin") == "mesh":
                self.notices += 1
        return len(self.settled_at)

    def wait_for(self, count: int) -> None:
        wait_until(lambda: self.settled() >= count, f"{count} lines to be settled", _LONGEST_WAIT_SECONDS)


def _append(mesh: Mesh, lines: list[dict[str, str]]) -> None:
    with mesh.bus.open("ab", buffering=0) as file:
        file.write("".join(json.dumps(line) + "\n" for line in lines).encode())


def _by_command(mesh: Mesh, agent: StandIn) -> float:
    text, started = f"hello {os.urandom(4).hex()}", time.time()
    done = mesh.execute(*rig.SEND, agent.id, text)
    assert done.code == 0, done
    return rig.arrival(agent, text) - started


def _by_bare_line(mesh: Mesh, agent: StandIn) -> float:
    text, started = f"hello {os.urandom(4).hex()}", time.time()
    _append(mesh, [{"from": "another-program", "to": agent.id, "task": text}])
    return rig.arrival(agent, text) - started


def _seconds_a_line(settled_at: list[float]) -> float:
    return (settled_at[-1] - settled_at[0]) / (len(settled_at) - 1)


def backlog(lines: int = 100_000) -> Table:
    """Other mail, behind 100,000 bare lines from one program"""
    tenth = lines // 10
    with rig.scratch() as mesh:
        (agent,) = rig.open_agents(mesh, 1)
        mesh.stage.on("from another-program", reply="DONE: seen")  # or a reminder would follow, and count as a notice
        _by_command(mesh, agent)
        pid, progress = mesh.dispatcher_pid(), _Progress(mesh)

        started = time.time()
        _append(mesh, [{"from": _FLOODER, "to": "operator", "task": f"task {number}"} for number in range(lines)])
        at_once = _by_command(mesh, agent)
        progress.wait_for(tenth)  # so that the mail below adds to the cost of neither tenth
        later = _by_command(mesh, agent)
        left_after_command = lines - progress.settled()
        bare = _by_bare_line(mesh, agent)
        left_after_bare_line = lines - progress.settled()
        progress.wait_for(lines)

        time.sleep(2 * SHORTEST_HEARTBEAT)  # for notices that follow the last line
        assert progress.settled() == lines and mesh.dispatcher_pid() == pid
        peak = resident(pid, "VmHWM")
    first, last = _seconds_a_line(progress.settled_at[:tenth]), _seconds_a_line(progress.settled_at[-tenth:])
    rows = [
        ("`mesh-send` at once, until its prompt", duration(at_once), verdict("under 2 s", at_once < 2)),
        (f"again, with {left_after_command:,} lines left", duration(later), verdict("under 2 s", later < 2)),
        (
            f"another program's bare line, with {left_after_bare_line:,} left",
            duration(bare),
            verdict("within a heartbeat", bare < SHORTEST_HEARTBEAT),
        ),
        ("the dispatcher's peak memory", megabytes(peak), verdict("under 100 MB", peak < 100e6)),
        (
            "a line, in the first tenth and in the last",
            f"{first * 1000:.2f} ms and {last * 1000:.2f} ms, {times(last / first)}",
            verdict("flat (at most 1.2×)", last <= 1.2 * first),
        ),
        ("until every line is accepted or refused", duration(progress.settled_at[-1] - started), ""),
        ("notices", f"{progress.notices:,}", verdict("one", progress.notices == 1)),
    ]
    return Table(HEADINGS, rows)
