"""The store for JSON state, beside other releases, damage and other writers."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import ClassVar

import pytest

from mesh_core.base import json_store
from mesh_core.base.files import Folder
from mesh_core.base.json_store import Damaged, Document, NewerVersion, Rows


@dataclass(frozen=True)
class Row:
    KEY: ClassVar[str] = "id"

    id: str
    size: float = 0.0


@dataclass(frozen=True)
class Age:
    state: str
    since: float


@dataclass(frozen=True)
class Whole:
    first: Row
    rows: tuple[Row, ...] = ()
    named: dict[str, Row] = field(default_factory=dict)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.json"


def rows(path, **options):
    return Rows(Row, Folder(str(path.parent)), path.name, **options)


def adding(name):
    return lambda known: known | {name: Row(name)}


def stored(path):
    return json.loads(path.read_text())


def set_aside(path):
    return list(path.parent.glob(f"{path.name}.damaged-*"))


def test_unknown_keys_survive_a_change_at_every_depth(path):
    a, b = {"id": "a", "size": 1.0, "new": [1]}, {"id": "b", "size": 2.0, "new": {"x": 2}}
    path.write_text(json.dumps({"version": 1, "top": 0, "first": a, "rows": [a, b], "named": {"a": a, "b": b}}))

    def change(whole):
        return Whole(replace(whole.first, size=5.0), (Row("c"), whole.rows[1]), {"b": whole.named["b"]})

    Document(Whole, Folder(str(path.parent)), path.name).update(change)

    expected = {"first": a | {"size": 5.0}, "rows": [{"id": "c", "size": 0.0}, b], "named": {"b": b}}
    assert stored(path) == {"version": 1, "top": 0} | expected


def test_a_bad_row_is_passed_over_and_kept(path):
    bad = [{"id": "b", "size": "big"}, {"id": "c", "size": 10**400}, {"id": ["d"]}, 7, None]
    path.write_text(json.dumps([*bad, {"id": "a", "new": 1}, {"id": "gone"}]))
    assert list(rows(path).read()) == ["a", "gone"]

    rows(path).update(lambda known: {"a": replace(known["a"], size=2.0)})

    assert stored(path) == [{"id": "a", "new": 1, "size": 2.0}, *bad]
    assert not set_aside(path)


def test_a_record_is_set_aside_before_a_bad_row_is_replaced(path):
    path.write_text(before := '[{"id": "a", "size": "big"}]')

    rows(path).update(adding("a"))

    assert rows(path).read() == {"a": Row("a")}
    assert [old.read_text() for old in set_aside(path)] == [before]


def test_rows_that_are_lists_keep_their_later_items(path):
    path.write_text('{"a": ["idle", 1, "new"], "b": "bad"}')

    Rows(Age, Folder(str(path.parent)), path.name, as_lists=True).write({"a": Age("busy", 2.0)})

    assert stored(path) == {"a": ["busy", 2.0, "new"], "b": "bad"}


def test_a_cache_of_a_newer_version_is_read_as_far_as_it_is_understood_and_left_alone(path):
    path.write_text(before := '{"version": 2, "rows": [{"id": "a"}, {"id": 2}]}')
    cache = rows(path, under="rows", is_cache=True)

    cache.update(adding("b"))

    assert (cache.read(), path.read_text()) == ({"a": Row("a")}, before)


@pytest.mark.parametrize("under", ["rows", ""])
def test_a_record_of_a_newer_version_asks_for_an_upgrade_and_is_left_alone(path, under):
    path.write_text(before := '{"version": 2, "other": {}}')
    record = rows(path, under=under, subject="the list")

    for use in (record.read, lambda: record.write({"a": Row("a")})):
        with pytest.raises(NewerVersion, match=r"the list is stored in format version 2,.*Upgrade"):
            use()
    assert (path.read_text(), set_aside(path)) == (before, [])


def holding(text):
    return lambda path: path.write_text('{"version": 1, "rows": ' + text + "}")


def sparse(path):
    with path.open("wb") as file:
        file.truncate(1 << 36)


DAMAGE = {
    "torn": holding("[{"),
    "of the wrong shape": holding("{}"),
    "without a version": lambda path: path.write_text('{"rows": []}'),
    "not UTF-8": lambda path: path.write_bytes(b'{"\xff\xfe'),
    "too deep to parse": holding("[" * 15_000 + "]" * 15_000),
    "too deep to write": holding("[" * 900 + "]" * 900),
    "of a million tables": holding("[" + "{}," * 1_000_000 + "{}]"),
    "of a million numbers": holding("[" + "0," * 1_000_000 + "0]"),
    "of 64 GiB": sparse,
    "a FIFO": os.mkfifo,
    "a link": lambda path: path.symlink_to("elsewhere"),
    "a folder": os.mkdir,
}


@pytest.mark.parametrize("is_cache", [True, False])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_reads_as_empty_at_once_and_only_a_cache_is_erased(path, damage, is_cache):
    DAMAGE[damage](path)
    inode, began = path.lstat().st_ino, time.process_time()
    file = rows(path, under="rows", is_cache=is_cache, in_workspace=True)

    assert file.read() == {}
    assert time.process_time() - began < 1
    with pytest.raises(Damaged, match=r"state\.json is damaged"):
        file.read(strict=True)
    assert path.lstat().st_ino == inode
    file.update(adding("a"))

    assert stored(path) == {"version": 1, "rows": [{"id": "a", "size": 0.0}]}
    is_kept = not is_cache or damage == "a folder"
    assert [old.lstat().st_ino for old in set_aside(path)] == ([inode] if is_kept else [])


def test_a_change_of_nothing_writes_nothing(path):
    rows(path, lock=(Folder(str(path.parent)), "lock")).update(lambda known: known)

    assert list(path.parent.iterdir()) == []


def test_a_lock_that_is_never_released_delays_a_writer_only_briefly(path):
    folder = Folder(str(path.parent))
    with folder.lock("lock"):
        began = time.monotonic()
        rows(path, lock=(folder, "lock")).update(adding("a"))

    assert time.monotonic() - began < 1
    assert list(rows(path).read()) == ["a"]


@pytest.mark.parametrize("renames_before", [0, 1], ids=["while it writes its draft", "at its last step"])
def test_a_writer_that_is_suspended_and_resumed_undoes_nothing(path, monkeypatch, renames_before):
    file, rename, seen = rows(path, lock=(Folder(str(path.parent)), "lock")), os.rename, []

    def overtaken(*names, **folders):
        seen.append(names)
        if len(seen) == renames_before + 1:
            file.update(adding("meanwhile"))
        rename(*names, **folders)

    monkeypatch.setattr(os, "rename", overtaken)
    file.update(adding("suspended"))

    assert list(file.read()) == ["meanwhile", "suspended"]
    assert sorted(os.listdir(path.parent)) == ["lock", path.name]


def test_writers_with_no_lock_lose_none_of_each_others_changes(path):
    names = [f"row-{number}" for number in range(60)]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: rows(path).update(adding(name)), names))

    assert sorted(rows(path).read()) == sorted(names)


def test_the_request_to_upgrade_names_both_versions():
    json_store.refuse_newer("plan p1", 1)
    with pytest.raises(NewerVersion, match=r"plan p1 is stored in format version 3, .* reads version 2\. Upgrade"):
        json_store.refuse_newer("plan p1", 3, known=2)
