"""One run: two hosts and a link, a storm of faults, and then calm, in which everything must come to its end."""

import hashlib
import os
import random
import traceback
from collections import Counter
from dataclasses import dataclass

from mesh_core.base.tmux import Tmux
from mesh_core.base.workspace import BUS
from mesh_core.dispatch.lock import DispatcherLock
from mesh_core.fleet import discovery
from tests.simulation import system
from tests.simulation.checks import Checks
from tests.simulation.faults import Faults
from tests.simulation.host import Host
from tests.simulation.network import Network
from tests.simulation.promises import Broken, Promises
from tests.simulation.scheduler import Scheduler
from tests.simulation.traffic import Traffic

_CALM_SECONDS = 600
_CONFIG = """
remind_seconds = 2
[limits]
messages_per_minute = 10000
[runtimes.codex]
delivery = "native"
[notify]
on = []
[remotes.box]
workspace = "{folder}/box"
for_workspace = "{folder}/laptop"
accept = ["all"]
timeout_seconds = 9
"""


@dataclass(frozen=True)
class Result:
    seed: int
    counts: Counter
    faults: Counter
    windows: Counter
    digest: str  # of all that happened, in order
    broken: str  # the first promise that was, if any


class World:
    def __init__(self, seed, folder, trace=None):
        self.seed, self.folder, self._show = seed, folder, trace
        self._digest = hashlib.sha256()
        chance = random.Random(seed)
        self.clock = Scheduler(chance, Faults(chance), self._trace)
        self.programs, self.terminals = {}, {}  # by pid, and by tty
        self.started = {}  # when each agent did, by pid
        self.environment = {"HOME": folder, "PATH": folder, "TERM": "tmux", "LANG": "C.UTF-8", "TMUX_TMPDIR": folder}
        self.hosts, self.promises = [], Promises(self)
        self._prepare_folders()
        system.take_over(self)
        self.hosts = [Host(self, "laptop"), Host(self, "box")]
        servers = {host.workspace.root: host.tmux for host in self.hosts}
        Tmux.run = lambda tmux, *lines: servers[tmux.root].run(*lines)
        discovery.list_panes = lambda tmux, capture: servers[tmux.root].list_panes(capture)
        DispatcherLock.log = lambda _, text: self.promises.dispatcher_logs(text)
        Network(self.clock, *self.hosts)
        Checks(self)

    def _prepare_folders(self):
        os.environ = self.environment  # noqa: B003
        for name in ("laptop", "box", ".config/agent-mesh"):
            os.makedirs(os.path.join(self.folder, name))
        with open(os.path.join(self.folder, ".config/agent-mesh/config.toml"), "w") as config:
            config.write(_CONFIG.format(folder=self.folder))

    def _trace(self, line):
        line = line.replace(self.folder, "~")
        self._digest.update(line.encode())
        if self._show:
            self._show(line)

    def note_write(self, data):
        """Its size decides where it may be torn, so that too must be the same in a replay."""
        self._digest.update(b"%d" % len(data))

    def log_grows(self, root, name):
        for host in (host for host in self.hosts if host.workspace.root == root):
            if name == BUS:
                host.read_bus()
            else:
                self.promises.plans.journal_changes(host, name.removesuffix(".jsonl"))

    def run(self, messages):
        broken = ""
        try:
            self._storm(messages)
            self._calm()
        except Broken as promise:
            broken = str(promise)
        except Exception:
            broken = f"No process meets an unforeseen error: {traceback.format_exc()}"
        counts = self.promises.counts + Counter({"simulated seconds": round(self.clock.now - 1000)})
        return Result(
            self.seed, counts, self.clock.faults.struck, self.promises.windows, self._digest.hexdigest(), broken
        )

    def _storm(self, messages):
        traffic = Traffic(self)
        for host, agents in zip(self.hosts, (self.clock.random.randint(6, 12), 2), strict=True):
            host.start(agents)
        while self.promises.counts["messages"] < messages:
            traffic.add_some()
            self._pass(0.25)

    def _calm(self):
        self.clock.faults.cease()
        self.clock.note("the faults cease")
        until = self.clock.now + _CALM_SECONDS
        self._pass(5)  # for the commands that are still running
        while (unfinished := self.promises.unfinished()) and self.clock.now < until:
            self._pass(2)
        if unfinished:
            raise Broken(f"Nothing is lost: after {_CALM_SECONDS} s with no fault, {unfinished}")
        self.clock.start("the last look", self.promises.check_the_end, self.environment)
        self._pass(0.01)

    def _pass(self, seconds):
        until = self.clock.now + seconds
        self.clock.after(seconds, lambda: None)
        while self.clock.now < until:
            self.clock.step()
            if self.promises.broken:
                raise Broken(self.promises.broken)
        for host in self.hosts:
            host.person.looks_around()
        self.promises.check_waits()
