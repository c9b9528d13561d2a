"""Notifications from a real dispatcher, to a command, a desktop, a terminal and Apprise."""

import json

import pytest

from mesh_core.base import system
from tests.support import notified
from tests.support.waiting import wait_until
from tests.work.plans.support import run, step, with_headless_agent

TEXT = "可以刪除嗎 <b>$(touch owned)</b> %s \\n #{pane_id} -- SECRET"


@pytest.fixture
def command(mesh):
    command = notified.Command(mesh.machine.root)
    mesh.configure(notify={"delay_seconds": 0, "command": command.argv})
    return command


def wait_for_count(receiver, count):
    wait_until(lambda: len(receiver.got) >= count, f"notification {count}")
    return receiver.got


def all_so_far(mesh, command):
    """A question goes last, so that whatever was due before it has been begun; then all that was begun ends."""
    marker = mesh.send("operator", "A marker", sender="marker")
    wait_until(lambda: any(got["agent"] == "marker" and marker["id"] in got["fix"] for got in command.got))
    wait_until(lambda: not list(mesh.home.glob(".local/state/agent-mesh/*/notifying/*notify*")))
    return [got for got in command.got if got["agent"] != "marker"]


def faults(mesh):
    return [sent["summary"] for sent in mesh.json("log")["messages"] if sent["from"] == "mesh"]


def test_an_agent_blocked_with_no_mail_is_told_of_once_across_a_restart(mesh, command):
    claude = mesh.open("claude")
    claude.set(dialog="approval")

    [got] = wait_for_count(command, 1)
    mesh.kill_dispatcher()
    mesh.send(claude, "Mail for it is no new cause")

    window = mesh.format(claude.pane, "#{window_index}")
    assert got == {
        "event": "blocked",
        "workspace": str(mesh.workspace),
        "agent": "claude-main",
        "text": "claude-main is blocked (approval)",
        "fix": f"See to it in window {window}.",
    }
    assert all_so_far(mesh, command) == [got]
    assert f"{window}:claude-main blocked, 1 held" in mesh.format(claude.pane, "#{T:status-right}")
    assert not claude.dialog_keys


def test_the_next_dialog_is_told_even_if_no_look_fell_between_the_two(mesh, command):
    claude = mesh.open("claude")
    claude.set(dialog="approval")
    wait_for_count(command, 1)
    person = mesh.attach("=agents:shell")
    person.type("echo at$((1))work\r")
    person.wait_for("at1work")

    claude.set(dialog="trust")

    assert [got["text"] for got in wait_for_count(command, 2)][1] == "claude-main is blocked (menu)"


def test_nothing_is_said_of_the_pane_that_a_person_is_in_until_they_leave_it(mesh, command):
    claude = mesh.open("claude")
    person = mesh.attach(claude.pane)
    claude.set(dialog="approval")
    mesh.wait_for_state(claude, "blocked")

    assert all_so_far(mesh, command) == []
    person.type("\x02" + mesh.format("=agents:shell", "#{window_index}"))
    assert wait_for_count(command, 2)[1]["event"] == "blocked"


def test_with_no_config_the_bell_rings_and_the_desktop_gets_the_text_as_text(mesh):
    program = mesh.bin / system.DESKTOP_NOTIFIER
    program.write_text(f"#!/bin/sh\nprintf '%s\\0' \"$@\" >{mesh.home}/new; mv {mesh.home}/new {mesh.home}/shown\n")
    program.chmod(0o755)
    mesh.start_fleet()  # as from cron, with no display
    person = mesh.attach(env={"DISPLAY": ":7"})
    person.wait_for("zsh%")
    bells = person.output.count("\a")

    mesh.send("operator", TEXT, sender="cron")

    wait_until((mesh.home / "shown").exists)
    *options, title, body, _ = (mesh.home / "shown").read_text().split("\0")
    assert title == "agent-mesh: project"
    if program.name == "osascript":  # the text is an argument of its script, and no part of it
        assert options[-2:] == ["-e", "end run"] and TEXT in body
    else:
        assert options[-1] == "--"
        assert "可以刪除嗎 &lt;b&gt;$(touch owned)&lt;/b&gt; %s \\\\n #{pane_id} -- SECRET" in body
    wait_until(lambda: person.output.count("\a") == bells + 1)


@pytest.mark.parametrize("include_text", [False, True])
def test_a_messages_text_goes_out_only_if_the_config_says_so(mesh, command, include_text):
    with notified.server() as phone:
        mesh.configure(notify={"urls": [phone.url], "include_text": include_text})
        pi = mesh.open("pi")
        request = mesh.send(pi, "Clean up")["id"]
        question = pi.run("mesh-reply", "--json", "--ask", request, TEXT).json["id"]

        [by_command], [by_url] = wait_for_count(command, 1), wait_for_count(phone, 1)

    assert (by_command["event"], by_command["agent"], by_url["title"]) == ("question", "pi-main", "agent-mesh: project")
    assert f"mesh-reply {question}" in by_command["fix"] and by_command["fix"] in by_url["message"]
    assert by_url["message"].count("mesh-reply") == 1
    assert (TEXT in by_command["text"], TEXT in by_url["message"]) == (include_text, include_text)
    assert ("SECRET" in json.dumps([by_command, by_url])) == include_text


