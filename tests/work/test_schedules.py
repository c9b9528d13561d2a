import os
from dataclasses import replace
from datetime import datetime

import pytest

from agent_mesh import AGENTS
from mesh_core.base import bus
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import fleet
from mesh_core.fleet.snapshot import Instant
from mesh_core.work import schedules
from tests.support.tables import Mail
from tests.support.waiting import wait_until


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def beat(mesh, monkeypatch):
    """One beat of a freshly started dispatcher, with the clock at a given time. Returns how many it fired."""
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR"):
        monkeypatch.setenv(name, mesh.env[name])
    workspace = Workspace(str(mesh.workspace))

    def run(now, answered=True):
        mail = Mail(fleet.load(workspace, fleet.Catalog(AGENTS, (), {}), None))
        store, snapshot = mail.store, replace(mail.snapshot, now=Instant(0.0, now))
        before = len(store.latest(1000))
        schedules.fire_due(mail.queues, mail.writer, mail.faults, snapshot, lambda _: True)
        mail.record(*(bus.event("completed", message.id) for message in store.latest(1000) if answered))
        fired = len(store.latest(1000)) - before
        store.index.close()
        return fired

    return run


def schedule(mesh, cron, timezone="UTC", to="pi"):
    mesh.configure(schedules={"report": {"cron": cron, "timezone": timezone, "to": to, "message": "Write the report"}})


def test_each_due_time_fires_once_in_its_zone_and_missed_ones_once_in_all(mesh, beat):
    schedule(mesh, "0 9 * * *", "Asia/Taipei")
    times = ["03-01T00:59Z", "03-01T01:00Z", "03-01T01:01Z", "03-09T05:00Z", "03-09T05:01Z", "03-10T01:00Z"]
    assert [beat(at(f"2020-{when}")) for when in times] == [0, 1, 0, 1, 0, 1]


def test_a_clock_that_is_set_back_or_lost_state_repeats_nothing(mesh, beat):
    schedule(mesh, "0 * * * *")
    assert [beat(at(f"2020-03-01T{when}Z")) for when in ("08:30", "09:00", "08:45", "09:00", "10:00")] == [
        0,
        1,
        0,
        0,
        1,
    ]
    (mesh.state / "schedules.json").unlink()
    assert [beat(at(f"2020-03-01T{when}Z")) for when in ("09:59", "10:00")] == [0, 0]


@pytest.mark.parametrize(("cron", "night"), [("30 2 * * *", "2020-03-08"), ("30 1 * * *", "2020-11-01")])
def test_a_time_that_summer_time_skips_or_repeats_fires_once(mesh, beat, cron, night):
    schedule(mesh, cron, "America/New_York")
    assert sum(beat(at(f"{night}T04:00Z") + quarter * 900) for quarter in range(24)) == 1


@pytest.mark.parametrize(("folder", "firings"), [("project", 1), ("elsewhere", 0)])
def test_a_schedule_that_names_a_workspace_fires_only_there(mesh, beat, folder, firings):
    schedule(mesh, "* * * * *")
    mesh.configure(schedules={"report": {"workspace": str(mesh.machine.root / folder)}})
    assert [beat(at(f"2020-03-01T09:0{n}Z")) for n in range(2)] == [0, firings]


def test_nothing_piles_up_while_the_last_is_open(mesh, beat):
    schedule(mesh, "* * * * *")
    assert [beat(at(f"2020-03-01T09:0{n}Z"), answered=n == 3) for n in range(5)] == [0, 1, 0, 0, 1]
    skipped = [event for event in mesh.bus_events() if event["event"] == "schedule-skipped"]
    assert [event["due"] for event in skipped] == ["2020-03-01T09:02:00.000Z", "2020-03-01T09:03:00.000Z"]
    assert all(event["id"] == "report" and "is still open" in event["reason"] for event in skipped)


def test_a_schedule_reaches_its_agent_and_is_listed_with_its_result(mesh):
    pi = mesh.open("pi")
    mesh.stage.on("Write the report", reply="DONE: written")
    mesh.kill_dispatcher()
    draft = mesh.home / "config.toml"  # saved long ago, so a due time has been missed
    table = '[schedules.report]\ncron = "0 0 1 1 *"\nto = "pi"\nmessage = "Write the report"\n'
    draft.write_text(mesh.machine.config_file.read_text() + table)
    os.utime(draft, (1e9, 1e9))
    draft.replace(mesh.machine.config_file)

    wait_until(lambda: "DONE: written" in mesh.run("schedule").out)

    [listed] = mesh.json("schedule")["schedules"]
    assert listed["next"].startswith(f"{datetime.now().year + 1}-01-01T00:00") and len(pi.prompts) == 1


def test_a_silent_agent_gets_the_reflection_prompt_once_for_each_silence(mesh):
    quiet = {"silence_seconds": 1, "silence_prompt": "Anything left undone?"}
    mesh.configure(agents={"pi-main": quiet})
    pi, claude, codex = mesh.open("pi"), mesh.open("claude"), mesh.open("codex")
    pi.wait_for_prompt("Anything left undone?")

    mesh.configure(agents={"claude": quiet | {"silence_seconds": 6}})  # a clock for more than one beat
    claude.wait_for_prompt("Anything left undone?")
    assert len(pi.prompts) == 1

    mesh.send(pi, "real work", "--no-reply")
    wait_until(lambda: len(pi.prompts) == 3)
    assert "Anything left undone?" in pi.prompts[2] and not codex.typed
