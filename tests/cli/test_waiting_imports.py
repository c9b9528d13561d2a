"""A command that waits has imported all that it needs by then, so an upgrade in place cannot end it."""

import sys

import pytest

from tests.support.waiting import wait_until
from tests.work.plans.support import start, step, write_plan

# It leaves a file once it has paused for a while. Once the test leaves another, only the standard library is left.
UPGRADED_MEANWHILE = """
import os, sys, time, agent_mesh
waiting, upgraded = (os.path.expanduser(name) for name in ("~/waiting", "~/upgraded"))
sleep = time.sleep

def pause(seconds):
    if seconds >= 0.04:
        open(waiting, "w").close()
    sleep(seconds)

class Gone:
    def find_spec(name, *_):
        is_standard = name.partition(".")[0] in sys.stdlib_module_names or name.startswith("_sysconfigdata")
        if os.path.exists(upgraded) and not is_standard:
            raise SystemExit(f"{name} was imported too late")

time.sleep = pause
sys.meta_path.insert(0, Gone)
sys.exit(agent_mesh.main(sys.argv[1:]))
"""


def waiter(mesh, *words):
    return mesh.terminal(sys.executable, "-c", UPGRADED_MEANWHILE, *words)


def upgrade(mesh):
    """A new config and no dispatcher, so that the waiter reads the one and starts the other."""
    (mesh.home / "upgraded").touch()
    mesh.configure(schedules={"yearly": {"cron": "0 9 1 1 *", "to": "operator", "message": "Hello"}})
    if mesh.kill_dispatcher():
        wait_until(mesh.dispatcher_pid)


def upgrade_once_it_waits(mesh):
    wait_until((mesh.home / "waiting").exists)
    upgrade(mesh)


def open_request(mesh):
    [request] = wait_until(lambda: [sent for sent in mesh.json("log")["messages"] if sent["status"] == "delivered"])
    return request["id"]


@pytest.mark.parametrize("command", ["wait", "send"])
def test_a_wait_for_an_answer(mesh, command):
    if command == "wait":
        waiting = waiter(mesh, "wait", mesh.send("operator", "Which?", sender="cron")["id"])
    else:
        waiting = waiter(mesh, "send", "--wait", "--from=cron", "operator", "Which?")
    upgrade_once_it_waits(mesh)

    mesh.json("reply", open_request(mesh), "DONE: 這個")

    waiting.wait_for("DONE: 這個")


@pytest.mark.parametrize("command", ["task", "team"])
def test_a_wait_for_a_plan(mesh, command):
    if command == "task":
        agent = mesh.open("pi")
        start(mesh, step("a", "pi"))
    else:
        mesh.json("team", "start", "fix", "--workers=pi", "--plan", write_plan(mesh, step("a", None)))
        agent = mesh.standin("fix-worker-1")
    waiting = waiter(mesh, command, "status", "--wait")
    upgrade_once_it_waits(mesh)

    agent.run("mesh-reply", "--progress", request := open_request(mesh), "一半")
    waiting.wait_for("一半")
    agent.run("mesh-reply", request, "DONE: 好")

    waiting.wait_for("1 completed")
    waiting.finish()
    assert "too late" not in waiting.output


def test_a_followed_log(mesh):
    following = waiter(mesh, "log", "--follow", "--agent=CRON")
    upgrade_once_it_waits(mesh)

    mesh.send("operator", "新的", sender="cron")

    following.wait_for("新的")


def test_a_watched_hud(mesh):
    watching = waiter(mesh, "hud", "--watch")
    watching.wait_for("No agents")
    upgrade(mesh)

    mesh.send(mesh.open("pi"), "新的")

    watching.wait_for("新的")
