"""No command hangs past its --timeout, and one that gives up says what it has stored."""

import contextlib
import json
import signal
import subprocess
import sys
import time

import pytest

from mesh_core.base.workspace import digest
from mesh_core.cli.time_limit import GRACE_SECONDS
from tests.support.machine import kill
from tests.support.waiting import PATIENCE, wait_until
from tests.work.plans.support import start, step, write_plan

GAVE_UP = "after its time limit"
HOLD_A_LOCK = """
import fcntl, os, signal, sys
fcntl.flock(os.open(sys.argv[1], os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)
print("held", flush=True)
os.kill(os.getpid(), signal.SIGSTOP)
"""
WAIT_INSIDE_SQLITE = """
import sqlite3, sys, agent_mesh
from mesh_core.api import messages
holder = sqlite3.connect("busy.sqlite")
holder.execute("BEGIN EXCLUSIVE")
messages.get = lambda *_: sqlite3.connect("busy.sqlite", timeout=600).execute("BEGIN EXCLUSIVE")
sys.exit(agent_mesh.main(["wait", "--json", "--timeout", "0", "m123456"]))
"""
# The time runs out when git has stopped, however long a busy machine takes to get that far.
TIME_IS_UP_ONCE_GIT_STOPS = """
import os, sys, agent_mesh
from mesh_core.cli import time_limit

def keep_time_from_then(limit, keep_time=time_limit.TimeLimit._keep_time):
    while not os.path.exists(os.path.expanduser("~/git.pid")) and not limit._lifted.wait(0.02):
        pass
    keep_time(limit)

time_limit.TimeLimit._keep_time, time_limit.GRACE_SECONDS = keep_time_from_then, 0.5
sys.exit(agent_mesh.main())
"""


@contextlib.contextmanager
def stopped(pid):
    kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        kill(pid, signal.SIGCONT)


