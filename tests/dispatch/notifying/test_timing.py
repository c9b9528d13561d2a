"""When a cause is told, on a simulated clock."""

from dataclasses import replace

import pytest

from mesh_core.base.settings import Notify, Occasion
from mesh_core.dispatch.notifying.sending import Sending
from mesh_core.dispatch.notifying.watch import QUIET_SECONDS, NeedsWatch
from mesh_core.fleet.states import State
from mesh_core.mail.endpoint import Endpoint, EndpointKind
from mesh_core.mail.message import Kind
from mesh_core.mail.writer import MeshMessage
from tests.support.tables import agent


def claude(state, **more):
    found = agent("claude", state, **more)
    found.pane.formats.update(window_index="3", pane_index="0")
    return found


BLOCKED, BUSY, UNKNOWN, LIMITED = map(claude, (State.BLOCKED, State.BUSY, State.UNKNOWN, State.LIMITED))


class Watched:
    def __init__(self, mail, told):
        self.mail, self.told = mail, told
        self.restart()

    def restart(self):
        self.watch = NeedsWatch(self.mail.queues, self.mail.writer)

    def after(self, seconds, *agents):
        """How many notifications there have been by then."""
        self.mail.see(*agents, after=seconds)
        self.watch.run(self.mail.snapshot)
        return len(self.told)


@pytest.fixture
def watched(mail_with, monkeypatch):
    told = []
    monkeypatch.setattr(Sending, "send", lambda _, fleet, notifications: told.extend(notifications.values()))
    return lambda **chosen: Watched(mail_with(notify=Notify(**chosen)), told)


def test_a_dialog_is_told_once_after_the_delay_whatever_restarts(watched):
    fleet = watched()

    assert (fleet.after(0, BLOCKED), fleet.after(9, BLOCKED)) == (0, 0)
    assert fleet.watch.look_at == pytest.approx(10)
    fleet.restart()
    assert fleet.after(1.1, BLOCKED) == 1
    fleet.restart()
    assert (fleet.after(600, BLOCKED), fleet.after(600, BLOCKED)) == (1, 1)

    [told] = fleet.told
    assert (told.event, told.agent, told.fix) == ("blocked", "claude-1", "See to it in window 3.")


def test_a_cause_that_passes_sooner_is_not_told_and_one_that_comes_again_is(watched):
    fleet = watched()

    assert [fleet.after(6, seen) for seen in (BLOCKED, BLOCKED, BUSY, BLOCKED, BLOCKED, BLOCKED)] == [0] * 5 + [1]
    assert [fleet.after(11, seen) for seen in (BUSY, BLOCKED, BLOCKED)] == [1, 1, 2]


def test_a_repaint_does_not_make_a_new_cause(watched):
    fleet = watched()

    assert [fleet.after(11, seen) for seen in (BLOCKED, BLOCKED, UNKNOWN, BLOCKED, BLOCKED)] == [0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("screens", "is_keyed", "count"),
    [
        (["touch part1", "touch part1", "touch part2"], True, 2),
        (["touch part1", "touch part1", "touch part2"], False, 1),
        (["❯ 1. Yes", "❯ 1. Yes", "  1. Yes"], True, 1),
        (["rm a? 10s", "rm a? 21s", "rm a? 32s"], True, 1),
        (["rm a? 10s", "rm a? 21s", "rm b? 32s"], True, 2),
    ],
)
def test_other_words_after_a_key_are_another_dialog_but_a_clock_or_a_cursor_is_not(watched, screens, is_keyed, count):
    fleet = watched()
    fleet.mail.fleet.tmux.run = lambda *_: str(int(fleet.mail.snapshot.now.epoch) if is_keyed else 0)

    for screen in (*screens, screens[-1]):
        fleet.after(11, claude(State.BLOCKED, rows=[screen]))

    assert len(fleet.told) == count


def test_a_limit_that_is_tried_and_met_again_is_the_same_cause(watched):
    fleet = watched()
    to = Endpoint(EndpointKind.AGENT, "claude-1", "claude", "server")
    nudged = claude(State.BUSY, pasted=fleet.mail.writer.send(MeshMessage("nudge", "Go on", to=to, kind=Kind.NUDGE)))

    assert [fleet.after(11, seen) for seen in (LIMITED, LIMITED, nudged, LIMITED, LIMITED)] == [0, 1, 1, 1, 1]
    assert [fleet.after(400, seen) for seen in (nudged, nudged, LIMITED, LIMITED)] == [1, 1, 1, 2]


def test_the_pane_that_a_person_types_in_is_told_of_only_once_they_have_stopped(watched):
    fleet = watched()
    typed_in = claude(State.BLOCKED, keyed_at=int(fleet.mail.snapshot.now.epoch))

    assert (fleet.after(0, typed_in), fleet.after(QUIET_SECONDS - 2, typed_in)) == (0, 0)
    assert fleet.after(3, typed_in) == 1


def test_reading_back_in_copy_mode_needs_nobody(watched):
    fleet, reading = watched(), claude(State.BLOCKED)
    reading.pane.formats["pane_in_mode"] = "1"

    assert (fleet.after(0, reading), fleet.after(600, reading)) == (0, 0)


def test_only_the_chosen_occasions_are_told(watched):
    fleet = watched(on=(Occasion.LIMITED,), delay_seconds=0)

    assert (fleet.after(1, BLOCKED), fleet.after(1, LIMITED)) == (0, 1)


def test_a_crowd_of_causes_is_five_notifications(watched):
    fleet = watched(delay_seconds=0)
    crowd = [replace(BLOCKED, id=f"claude-{number}", instance=f"i{number}") for number in range(20)]

    assert (fleet.after(1, *crowd), fleet.after(1, *crowd)) == (5, 5)
    assert fleet.told[-1].headline == "16 more things need you"
