"""A few seconds of the simulation. Each run is a process of its own, which the simulation takes over."""

import subprocess
import sys

import pytest

from tests.simulation import planted


def simulate(*options):
    command = [sys.executable, "-m", "tests.simulation", "--workers=1", *options]
    done = subprocess.run(command, cwd=planted.REPOSITORY, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr
    return done.stdout


def test_no_promise_is_broken():
    report = simulate("--messages=900", "--each=300")

    for way in ("typed", "native", "link", "inbox"):
        assert f"| arrived, via {way} |" in report


def test_a_seed_replays_exactly_and_another_does_not():
    def digest(*options):
        return next(line for line in simulate("--each=60", *options).splitlines() if line.startswith("Digest"))

    assert digest("--seed=7", "--messages=60") == digest("--seed=7", "--replay") != digest("--seed=8", "--replay")


@pytest.mark.parametrize("plant", planted.PLANTS, ids=lambda plant: plant.file)
def test_each_fault_of_make_simulate_can_still_be_planted(plant):
    compile(planted.planted_source(plant), plant.file, "exec")


def test_a_planted_fault_is_caught():
    [plant] = (plant for plant in planted.PLANTS if plant.file == "link/reports.py")

    _, broken = planted.catch(plant)

    assert broken.startswith(plant.breaks)
