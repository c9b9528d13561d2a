"""The frame reader, which takes bytes from a machine that is not trusted. Seeded: each run tries the same examples."""

import dataclasses
import itertools
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mesh_core.link import frames
from mesh_core.link.frames import Answer, Ask, BadFrame, Check, FrameReader, Hello, Mail, Part, Ping, Recall, Report

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
KINDS = (Hello, Mail, Check, Recall, Report, Ask, Answer, Part, Ping)
HELLO = Hello("0.1.0", 1, 1)
text = st.text(max_size=20) | st.just("half of a pair: \udc80")
numbers = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | numbers | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=6,
)


def of_type(kind):
    if kind == tuple[str, ...]:
        return st.lists(text, max_size=3).map(tuple)
    by_type = {str: text, int: st.integers(), bool: st.booleans(), float: numbers, float | None: st.none() | numbers}
    return by_type[kind] if kind in by_type else st.dictionaries(text, values, max_size=2)


any_frame = st.one_of(
    st.builds(kind, **{field.name: of_type(field.type) for field in dataclasses.fields(kind)}) for kind in KINDS
)


def read(data, cuts=()):
    reader, edges = FrameReader(), [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [frame for start, end in itertools.pairwise(edges) for frame in reader.feed(data[start:end])]


@seeded
@given(st.binary(max_size=200), st.lists(any_frame, max_size=4), st.lists(st.integers(0), max_size=12))
def test_frames_come_out_as_they_went_in_after_any_banner_and_however_the_bytes_are_cut(banner, sent, cuts):
    data = banner + b"\n" + b"".join(map(frames.encode, [HELLO, *sent]))

    assert read(data, cuts) == [HELLO, *sent]


@seeded
@given(
    any_frame,
    st.dictionaries(text | st.sampled_from(["origin", "owner", "accept", "from_instance"]), values, max_size=3),
)
def test_only_the_declared_fields_are_read(frame, extra):
    line = json.dumps(extra | json.loads(frames.encode(frame))).encode()

    [_, got] = read(frames.encode(HELLO) + line + b"\n")

    assert got == frame and vars(got).keys() == {field.name for field in dataclasses.fields(frame)}


def has_its_type(value, kind):
    if kind == tuple[str, ...]:
        return type(value) is tuple and all(type(item) is str for item in value)
    return isinstance(value, kind) if kind == float | None else type(value) is getattr(kind, "__origin__", kind)


@seeded
@given(any_frame, st.data())
def test_a_frame_with_any_value_in_any_field_is_refused_or_has_the_declared_types(frame, data):
    table = json.loads(frames.encode(frame))
    table[data.draw(st.sampled_from(sorted(table)))] = data.draw(values | st.floats())

    try:
        got = read(frames.encode(HELLO) + json.dumps(table).encode() + b"\n")
    except BadFrame:
        return
    assert all(has_its_type(getattr(one, field.name), field.type) for one in got for field in dataclasses.fields(one))


@seeded
@given(any_frame, st.integers(0), st.binary(max_size=8), st.integers(0, 8))
def test_damaged_bytes_give_frames_or_one_kind_of_error(frame, where, junk, dropped):
    line = frames.encode(frame)
    at = where % len(line)

    try:
        got = read(frames.encode(HELLO) + line[:at] + junk + line[at + dropped :])
    except BadFrame as error:
        assert len(str(error)) < 500
    else:
        assert got[0] == HELLO and all(isinstance(one, KINDS) for one in got)


def test_a_frame_of_a_later_release_is_passed_over():
    assert read(frames.encode(HELLO) + b'{"frame": "later"}\n' + frames.encode(Ping())) == [HELLO, Ping()]


@pytest.mark.parametrize(
    ("start", "piece", "most"),
    [(b"", b"motd\n" * 10_000, frames.LONGEST_BANNER), (frames.encode(HELLO), b"x" * 50_000, frames.LONGEST_FRAME)],
    ids=["banner", "frame"],
)
def test_what_never_ends_is_refused_as_soon_as_it_is_past_its_limit(start, piece, most):
    reader, fed = FrameReader(), 0
    reader.feed(start)

    with pytest.raises(BadFrame):
        while fed <= most:
            fed += len(piece)
            reader.feed(piece)

    assert fed > most


@pytest.mark.parametrize("line", [b"[" * 1_000_000, b"[" + b"0," * 7_000_000 + b"0]", b"9" * 1_000_000], ids=len)
def test_a_line_that_would_be_costly_to_parse_is_refused_quickly(line):
    began = time.process_time()

    with pytest.raises(BadFrame):
        read(frames.encode(HELLO) + line + b"\n")

    assert time.process_time() - began < 1
