"""Seeded: each run tries the same examples."""

import json
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_mesh import AGENTS
from mesh_core.base import bus
from mesh_core.base.workspace import Workspace
from mesh_core.delivery import prompt_text
from mesh_core.fleet import names
from mesh_core.mail.fold import TRANSITIONS, fold
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.store import MessageStore

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
runtimes, ordinals = st.sampled_from(AGENTS), st.integers(0, 9999)
any_text = st.text(st.characters(exclude_categories=()), max_size=900)
IDS = ["maaaaa", "mbbbbb"]


@seeded
@given(runtimes, ordinals, ordinals)
def test_each_form_of_window_name_gives_its_ordinal(row, ordinal, index):
    assert names.parse_window(names.window_name(row, ordinal), index, AGENTS) == (row, ordinal)
    assert names.parse_window(row.window_name, index, AGENTS) == (row, index)
    suffixed = names.parse_window(f"{row.window_name}-{ordinal}", index, AGENTS)
    assert suffixed == ((row, ordinal) if ordinal >= 2 else None)


@seeded
@given(runtimes, st.text(min_size=1).filter(lambda text: not set(text) <= set("-0123456789")))
def test_a_name_with_anything_more_is_not_an_agents(row, extra):
    assert names.parse_window(f"3-{row.window_name}{extra}", 0, AGENTS) is None
    assert names.parse_window(f"{extra}{row.window_name}-3", 0, AGENTS) is None


@seeded
@given(st.sets(st.integers(0, 40)))
def test_a_new_ordinal_is_the_lowest_free_one(taken):
    assert names.lowest_free(taken) == min(set(range(42)) - taken)


@seeded
@given(any_text, any_text, st.sampled_from(Kind), st.integers(60, 900))
def test_the_typed_line_is_one_safe_line_that_fits(summary, sender, kind, room):
    message = Message("maaaaa", kind=kind, summary=summary, sender=sender, about="mbbbbb")

    typed = prompt_text.typed_line(message, message.note, "mesh-reply", lambda text: len(text) <= room)

    assert typed.startswith("[mesh maaaaa") and typed.endswith(" [end]") and message.note in typed
    assert len(typed) <= room and len(typed.encode()) <= 700
    assert not any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in typed)
    if room >= 250:
        assert ("mesh-reply m" in typed) == (kind in (Kind.REQUEST, Kind.REMINDER))


@seeded
@given(st.text(st.sampled_from("ab !/@$`\\;#(){}'\"請🙂"), min_size=1, max_size=80).filter(str.strip))
def test_a_short_summary_is_typed_as_written_and_a_box_with_more_is_not_ours(summary):
    typed = prompt_text.typed_line(Message("maaaaa", summary=summary), "note", "mesh-reply", lambda _: True)
    assert f"] {' '.join(summary.split())} | note" in typed
    assert prompt_text.box_holds("\n".join(typed[at : at + 38] for at in range(0, len(typed), 38)), typed)
    assert not any(prompt_text.box_holds(box, typed) for box in (typed + "x", "x" + typed, typed[1:], "", None))


junk = st.one_of(st.none(), st.booleans(), st.integers(), any_text, st.lists(st.integers(), max_size=2))
events = st.builds(
    lambda name, about, extra: {"v": 1, "ts": "2020-01-01T00:00:00.000Z", "event": name, "id": about} | extra,
    st.sampled_from(["message", *TRANSITIONS]),
    st.sampled_from(IDS),
    st.just({})
    | st.dictionaries(st.sampled_from(["reason", "to", "kind", "pastes", "ts", "id", "v"]), junk, max_size=1),
)


@seeded
@given(st.lists(st.sampled_from(["message", *TRANSITIONS]), max_size=30))
def test_no_event_reopens_a_closed_message_or_requeues_a_delivered_one(history):
    message = fold(None, {"event": "message", "id": "maaaaa"}, 1)
    for number, name in enumerate(history, 2):
        before, message = message, fold(message, {"event": name, "id": "maaaaa"}, number)
        if before.status in (MessageStatus.COMPLETED, MessageStatus.FAILED, MessageStatus.CANCELLED):
            assert message.status is before.status
        if before.status in (MessageStatus.DELIVERED, MessageStatus.UNCONFIRMED):
            assert message.status not in (MessageStatus.PENDING, MessageStatus.NOTIFIED)
        assert message.number == 1


@settings(seeded, max_examples=60)
@given(st.lists(events.map(lambda event: json.dumps(event).encode()) | st.binary(max_size=20), max_size=25), st.data())
def test_the_index_is_the_same_read_in_any_pieces_or_rebuilt(tmp_path_factory, lines, data):
    workspace = Workspace(str(tmp_path_factory.mktemp("bus")))
    bus.append(workspace)
    store, content = MessageStore(workspace), b"".join(line + b"\n" for line in lines)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(content)), max_size=4)))
    for start, end in zip([0, *cuts], [*cuts, len(content)], strict=True):
        with open(workspace.mesh.path("bus_queue.jsonl"), "ab") as file:
            file.write(content[start:end])
        store.refresh()
    in_pieces = [store.find(message_id) for message_id in IDS], store.skipped(most=1000), store.index.line

    workspace.run.remove("index.sqlite")
    store.refresh()

    assert ([store.find(message_id) for message_id in IDS], store.skipped(most=1000), store.index.line) == in_pieces
    assert store.index.line == content.count(b"\n")
    store.index.close()
