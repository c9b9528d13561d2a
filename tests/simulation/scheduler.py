"""The simulated clock, and the processes that run by it.

Each process is a greenlet that runs the product's own code. It gives way only where it sleeps, waits or has an
effect, and the seed decides what runs next. So one seed always gives the same run.
"""

import heapq
import itertools
import os
import select

from greenlet import greenlet

from tests.simulation.faults import Fault

EPOCH = 1_700_000_000.0
_FIRST_PID = 5_000_000  # above any real one
_real_select = select.select


class Killed(BaseException):
    """Unwinds a process. Whatever its `finally` blocks try to do raises this again, so they have no effect."""


class Process:
    def __init__(self, name, pid, environment, crash):
        self.name, self.pid, self.environment = name, pid, environment
        self.crash = crash  # the fault that kills it, if any does
        self.is_killed = self.has_ended = False
        self.descriptors = set()  # that the system would close at its end
        self.at_end = []
        self.greenlet = None
        self.wait_number = 0  # a wake-up for an earlier wait is void


class Scheduler:
    def __init__(self, random, faults, trace):
        self.random, self.faults, self._trace = random, faults, trace
        self.now = 1000.0
        self.current = None
        self.processes = {}  # by pid
        self.may_have_input = False
        self._slowness = random.choices((0.005, 0.05, 0.15), (1, 9, 40))[0]  # the mean time until a woken process runs
        self._events, self._order, self._pids = [], itertools.count(), itertools.count(_FIRST_PID)
        self._selecting = {}  # by process: the descriptors that it waits for
        self._loop = greenlet.getcurrent()

    @property
    def epoch(self):
        return EPOCH + self.now

    def new_pid(self):
        return next(self._pids)

    def note(self, text):
        self._trace(f"{self.now - 1000:9.3f} {text}")

    def after(self, seconds, call, *arguments):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), call, arguments))

    def between(self, least, most):
        """A time, with short ones as likely as long ones are on a logarithmic scale."""
        return least * (most / least) ** self.random.random()

    def step(self):
        self.now, _, call, arguments = heapq.heappop(self._events)
        call(*arguments)
        if self.may_have_input:
            self._wake_readers()

    def start(self, name, main, environment, crash=None, delay=0.0):
        process = Process(name, self.new_pid(), environment, crash)
        process.greenlet = greenlet(lambda: self._live(process, main), self._loop)
        self.processes[process.pid] = process
        self.after(delay, self._resume, process, 0)
        return process

    def kill(self, process):
        if not process.has_ended and not process.is_killed:
            process.is_killed = True
            self.after(0, self._resume, process, process.wait_number)

    def _live(self, process, main):
        try:
            if not process.is_killed:
                main()
        except Killed:
            self.note(f"{process.name} is killed")
        process.has_ended = self.may_have_input = True
        del self.processes[process.pid]
        for descriptor in list(process.descriptors):
            descriptor.close()
        for call in process.at_end:
            self.after(0, call)

    def _resume(self, process, wait_number):
        if wait_number != process.wait_number or process.has_ended:
            return
        process.wait_number += 1
        self._selecting.pop(process, None)
        outside, self.current, os.environ = os.environ, process, process.environment
        try:
            process.greenlet.switch()
        finally:
            self.current, os.environ = None, outside

    # For the current process:

    def sleep(self, seconds):
        process = self.current
        if process.is_killed:
            raise Killed
        if seconds is not None:
            self.after(seconds + 0.0001, self._resume, process, process.wait_number)
        self._loop.switch()
        if process.is_killed:
            raise Killed

    def select(self, reading, writing, errors, seconds=None):
        ready = _real_select(reading, writing, errors, 0)
        if not (ready[0] or ready[1]):
            self._selecting[self.current] = reading
            is_endless = seconds is None or seconds == float("inf")
            self.sleep(None if is_endless else seconds + self._latency())
            ready = _real_select(reading, writing, errors, 0)
        return ready

    def before_effect(self):
        """The process may be killed or stall here."""
        if not (process := self.current):
            return
        if process.is_killed or (process.crash and self.faults.strikes(process.crash)):
            self.die()
        if process.crash and self.faults.strikes(Fault.STALL):
            self.sleep(self.between(0.01, 3))

    def die(self):
        self.current.is_killed = True
        raise Killed

    def _latency(self):
        return self.random.expovariate(1 / self._slowness)

    def _wake_readers(self):
        self.may_have_input = False
        watched = [descriptor for descriptors in self._selecting.values() for descriptor in descriptors]
        if readable := set(_real_select(watched, (), (), 0)[0]):
            for process in [process for process, own in self._selecting.items() if not readable.isdisjoint(own)]:
                del self._selecting[process]
                self.after(self._latency(), self._resume, process, process.wait_number)
