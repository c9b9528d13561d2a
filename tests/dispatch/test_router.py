"""The router on a real bus and a simulated clock, with no tmux and no process."""

from dataclasses import dataclass

import pytest

from mesh_core.base.errors import MeshError
from mesh_core.delivery.transport import Decision, Presence
from mesh_core.fleet.states import State
from mesh_core.mail import events
from mesh_core.mail.endpoint import Mode, Via
from tests.support.tables import agent

READY = {"ready": "1", "launched": "1"}


@dataclass(frozen=True)
class Hand:
    hands_over: str


class Scripted:
    """A transport that hands over the head of each queue. `before` is called first in each step."""

    modes, is_immediate = frozenset({Mode.QUEUE}), False

    def __init__(self):
        self.before, self.performed, self.stepped, self.store = lambda to, queue: None, [], [], None

    def presence(self, to, snapshot):
        return Presence.ALIVE

    def begin_round(self, snapshot):
        return ()

    def step(self, to, queue, snapshot):
        self.stepped.append(to.name)
        self.before(to, queue)
        return Decision([events.starting(queue[0].id, Via.NATIVE)], actions=[Hand(queue[0].id)])

    def perform(self, actions, fleet):
        self.performed += [self.store.get(action.hands_over) for action in actions]


@pytest.fixture
def transport():
    return Scripted()


@pytest.fixture
def mail(mail_with, transport):
    mail = mail_with(agent("codex"), agent("pi"), transports={"agent": transport})
    transport.store = mail.store
    return mail


def a_round(mail, *agents, after=0.0):
    mail.see(*agents or mail.snapshot.agents, after=after)
    mail.admit()
    mail.router.deliver(mail.snapshot)


def test_the_intent_is_on_the_bus_before_anything_is_done_and_it_fixes_via(mail, transport):
    sent = mail.post(to="codex")

    a_round(mail)
    mail.record(events.delivered(sent, via=Via.INBOX))

    assert [(message.id, message.via) for message in transport.performed] == [(sent, "native")]
    assert mail.store.describe(mail.store.get(sent))["via"] == "native"


def test_a_message_that_is_cancelled_while_it_is_decided_on_is_not_handed_over(mail, transport):
    withdrawn, kept = mail.post(to="codex"), mail.post(to="pi")
    transport.before = lambda to, queue: mail.store.record(events.cancelled(withdrawn, "it was withdrawn"))

    a_round(mail)

    assert [message.id for message in transport.performed] == [kept]


def test_a_mode_that_the_transport_lacks_is_refused(mail):
    sent = mail.post(to="codex", manual=True)
    a_round(mail)
    assert mail.store.get(sent).status == "failed"


@pytest.mark.parametrize("error", [MeshError("its file is of another version"), KeyError("its file")])
def test_an_error_holds_only_its_receiver_is_told_once_and_is_tried_again(mail, transport, error):
    def fail_for_codex(to, queue):
        if to.name == "codex-1":
            raise error

    held, other = mail.post(to="codex"), mail.post(to="pi")
    transport.before = fail_for_codex
    for seconds in (0, 0.1, 0.1, 1):
        a_round(mail, after=seconds)

    assert {message.id for message in transport.performed} == {other}
    assert transport.stepped.count("codex-1") == 2
    assert mail.store.get(held).hold.is_stalled and "its file" in mail.store.get(held).reason
    [notice] = mail.notices()
    assert "mail for codex-1" in notice and "its file" in notice

    transport.before = lambda to, queue: None
    a_round(mail, after=1.1)

    assert held in {message.id for message in transport.performed}
    assert not mail.store.get(held).hold


def test_typing_runs_on_a_simulated_clock(mail_with):
    mail = mail_with(agent("codex", **READY))
    sent, calls = mail.post(to="codex"), mail.fleet.tmux.calls

    a_round(mail, agent("codex", State.BUSY, **READY))
    assert (mail.store.get(sent).hold, calls) == ("busy", [])

    a_round(mail, agent("codex", **READY), after=3600)
    line, pasted = mail.store.get(sent).line, {"pasted": f"{sent}.1", **READY}
    assert len(calls) == 1 and mail.store.get(sent).via == "typed"

    a_round(mail, agent("codex", State.DRAFT, line, **pasted), after=0.01)
    assert len(calls) == 2 and mail.store.get(sent).status == "notified"

    ignoring_enter = agent("codex", State.DRAFT, line, entered=f"{sent}.1 1", **pasted)
    a_round(mail, ignoring_enter, after=0.01)
    a_round(mail, ignoring_enter, after=0.9)
    assert len(calls) == 2
    a_round(mail, ignoring_enter, after=0.2)
    assert len(calls) == 3

    a_round(mail, agent("codex", State.BUSY, rows=[line], entered=f"{sent}.1 2", **pasted), after=0.01)
    assert (mail.store.get(sent).status, mail.router.due) == ("delivered", {})


def test_a_busy_screen_is_read_again_at_once_when_a_hook_has_told_of_the_turns_end(mail_with):
    mail = mail_with(agent("claude", **READY))
    mail.post(to="claude")

    def pause_after(seconds, **options):
        a_round(mail, agent("claude", State.BUSY, **READY, **options), after=seconds)
        return mail.router.due["claude"] - mail.snapshot.now.awake

    pause_after(0)
    assert pause_after(60) == pytest.approx(0.2)
    assert pause_after(0, turn_ended=str(mail.snapshot.now.epoch)) == pytest.approx(0.01)


def test_mail_for_the_operator_that_a_torn_write_left_accepted_still_arrives(mail):
    sent = mail.post(to="operator")
    mail.record(events.accepted(sent, to_instance="operator"))

    a_round(mail)

    assert [(message.id, message.via) for message in mail.store.unread()] == [(sent, "inbox")]
