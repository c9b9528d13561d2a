"""Finding a message again: `log --grep`, `log --status held`, and `last`."""

import pytest

from mesh_core.mail.store import Filter
from tests.support.waiting import wait_until


def found(mesh, *flags):
    return [message["summary"] for message in mesh.json("log", *flags)["messages"]]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("STRASSE", ["Straße"]),
        ("ÉTÉ", ["e\u0301te\u0301"]),
        ("ΟΔΟΣ", ["οδος"]),
        ("測試", ["跑測試"]),
        ("%", ["100% a_b"]),
        ("a_b", ["100% a_b"]),
        (".*", []),
        ("'", []),
        ("kind", []),  # a word of every note's front matter
    ],
)
def test_the_text_is_plain_and_has_no_letter_case(mail_with, text, expected):
    mail = mail_with()
    for summary in ("Straße", "e\u0301te\u0301", "οδος", "跑測試", "100% a_b", "axb"):
        mail.post(summary, to="operator")

    assert [message.summary for message in mail.store.latest(50, Filter(text=text))] == expected


def test_the_limit_counts_matches_however_far_back_they_are(mail_with):
    mail = mail_with()
    wanted = [mail.post(f"needle {number}", to="operator") for number in range(3)]
    mail.append(*({"v": 1, "event": "message", "id": f"m{number:09}", "summary": "hay"} for number in range(1200)))

    assert [message.id for message in mail.store.latest(2, Filter(text="needle"))] == wanted[1:]


def test_bodies_envelopes_and_archived_notes_are_searched_with_the_other_filters(mesh):
    archived = mesh.send("operator", "Archived", "--no-reply", "--body", "a Needle", sender="cron")
    mesh.json("inbox")
    mesh.json("prune", "--history", "0", "--apply")
    assert "archive" in mesh.show(archived)["note"]
    mesh.send("operator", "In its body", "--body", "x\n" * 50_000 + "NEEDLE", sender="cron")
    mesh.send("operator", "In its context", "--context", "needles", sender="ci")
    unreadable = mesh.workspace / mesh.send("operator", "Elsewhere", sender="ci")["note"]
    unreadable.unlink()
    unreadable.mkdir()

    assert found(mesh, "--grep", "needle") == ["Archived", "In its body", "In its context"]
    assert found(mesh, "--grep", "needle", "--agent", "cron", "-n", "1") == ["In its body"]
    assert found(mesh, "--grep", "needle", "--status", "failed") == []


def test_a_followed_log_is_searched_too(mesh):
    mesh.send("operator", "Before", "--body", "needle", sender="cron")
    following = mesh.terminal("agent-mesh", "log", "-f", "--grep", "NEEDLE")
    following.wait_for("Before")

    mesh.send("operator", "Hay", sender="cron")
    mesh.send("operator", "After", "--body", "needle", sender="cron")

    following.wait_for("After")
    assert "Hay" not in following.output


def test_held_is_pending_with_a_hold(mesh):
    pi = mesh.open("pi")
    mesh.wait_for_status(mesh.send(pi, "Taken"), "delivered")
    pi.set(busy=True)
    mesh.wait_for_state(pi, "busy")
    held = mesh.send(pi, "Waiting")

    [listed] = mesh.json("log", "--status", "held")["messages"]
    assert (listed["id"], listed["status"]) == (held["id"], "pending")
    assert " held " in mesh.run("log", "--status", "held").out
    pi.set(busy=False)
    wait_until(lambda: not found(mesh, "--status", "held"))


def test_one_that_has_only_been_posted_is_not_held(mail_with):
    mail = mail_with()
    mail.post(to="codex")
    assert mail.store.latest(9, Filter(status="pending")) and not mail.store.latest(9, Filter(status="held"))


def test_last_is_the_callers_own(mesh):
    assert "you have sent no message" in mesh.json("show", "last", code=1)["error"]
    pi = mesh.open("pi")
    mesh.json("join", "editor")
    mesh.stage.on("The person's", reply="DONE: seen")
    request = mesh.wait_for_status(mesh.send(pi, "The person's"), "completed")
    pi.run("mesh-send", "operator", "The agent's")
    mesh.send("operator", "The editor's", sender="editor")
    mesh.send("operator", "A script's", sender="cron")

    assert mesh.json("show", "last")["id"] == mesh.json("trace", "last")["id"] == request["id"]
    assert pi.run("agent-mesh", "show", "--json", "last").json["summary"] == "The agent's"
    assert mesh.json("show", "--from", "editor", "last")["summary"] == "The editor's"

    mesh.send(pi, "Thanks", "--no-reply")
    assert mesh.json("show", "last")["summary"] == "Thanks"
    assert mesh.json("wait", "last")["reply"]["summary"] == "DONE: seen"
    for command in ("cancel", "resend"):
        assert "agent-mesh show last" in mesh.json(command, "last", code=1)["error"]


def test_last_finds_one_that_waits_for_a_fleet(mesh):
    mesh.terminal("mesh-send", "codex", "Kept").wait_for("is kept")
    assert mesh.json("show", "last")["summary"] == "Kept"
