"""Running seeds, each in a forked process, so that none leaves anything behind for the next."""

import multiprocessing
import os
import resource
import shutil
import tempfile
from functools import partial

from tests.simulation.world import World

_IN_MEMORY = "/dev/shm"


def run_seed(seed, messages, trace=None):
    """It takes over this process."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1024), most))
    folder = os.path.realpath(tempfile.mkdtemp(prefix="sim", dir=_IN_MEMORY if os.path.isdir(_IN_MEMORY) else None))
    try:
        return World(seed, folder, trace).run(messages)
    finally:
        shutil.rmtree(folder)


def run_seeds(seeds, messages, workers):
    with multiprocessing.get_context("fork").Pool(workers, maxtasksperchild=1) as pool:
        yield from pool.imap(partial(run_seed, messages=messages), seeds)
