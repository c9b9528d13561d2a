"""Commands whose clock is ahead, so that a time limit passes when the test says, however slow the machine is."""

from tests.support.waiting import wait_until

TIME_LIMIT = 600  # seconds: longer than any test

_WITH_THE_CLOCK_AHEAD = f"""
import sys, time
real_time = time.time
time.time = lambda: real_time() + {TIME_LIMIT}
import agent_mesh
sys.exit(agent_mesh.main(sys.argv[1:]))
"""


def run_later(mesh, *words):
    """Run a command with --json, as if TIME_LIMIT had passed."""
    result = mesh.execute("python", "-c", _WITH_THE_CLOCK_AHEAD, *words, "--json")
    assert result.code == 0, result
    return result.json


def dispatch_later(mesh):
    """Take the dispatcher's place, and do what is due by then."""

    def had_the_lock():
        mesh.kill_dispatcher()
        return run_later(mesh, "dispatch", "--once")["ran"]

    wait_until(had_the_lock)
