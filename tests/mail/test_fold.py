"""What the fold makes of `via`, and that an index is of one fold only."""

import pytest

from mesh_core.fleet.holds import Hold
from mesh_core.mail import fold
from mesh_core.mail.store import MessageStore
from tests.work.plans.support import with_headless_agent


def folded(to_instance, *history):
    message = fold.fold(None, {"event": "message", "id": "maaaaa", "to_instance": to_instance}, 1)
    for event in history:
        message = fold.fold(message, {"id": "maaaaa"} | ({"event": event} if isinstance(event, str) else event), 2)
    return message


@pytest.mark.parametrize(
    ("to_instance", "history", "via"),
    [
        ("abc", ["accepted", "held"], None),
        ("abc", ["accepted", "cancelled"], None),
        ("abc", ["typing"], "typed"),
        ("abc", ["typing", "notified", "delivered", "completed"], "typed"),
        ("abc", [{"event": "bundled", "rides_with": "mbbbbb"}, "delivered"], "typed"),
        ("abc", ["delivered", "read"], "inbox"),
        ("operator", ["delivered"], "inbox"),
        ("headless:bot", ["delivered"], "headless"),
    ],
)
def test_via_is_known_on_a_bus_that_does_not_say_it(to_instance, history, via):
    assert folded(to_instance, *history).via == via


def test_a_hold_of_a_later_release_is_unknown_and_needs_a_person():
    hold = folded("abc", {"event": "held", "hold": "something new"}).hold
    assert hold is Hold.UNKNOWN and hold.needs_a_person and not hold.is_stalled


def test_each_way_of_delivery_shows_in_a_messages_json(mesh):
    with_headless_agent(mesh)
    codex, pi = mesh.open("codex"), mesh.open("pi")
    pi.set(busy=True)

    sent = [mesh.send(to, "hello", "--no-reply", sender="cron") for to in (codex, "bot", "operator", pi)]

    assert [message["via"] for message in sent] == ["typed", "headless", "inbox", None]
    pi.run("mesh-inbox")
    assert mesh.show(sent[-1])["via"] == "inbox"


def test_an_index_that_another_fold_made_is_neither_used_nor_changed(mail_with, monkeypatch):
    mail = mail_with()
    sent = mail.post(to="nobody")
    mail.append({"event": "told", "id": sent})
    monkeypatch.setitem(fold.TRANSITIONS, "told", fold.TRANSITIONS["read"])

    later_release = MessageStore(mail.fleet.workspace)

    assert (later_release.get(sent).told, later_release.get(sent).read) == (False, True)
    mail.store.refresh()
    assert (mail.store.get(sent).told, mail.store.get(sent).read) == (True, False)
    later_release.index.close()
