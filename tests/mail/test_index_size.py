"""The index stays small beside the bus that it is made from."""

import re
from pathlib import Path

from mesh_core.base.workspace import Workspace
from mesh_core.mail import outbox
from mesh_core.mail.store import MessageStore

REAL_BUS = Path(__file__).parents[1] / "fixtures/format-1/memory/mesh/bus_queue.jsonl"
MESSAGE_ID = re.compile(r'"id": "(m\w+)"')
COPIES, MESSAGES_A_COPY = 100, 25


def with_new_ids(text):
    renamed = {old: outbox.new_id() for old in MESSAGE_ID.findall(text)}
    return re.sub("|".join(renamed), lambda found: renamed[found[0]], text)


def test_the_index_of_a_real_bus_is_under_half_its_size(tmp_path):
    folder = tmp_path / "memory/mesh"
    folder.mkdir(parents=True)
    lines = REAL_BUS.read_text(encoding="utf-8")
    size = (folder / "bus_queue.jsonl").write_bytes("".join(with_new_ids(lines) for _ in range(COPIES)).encode())

    store = MessageStore(Workspace(str(tmp_path)))
    messages = store.latest(size)
    store.index.close()

    assert len(messages) == COPIES * MESSAGES_A_COPY
    assert (folder / "run/index.sqlite").stat().st_size < size / 2
