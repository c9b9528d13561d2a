"""A plan whose dispatcher never lives past one change of state."""

import site
import sysconfig
import venv
from collections import Counter

from tests.support.waiting import LONG_PATIENCE
from tests.work.plans.support import outcomes, prompts, replan, step, write_plan

# Every change is an append, to the bus or to a plan's journal, and is synced before anything is done about it.
DYING = """\
import fcntl, os, signal, sys

def sync_and_die(file, sync=os.fsync):
    sync(file)
    if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_APPEND:
        with open({tally!r}, "a") as tally:
            tally.write(".")
        os.kill(os.getpid(), signal.SIGKILL)

if "dispatch" in sys.orig_argv:
    os.fsync = sync_and_die
"""


def python_whose_dispatchers_die(folder, tally):
    """The mesh starts its dispatcher, and its agents' commands, with the Python that it runs on."""
    venv.create(folder, symlinks=True)
    packages = folder / sysconfig.get_path("purelib", "venv", {"base": "."})
    (packages / "dying.py").write_text(DYING.format(tally=str(tally)))
    (packages / "dying.pth").write_text(f"import site, dying; site.addsitedir({site.getsitepackages()[0]!r})\n")
    return folder / "bin/python"


def test_a_diamond_completes_with_no_step_run_twice_though_its_dispatcher_is_killed_at_every_change(mesh):
    deaths = mesh.home / "deaths"
    python = python_whose_dispatchers_die(mesh.home / "venv", deaths)
    mesh.stage.on("Replan", reply=replan(step("right", "pi", ["top"], action="Do other.")))
    mesh.stage.on("Do right", reply="FAIL: no")
    mesh.stage.on("Do left", run="echo >> left", reply="DONE: ok")
    mesh.stage.on("Do ", reply="DONE: ok")
    steps = [
        step("top", "claude"),
        step("left", "codex", ["top"], check="echo >> checks; test $(wc -l < left) -ge 2"),
        step("right", "pi", ["top"]),
        step("end", "claude", ["left", "right"]),
    ]
    file = write_plan(mesh, *steps, planner="claude", retries=1)

    words = ("task", "run", file, "--wait", "--timeout", LONG_PATIENCE, "--json")
    plan = mesh.execute(python, "-m", "agent_mesh", *words).json

    done = "completed"
    assert outcomes(plan) == {"top": (done, 1), "left": (done, 2), "right": (done, 3), "end": (done, 1)}
    asked = Counter(prompt.split("] ")[1].split(" |")[0] for prompt in prompts(mesh, "Do "))
    assert asked == {"Do top.": 1, "Do left.": 2, "Do right.": 2, "Do other.": 1, "Do end.": 1}
    assert len(prompts(mesh, "Replan")) == 1
    assert (mesh.workspace / "checks").read_text() == "\n\n"
    changes = (mesh.state / f"tasks/{plan['id']}.jsonl").read_text().count("\n")
    assert len(deaths.read_text()) > changes > 20
