"""A message with a time limit fails at its time, but never once its receiver may have it."""

import shutil
import time

import pytest

from mesh_core.base import clock
from mesh_core.fleet.states import State
from mesh_core.mail import events, expiry
from mesh_core.mail.reader import Reader
from tests.delivery.native.support import Plugged
from tests.dispatch.test_router import READY, a_round
from tests.support.later import TIME_LIMIT, dispatch_later, run_later
from tests.support.tables import agent
from tests.support.waiting import wait_until


def in_a_minute():
    return clock.stamp(time.time() + 60)


@pytest.fixture
def claude(mail_with):
    plugged = Plugged(mail_with)
    yield plugged
    plugged.end_bridge()


@pytest.mark.parametrize("modes", [{}, {"manual": True}, {"fresh": True}, {"steer": True}, {"interrupt": True}])
def test_it_does_not_go_to_an_agent_that_is_free_only_after_its_time(claude, modes):
    claude.report("blocked", can=["interrupt", "fresh"])
    late, patient = claude.send("Late", expires=in_a_minute(), **modes), claude.send("Patient")
    claude.run(1, after=50)
    assert claude.state_of(late) == ("pending", None)

    claude.report("idle")
    claude.run(1, after=20)
    claude.run()

    assert claude.state_of(late) == ("failed", None) and claude.store.get(late).untold
    assert [order["message"] for order in claude.orders] == [patient] and not claude.was_typed


def test_an_order_that_was_claimed_is_seen_through(claude):
    message = claude.send(expires=in_a_minute())
    claude.run(1)
    claude.report("busy")
    claude.run(after=100)
    assert claude.state_of(message) == ("pending", "native")

    claude.take()
    claude.run(after=100)

    assert claude.state_of(message) == ("delivered", "native")


def test_an_order_that_was_not_claimed_is_taken_back(claude):
    message = claude.send(expires=in_a_minute())
    claude.run(1, with_bridge=False)
    claude.restart_dispatcher()

    claude.run(after=100, with_bridge=False)
    claude.run()

    assert (claude.state_of(message), claude.ops) == (("failed", None), [])


def test_a_new_conversation_that_has_begun_is_finished_first(claude):
    message = claude.send(fresh=True, expires=in_a_minute())
    claude.run(2, after=25)
    claude.run(1, after=15)
    assert (claude.ops, claude.state_of(message)) == (["fresh"], ("pending", None))

    claude.answer()
    claude.run()

    assert (claude.ops, claude.state_of(message)) == (["fresh"], ("failed", None))


@pytest.mark.parametrize("was_pasted, status", [(True, "notified"), (False, "failed")])
def test_after_the_intent_to_type_the_pane_says_whether_it_left(mail_with, was_pasted, status):
    mail = mail_with(agent("codex", **READY))
    sent = mail.post(to="codex", expires=in_a_minute())
    a_round(mail)
    line, calls = mail.store.get(sent).line, mail.fleet.tmux.calls

    with_it = agent("codex", State.DRAFT, line, pasted=f"{sent}.1", **READY)
    a_round(mail, with_it if was_pasted else agent("codex", **READY), after=100)

    assert line and (mail.store.get(sent).status, len(calls)) == (status, 2 if was_pasted else 1)


def test_it_shares_no_prompt_since_that_might_go_later(mail_with):
    mail = mail_with(agent("codex", **READY))
    first, timed = mail.post(to="codex"), mail.post(to="codex", expires=in_a_minute(), **{"from": "cron"})
    a_round(mail)
    assert mail.store.get(first).line and timed not in mail.store.get(first).line


@pytest.mark.parametrize("is_reader_first", [True, False])
def test_of_a_reader_and_the_time_limit_the_first_on_the_bus_wins(mail_with, is_reader_first):
    mail = mail_with()
    sent = mail.post(to="operator", expires=in_a_minute(), **{"from": "cron"})
    a_round(mail)
    reader, failure = Reader(mail.store, "operator", None), expiry.failure(mail.store.get(sent))
    unread = reader.mail()

    if not is_reader_first:
        mail.record(failure)
    printed = reader.claim(unread)
    mail.record(failure)

    assert (len(printed), mail.store.get(sent).status) == ((1, "delivered") if is_reader_first else (0, "failed"))


def test_a_request_in_a_mailbox_that_has_a_report_was_taken(mail_with):
    mail = mail_with()
    sent = mail.post(to="operator", kind="request", expires=in_a_minute(), **{"from": "cron"})
    a_round(mail)
    mail.record(events.progressed(sent, "m123456"))
    a_round(mail, after=100)
    assert mail.store.get(sent).status == "delivered"


