"""Fair turns and limits at admission, on a real bus with no dispatcher."""

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from mesh_core.base.errors import NoAnswer, NoFleet
from mesh_core.base.settings import Limits
from mesh_core.base.workspace import BUS
from mesh_core.dispatch.autostart import RunMode
from mesh_core.dispatch.loop import Dispatcher
from mesh_core.dispatch.unusable_lines import UnusableLines
from mesh_core.mail import admission
from mesh_core.mail.limits import DEEPEST_PAYLOAD, LONGEST_NAME
from mesh_core.mail.outbox import LONGEST_ENVELOPE
from mesh_core.mail.store import MessageStore
from tests.support.tables import agent

BURST = 3000


@pytest.fixture
def mail(mail_with):
    return mail_with(agent("codex"), limits=Limits(messages_per_minute=3, body_bytes=100_000))


def bare(number=0, **fields):
    return {"from": "cron", "to": "operator", "task": f"task {number}"} | fields


def drain(mail):
    while mail.intake.has_mail(mail.snapshot):
        mail.admit()


def everything(store):
    return store.latest(100_000)


@pytest.mark.parametrize(
    "line",
    [
        lambda number: bare(number),
        lambda number: bare(number, to=f"nobody-{number}"),
        lambda number: {"event": "message", "id": f"m{number:09}", "from": "cron", "to": "operator"},
    ],
)
def test_other_senders_do_not_wait_behind_a_burst(mail, line):
    mail.append(*map(line, range(BURST)), bare(**{"from": "other", "to": "codex"}))
    posted = mail.post(to="codex")

    mail.admit()

    assert [message.sender for message in mail.queues.queue("codex")] == ["other", "operator"]
    assert mail.store.get(posted).accepted and mail.intake.has_mail(mail.snapshot)


def test_a_command_does_not_wait_behind_a_burst_from_many_senders(mail):
    mail.append(*(bare(**{"from": f"job-{number}"}) for number in range(BURST)))
    posted = mail.post(to="codex")

    mail.admit()

    assert mail.store.get(posted).accepted
    assert [message.id for message in mail.queues.all()] == [posted]  # the mailbox's are not kept in memory


def test_a_burst_is_settled_in_order_with_one_notice_and_a_rebuilt_index_agrees(mail):
    mail.append(*map(bare, range(BURST)))

    drain(mail)

    messages = everything(mail.store)
    assert [message.summary for message in messages if message.accepted] == ["task 0", "task 1", "task 2"]
    assert Counter(message.status for message in messages) == {"delivered": 3, "failed": BURST - 3}
    assert [message.summary for message in mail.queues.untold()] == ["task 3"]
    mail.store.index.close()
    mail.fleet.workspace.run.remove("index.sqlite")
    rebuilt = MessageStore(mail.fleet.workspace)
    assert everything(rebuilt) == messages
    rebuilt.index.close()


def test_a_burst_of_different_refusals_brings_a_few_notices_and_one_for_the_rest(mail):
    mail.append(*(bare(to=f"nobody-{number}") for number in range(500)))

    drain(mail)

    assert len(mail.queues.untold()) == 10
    [notice] = mail.notices()
    assert "agent-mesh log --status failed" in notice


def database_steps_for_a_round(mail):
    """SQLite's own count of its work, which a slow machine does not change."""
    steps = Counter()
    database = mail.store.index._connection()
    database.set_progress_handler(lambda: steps.update(["step"]), 100)
    mail.intake.admit(mail.intake.choose(mail.snapshot, most=10), mail.snapshot)
    database.set_progress_handler(None, 0)
    return steps["step"]


@pytest.mark.parametrize("is_bare", [True, False])
def test_a_line_costs_the_same_with_a_long_backlog(mail, is_bare):
    def lines(numbers):
        event = {"event": "message", "ts": "2020-01-01T00:00:00.000Z", "from": "cron", "to": "nobody"}
        return (bare(number, to="nobody") if is_bare else event | {"id": f"m{number:09}"} for number in numbers)

    mail.append(*lines(range(300)))
    database_steps_for_a_round(mail)  # the first has no turn to go on from
    short = database_steps_for_a_round(mail)
    mail.append(*lines(range(300, 20_000)))

    assert 0 < database_steps_for_a_round(mail) <= short * 1.2


def test_a_program_that_asked_the_operator_is_answered_by_name(mail):
    mail.append(bare())
    drain(mail)

    answer = mail.store.get(mail.post("DONE: yes", to="cron", kind="request"))
    drain(mail)

    assert everything(mail.store)[0].reply == answer.id


def nested(depth, inside="0"):
    return '{"from": "cron", "to": "codex", "task": "x", "payload": ' + "[" * depth + inside + "]" * depth + "}"


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (nested(DEEPEST_PAYLOAD), None),
        (nested(DEEPEST_PAYLOAD + 1), "nested over"),
        (nested(800, ",".join("0" * 200_000)), "nested over"),
        (nested(60, ",".join("0" * 200_000)), "limits.body_bytes"),
        (bare(to="codex", context="x" * LONGEST_ENVELOPE), None),
        (bare(to="codex", context="x" * LONGEST_ENVELOPE, expected_output="x"), "envelope"),
        (bare(to="codex", constraints=[""] * (LONGEST_ENVELOPE + 1)), "envelope"),
        (bare(to="codex", task="x" * 100_001), "limits.body_bytes"),
        ({"event": "message", "id": "maaaaa", "from": "\x7f" * 3_500_000, "to": "codex"}, "sender is over"),
    ],
    ids=range(9),
)
def test_a_line_past_a_limit_is_refused_once_in_a_short_event(mail, line, why):
    mail.append(line if isinstance(line, str) else json.dumps(line, ensure_ascii=False))
    size = mail.store.index.offset

    drain(mail)

    [message] = everything(mail.store)
    if why:
        assert message.status == "failed" and why in message.reason
        assert mail.store.index.line == 2 and mail.store.index.offset - size < 2000
    else:
        assert message.accepted


