"""A step's time limit counts only the time in which its agent could work, however far apart the looks are."""

import pytest

from mesh_core.fleet.states import State
from mesh_core.mail import events
from mesh_core.work.plans.attempt_clock import AttemptClock
from tests.support.tables import agent


class Attempt:
    def __init__(self, mail):
        self.mail, self.clock = mail, AttemptClock()
        self.id = mail.post(to="codex", kind="request")
        mail.admit()

    def deliver(self):
        self.mail.record(events.delivered(self.id))

    def look(self, state, after=0):
        self.mail.see(agent("codex", state), after=after)
        return self.clock.read(self.mail.store.get(self.id), self.mail.store, self.mail.snapshot)


@pytest.fixture
def attempt(mail_with):
    return Attempt(mail_with(agent("codex", State.BUSY)))


def test_a_long_gap_counts_if_the_agent_was_working_at_both_ends(attempt):
    attempt.deliver()
    assert [attempt.look(State.BUSY, after) for after in (0, 1, 0, 3600)] == [0, 1, 1, 3601]


def test_a_gap_that_began_in_the_queue_does_not_count(attempt):
    attempt.look(State.BUSY)
    attempt.deliver()
    assert [attempt.look(State.BUSY, after) for after in (3600, 5)] == [0, 5]


@pytest.mark.parametrize("stalled", [State.BLOCKED, State.LIMITED])
def test_a_gap_with_a_dialog_or_a_usage_limit_at_either_end_does_not_count(attempt, stalled):
    attempt.deliver()
    looks = [(State.BUSY, 0), (State.BUSY, 5), (stalled, 3600), (State.BUSY, 3600), (State.BUSY, 5)]
    assert [attempt.look(*look) for look in looks] == [0, 5, 5, 5, 10]
