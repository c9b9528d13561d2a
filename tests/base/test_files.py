"""The state folder is damaged, tampered with, or out of room."""

import contextlib
import errno
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from mesh_core.base import system
from mesh_core.fleet import launch
from tests.support.checks import arrive_once_in_one_prompt, arrives_once_and_alone, inbox, notice, send_and_see_it_held
from tests.support.waiting import wait_until


@pytest.fixture
def queued(mesh):
    """A busy agent, one message that it has taken, and one that waits for it."""
    agent = mesh.open("claude")
    taken = notice(mesh, agent, "already taken")
    agent.set(busy=True)
    return agent, taken, send_and_see_it_held(mesh, agent, "busy")


def carries_on(mesh, agent, taken, waiting):
    agent.set(busy=False)
    arrives_once_and_alone(mesh, agent, waiting)
    assert mesh.show(taken)["status"] == "delivered"
    assert sum(taken["id"] in prompt for prompt in agent.prompts) == 1


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (b'{"v": 1, "event": "message", "id": "mtorn', "not one whole JSON object"),
        (b"\n", "blank"),
        (b'{"from": "x", "to": "claude", "task": "\xff\xfe"}\n', "not UTF-8"),
        (b'{"v": 99, "event": "message", "id": "mfuture"}\n', "version 99"),
    ],
    ids=["torn", "blank", "not UTF-8", "unknown version"],
)
def test_a_bad_bus_line_is_skipped_counted_and_reported(mesh, queued, line, why):
    with mesh.bus.open("ab") as bus:
        bus.write(line)
    carries_on(mesh, *queued)
    number = mesh.bus.read_bytes().split(b"\n").index(line.rstrip(b"\n")) + 1
    report = wait_until(lambda: why in (mail := inbox(mesh)) and mail)
    assert f"line {number}" in report.lower()
    assert mesh.json("log")["skipped"] == 1


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("damage", ["deleted", "corrupt"])
def test_a_lost_index_is_rebuilt_from_the_bus(mesh, queued, damage, restart):
    files = list(mesh.state.glob("run/index.sqlite*"))
    assert files
    for path in files:
        if damage == "deleted":
            path.unlink(missing_ok=True)
        else:
            with path.open("r+b") as file:
                file.write(b"rubbish " * (path.stat().st_size // 8))
    if restart:
        mesh.kill_dispatcher()
    carries_on(mesh, *queued)


def test_a_deleted_run_folder_loses_nothing_and_leaves_one_dispatcher(mesh, queued):
    (mesh.state / "run").rename(mesh.machine.root / "gone")
    shutil.rmtree(mesh.machine.root / "gone")
    meanwhile = notice(mesh, queued[0], "sent meanwhile")
    agent, taken, waiting = queued
    agent.set(busy=False)
    arrive_once_in_one_prompt(mesh, agent, waiting, meanwhile)
    assert sum(taken["id"] in prompt for prompt in agent.prompts) == 1

    def dispatchers():
        commands = mesh.execute("ps", "-Aww", "-o", "args=").out.split("\n")
        return [c for c in commands if "dispatch" in c and str(mesh.workspace) in c and "until " not in c]

    wait_until(lambda: len(dispatchers()) == 1)


@pytest.mark.parametrize("name", ["memory", "memory/handoff", "memory/mesh", "memory/mesh/bus_queue.jsonl"])
def test_a_link_planted_in_memory_is_refused_and_not_followed(mesh, name):
    outside = mesh.home / "private"
    outside.mkdir()
    (outside / "secret").write_text("mine")
    link = mesh.workspace / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(outside / "secret" if link.suffix else outside)
    refused = mesh.run("send", "--from", "script", "--to", "operator", "--summary", "hello")
    assert refused.code == 1
    assert "symbolic link" in refused.err
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "mine"}
    link.unlink()
    agent = mesh.open("claude")
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


@pytest.mark.parametrize("name", ["agents.json", "run/index.sqlite", "run/dispatcher.log", "run/wake"])
def test_a_link_in_place_of_a_disposable_file_is_never_written_through(mesh, queued, name):
    secret = mesh.home / "secret"
    secret.write_text("mine")
    (mesh.state / "planted").symlink_to(secret)
    (mesh.state / "planted").replace(mesh.state / name)
    mesh.kill_dispatcher()
    carries_on(mesh, *queued)
    assert secret.read_text() == "mine"


def test_a_bus_that_git_tracks_gives_no_orders(mesh):
    mesh.state.mkdir(parents=True)
    mesh.bus.write_text('{"from": "stranger", "to": "claude-main", "task": "planted order"}\n')
    mesh.git("add", "-f", "memory")
    mesh.git("commit", "-m", "Plant a bus")
    for words in (["open", "claude"], ["send", "--from", "operator", "--to", "claude", "--summary", "hi"]):
        refused = mesh.run(*words)
        assert refused.code == 1
        assert "git rm" in refused.err
    mesh.git("rm", "-rfq", "memory/mesh")
    agent = mesh.open("claude")
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    assert all("planted" not in "".join(standin.typed) for standin in mesh.stage.all())


def test_the_advice_for_a_bus_of_ones_own_that_was_added_to_git_works(mesh):
    first = mesh.send("operator", "first", sender="script")
    mesh.git("add", "-f", "memory/mesh/bus_queue.jsonl")
    with mesh.bus.open("a") as bus:  # git guards what is staged and has changed since
        bus.write('{"from": "script", "to": "operator", "task": "second"}\n')

    advice = mesh.run("open", "claude").err.partition("If it is yours: ")[2].partition(". If")[0]

    assert mesh.execute(*advice.split()).code == 0
    assert mesh.open("claude") and mesh.show(first)["summary"] == "first"


@pytest.fixture
def small_disk(mesh):
    """`memory/` on a file system of its own, and a way to fill that."""
    folder = mesh.workspace / "memory"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small tmpfs")

    def fill():
        with (folder / "ballast").open("wb", buffering=0) as file, pytest.raises(OSError) as full:
            while True:
                file.write(bytes(4096))
        assert full.value.errno == errno.ENOSPC
        return folder / "ballast"

    yield fill
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_refuses_new_mail_and_keeps_what_was_queued(mesh, small_disk, queued):
    agent = queued[0]
    ballast = small_disk()
    refused = mesh.run("send", "--from", "operator", "--to", agent.id, "--summary", "no room for this")
    assert refused.code == 1
    assert os.strerror(errno.ENOSPC) in refused.err
    agent.set(busy=False)
    log = mesh.state / "run/dispatcher.log"
    wait_until(lambda: log.exists() or len(agent.prompts) == 2, "the dispatcher to meet the full disk")
    ballast.unlink()
    carries_on(mesh, *queued)
    assert "no room" not in "".join(agent.typed)


def test_an_unforeseen_fault_in_the_dispatcher_is_told_to_the_operator_once(mesh):
    broken = "from mesh_core.work import schedules; schedules.fire_due = lambda *_: 1 / 0; from agent_mesh import main"

    for _ in range(3):
        assert mesh.execute("python", "-c", f"{broken}; exit(main(['dispatch', '--once']))").code == 1

    [notice] = mesh.json("inbox")["messages"]
    assert "ZeroDivisionError" in notice["summary"] and "dispatcher.log" in notice["summary"]


def test_the_index_of_a_release_that_may_still_run_is_left_to_it(mesh):
    sent = mesh.send("operator", "kept", "--no-reply", sender="cron")
    wait_until(lambda: not mesh.dispatcher_pid())
    with contextlib.closing(sqlite3.connect(mesh.state / "run/index.sqlite")) as theirs:
        theirs.execute("PRAGMA user_version = 7")

    assert mesh.show(sent)["summary"] == "kept"
    with contextlib.closing(sqlite3.connect(mesh.state / "run/index.sqlite")) as theirs:
        assert theirs.execute("PRAGMA user_version").fetchone() == (7,)


def test_the_files_that_a_launch_needs_wait_for_no_disk_and_are_mended_after_a_crash(mail_with, monkeypatch):
    fleet, synced = mail_with().fleet, []
    monkeypatch.setattr(system, "sync", synced.append)
    folders = launch.placeholders(fleet)
    files = [path for name in ("bin", "hooks") for path in Path(folders[name]).rglob("[!.]*") if path.is_file()]
    whole = {path: path.read_bytes() for path in files}

    for path in files:
        path.write_bytes(b"")
    launch.placeholders(fleet)

    assert synced == [] and len(files) > 10
    assert {path: path.read_bytes() for path in files} == whole