def notice_about(mesh, message, *flags):
    def found():
        letters = mesh.json("inbox", "--keep", *flags)["messages"]
        return [letter["summary"] for letter in letters if letter["about"] == message["id"]]

    [notice] = wait_until(found)
    return notice


def test_its_sender_is_told_across_a_restart_and_a_copy_has_no_limit(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")
    pi.set(busy=True)
    mesh.wait_for_state(pi, "busy")
    sent = codex.run("mesh-send", "--json", "--expires", str(TIME_LIMIT), pi.id, "Now or never").json
    mesh.stop_dispatching()

    dispatch_later(mesh)

    assert "it expired" in codex.wait_for_prompt(sent["id"])
    copy = mesh.run("resend", sent["id"], "--json")
    pi.set(busy=False)

    assert "without --expires" in copy.err and copy.json["expires"] is None
    assert copy.json["id"] in pi.wait_for_prompt() and len(pi.prompts) == 1


def test_with_no_fleet_it_fails_in_time_with_no_command_to_wake_anything(mesh):
    sent = mesh.send("codex", "Now or never", "--expires", TIME_LIMIT, code=4)
    assert mesh.dispatcher_pid()

    dispatch_later(mesh, "detached", seconds=clock.seconds(sent["expires"]) - time.time() - 2)  # until it ends itself

    assert any(event.get("about") == sent["id"] for event in mesh.bus_events())
    assert "expired" in notice_about(mesh, sent) and mesh.show(sent)["status"] == "failed"


def test_in_a_mailbox_it_is_taken_when_it_is_printed(mesh):
    mesh.json("join", "editor")
    seen = mesh.send("editor", "Seen", "--expires", TIME_LIMIT)
    assert len(mesh.json("inbox", "--keep", "--from", "editor")["messages"]) == 1
    unseen = mesh.send("editor", "Unseen", "--expires", TIME_LIMIT)

    dispatch_later(mesh)

    assert "before editor had read it" in notice_about(mesh, unseen)
    assert [letter["id"] for letter in mesh.json("inbox", "--from", "editor")["messages"]] == [seen["id"]]


def test_a_mailbox_hides_it_even_if_no_dispatcher_was_running_and_starts_one_to_tell_its_sender(mesh):
    mesh.json("join", "editor")
    sent = mesh.send("editor", "Stale", "--expires", TIME_LIMIT)
    wait_until(lambda: not mesh.kill_dispatcher())

    assert run_later(mesh, "inbox", "--from", "editor")["messages"] == []

    wait_until(mesh.dispatcher_pid)
    dispatch_later(mesh)
    assert "expired" in notice_about(mesh, sent)


def test_a_run_that_has_no_room_expires_and_one_that_has_started_does_not(mesh):
    mesh.configure(headless={"helper": {"runtime": "pi", "max_concurrent_runs": 1}})
    mesh.stage.on("First", run="until [ -e go ]; do sleep 0.1; done", reply="DONE: ran")
    first, second = (mesh.send("helper", text, "--expires", TIME_LIMIT) for text in ("First", "Second"))

    dispatch_later(mesh)
    (mesh.workspace / "go").touch()

    assert "before helper had taken it (helper is at its limit" in mesh.show(second)["reason"]
    assert mesh.json("wait", first["id"])["status"] == "completed"


def test_its_time_is_counted_from_when_it_is_stored_however_long_git_takes(mesh):
    real = shutil.which("git", path=mesh.env["PATH"])
    (mesh.bin / "git").write_text(f'#!/bin/sh\nsleep 1\nexec {real} "$@"\n')
    (mesh.bin / "git").chmod(0o755)

    sent = mesh.send("operator", "Hi", "--expires", TIME_LIMIT, sender="cron")

    assert clock.seconds(sent["expires"]) - clock.seconds(sent["sent"]) == pytest.approx(TIME_LIMIT, abs=0.9)


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "1e18", "soon", ""])
def test_nonsense_is_refused(mesh, seconds):
    assert "seconds" in mesh.send("operator", "Hi", f"--expires={seconds}", sender="cron", code=2)["error"]
    assert not mesh.bus.exists()


def test_only_the_flag_puts_its_key_on_the_bus(mesh):
    assert mesh.send("operator", "Hi", sender="cron")["expires"] is None
    assert "expire" not in mesh.bus.read_text()
