"""Shows that the simulation can fail: `python -m tests.simulation.planted`.

Each fault is written into a copy of the source, and the simulation must find the promise that it breaks.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
MESSAGES_A_SEED = 300
MOST_MESSAGES = 15_000


@dataclass(frozen=True)
class Plant:
    name: str
    file: str  # under mesh_core/
    edits: dict[str, str]
    breaks: str


PLANTS = (
    Plant(
        "a half-drawn screen of a busy agent counts as `delivered`, as it did on a starved Codex",
        "delivery/pane/typist.py",
        {
            "if agent.box is None:": "if agent.box is None and agent.state is not State.BUSY:",
            "    if not is_in_the_conversation and not began_a_turn:": (
                "    if not is_in_the_conversation and not began_a_turn and not (\n"
                "        agent.state is State.BUSY and f'[mesh{message.id}' in ''.join(''.join(rows).split())\n"
                "    ):"
            ),
        },
        "Status is the truth",
    ),
    Plant(
        "keys are sent with no guard on the pane's mode and cursor",
        "delivery/pane/keys.py",
        {'"pane_in_mode", ': "", '"cursor_x", "cursor_y", "cursor_flag", ': ""},
        "Nothing goes where it does not belong",
    ),
    Plant(
        "a new bridge takes an order that the last one claimed for one that never went",
        "delivery/native/bridge.py",
        {"if order.op in (Op.INTERRUPT, Op.FRESH):": "if order.op is not Op.FIND:"},
        "Nothing goes twice",
    ),
    Plant(
        "an agent counts as dead while tmux does not answer",
        "fleet/snapshot.py",
        {"self.view is not None and self.view.server == server": "self.view is None or self.view.server == server"},
        '"Cannot see" is not "gone"',
    ),
    Plant(
        "a check that was cut off counts as passed",
        "work/plans/jobs.py",
        {"= job.problem()\n": "= job.problem() or ('' if 'output' in job.folder.names() else None)\n"},
        "Complete means that the work is there",
    ),
    Plant(
        "a remote reports a message as delivered once it has begun to hand it over",
        "link/reports.py",
        {
            "        return copy.status, copy.reason": (
                "        is_going = copy.status in QUEUED and copy.is_handed_over\n"
                "        return MessageStatus.DELIVERED if is_going else copy.status, copy.reason"
            )
        },
        "Status is the truth",
    ),
)


def planted_source(plant):
    source = (REPOSITORY / "mesh_core" / plant.file).read_text()
    for right, wrong in plant.edits.items():
        assert source.count(right) == 1, f"{plant.file} has changed: it no longer has {right!r} once"
        source = source.replace(right, wrong)
    return source


def catch(plant, workers=1):
    """The first seed that breaks a promise, and how; or None."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(REPOSITORY / "mesh_core", f"{copy}/mesh_core")
        Path(copy, "mesh_core", plant.file).write_text(planted_source(plant))
        options = [f"--messages={MOST_MESSAGES}", f"--each={MESSAGES_A_SEED}", f"--workers={workers}"]
        environment = {"PYTHONPATH": os.pathsep.join((copy, str(REPOSITORY))), "PYTHONHASHSEED": "0"}
        command = [sys.executable, "-P", "-m", "tests.simulation", *options]
        printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8").stdout
    found = re.search(r"^Seed (\d+) broke a promise\. (.*)", printed, re.MULTILINE)
    return found and (int(found[1]), found[2])


def main():
    print(f"| Planted fault | Broken promise | By which seed, of {MESSAGES_A_SEED} messages each |\n|---|---|---|")
    missed = 0
    for plant in PLANTS:
        seed, broken = catch(plant, os.cpu_count()) or ("**none**", "")
        missed += not broken.startswith(plant.breaks)
        print(f"| {plant.name} | {broken.partition(':')[0]} | {seed} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
