"""A plan's checks, in the place of the detached jobs that run them."""

import os

from mesh_core.base import bus
from mesh_core.base.files import Folder
from mesh_core.base.jobs import job, runner
from mesh_core.base.workspace import Workspace
from tests.simulation.faults import Fault
from tests.simulation.network import End


class Checks:
    def __init__(self, world):
        self._world, self._clock = world, world.clock
        job.start_detached = self._start

    def _start(self, argv, environment, keep):
        self._clock.before_effect()
        files, lock = Folder(argv[-1]), End(self._clock, os.dup(keep[0]))
        spec = files.read_json(runner.JOB)
        self._world.promises.plans.command_is_run(spec["argv"][-1])
        self._clock.after(self._clock.between(0.05, 2), self._end, files, spec, lock)

    def _end(self, files, spec, lock):
        fails = self._clock.faults.strikes(Fault.FAILED_CHECK)
        is_cut_off = fails and self._clock.random.random() < 0.3
        if not fails:
            self._world.promises.plans.check_passes(spec["argv"][-1])
        files.write(runner.OUTPUT, b"")
        if not is_cut_off:
            files.write_json(runner.RESULT, {"problem": "it exited with status 1" if fails else ""})
        lock.close()
        bus.wake(Workspace(spec["workspace"]))
