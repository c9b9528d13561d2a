"""Carries out a plan on three machines, joined by real sshd. Stand-ins send the messages, and answer them."""

import collections
import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from mesh_core.base.workspace import Workspace
from mesh_core.mail.store import MessageStore
from tests.chaos.link_plan import AGENTS, ERASED, ROUTES, draw_jobs, draw_outages, erasure_time
from tests.support.hosts import Host
from tests.support.waiting import wait_until

ANSWER = """mesh-reply "$MESSAGE" "DONE: answer-$(echo "$PROMPT" | grep -o 'job-[0-9]*-ask' | tr -dc 0-9)-" """
SETTLING_SECONDS = 300
_LONGEST_AIM = 1.0  # seconds that a kill waits for its message


class LinkStorm:
    def __init__(self, mesh, size):
        self.size, self.jobs = size, draw_jobs(size)
        keys = {"accept": ["all"], "timeout_seconds": size.timeout_seconds}
        box, gpu = Host(mesh, "box", **keys), Host(mesh, "gpu", **keys)
        self.hosts = {"laptop": mesh, "box": box, "gpu": gpu}
        self.routes = dict(zip(ROUTES, (box.ssh, gpu.ssh, gpu.dialled_by(box, known_as="box", **keys)), strict=True))
        self.senders, self.receivers = {}, {}  # stand-ins, by host and number
        self.sent = {}  # by job number: when, and what `mesh-send` printed
        self.erased_at = None
        self.done = collections.Counter()

    def run(self):
        """Returns each host's messages."""
        with ThreadPoolExecutor(len(self.hosts)) as pool:
            list(pool.map(self._start_agents, self.hosts))
        for _, dialled in ROUTES:
            folder = self.hosts[dialled].home
            callers = sum(name == dialled for _, name in ROUTES)
            wait_until(lambda: len(list(folder.rglob("in.*/state.json"))) == callers)  # noqa: B023
        streams = collections.defaultdict(list)
        for job in self.jobs:
            streams[job.sender, job.receiver].append(job)
        tasks = [partial(self._send_all, jobs) for jobs in streams.values()]
        tasks += [*(partial(self._break, route) for route in ROUTES), self._erase]
        self._began = time.monotonic()
        with ThreadPoolExecutor(len(tasks)) as pool:
            list(pool.map(lambda task: task(), tasks))
        return self._settle()

    def _start_agents(self, name):
        host = self.hosts[name]
        host.configure(limits={"messages_per_minute": 100_000, "notice_chain": 100_000})
        host.stage.on(r"^\[mesh \S+ from \S+\] job-\d+-ask", run=ANSWER)
        for number in range(AGENTS):  # the names are the same on every host
            self.senders[name, number] = host.open("pi")
            self.receivers[name, number] = host.open(("claude", "codex")[number % 2])

    def _sleep_until(self, at):
        time.sleep(max(self._began + at - time.monotonic(), 0))

    def _send_all(self, jobs):
        with ThreadPoolExecutor(1) as killer:
            for job in jobs:
                self._sleep_until(job.at)
                if job.kill_dispatcher and self.hosts[job.kill_dispatcher].kill_dispatcher():
                    self.done["dispatchers killed"] += 1
                killing = killer.submit(self._kill_link, job) if job.kill_link else None
                address = f"{self.receivers[job.receiver].id}@{job.receiver[0]}"
                argv = ["mesh-send", "--json", "--timeout=2", *["--no-reply"] * (not job.asks), address, job.summary]
                began, result = time.time(), self.senders[job.sender].run(*argv)
                assert "Traceback" not in result.err, result.err
                self.sent[job.number] = began, result.json
                if killing:
                    killing.result()

    def _kill_link(self, job):
        bus, deadline = self.hosts[job.kill_link].bus, time.monotonic() + _LONGEST_AIM
        with contextlib.suppress(FileNotFoundError):
            size = bus.stat().st_size
            while bus.stat().st_size == size and time.monotonic() < deadline:
                time.sleep(0.001)
        killed = self.routes[job.route].kill()
        self.done["connections killed"] += killed

    def _break(self, route):
        ssh = self.routes[route]
        for outage in draw_outages(self.size, route):
            begin, end = (ssh.freeze, ssh.thaw) if outage.is_a_freeze else (ssh.cut, ssh.restore)
            self._sleep_until(outage.at)
            begin()
            time.sleep(outage.seconds)
            end()
            self.done["freezes" if outage.is_a_freeze else "cuts"] += 1
            self.done["longest outage, in seconds"] = max(self.done["longest outage, in seconds"], int(outage.seconds))

    def _erase(self):
        """Its receivers are busy first, so that the bus holds mail that nobody has seen."""
        at = erasure_time(self.size)
        receivers = [standin for (host, _), standin in self.receivers.items() if host == ERASED]
        self._sleep_until(at - self.size.seconds / 30)
        for standin in receivers:
            standin.set(busy=True)
        self._sleep_until(at)
        self.hosts[ERASED].bus.unlink()
        self.erased_at = time.time()
        for standin in receivers:
            standin.set(busy=False)

    def _settle(self):
        """Once no host has open mail or an untold failure, and no bus has grown since the last look."""
        stores = {name: MessageStore(Workspace(str(host.workspace))) for name, host in self.hosts.items()}
        lines = []

        def unsettled():
            active = ((name, one) for name, own in stores.items() for one in own.active() if one.is_open or one.untold)
            return [f"on {name}, {one.id} to {one.to} is {one.status}: {one.reason}" for name, one in active]

        def settled():
            for store in stores.values():
                store.refresh()
            self._clear_erased_text(stores[ERASED])
            lines.append([store.index.line for store in stores.values()])
            is_still = lines[-2:-1] == lines[-1:]
            return is_still and not unsettled()

        try:
            wait_until(settled, "all mail to be closed", SETTLING_SECONDS)
            return {name: store.latest(100 * self.size.messages) for name, store in stores.items()}
        except AssertionError as error:
            error.add_note("\n".join(unsettled()))
            raise
        finally:
            for store in stores.values():
                store.index.close()

    def _clear_erased_text(self, store):
        """As a person would. A paste that the erased bus left in a box is a draft, which holds up other mail."""
        for standin in (standin for (host, _), standin in self.receivers.items() if host == ERASED):
            pasted = re.match(r"\[mesh (\S+) ", standin.box)
            store.refresh()  # after the look, or a message that has only just come would seem erased
            if pasted and not store.find(pasted[1]):
                standin.set(draft="")
                self.done["boxes cleared by a person"] += 1
