"""The typist's decisions, one row each."""

from dataclasses import replace

import pytest

from mesh_core.base import clock
from mesh_core.delivery.pane.timing import PaneTiming
from mesh_core.delivery.pane.typist import Act, Watch, next_move
from mesh_core.fleet.states import State
from mesh_core.mail.message import Message, MessageStatus
from tests.support.tables import agent

LINE = "[mesh maaaaa from operator] count the lines | note: /p/memory/handoff/maaaaa.md [end]"
NOW = 1000.0
IDLE, BUSY, DRAFT, BLOCKED = State.IDLE, State.BUSY, State.DRAFT, State.BLOCKED
IN_THE_CONVERSATION = ("› " + LINE[:40], "  " + LINE[40:])
SHORTENED = ("› " + LINE[:40] + "…",)
PRINTED_BY_A_WAITER = ("[mesh maaaaa from operator] count the lines",)


def move(stage, quiet=5.0, manual=False, saw="", **seen):
    """`stage` is how far the typing has got: new, pasted, seen (in the box), or a number of Enters."""
    status = MessageStatus.PENDING if stage in ("new", "pasted") else MessageStatus.NOTIFIED
    message = Message("maaaaa", manual=manual, status=status, line="" if stage == "new" else LINE, pastes=1)
    message = replace(message, handed_over=clock.stamp(NOW - 30))
    marks = {} if stage == "new" else {"pasted": "maaaaa.1"}
    marks |= {"entered": f"maaaaa.1 {stage}"} if isinstance(stage, int) else {}
    watch = Watch(
        quiet,
        saw_dialog="dialog" in saw,
        saw_busy="busy" in saw,
        saw_key="key" in saw,
        may_have_scrolled="scrolling" in saw,
    )
    return next_move(message, agent(**marks, **seen), watch, NOW)


ROWS = {
    "an idle, empty box": ("new", {}, Act.PASTE),
    **{f"an agent that is {state}": ("new", {"state": state}, Act.HOLD) for state in State if state is not IDLE},
    "a screen between two frames": ("new", {"state": State.UNKNOWN, "box": None, "quiet": 0.01}, Act.WAIT),
    "a person's key a moment ago": ("new", {"keyed_at": NOW - 2}, Act.HOLD),
    "a person's key long ago": ("new", {"keyed_at": NOW - 9}, Act.PASTE),
    "input that it has not read": ("new", {"unread": True}, Act.HOLD),
    "our line alone in the box": ("pasted", {"state": DRAFT, "box": LINE}, Act.ENTER),
    "our line, wrapped": ("pasted", {"state": DRAFT, "box": LINE.replace(" |", "\n|")}, Act.ENTER),
    "our line, collapsed": ("pasted", {"state": DRAFT, "box": "[Pasted Content 90 chars]"}, Act.ENTER),
    "manual text in the box": ("pasted", {"state": DRAFT, "box": LINE, "manual": True}, Act.LEAVE),
    "our line and a person's words": ("seen", {"state": DRAFT, "box": LINE + " and more"}, Act.HOLD),
    "our line, half drawn": ("pasted", {"state": DRAFT, "box": LINE[:30], "quiet": 0.1}, Act.WAIT),
    "our line in a busy agent's box": ("seen", {"state": BUSY, "box": LINE}, Act.HOLD),
    "a dialog over our line": ("seen", {"state": BLOCKED, "box": None}, Act.HOLD),
    "a paste yet to show": ("pasted", {"quiet": 1}, Act.WAIT),
    "a paste that is slow to show": ("pasted", {}, Act.HOLD),
    "a box that may be half drawn after a dialog": ("pasted", {"saw": "dialog", "quiet": 3}, Act.HOLD),
    "a paste that never shows": ("pasted", {"quiet": 31}, Act.UNCONFIRMED),
    "a paste that a dialog threw away": ("pasted", {"saw": "dialog"}, Act.PASTE),
    "the same, if a prompt may have scrolled by": ("pasted", {"saw": "dialog scrolling"}, Act.UNCONFIRMED),
    "an empty box after Enter, under our line": (1, {"quiet": 0, "rows": IN_THE_CONVERSATION}, Act.DELIVERED),
    "an empty box after Enter, which may be half drawn": (1, {"quiet": 3}, Act.WAIT),
    "a box that stays empty after Enter": (1, {}, Act.DELIVERED),
    "an empty box after Enter and a person's key": (1, {"saw": "key", "state": BUSY}, Act.UNCONFIRMED),
    "the same, with a key that an earlier dispatcher saw": (1, {"keyed_at": NOW - 20}, Act.UNCONFIRMED),
    "the same, with a key before the paste": (1, {"keyed_at": NOW - 40}, Act.DELIVERED),
    "the same, under our line": (1, {"saw": "key", "rows": IN_THE_CONVERSATION}, Act.DELIVERED),
    "a busy agent's empty box after Enter, which may be half drawn": (1, {"state": BUSY, "quiet": 3}, Act.WAIT),
    "a busy agent's box that stays empty after Enter": (1, {"state": BUSY}, Act.DELIVERED),
    "a person's next draft after Enter": (1, {"state": DRAFT, "box": "and now mine"}, Act.DELIVERED),
    "a box that may be half drawn after Enter": (1, {"state": DRAFT, "box": " ", "quiet": 0.1}, Act.WAIT),
    "only the end of our line after Enter": (1, {"state": DRAFT, "box": LINE[-30:]}, Act.HOLD),
    "no box after Enter, for a moment": (1, {"state": BUSY, "box": None, "quiet": 0.1}, Act.WAIT),
    "no box after Enter, for long": (1, {"state": BUSY, "box": None}, Act.HOLD),
    "an Enter that may yet be taken": (1, {"state": DRAFT, "box": LINE, "quiet": 0.5}, Act.WAIT),
    "a swallowed Enter": (1, {"state": DRAFT, "box": LINE}, Act.ENTER),
    "five swallowed Enters": (5, {"state": DRAFT, "box": LINE, "quiet": 9}, Act.UNCONFIRMED),
    "busy, with our line on show and no box": (
        "seen",
        {"state": BUSY, "box": None, "rows": IN_THE_CONVERSATION, "saw": "busy"},
        Act.HOLD,
    ),
    "busy, with our line gone and nobody there": ("seen", {"state": BUSY, "saw": "busy"}, Act.HOLD),
    "busy, with only our id on show": ("seen", {"state": BUSY, "rows": PRINTED_BY_A_WAITER}, Act.HOLD),
    "idle again, with no sign of our line": ("seen", {"saw": "busy", "manual": True}, Act.UNCONFIRMED),
    "manual text that was cleared": ("seen", {"manual": True, "saw": "key"}, Act.DISCARDED),
    "a key, a dialog and then work": ("seen", {"state": BUSY, "saw": "key dialog busy"}, Act.HOLD),
}


