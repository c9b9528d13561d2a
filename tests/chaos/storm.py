"""Carries out a plan, and keeps what each sender was told."""

import collections
import json
import shlex
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from mesh_core.base.workspace import Workspace
from mesh_core.mail.message import MessageStatus
from mesh_core.mail.store import Filter, MessageStore
from tests.chaos.plan import draw
from tests.support.waiting import wait_until

TOOLS = ("claude", "codex", "pi")
SETTLING_SECONDS = 600


class Storm:
    def __init__(self, mesh, size):
        self.mesh, self.size, self.jobs = mesh, size, draw(size)
        self.shell_log = mesh.home / "shell-commands"
        self.slots = {}  # slot -> (address, stand-in)
        self.addresses = {}  # every stand-in's, by its log
        self.launched = {}  # when each was asked for, by its log; its pane takes mail before its log begins
        self.sent_to = {}  # by job number
        self.answers = {}  # by job number: what `send` printed, unless it was killed first
        self.done = collections.Counter()
        self.usual_seconds = 0.5
        self.slot_locks = [threading.Lock() for _ in range(size.agents)]
        self.opening = threading.Lock()

    def run(self):
        with (self.mesh.home / ".zshrc").open("a") as zshrc:
            zshrc.write(f'preexec() {{ print -r -- "$1" >> {shlex.quote(str(self.shell_log))} }}\n')
        self.mesh.stage.on(r"\] job-\d+-ask|Reminder", reply="DONE: ok")
        self.mesh.start_fleet()
        by_sender = collections.defaultdict(list)
        for job in self.jobs:
            by_sender[job.sender].append(job)
        with ThreadPoolExecutor(self.size.senders) as pool:
            list(pool.map(self._start_agent, range(self.size.agents)))
            list(pool.map(self._send_all, by_sender.values()))
        return self._settle()

    def _start_agent(self, slot):
        """Odd slots are started by hand, so that a shell is left behind when they exit."""
        mesh, tool, began = self.mesh, TOOLS[slot % len(TOOLS)], time.time()
        if slot % 2:
            ordinal = 100 + slot
            pane = self.slots[slot][1].pane if slot in self.slots else mesh.new_shell(f"{ordinal}-{tool}")
            wait_until(lambda: mesh.format(pane, "#{pane_current_command}") == "zsh")
            mesh.type_line(pane, f"; {tool}")  # which also runs anything that was pasted there
            standin = mesh.stage.in_pane(mesh.socket, pane)
        else:
            with self.opening:
                began = time.time()
                opened = mesh.json("open", tool, "--new")
            standin, ordinal = mesh.standin(opened), opened["ordinal"]
        self.addresses[standin.log] = f"{tool}-{ordinal}"
        self.launched[standin.log] = began
        self.slots[slot] = self.addresses[standin.log], standin

    def _send_all(self, jobs):
        for job in jobs:
            if job.orders:
                self._disturb(job)
            if job.kill_dispatcher and self.mesh.kill_dispatcher():
                self.done["dispatchers killed"] += 1
            self._send(job)
            if job.agent_exits:
                with self.slot_locks[job.slot]:
                    self.slots[job.slot][1].set(exit=0)
                    self.done["agent exits"] += 1
                    self._start_agent(job.slot)

    def _disturb(self, job):
        with self.slot_locks[job.slot]:
            standin = self.slots[job.slot][1]
            if not standin.set()["put_off"]:  # one at a time, or the end of one would cut another short
                standin.set(**job.orders)

    def _send(self, job):
        address = self.sent_to[job.number] = self.slots[job.slot][0]
        argv = ["mesh-send", "--json", "--from", job.sender, *["--no-reply"] * (not job.asks), address, job.summary]
        started, sending = time.monotonic(), self.mesh.spawn(*argv)
        try:
            sending.wait(None if job.kill_sender is None else job.kill_sender * self.usual_seconds)
            self.usual_seconds += (time.monotonic() - started - self.usual_seconds) / 10
        except subprocess.TimeoutExpired:
            sending.kill()
            self.done["senders killed"] += 1
        out, err = sending.communicate()
        assert "Traceback" not in err, err
        if out.endswith("\n"):
            self.answers[job.number] = json.loads(out)

    def _settle(self):
        """Every message, once nothing is queued and every failure has been reported."""
        store = MessageStore(Workspace(str(self.mesh.workspace)))

        def settled():
            store.refresh()
            self._clear_abandoned_text(store)
            return not store.queued() and not any(message.untold for message in store.active())

        wait_until(settled, "the queues to empty", SETTLING_SECONDS)
        messages = store.latest(100 * self.size.messages)
        store.index.close()
        return messages

    def _clear_abandoned_text(self, store):
        """As a person would. Faults can add up to five swallowed Enters, and other mail then waits behind that text."""
        for message in store.latest(self.size.messages, Filter(status=MessageStatus.UNCONFIRMED)):
            for _, standin in self.slots.values():
                if standin.box.startswith(f"[mesh {message.id} "):
                    standin.set(draft="")
                    self.done["boxes cleared by a person"] += 1