def suspended_holder(mesh, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    holder = mesh.spawn(sys.executable, "-c", HOLD_A_LOCK, str(path))
    assert holder.stdout.readline() == "held\n"
    return holder


def team_lock(mesh):
    return mesh.home / f".local/state/agent-mesh/{digest(str(mesh.workspace))[:10]}/teams/fix.lock"


def git_that_stops(mesh, when="true"):
    """Returns the file in which it leaves its pid."""
    pid_file = mesh.home / "git.pid"
    real = mesh.execute("sh", "-c", "command -v git").out.strip()
    (mesh.bin / "git").write_text(f'#!/bin/sh\n{when} || exec {real} "$@"\necho $$ >{pid_file}\nkill -STOP $$\n')
    (mesh.bin / "git").chmod(0o755)
    return pid_file


def held_up_by_git(mesh, *words, code):
    done = mesh.execute("python", "-c", TIME_IS_UP_ONCE_GIT_STOPS, *words, "--timeout=0", "--json")
    assert done.code == code and "Traceback" not in done.err, done
    return done.json


@pytest.mark.parametrize(
    ("words", "undone"),
    [
        ("send --wait --from=cron --body-file=- --to=operator --summary=hello", "nothing was sent"),
        ("task run - --wait", "no plan was started"),
        ("team start fix --workers=pi --plan=- --wait", "no team was started"),
    ],
)
def test_a_stdin_that_never_ends_stores_nothing(mesh, words, undone):
    argv = ["agent-mesh", *words.split(), "--timeout=0"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen(argv, cwd=mesh.workspace, env=mesh.env, text=True, **pipes) as command:
        assert command.wait(PATIENCE) == 1
        assert f"{GAVE_UP} of 0 s, and gave up; {undone}." in command.stderr.read()
    assert not (mesh.workspace / "memory").exists()


@pytest.mark.parametrize(("flags", "code"), [(["--wait"], 3), ([], 4)])
def test_a_message_that_was_stored_is_named_and_kept_and_the_slow_git_is_ended(mesh, flags, code):
    pid_file = git_that_stops(mesh, when=f"grep -qs hello {mesh.bus}")

    sent = held_up_by_git(mesh, "send", "--from=cron", "--to=operator", "--summary=hello", *flags, code=code)

    assert GAVE_UP in sent["error"] and f"mesh-wait {sent['id']}" in sent["error"]
    assert mesh.show(sent)["summary"] == "hello"
    assert mesh.execute("ps", "-p", pid_file.read_text().strip()).code


def test_a_plan_that_was_stored_is_named_and_kept(mesh):
    git_that_stops(mesh, when=f"test -d {mesh.state}/tasks")

    run = held_up_by_git(mesh, "task", "run", write_plan(mesh, step("a", "anyone")), "--wait", code=3)

    assert f"Plan {run['id']} is kept" in run["error"]
    assert [plan["id"] for plan in mesh.json("task", "list")["plans"]] == [run["id"]]


def test_a_stopped_tmux_server_ends_a_wait_for_a_team_before_its_own_limit(mesh):
    mesh.json("team", "start", "fix", "--workers=pi", "--plan", write_plan(mesh, step("a", None)))

    with stopped(int(mesh.tmux("display-message", "-p", "#{pid}"))):
        assert GAVE_UP in mesh.json("team", "status", "--wait", "--timeout=0", code=3)["error"]


def test_with_a_stopped_dispatcher_a_send_and_a_wait_end_by_themselves(mesh):
    codex = mesh.open("codex")

    with stopped(wait_until(mesh.dispatcher_pid)):
        sent = mesh.send(codex, "later", "--wait", "--timeout=2", code=4)
        assert mesh.json("wait", sent["id"], "--timeout=2", code=4)["status"] == "pending"

    codex.wait_for_prompt("later")


def test_a_plans_lock_in_a_suspended_process_holds_no_command_for_ever(mesh):
    plan = start(mesh, step("a", "anyone"))
    suspended_holder(mesh, mesh.state / f"tasks/{plan}.jsonl")

    assert "may not have been resumed" in mesh.json("task", "resume", plan, "--timeout=0", code=1)["error"]
    mesh.json("task", "status", plan, "--wait", "--timeout=0", code=3)


def test_a_call_that_no_signal_interrupts_is_ended_too(mesh):
    done = mesh.execute("python", "-c", WAIT_INSIDE_SQLITE)

    assert done.code == 3 and GAVE_UP in done.json["error"]


def test_a_team_that_is_slow_to_start_is_not_rolled_back_for_the_timeout(mesh):
    holder, plan = suspended_holder(mesh, team_lock(mesh)), write_plan(mesh, step("a", None))
    words = ("start", "fix", "--workers=pi", "--plan", plan, "--wait", "--timeout=0", "--json")
    starting, began = mesh.spawn("mesh-team", *words), time.monotonic()

    wait_until(lambda: starting.poll() is not None or time.monotonic() - began > 2 * GRACE_SECONDS)
    holder.kill()

    assert json.loads(starting.communicate()[0])["standing"] == "running"
    assert starting.returncode == 3


def test_the_wait_for_a_teams_lock_is_bounded(mesh):
    suspended_holder(mesh, team_lock(mesh))
    impatient = "import sys, agent_mesh, mesh_core.api.team_lock as t; t._LOCK_SECONDS = 1; sys.exit(agent_mesh.main())"

    done = mesh.execute("python", "-c", impatient, "team", "start", "fix", "--workers=pi")

    assert done.code == 1 and "another command has been changing team fix for 1 s; nothing was done" in done.err


TIME_RUNS_OUT_AS_IT_PRINTS = """
import os, signal, sys, threading
from mesh_core.cli.context import Context
from mesh_core.cli.main import reporting_errors

class Output:
    buffer = property(lambda self: self)
    def flush(self): pass
    def write(self, data):
        os.write(1, data)
        signal.pthread_kill(threading.get_ident(), signal.SIGALRM)

context, sys.stdout = Context({}, tuple, ()), Output()
context.json = True
context.limit_time(600, waits=False)
sys.exit(reporting_errors(context, lambda: context.emit({"id": "the result"})))
"""


def test_a_result_that_is_printed_just_as_the_time_runs_out_is_the_only_document(mesh):
    done = mesh.execute("python", "-c", TIME_RUNS_OUT_AS_IT_PRINTS)

    assert (done.code, done.out) == (0, '{"id": "the result"}\n'), done