def report_skipped(mail):
    UnusableLines(mail.queues, mail.writer, mail.logged.append).report_skipped()


@pytest.mark.parametrize("key", ["from", "to"])
def test_a_bare_line_with_an_endless_name_is_skipped_with_its_reason(mail, key):
    mail.append(bare(**{key: "x" * (LONGEST_NAME + 1)}))
    report_skipped(mail)
    [notice] = mail.notices()
    assert f'"{key}" is over {LONGEST_NAME} characters' in notice


def test_many_skipped_lines_bring_one_notice_and_a_new_dispatcher_tells_only_of_later_ones(mail):
    mail.append(*["junk"] * BURST)
    report_skipped(mail)
    report_skipped(mail)
    mail.append("more junk")
    report_skipped(mail)

    first, second = mail.notices()
    assert f"Skipped {BURST} lines" in first and f"Skipped line {BURST + 2} " in second


@pytest.mark.parametrize("plant", [os.mkdir, lambda path: open(path, "wb").truncate(1 << 34)])  # noqa: SIM115
def test_a_note_that_cannot_be_used_holds_up_no_later_mail(mail, plant):
    first, second = mail.post(to="codex"), mail.post(to="codex")
    os.remove(path := mail.fleet.workspace.notes.path(f"{first}.md"))
    plant(path)

    mail.admit()

    assert (mail.store.get(first).status, bool(mail.store.get(second).accepted)) == ("failed", True)


def test_a_message_that_breaks_admission_is_refused_and_reported(mail, monkeypatch):
    admit = admission.admit
    monkeypatch.setattr(
        admission, "admit", lambda message, *more: admit(message, *more) if message.to != "x" else 1 / 0
    )
    first, second = mail.post(to="x"), mail.post(to="codex")

    mail.admit()

    assert "ZeroDivisionError" in mail.store.get(first).reason and mail.store.get(second).accepted
    assert len(mail.notices()) == 1


def test_mail_that_was_held_while_tmux_did_not_answer_is_not_overtaken_once_it_does(mail, monkeypatch):
    dispatcher, in_sight = Dispatcher(mail.fleet, RunMode.FOREGROUND), mail.snapshot.view
    monkeypatch.setattr(dispatcher.reloader, "with_current_config", lambda fleet: fleet)

    def round_with(view):
        unseen = None if view else NoAnswer("it did not answer")
        dispatcher.lookout.look = lambda before, *_: replace(before.having_seen(view, before.now), unseen=unseen)
        dispatcher._round()

    held = mail.post(to="codex-1")
    round_with(None)
    later = mail.post(to="codex-1")
    round_with(in_sight)
    round_with(in_sight)

    lines = map(json.loads, Path(mail.fleet.workspace.mesh.path(BUS)).read_text().splitlines())
    assert [line["id"] for line in lines if line["event"] == "accepted"] == [held, later]
    dispatcher.queues.store.index.close()


def test_a_message_is_judged_by_a_config_that_was_saved_before_it_in_the_same_round(mail, monkeypatch):
    dispatcher, in_sight = Dispatcher(mail.fleet, RunMode.FOREGROUND), mail.snapshot.view
    saved, posted = [mail.fleet], []

    def save_and_post(_):
        saved.append(replace(mail.fleet, settings=replace(mail.fleet.settings, limits=Limits(hops=0))))
        posted.append(mail.post(to="codex-1"))

    monkeypatch.setattr(dispatcher.reloader, "with_current_config", lambda _: saved[-1])
    monkeypatch.setattr(dispatcher.turns, "collect", save_and_post)
    dispatcher.lookout.look = lambda before, *_: before.having_seen(in_sight, before.now)

    dispatcher._round()

    mail.store.refresh()
    assert "limits.hops is 0" in mail.store.get(posted[0]).reason
    dispatcher.queues.store.index.close()


def test_a_dispatcher_that_is_leaving_stays_for_mail_whose_sender_found_it_listening(mail, monkeypatch):
    dispatcher, posted = Dispatcher(mail.fleet, RunMode.DETACHED), []
    leave = dispatcher.lock.leave

    def post_and_leave():
        if dispatcher.lock.is_held() and not posted:
            posted.append(mail.post(to="operator", **{"from": "cron"}))
        leave()

    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)
    monkeypatch.setattr(dispatcher.reloader, "with_current_config", lambda fleet: fleet)
    monkeypatch.setattr(dispatcher.lock, "leave", post_and_leave)
    dispatcher.lookout.look = lambda before, *_: replace(before.having_seen(None, before.now), unseen=NoFleet("none"))

    dispatcher.run()

    mail.store.refresh()
    assert mail.store.get(posted[0]).status == "delivered"
    dispatcher.queues.store.index.close()
