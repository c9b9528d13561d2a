"""The index, when other processes are in its way."""

import contextlib
import errno
import os
import sqlite3
import threading
import time

import pytest

from mesh_core.base import bus
from mesh_core.base.index import Index, Intake
from mesh_core.base.index_files import SharedFile
from mesh_core.base.workspace import BUS, Workspace
from tests.support.checks import arrives_once_and_alone, notice

TABLES = "CREATE TABLE seen (id TEXT, offset INTEGER)"


class Recorder(Intake):
    taken = 0

    def __init__(self, database):
        super().__init__(database)
        self.held = []

    def take(self, event, number, offset):
        Recorder.taken += 1
        self.held.append((event["id"], offset))

    def store(self):
        self.database.executemany("INSERT INTO seen VALUES (?, ?)", self.held)


@pytest.fixture
def workspace(tmp_path):
    Recorder.taken = 0
    return Workspace(str(tmp_path))


@pytest.fixture
def new_index(workspace):
    with contextlib.ExitStack() as stack:
        yield lambda fold="": stack.enter_context(contextlib.closing(Index(workspace, TABLES, Recorder, fold)))


def post(workspace, names):
    bus.append(workspace, *(bus.event("read", name) for name in names))


def seen(index):
    index.refresh()
    return "".join(name for (name,) in index.rows("SELECT id FROM seen"))


def shared(workspace):
    return contextlib.closing(sqlite3.connect(workspace.run.path("index.sqlite")))


@pytest.mark.parametrize("unended", [b"", b'{"half'])
def test_with_nothing_new_no_lock_is_taken(workspace, new_index, monkeypatch, unended):
    post(workspace, "a")
    new_index().refresh()
    with open(workspace.mesh.path(BUS), "ab") as file:
        file.write(unended)
    monkeypatch.setattr(SharedFile, "lock", lambda _: pytest.fail("locked"))
    assert seen(new_index()) == "a"


def test_a_stuck_holder_is_passed_with_a_copy_until_the_lock_is_free(workspace, new_index):
    index = new_index()
    post(workspace, "ab")
    index.refresh()
    with workspace.run.lock("index.lock"), shared(workspace) as holder:
        holder.execute("DELETE FROM seen")  # never committed
        post(workspace, "c")
        assert (seen(index), index.generation, Recorder.taken) == ("abc", 2, 3)
        post(workspace, "d")
        assert (seen(index), index.generation) == ("abcd", 2)
    assert (seen(index), index.generation) == ("abcd", 3)
    with shared(workspace) as database:
        assert database.execute("SELECT count(*) FROM seen").fetchone() == (4,)


@pytest.mark.parametrize("locking", ["NORMAL", "EXCLUSIVE"], ids=["writing blocked", "reading blocked"])
def test_a_busy_database_is_neither_waited_for_nor_taken_for_damaged(workspace, new_index, locking):
    post(workspace, "a")
    with contextlib.closing(new_index()) as first:
        first.refresh()
    post(workspace, "b")
    index, began = new_index(), time.monotonic()
    with shared(workspace) as holder:
        holder.executescript(f"PRAGMA locking_mode = {locking}; CREATE TABLE mark (a); BEGIN IMMEDIATE")
        assert (seen(index), seen(index), index.generation) == ("ab", "ab", 1)
    assert time.monotonic() - began < 10
    assert seen(index) == "ab" and index.rows("SELECT * FROM mark") == []


def test_a_holder_that_makes_progress_is_waited_for(workspace, new_index):
    started = threading.Event()

    class Slow(Recorder):
        def take(self, event, number, offset):
            started.set()
            time.sleep(0.01)
            super().take(event, number, offset)

    def hold():
        with contextlib.closing(Index(workspace, TABLES, Slow, "")) as index:
            index.refresh()

    post(workspace, "x" * 120)
    holder = threading.Thread(target=hold)
    holder.start()
    assert started.wait(30)
    assert seen(new_index()) == "x" * 120
    holder.join()
    assert Recorder.taken == 120


def test_a_workspace_that_cannot_be_written_can_be_read(workspace, new_index, monkeypatch):
    def refuse(_):
        raise OSError(errno.EROFS, "read-only")

    post(workspace, "ab")
    monkeypatch.setattr(SharedFile, "lock", refuse)
    assert seen(new_index()) == "ab"
    assert workspace.run.names() == []


def test_a_private_copy_notices_another_bus(workspace, new_index):
    index = new_index()
    post(workspace, "ab")
    with workspace.run.lock("index.lock"):
        assert seen(index) == "ab"
        workspace.mesh.remove(BUS)
        post(workspace, "c")
        assert (seen(index), index.generation) == ("c", 2)


@pytest.mark.parametrize("stuck", [False, True])
def test_a_change_comes_after_the_newest_line_and_is_stored_whole_or_not_at_all(workspace, new_index, stuck):
    def repeat_last(intake):
        (offset,) = intake.database.execute("SELECT max(offset) FROM seen").fetchone()
        intake.held.append((bus.parse(intake.line_at(offset))["id"].upper(), offset))

    def fail(intake):
        intake.database.execute("DELETE FROM seen")
        raise KeyError

    index = new_index()
    post(workspace, "ab")
    with workspace.run.lock("index.lock") if stuck else contextlib.nullcontext():
        index.change(repeat_last)
        with pytest.raises(KeyError):
            index.change(fail)
        assert seen(index) == "abB"


def test_another_fold_gets_an_index_of_its_own(workspace, new_index):
    post(workspace, "ab")
    old, new = new_index("old"), new_index("new")
    assert [seen(index) for index in (old, new, old, new)] == ["ab"] * 4
    assert (Recorder.taken, old.generation, new.generation) == (4, 1, 1)


def test_an_index_of_another_layout_goes_after_a_week_untouched(workspace, new_index):
    days_old = {"index.sqlite.1": 8, "index.sqlite.1-wal": 8, "index.sqlite.2": 8, "index.sqlite.2-wal": 6, "other": 8}
    for name, days in days_old.items():
        workspace.run.write(name, b"")
        os.utime(workspace.run.path(name), (time.time() - days * 86400,) * 2)
    new_index().refresh()
    assert days_old.keys() & workspace.run.names() == {"index.sqlite.2", "index.sqlite.2-wal", "other"}


def test_mail_and_commands_go_on_while_both_locks_are_kept(mesh):
    agent = mesh.open("claude")
    workspace = Workspace(str(mesh.workspace))
    with workspace.run.lock("index.lock"), workspace.mesh.lock(BUS):
        sent = notice(mesh, agent)
        arrives_once_and_alone(mesh, agent, sent)
        assert sent["id"] in mesh.run("log").out
    arrives_once_and_alone(mesh, agent, notice(mesh, agent, "afterwards"))
    assert sum(sent["id"] in prompt for prompt in agent.prompts) == 1
