"""An agent that looks idle is typed into only once its screen has stopped changing. The clock is simulated."""

import socket
from collections import defaultdict

import pytest

from agent_mesh import AGENTS
from mesh_core.delivery.pane import stillness
from mesh_core.delivery.pane.stillness import BRIEF_SECONDS, LONG_SECONDS, UNSIGNALLED_SECONDS, Stillness
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.snapshot import Instant
from mesh_core.fleet.states import State

EPOCH = 1_000_000
LOOK = 0.1
NO_TITLE = socket.gethostname()


def agent(above, at, tool="codex", title="project", below="", reason="", **options):
    options = {"instance": "i", "launched": "1"} | options
    formats = {f"@mesh_{name}": value for name, value in options.items()}
    formats |= {"window_activity": str(int(EPOCH + at)), "pane_title": title}
    screen = Screen("\n".join([*above, "› ", below]) + "\n", 80, 24, 2, len(above), 1, 0, "node", title)
    runtime = next(row for row in AGENTS if row.tool == tool)
    state = State.BUSY if reason else State.IDLE
    return Agent(tool, runtime, 1, Pane(defaultdict(str, formats), screen), "i", 1, state, reason, "")


def typed_at(look, watch=None):
    watch = watch or Stillness()
    for step in range(int(2 * stillness.MOST_SECONDS / LOOK)):
        at = step * LOOK
        watch.observe(seen := look(at), at)
        if watch.has_stopped(seen, Instant(at, EPOCH + at)):
            return at
    return None


def about(seconds):
    return pytest.approx(seconds, abs=2.5 * LOOK)


def stream(at, each, until):
    """As it scrolls, only its numbers change."""
    last = int(min(at, until) / each)
    return [f"Line {number}" for number in range(last, last + 10)]


@pytest.mark.parametrize(
    ("facts", "seconds"),
    [
        ({}, BRIEF_SECONDS),
        ({"tool": "claude", "launched": ""}, BRIEF_SECONDS),
        ({"title": NO_TITLE}, LONG_SECONDS),
        ({"launched": ""}, LONG_SECONDS),
        ({"title": NO_TITLE, "hooks": "1", "entered": "m1.1 1"}, UNSIGNALLED_SECONDS),
        ({"title": NO_TITLE, "turn_ended": str(EPOCH)}, 0),
        ({"title": NO_TITLE, "turn_ended": str(EPOCH - 60)}, LONG_SECONDS),
        ({"tool": "claude", "tells_starts": "1"}, 0),
    ],
)
def test_the_wait_is_as_long_as_the_doubt(facts, seconds):
    assert typed_at(lambda at: agent(["Done."], at, **facts)) == about(seconds)


def test_a_window_that_has_long_had_no_output_is_not_waited_for():
    assert typed_at(lambda _: agent(["Done."], -4, title=NO_TITLE)) == 0


@pytest.mark.parametrize(("title", "seconds"), [("⠋ project", BRIEF_SECONDS), ("project", LONG_SECONDS)])
def test_a_turn_shows_whether_the_title_tells(title, seconds):
    watch = Stillness()
    watch.observe(agent([], -1, title=title, reason="status row"), -1)

    assert typed_at(lambda at: agent(["Done."], at), watch) == about(seconds)


@pytest.mark.parametrize(("each", "facts"), [(2, {"title": NO_TITLE}), (0.1, {"tool": "claude", "launched": ""})])
def test_a_stream_holds_mail_until_it_ends(each, facts):
    assert typed_at(lambda at: agent(stream(at, each, 60), at, **facts)) == about(60 + LONG_SECONDS)


@pytest.mark.parametrize("clock", ["12:00:{:02}", "up 3m {}s"])
def test_a_clock_or_a_status_line_under_the_box_holds_nothing(clock):
    def look(at):
        return agent(["Done.", clock.format(int(at))], at, title=NO_TITLE, below=f"load {at}")

    assert typed_at(look) == about(LONG_SECONDS)


def test_another_ticker_holds_mail_for_a_while_and_hides_no_stream():
    def look(at, until):
        return agent([*stream(at, 1, until), f"load {int(at)}%"], at, title=NO_TITLE)

    assert stillness.TICKER_SECONDS < typed_at(lambda at: look(at, 0)) < 25
    assert 60 < typed_at(lambda at: look(at, 60)) < 90


def test_a_screen_that_never_stops_does_not_hold_mail_for_ever():
    assert typed_at(lambda at: agent(stream(at, 1, 1e9), at, title=NO_TITLE)) == about(stillness.MOST_SECONDS)
