"""Both real ends of a link, with a simulated connection in the place of ssh."""

import contextlib
import os
import select
from types import SimpleNamespace

from mesh_core.base.errors import MeshError
from mesh_core.dispatch.links import Links
from mesh_core.fleet.grant import EVERYONE, Grant
from mesh_core.link import dialler, dialling, far_end
from mesh_core.link.session import Side
from mesh_core.mail.store import MessageStore
from tests.simulation.faults import Fault


class End:
    """Of a pipe."""

    def __init__(self, clock, number):
        self._clock, self._number = clock, number

    def fileno(self):
        return self._number

    def close(self):
        if self._number is not None:
            os.close(self._number)
        self._number, self._clock.may_have_input = None, True


class Network:
    def __init__(self, clock, near, far):
        self._clock, self._near, self._far = clock, near, far
        Links._start = lambda _, name, snapshot: self._start_dialler(name)
        dialling._running = self._connection

    def _pipe(self):
        return [End(self._clock, number) for number in os.pipe()]

    def _start(self, name, main, host, *ends):
        def run():
            store = MessageStore(host.workspace)
            with contextlib.closing(store.index):
                try:
                    main(Side(store, lambda: host.fleet, lambda: None, (), ()))
                except MeshError as error:
                    self._clock.note(f"{name} says: {error}")

        process = self._clock.start(name, run, host.environment, Fault.LINK_CRASH, delay=0.05)
        process.descriptors.update(ends)
        return process

    def _start_dialler(self, name):
        reading, writing = self._pipe()
        self._clock.current.descriptors.add(writing)
        near = self._near
        process = self._start("the dialler", lambda side: dialler.run(near.fleet, name, side, reading.fileno()), near)
        process.descriptors.add(reading)
        return SimpleNamespace(stdin=writing, poll=lambda: 0 if process.has_ended else None)

    @contextlib.contextmanager
    def _connection(self, *_):
        (from_near, near_writes), (near_reads, to_near) = self._pipe(), self._pipe()
        (from_far, far_writes), (far_reads, to_far) = self._pipe(), self._pipe()
        grant = Grant((EVERYONE,), allows_commands=True, has_shell=True)

        def serve(side):
            far_end.serve(side, self._near.name, grant, far_reads.fileno(), far_writes.fileno())

        self._start("the far end", serve, self._far, far_reads, far_writes)
        routes = {from_near.fileno(): to_far.fileno(), from_far.fileno(): to_near.fileno()}
        carrier = self._clock.start("the connection", lambda: self._carry(routes), {})
        carrier.descriptors.update((from_near, to_far, from_far, to_near))
        try:
            yield SimpleNamespace(stdin=near_writes, stdout=near_reads, poll=lambda: 255, wait=lambda _: 255)
        finally:
            near_writes.close()
            near_reads.close()

    def _carry(self, routes):
        """A cut loses what was on its way, or only the end of that."""
        clock = self._clock
        while True:
            for source in select.select(list(routes), [], [])[0]:
                if not (data := os.read(source, 1 << 16)):
                    return
                is_cut = clock.faults.strikes(Fault.CUT_LINK)
                if clock.faults.strikes(Fault.FROZEN_LINK):
                    clock.sleep(clock.between(0.1, 12))
                with contextlib.suppress(BrokenPipeError):
                    os.write(routes[source], data[: clock.random.randrange(len(data))] if is_cut else data)
                if is_cut:
                    clock.note("the link is cut")
                    return
