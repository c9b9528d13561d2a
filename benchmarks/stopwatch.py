"""Run a command and print its exit status, seconds and peak bytes: `python -IS stopwatch.py COMMAND...`.

A child's peak memory starts from its parent's, so the parent has to be a small process like this one.
"""

import os
import sys
import time

if __name__ == "__main__":
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
    print(os.waitstatus_to_exitcode(status), time.monotonic() - started, usage.ru_maxrss * 1024)
