"""The dispatcher looks less often only while every change would wake it."""

from dataclasses import replace

import pytest

from mesh_core.dispatch.calm import Calm, CalmWatch
from tests.support.harness import Mesh
from tests.support.native import give_channels
from tests.support.waiting import wait_until


@pytest.fixture
def judge(claude):
    """What a round finds, so many seconds after the last, with a look at the whole fleet."""
    watch = CalmWatch(claude.mail.queues)

    def after(seconds):
        claude.run(rounds=1, after=seconds)
        return watch.judge(claude.mail.snapshot, claude.mail.snapshot.now.awake)

    return after


def test_a_fleet_rests_only_if_every_agent_has_a_bridge(claude, judge):
    assert [judge(0), judge(5)] == [Calm.NONE, Calm.NONE]

    claude.others = []

    assert [judge(0), judge(5)] == [Calm.NONE, Calm.RESTING]


@pytest.mark.parametrize(
    "change",
    [
        lambda claude: claude.report("busy", reason="background agent"),
        lambda claude: claude.send("more"),
    ],
)
def test_any_change_ends_the_calm_until_a_later_look(claude, judge, change):
    claude.working_on()
    assert [judge(0), judge(5)] == [Calm.NONE, Calm.WORKING]

    change(claude)

    assert [judge(1), judge(1), judge(5)] == [Calm.NONE, Calm.NONE, Calm.WORKING]


@pytest.mark.parametrize("state", ["idle", "blocked", "limited"])
def test_an_agent_that_owes_a_reply_is_watched_unless_it_is_busy(claude, judge, state):
    claude.working_on()

    claude.report(state)

    assert [judge(0), judge(5)] == [Calm.NONE, Calm.NONE]


def test_a_busy_agent_is_watched_if_its_channel_may_miss_a_dialog(claude):
    claude.working_on()
    watch, snapshot = CalmWatch(claude.mail.queues), claude.mail.snapshot
    seen = snapshot.agent("claude")
    wiring = replace(seen.runtime.channel, reports_dialogs=False)

    claude.mail.see(replace(seen, runtime=replace(seen.runtime, channel=wiring)))

    assert watch.judge(claude.mail.snapshot, snapshot.now.awake + 60) is Calm.NONE


def test_a_bridge_that_ends_in_silence_is_a_change_of_its_channel(claude):
    before = claude.channel.changed_at()

    claude.end_bridge()

    assert claude.channel.changed_at() != before


def test_held_mail_follows_the_turn_through_a_real_bridge(machine):
    give_channels(machine)
    mesh = Mesh(machine)
    mesh.stage.on("count them", say="There are 42.")
    claude = mesh.open("claude")
    wait_until(lambda: mesh.agents()[claude.id]["via"] == "native")
    claude.set(busy=True)
    mesh.wait_for_state(claude, "busy")
    message = mesh.send(claude, "count them")
    assert not claude.prompts

    claude.set(busy=False)

    assert mesh.wait_for_status(message, "completed")["reply"]["summary"] == "There are 42."
    assert not claude.typed