def test_a_limit_an_unanswered_request_and_a_death_are_each_told(mesh, command):
    mesh.configure(remind_seconds=0.2)
    codex, pi = mesh.open("codex"), mesh.open("pi")

    codex.set(limited=True)
    wait_for_count(command, 1)
    request = mesh.send(pi, "SECRET")["id"]
    wait_for_count(command, 2)
    pi.set(exit=1)
    wait_for_count(command, 3)

    assert [(got["event"], got["text"]) for got in all_so_far(mesh, command)] == [
        ("limited", "codex-cloud is at a usage limit"),
        ("unanswered", "pi-main went idle without replying"),
        ("fault", f"message {request} did not get through"),
    ]


def test_a_plans_end_is_told_at_once_even_with_no_fleet(mesh, command):
    mesh.configure(notify={"delay_seconds": 3600})
    with_headless_agent(mesh)
    mesh.stage.on("Do good", reply="DONE: SECRET")
    mesh.stage.on("Do bad", reply="FAIL: SECRET")

    run(mesh, step("good", "bot"), name="夜間")
    wait_for_count(command, 1)
    failed = run(mesh, step("bad", "bot"), retries=0, code=1)["id"]
    wait_for_count(command, 2)
    wait_until(lambda: not mesh.dispatcher_pid())

    assert [(got["event"], got["text"]) for got in command.got] == [
        ("plan", "plan 夜間 is complete: 1 of 1 steps completed"),
        ("plan", f"plan {failed} has failed: 0 of 1 steps completed"),
    ]


def test_a_dispatcher_with_no_fleet_stays_for_the_delay(mesh, command):
    mesh.configure(notify={"delay_seconds": 2})

    mesh.send("operator", "Deploy?", sender="cron")

    assert wait_for_count(command, 1)[0]["text"] == "cron waits for your answer"
    wait_until(lambda: not mesh.dispatcher_pid())


def test_a_notifier_that_hangs_delays_neither_mail_nor_another_notifier(mesh):
    release = mesh.machine.root / "release"
    hangs = ["sh", "-c", 'until [ -e "$0" ] || [ ! -e "${0%/*}" ]; do sleep 0.1; done', str(release)]
    with notified.server() as phone:
        mesh.configure(notify={"delay_seconds": 0, "command": hangs, "urls": [phone.url]})
        pi = mesh.open("pi")
        for count in (1, 2):
            mesh.send("operator", "Which?", sender="cron")
            wait_for_count(phone, count)

    assert mesh.send(pi, "Go on")["status"] == "delivered"
    assert len(list(mesh.home.glob(".local/state/agent-mesh/*/notifying/*notify.command*"))) == 2
    release.touch()


def test_a_failing_notifier_is_reported_once_and_without_its_url(mesh, command):
    with notified.server(status=500) as phone:
        mesh.configure(notify={"urls": [phone.url]})
        mesh.start_fleet()
        mesh.send("operator", "Which?", sender="cron")
        assert wait_for_count(command, 2)[1]["event"] == "fault"
        mesh.kill_dispatcher()
        all_so_far(mesh, command)

    [fault] = faults(mesh)
    assert "notify.urls[1] has failed" in fault and "agent-mesh doctor --notify" in fault
    assert len(phone.got) == 2  # each question, and not the news of its own failure
    assert not [
        path for path in mesh.state.parent.rglob("*") if path.is_file() and b"secret-topic" in path.read_bytes()
    ]


def test_a_program_that_an_agent_could_plant_is_not_the_command(mesh):
    planted = mesh.workspace / "bin/tell-me"
    planted.parent.mkdir()
    planted.write_text(f"#!/bin/sh\ntouch {mesh.home}/ran\n")
    planted.chmod(0o755)
    mesh.configure(notify={"delay_seconds": 0, "command": ["tell-me"]})

    mesh.send("operator", "Which?", sender="cron", env={"PATH": f"{planted.parent}:{mesh.env['PATH']}"})

    assert "tell-me is no program on PATH outside the workspace" in wait_until(lambda: faults(mesh))[0]
    assert not (mesh.home / "ran").exists()


def test_doctor_sends_a_trial_only_when_asked_and_says_which_notifier_fails(mesh, command):
    def findings(*flags, code):
        found = mesh.json("doctor", *flags, code=code)["findings"]
        return [(finding["level"], finding["detail"]) for finding in found if finding["check"] == "notify"]

    with notified.server() as phone:
        mesh.configure(notify={"urls": [phone.url, "nothing://here"], "bell": False})
        assert "notify.command, notify.urls[1]" in findings(code=0)[0][1]
        assert not command.got

        assert findings("--notify", code=1) == [
            ("ok", "notify.command took the trial"),
            ("ok", "notify.urls[1] took the trial"),
            ("fail", "notify.urls[2]: it exited with status 1: Apprise does not understand the URL"),
        ]
    assert [got["event"] for got in command.got] == ["trial"] and "trial" in phone.got[0]["message"]


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"on": ["blokced"]}, 'one of "blocked"'),
        ({"command": "tell me"}, "a list"),
        ({"delay_seconds": -1}, "0 or more"),
    ],
)
def test_a_wrong_setting_is_named(mesh, table, named):
    mesh.configure(notify=table)

    assert named in mesh.json("open", "pi", code=1)["error"]