@pytest.mark.parametrize(("stage", "seen", "act"), ROWS.values(), ids=ROWS)
def test_the_next_move(stage, seen, act):
    assert move(stage, **seen).act is act


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        ({"state": BUSY, "rows": SHORTENED, "saw": "key busy"}, "a person submitted it"),
        ({"rows": IN_THE_CONVERSATION, "saw": "key"}, "a person submitted it"),
        ({"rows": IN_THE_CONVERSATION}, "it was submitted, though not by the mesh"),
    ],
)
def test_a_person_is_named_only_if_their_key_was_seen(seen, reason):
    found = move("seen", **seen)

    assert (found.act, found.reason) == (Act.DELIVERED, reason)


@pytest.mark.parametrize("before", [DRAFT, BUSY, None])
@pytest.mark.parametrize(("rows", "act"), [(SHORTENED, Act.DELIVERED), (("› a person's own prompt",), Act.HOLD)])
def test_a_key_that_empties_a_busy_agents_box_is_a_submission_only_if_the_text_shows_above_it(before, rows, act):
    message = Message("maaaaa", manual=True, status=MessageStatus.NOTIFIED, line=LINE, pastes=1)
    timing = PaneTiming.first_seen(agent(), NOW)
    if before:
        timing.observe(message, agent(state=before, box=LINE, pasted="maaaaa.1"), NOW)
    emptied = agent(state=BUSY, box="", pasted="maaaaa.1", keyed_at=NOW, rows=rows)

    assert next_move(message, emptied, timing.observe(message, emptied, NOW + 0.1), NOW + 0.1).act is act


@pytest.mark.parametrize(
    ("flags", "is_a_dialog"), [({}, True), ({"pane_in_mode": "1"}, False), ({"pane_input_off": "1"}, False)]
)
def test_only_what_the_agent_has_drawn_counts_as_a_dialog(flags, is_a_dialog):
    message = Message("maaaaa", line=LINE, pastes=1)
    blocked = agent(state=BLOCKED, box=None, pasted="maaaaa.1")
    blocked.pane.formats.update(flags)
    timing = PaneTiming.first_seen(blocked, NOW)

    timing.observe(message, blocked, NOW)

    assert timing.observe(message, blocked, NOW + 1).saw_dialog is is_a_dialog
