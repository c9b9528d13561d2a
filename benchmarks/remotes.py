"""What a link over a real sshd adds to a message, and what links cost while nothing happens."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.dispatcher import children, resident, shares_of_a_core
from benchmarks.install import OWN
from benchmarks.report import HEADINGS, Table, duration, megabytes, times, verdict
from tests.support.harness import Mesh
from tests.support.hosts import Host
from tests.support.machine import Machine, link_tools
from tests.support.stage import StandIn
from tests.support.waiting import wait_until

_REMOTES = 20
_STILL_SECONDS = 0.5  # so that no trial waits for the last one's screen to be still


@contextlib.contextmanager
def _laptop() -> Iterator[Mesh]:
    """It and each of its hosts run the installed wheel."""
    with tempfile.TemporaryDirectory() as folder:
        tools = link_tools(Path(folder), OWN / "bin/python")
        with contextlib.closing(Machine(tools)) as machine:
            yield Mesh(machine)


def _until_prompt(mesh: Mesh, address: str, agent: StandIn) -> float:
    time.sleep(_STILL_SECONDS)
    text, started = f"hello {os.urandom(4).hex()}", time.time()
    done = mesh.execute(*rig.SEND, address, text)
    assert done.code == 0, done
    return rig.arrival(agent, text) - started


def _until_answer(mesh: Mesh, address: str) -> float:
    time.sleep(_STILL_SECONDS)
    return rig.cost(mesh, "mesh-send", "--from", "operator", "--wait", address, "question").seconds


def _latency(trials: int = 40) -> Table:
    with _laptop() as mesh:
        box = Host(mesh, "box")
        here, there = mesh.open("claude"), box.open("claude")
        for host in (mesh, box):
            host.stage.on("question", reply="DONE: ok")
        ways = (partial(_until_prompt, mesh, "claude", here), partial(_until_prompt, mesh, "claude@box", there))
        ways += (partial(_until_answer, mesh, "claude"), partial(_until_answer, mesh, "claude@box"))
        local, remote, local_answer, remote_answer = map(statistics.median, rig.interleaved(trials, *ways, rest=0))
        assert len(box.ssh.dials()) == 1
    rows = [
        (label, duration(near), duration(far), times(far / near), verdict("at most 1.5×", far <= 1.5 * near))
        for label, near, far in (
            ("start to prompt submitted", local, remote),
            ("`mesh-send --wait`, until it has the answer", local_answer, remote_answer),
        )
    ]
    return Table((f"Median of {trials}", "Local", "Over a live link", "Ratio", "Target"), rows)


def _idle(seconds: float = 45) -> Table:
    """Over three pings of each link."""
    with _laptop() as mesh:
        hosts = [Host(mesh, f"box{number}", accept=["claude"]) for number in range(_REMOTES)]  # which keeps them up
        mesh.open("claude")
        wait_until(lambda: all(any(host.home.rglob("in.laptop/state.json")) for host in hosts), timeout=180)
        time.sleep(5)
        dispatcher = mesh.dispatcher_pid()
        links = children(mesh, dispatcher, pattern="--dial=")
        clients = children(mesh, *links, pattern="ssh")
        assert len(links) == len(clients) == _REMOTES
        dials = [host.ssh.dials() for host in hosts]
        shares = shares_of_a_core(seconds, [dispatcher], links, clients)
        memory = [statistics.median(map(resident, pids)) for pids in (links, clients)]
        assert dials == [host.ssh.dials() for host in hosts]
    rows = [
        (f"CPU with {_REMOTES} idle links", f"{sum(shares):.2%} of a core", verdict("under 1%", sum(shares) < 0.01)),
        ("of that, the dispatcher, the links' processes and ssh", ", ".join(f"{share:.2%}" for share in shares), ""),
        ("resident memory of one link's process, and of its ssh", " and ".join(map(megabytes, memory)), ""),
    ]
    return Table(HEADINGS, rows)


def remotes() -> list[Table]:
    """Remotes, over OpenSSH"""
    return [_latency(), _idle()]
