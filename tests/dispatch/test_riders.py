"""Riders and the rest of the dispatcher: turn signals, commands that read mail, and agents that die."""

import json
import time
from dataclasses import replace

import pytest

from mesh_core.delivery.pane.transport import PaneTransport
from mesh_core.delivery.prompt_text import messages_in
from mesh_core.dispatch.follow_up import FollowUp
from mesh_core.dispatch.turns import Turns
from mesh_core.fleet import hook
from mesh_core.fleet.states import State
from mesh_core.mail import events, waiting
from tests.delivery.native.support import Plugged
from tests.support.tables import agent


@pytest.fixture
def claude(mail_with):
    plugged = Plugged(mail_with)
    yield plugged
    plugged.end_bridge()


def two_notices(claude):
    return [claude.send(text, kind="notice") for text in ("one", "two")]


def hooks_report_a_turn(claude, answer):
    """Before the dispatcher has seen its receipt."""
    mail, keys = claude.mail, claude.mail.fleet.runtimes["claude"].signal_keys
    for facts in ({keys.prompt: claude.orders[-1]["text"]}, {keys.answer: answer}):
        (claude.workspace.private / hook.FOLDER).write(f"claude.{time.time_ns()}", json.dumps(facts).encode())
    turns = Turns(PaneTransport(claude.store), mail.queues, mail.writer, mail.faults)
    turns.collect(mail.snapshot)
    turns.settle(mail.snapshot)
    claude.run()


def answered_child(claude, parent):
    child = claude.send("Help", by="claude", to="operator", parent=parent)
    claude.run()
    return claude.send("DONE: helped", kind="reply", reply_to=child, to="")


@pytest.mark.parametrize("first", ["an answer", "a notice"])
def test_the_turn_that_hears_several_answers_answers_their_parent(claude, first):
    parent = claude.working_on()
    sent = [claude.send("by the way", by="pi", kind="notice")] if first == "a notice" else []
    sent += [answered_child(claude, parent) for _ in range(2)]
    claude.report("idle")
    claude.run()
    assert messages_in(claude.orders[-1]["text"]) == sent

    hooks_report_a_turn(claude, "DONE: all together")

    assert claude.store.get(claude.store.get(parent).reply).summary == "DONE: all together"
    assert set(map(claude.state_of, sent)) == {("delivered", "native")}


def test_a_turn_that_hears_answers_for_two_requests_answers_neither(claude):
    parents = [claude.working_on()]
    claude.report("idle")
    parents.append(claude.working_on(by="pi"))
    sent = [answered_child(claude, parent) for parent in parents]
    claude.report("idle")
    claude.run()
    assert messages_in(claude.orders[-1]["text"]) == sent

    hooks_report_a_turn(claude, "DONE: one of them")

    assert [claude.store.get(parent).status for parent in parents] == ["delivered"] * 2


def test_a_late_signal_settles_riders_that_were_unconfirmed(claude):
    sent = two_notices(claude)
    claude.run()
    claude.answer("unknown")
    claude.run()
    assert set(map(claude.state_of, sent)) == {("unconfirmed", "native")}

    hooks_report_a_turn(claude, "Noted.")

    assert set(map(claude.state_of, sent)) == {("delivered", "native")}


def test_a_command_prints_a_rider_only_while_it_is_not_on_its_way(claude):
    sent = two_notices(claude)
    claude.run()
    assert waiting.mail_for(claude.store, "claude") == []

    claude.report("busy")
    claude.answer("declined")
    claude.run()

    assert [message.id for message in waiting.mail_for(claude.store, "claude")] == sent


def test_a_rider_that_is_cancelled_while_its_order_is_decided_on_is_not_sent(claude):
    claude.report("busy")
    first, withdrawn = two_notices(claude)
    claude.run()
    claude.report("idle")
    claude.store.record(events.cancelled(withdrawn, "it was withdrawn"))  # the queues have not seen that

    claude.run()
    claude.bridge.hear({"event": "found", "order": claude.orders[-1]["order"], "found": False})
    claude.run()

    assert [messages_in(order["text"]) for order in claude.orders if order["op"] == "submit"] == [[first]]


@pytest.mark.parametrize(
    ("marks", "ending"),
    [("none", ("pending", "typed")), ("pasted", ("unconfirmed", "typed")), ("entered", ("delivered", "typed"))],
)
def test_the_pane_says_what_became_of_the_rider_of_a_cancelled_line(claude, marks, ending):
    claude.end_bridge()
    first, rider = two_notices(claude)
    claude.run(1)
    claude.options |= {} if marks == "none" else {"pasted": f"{first}.1"}
    claude.options |= {"entered": f"{first}.1 1"} if marks == "entered" else {}

    claude.mail.record(events.cancelled(first, "it was withdrawn"))
    claude.run(2)

    assert claude.state_of(rider) == ending


@pytest.mark.parametrize("got_to", ["a paste", "an order", "a receipt"])
def test_riders_end_as_their_carrier_when_the_agent_dies(claude, got_to):
    mail = claude.mail
    if got_to == "a paste":
        claude.end_bridge()
    first, rider = two_notices(claude)
    claude.run(1)
    if got_to == "a receipt":
        mail.record(events.delivered(first))

    mail.see(replace(agent("claude", State.EXITED), pid=0), *claude.others)
    for _ in range(2):
        FollowUp(mail.router, mail.queues, mail.writer, mail.faults).run(mail.snapshot)

    expected = {"a paste": "failed", "an order": "unconfirmed", "a receipt": "delivered"}[got_to]
    assert [claude.store.get(message).status for message in (first, rider)] == [expected] * 2
