"""The append log, and the bus on top of it."""

import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mesh_core.base import append_log, bus, json_limits, polling
from mesh_core.base.append_log import AppendLog
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.workspace import BUS, Workspace
from mesh_core.work.plans import journal


@pytest.fixture
def log(tmp_path):
    with AppendLog(Folder(str(tmp_path)), "log", append_log.WRITE | append_log.CREATE, longest_line=5000) as opened:
        yield opened


@pytest.fixture
def workspace(tmp_path):
    return Workspace(str(tmp_path))


def test_a_line_caught_half_written_is_read_whole_later(log, tmp_path):
    (tmp_path / "log").write_bytes(b"one\ntw")
    assert list(log.lines()) == [(b"one\n", 4)]
    (tmp_path / "log").write_bytes(b"one\ntwo\n")
    assert list(log.lines(4)) == [(b"two\n", 8)]


@pytest.mark.parametrize("before", [b"", b"one\n", b"x" * 50_000 + b"\n"], ids=["nothing", "a line", "a long line"])
@pytest.mark.parametrize("length", [0, 3, 4094, 4095, 4096, 50_000])
@pytest.mark.parametrize("torn", [0, 2, 50_000])
def test_the_last_line_is_the_last_that_has_ended(log, tmp_path, before, length, torn):
    (tmp_path / "log").write_bytes(b"t" * torn)
    assert log.last_line() == b""

    (tmp_path / "log").write_bytes(before + b"l" * length + b"\n" + b"t" * torn)
    assert log.last_line() == b"l" * length + b"\n"


def test_a_line_is_not_lost_to_a_write_that_is_torn_just_before_it(log, tmp_path, monkeypatch):
    def write_after_a_torn_one(file, data):
        monkeypatch.undo()
        os.write(file, b"torn")
        return os.write(file, data)

    monkeypatch.setattr(os, "write", write_after_a_torn_one)
    log.append(b"one\ntwo\n")

    assert (tmp_path / "log").read_bytes() == b"tornone\ntwo\none\ntwo\n"


@pytest.mark.parametrize("locked", [True, False])
def test_a_torn_end_spoils_only_its_own_line(log, tmp_path, locked):
    (tmp_path / "log").write_bytes(b"torn")
    assert not locked or log.lock(0)
    log.append(b"whole\n")
    log.append(b"")
    assert (tmp_path / "log").read_bytes() == b"torn\nwhole\n"


@pytest.mark.parametrize("length", [4095, 4096, 4999, 5000, 10_000, 12_345])
def test_of_an_overlong_line_only_the_start_is_read(log, length):
    long = b"x" * length + b"\n"
    log.append(long + b"next\n")
    lines = log.lines()
    assert next(lines) == (long[:5000], len(long))
    assert log.line_at(0) == long[:5000]
    assert list(lines) == [(b"next\n", len(long) + 5)]


@pytest.mark.parametrize("replacement", [b"", b"one\n", b"one\nTWO\nthree\n"])
def test_the_checksum_tells_a_file_that_grew_from_one_put_in_its_place(log, tmp_path, replacement):
    log.append(b"one\ntwo\n")
    noted = log.checksum(8)
    log.append(b"three\n")
    assert log.checksum(8) == noted
    (tmp_path / "log").write_bytes(replacement)
    assert log.checksum(8) != noted


def test_a_writer_that_keeps_the_bus_locked_is_waited_for_briefly_and_once(workspace, monkeypatch):
    waits, watch = [], polling.watch
    monkeypatch.setattr(polling, "watch", lambda seconds: waits.append(seconds) or watch(seconds))
    with bus.open_log(workspace, append_log.WRITE | append_log.CREATE) as holder:
        assert holder.lock(0)
        for name in "abc":
            bus.append(workspace, bus.event("read", name))
        assert [bus.parse(line)["id"] for line, _ in holder.lines()] == ["a", "b", "c"]
    assert sum(waits) == 0.05


def test_a_command_gives_up_on_a_plan_that_stays_locked(workspace, monkeypatch):
    monkeypatch.setattr(journal, "_LOCK_SECONDS", 0.05)
    with AppendLog(workspace.mesh / "tasks", "p000000.jsonl", append_log.WRITE | append_log.CREATE) as holder:
        assert holder.lock(0)
        waiter = journal.Journal(workspace, "p000000")
        with pytest.raises(MeshError, match="nothing was changed"), waiter.locked():
            pass
        with pytest.raises(BlockingIOError), waiter.locked(wait=False):
            pass


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        (lambda: {"context": "x" * bus.LONGEST_LINE}, "longer than 16 MiB"),
        (lambda: {"context": [0] * bus.MOST_VALUES}, "500,000 JSON values"),
        (lambda: {"context": nested(600)}, "nested too deeply"),
        (lambda: {"context": nested(20_000)}, "nested too deeply"),
        (lambda: {"v": 2}, "format version"),
    ],
)
def test_the_bus_takes_no_event_that_its_reader_would_skip(workspace, fields, why):
    bus.append(workspace)
    with pytest.raises(MeshError, match=why):
        bus.append(workspace, bus.event("read", "m1"), bus.event("message", "m2", **fields()))
    assert workspace.mesh.read(BUS) == b""


@pytest.mark.parametrize(
    ("start", "unit", "times", "why"),
    [(b'{"a": [', b"[],", 5_000_000, "500,000 JSON values"), (b'{"a": ', b"[", 200_000, "nested too deeply")],
)
def test_a_line_that_is_costly_to_parse_is_refused_quickly(start, unit, times, why):
    line, began = start + unit * times + b"0]}\n", time.process_time()
    with pytest.raises(ValueError, match=why):
        bus.parse(line)
    assert time.process_time() - began < 0.5


def test_commas_and_brackets_in_a_string_are_not_values():
    text = '\\",[{' * bus.MOST_VALUES
    assert bus.parse(json.dumps({"task": text}).encode() + b"\n") == {"task": text}


TEXTS = st.text('"\\[]{},: é', max_size=6)
VALUES = st.recursive(st.none() | st.integers() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner))


def count_and_depth(value):
    if not isinstance(value, list | dict):
        return 1, 0
    inner = [count_and_depth(item) for item in (value.values() if isinstance(value, dict) else value)]
    return 1 + sum(count for count, _ in inner), 1 + max((depth for _, depth in inner), default=0)


@given(VALUES, st.integers(1, 9), st.sampled_from([None, 1]))
def test_the_limits_are_exact_wherever_the_text_is_cut(value, piece_bytes, indent):
    text = json.dumps(value, indent=indent, ensure_ascii=False).replace("[]", "[ ]").encode()
    count, depth = count_and_depth(json.loads(text))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_limits, "_PIECE_BYTES", piece_bytes)
        assert [json_limits.has_more_values_than(text, most) for most in (count - 1, count)] == [True, False]
        assert [json_limits.nests_deeper_than(text, most) for most in (depth - 1, depth)] == [True, False]
