"""A message goes through a channel once, whatever ends at whatever moment."""

import stat
import time
from pathlib import Path

import pytest

from mesh_core.fleet import channel_files
from mesh_core.mail import events
from tests.support.tables import RUNTIMES


def test_delivered_is_the_runtimes_receipt_and_the_queue_stays_in_the_mesh(claude):
    first, second = claude.send("One"), claude.send("Two")

    claude.run()
    assert (claude.ops, claude.state_of(first)) == (["submit"], ("pending", "native"))
    claude.take()
    claude.run()

    assert (claude.state_of(first), claude.state_of(second)) == (("delivered", "native"), ("pending", None))
    assert (claude.ops, claude.store.get(second).hold) == (["submit"], "busy")
    assert not list(Path(claude.channel.folder.path("orders")).glob("m*"))


def test_a_draft_holds_nothing_but_a_person_who_is_typing_does(claude):
    claude.box, claude.keyed_at = "half a thought", int(time.time()) - 1
    message = claude.send()

    claude.run()
    assert (claude.ops, claude.store.get(message).hold) == ([], "typing")
    claude.run(1, after=4)

    assert claude.ops == ["submit"] and not claude.was_typed


@pytest.mark.parametrize("catches_up", [True, False])
def test_a_screen_that_still_shows_the_last_turn_gets_a_moment_to_show_what_that_left_running(claude, catches_up):
    claude.screen_lags = True
    claude.send()

    claude.run()
    assert claude.ops == []
    claude.screen_lags = not catches_up
    claude.run(1, after=0.1 if catches_up else 1.1)

    assert claude.ops == ["submit"]


def test_manual_text_is_typed(claude):
    message = claude.send(manual=True)
    claude.run(1)
    assert (claude.ops, claude.state_of(message), claude.was_typed) == ([], ("pending", "typed"), True)


def test_an_agent_whose_channel_is_not_ready_is_typed_into(claude):
    claude.end_bridge()
    message = claude.send()
    claude.run(1)
    assert claude.state_of(message) == ("pending", "typed")


def test_an_order_that_finds_the_agent_busy_goes_back_to_the_queue(claude):
    message = claude.send()
    claude.run(1, with_bridge=False)

    claude.report("busy")  # a person was quicker
    claude.run()
    assert (claude.ops, claude.state_of(message)) == ([], ("pending", None))
    claude.report("idle")
    claude.run()

    assert claude.ops == ["submit"]


@pytest.mark.parametrize("found, status, ops", [(True, "delivered", []), (False, "pending", ["submit"])])
def test_after_a_crash_with_no_order_placed_the_conversation_is_searched_first(claude, found, status, ops):
    message = claude.send()
    claude.restart_dispatcher(is_in_charge=False)
    claude.run(1)

    claude.restart_dispatcher()
    claude.run()
    claude.bridge.hear({"event": "found", "order": claude.orders[-1]["order"], "found": found})
    claude.run()

    assert (claude.ops, claude.state_of(message)) == (["find", *ops], (status, "native"))


def test_a_new_dispatcher_goes_on_from_an_order_that_was_placed(claude):
    message = claude.send()
    claude.run()

    claude.restart_dispatcher()
    claude.run()
    claude.take()
    claude.restart_dispatcher()
    claude.run()

    assert (claude.ops, claude.state_of(message)) == (["submit"], ("delivered", "native"))


def test_a_call_that_may_have_landed_is_never_typed(claude):
    message = claude.send()
    claude.run()

    claude.end_bridge()
    claude.run(after=10)

    assert claude.state_of(message) == ("unconfirmed", "native")
    assert not claude.was_typed


def test_a_search_that_was_never_made_is_no_proof(claude):
    message = claude.send()
    claude.restart_dispatcher(is_in_charge=False)
    claude.run(1)
    claude.restart_dispatcher()
    claude.run(1, with_bridge=False)

    claude.end_bridge()
    claude.run(after=10)

    assert (claude.state_of(message), claude.was_typed) == (("unconfirmed", "native"), False)


def test_an_order_that_was_never_claimed_is_withdrawn_and_typed(claude):
    message = claude.send()
    claude.run(1, with_bridge=False)

    claude.end_bridge()
    claude.run(3)

    assert (claude.ops, claude.state_of(message)) == ([], ("pending", "typed"))


def test_a_new_bridge_carries_out_no_old_order(claude):
    message = claude.send()
    claude.run(1, with_bridge=False)
    claude.mail.record(events.cancelled(message, "it was withdrawn"))

    claude.start_bridge()
    claude.run()

    assert claude.ops == []


@pytest.mark.parametrize("conversation, ops, status", [("first", ["find"], "pending"), ("other", [], "unconfirmed")])
def test_a_new_bridge_looks_for_what_the_last_one_claimed_only_where_it_went(claude, conversation, ops, status):
    message = claude.send()
    claude.run()

    claude.start_bridge(conversation=conversation)
    claude.run()

    assert (claude.ops, claude.state_of(message)) == (["submit", *ops], (status, "native"))


@pytest.mark.parametrize("outcome, status", [("refused", "failed"), ("unknown", "unconfirmed")])
def test_the_runtimes_own_reason_is_given(claude, outcome, status):
    message = claude.send()
    claude.run()

    claude.answer(outcome, reason="a hook said no")
    claude.run()

    assert claude.state_of(message) == (status, "native")
    assert "a hook said no" in claude.store.get(message).reason


def test_a_message_with_no_receipt_is_unconfirmed_after_a_minute_at_rest_but_not_at_work(claude):
    message = claude.send()
    claude.run()

    claude.report("busy")
    claude.run(after=60)
    assert claude.state_of(message) == ("pending", "native")
    claude.report("idle")
    claude.run(after=31)

    assert (claude.ops, claude.state_of(message)) == (["submit"], ("unconfirmed", "native"))


def test_a_message_that_is_declined_again_and_again_is_typed(claude):
    message = claude.send()
    for _ in range(5):
        claude.run(2)
        claude.answer("declined")
    claude.run(2)
    assert (claude.ops, claude.state_of(message)) == (["submit"] * 5, ("pending", "typed"))


def test_the_channel_is_private(claude):
    claude.send()
    claude.run(1, with_bridge=False)

    folder = Path(claude.channel.folder.path())
    assert not folder.is_relative_to(claude.workspace.root)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *folder.rglob("*"))} == {0}


@pytest.mark.parametrize(
    "state, temporary, has_one",
    [("/home/a/state", "", True), ("/tmp/state", "", False), ("/home/a/tmp/state", "/home/a/tmp/", False)],
)
def test_there_is_no_channel_where_a_sandbox_can_write(claude, monkeypatch, state, temporary, has_one):
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", state)
        why = channel_files.why_none(RUNTIMES["claude"], claude.workspace, {"TMPDIR": temporary})
    assert (why == "", "XDG_STATE_HOME" in why) == (has_one, not has_one)
