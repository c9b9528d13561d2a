"""Commands whose clock is ahead, so that a time limit passes when the test says, however slow the machine is."""

from tests.support.waiting import wait_until

TIME_LIMIT = 600  # seconds: longer than any test

_WITH_THE_CLOCK_AHEAD = """
import sys, time
real_time, ahead = time.time, float(sys.argv[1])
time.time = lambda: real_time() + ahead
import agent_mesh
sys.exit(agent_mesh.main(sys.argv[2:]))
"""


def run_later(mesh, *words, seconds=TIME_LIMIT):
    """Run a command with --json, as if so many seconds had passed."""
    result = mesh.execute("python", "-c", _WITH_THE_CLOCK_AHEAD, seconds, *words, "--json")
    assert result.code == 0, result
    return result.json


def dispatch_later(mesh, mode="once", seconds=TIME_LIMIT):
    """Take the dispatcher's place, and do what is due by then."""

    def had_the_lock():
        mesh.kill_dispatcher()
        return run_later(mesh, "dispatch", "--mode", mode, seconds=seconds)["ran"]

    wait_until(had_the_lock)
