"""Puts the simulation in the place of the operating system: time, chance, processes and effects.

Files, locks, FIFOs and SQLite stay real. Nothing is undone, so a run needs a process of its own.
"""

import fcntl
import itertools
import os
import random
import select
import subprocess
import time
from types import SimpleNamespace

from mesh_core.base import background, files, processes, system, wake_up
from mesh_core.base.append_log import AppendLog
from mesh_core.dispatch import autostart
from mesh_core.dispatch.reload import Reloader
from mesh_core.dispatch.tracked_bus import TrackedBusGuard
from mesh_core.fleet.channel import Channel
from tests.simulation import shortcuts
from tests.simulation.faults import Fault


def take_over(world):
    clock = world.clock
    _replace_time_and_chance(clock)
    _replace_processes(world)
    _watch_effects(world)
    _close_at_a_processs_end(clock)
    shortcuts.take()


def _replace_time_and_chance(clock):
    nanoseconds = itertools.count()
    time.monotonic, time.time = lambda: clock.now, lambda: clock.epoch
    time.time_ns = lambda: int(clock.epoch * 1e9) + next(nanoseconds)
    time.sleep, select.select = clock.sleep, clock.select
    os.urandom = clock.random.randbytes
    random.seed(clock.random.random())
    # A file's own time is the real clock's.
    changed_at = Channel.changed_at
    Channel.changed_at = lambda channel: changed_at(channel) and _contents(channel)
    # The bus names this run's folder, so its checksums differ in a replay. With the top bit set, their lengths do not.
    checksum = AppendLog.checksum
    AppendLog.checksum = lambda log, offset: offset and checksum(log, offset) | 1 << 31


def _contents(channel):
    return channel.report(), tuple((channel.folder / "orders").names())


def _replace_processes(world):
    clock = world.clock

    def refuse(*arguments, **_):
        raise AssertionError(f"a real process would be started or signalled: {arguments}")

    def kill(pid, signal):
        if pid not in clock.processes:
            raise ProcessLookupError
        if signal:
            clock.kill(clock.processes[pid])

    def thread(target, args, daemon):
        return SimpleNamespace(start=lambda: clock.start("a thread", lambda: target(*args), os.environ))

    subprocess.Popen = os.killpg = os.execv = refuse
    os.kill, os.getpid, os.isatty = kill, lambda: clock.current.pid if clock.current else 1, lambda _: False
    background.threading = SimpleNamespace(Thread=thread, Event=background.threading.Event)
    processes.find, processes.terminal = world.programs.get, lambda tty: world.terminals[tty].terminal()
    processes.boot_id, system.process_start = lambda: "simulated", lambda pid: world.started.get(pid, 0)
    Reloader.was_upgraded = lambda _: False
    autostart.ensure_running = lambda _: None  # a host has its restart loop


def _watch_effects(world):
    clock, real_write, real_flock, real_append = world.clock, os.write, fcntl.flock, AppendLog.append

    def as_an_effect(call):
        def with_its_risk(*arguments, **named):
            clock.before_effect()
            return call(*arguments, **named)

        return with_its_risk

    def write(descriptor, data):
        clock.before_effect()
        clock.may_have_input = True
        world.note_write(data)
        can_be_torn = len(data) > 20 and clock.current and clock.current.crash
        if can_be_torn and clock.faults.strikes(Fault.TORN_WRITE):
            real_write(descriptor, data[: clock.random.randrange(1, len(data))])
            clock.die()
        return real_write(descriptor, data)

    def flock(descriptor, how):
        while not how & (fcntl.LOCK_NB | fcntl.LOCK_UN):
            try:
                return real_flock(descriptor, how | fcntl.LOCK_NB)
            except BlockingIOError:
                clock.sleep(0.01)
        return real_flock(descriptor, how)

    def append(log, lines):
        try:
            real_append(log, lines)
        finally:
            world.log_grows(log._folder.root, log._name)

    os.rename, os.replace, os.unlink = map(as_an_effect, (os.rename, os.replace, os.unlink))
    os.write, fcntl.flock, AppendLog.append = write, flock, append
    system.sync = lambda _: None  # no run cuts the power


def _close_at_a_processs_end(clock):
    """Locks and FIFOs, by which others tell whether it lives."""
    real_close = files.Descriptor.close

    def owned(descriptor):
        if descriptor and clock.current:
            descriptor.__class__, descriptor.owner = Owned, clock.current
            clock.current.descriptors.add(descriptor)
        return descriptor

    class Owned(files.Descriptor):
        def close(self):
            if self in self.owner.descriptors:
                self.owner.descriptors.remove(self)
                real_close(self)

    lock, listen, begin_listening = files.Folder.lock, Channel.listen, wake_up.Listener.__init__

    def listener(self, folder, name):
        begin_listening(self, folder, name)
        owned(self._file)

    open_bus = TrackedBusGuard._open_bus
    TrackedBusGuard._open_bus = lambda guard: owned(open_bus(guard))
    files.Folder.lock = lambda *arguments: owned(lock(*arguments))
    Channel.listen, wake_up.Listener.__init__ = lambda channel: owned(listen(channel)), listener
