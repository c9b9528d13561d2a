"""Replies with no verdict, progress reports and questions, between stand-ins."""

import pytest

from tests.support.hooks import signal, turn
from tests.support.waiting import wait_until


def test_a_fail_that_follows_a_plain_reply_reaches_the_sender(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    sent = mesh.send(codex, "task", sender=claude.id)

    codex.run("mesh-reply", sent["id"], "Working on it")
    assert (mesh.show(sent)["status"], mesh.show(sent)["verdict"]) == ("completed", None)
    assert codex.run("mesh-reply", sent["id"], "FAIL: 4 tests fail").code == 0

    claude.wait_for_prompt("FAIL: 4 tests fail")
    assert mesh.json("wait", sent["id"], code=1)["verdict"] == "fail"
    assert "Working on it" in mesh.run("show", sent["id"]).out


def test_a_turn_that_ends_in_fail_after_a_plain_reply_fails_the_request(mesh):
    pi = mesh.open("pi")
    sent = mesh.send(pi, "task")
    pi.run("mesh-reply", sent["id"], "Working on it")

    turn(pi, "task", "❌ FAIL — 4 tests fail")

    assert mesh.wait_for_status(sent, "failed")["reply"]["automatic"]


def test_a_body_alone_is_the_whole_reply(mesh):
    sent = mesh.send("operator", "task", sender="cron")

    mesh.json("reply", "--body-file", "-", sent["id"], stdin="## FAIL\n\nIt is red.\n")

    assert mesh.show(sent)["verdict"] == "fail"


@pytest.mark.parametrize(
    ("words", "status", "summary"),
    [
        (["--ask", "Which branch?"], "delivered", "Which branch?"),
        (["Which branch?", "--ask"], "delivered", "Which branch?"),
        (["--progress", "--body", "more", "half", "way"], "delivered", "half way"),
        (["--body-file", "-"], "failed", "FAIL: from stdin"),
        (["--", "--ask", "is a flag"], "completed", "--ask is a flag"),
    ],
)
def test_an_option_after_the_id_is_not_taken_for_the_answer(mesh, words, status, summary):
    sent = mesh.send("operator", "task", sender="cron")

    reply = mesh.run("reply", "--json", sent["id"], *words, stdin="FAIL: from stdin").json

    assert (mesh.show(sent)["status"], reply["summary"]) == (status, summary)


def test_a_flag_at_the_end_of_unquoted_text_closes_nothing(mesh):
    sent = mesh.send("operator", "task", sender="cron")

    assert mesh.run("reply", sent["id"], "DONE:", "part", "one", "--progress").code == 2
    assert mesh.show(sent)["status"] == "delivered"


def test_a_send_whose_body_would_be_lost_is_refused(mesh):
    assert "before the id" in mesh.run("send", "--from=cron", "operator", "--body-file", "-", stdin="text").err


def test_progress_starts_no_turn_and_the_words_after_it_are_no_answer(mesh):
    mesh.configure(remind_seconds=1)
    claude, pi = mesh.open("claude"), mesh.open("pi")
    sent = mesh.send(pi, "task", sender=claude.id)
    signal(pi, prompt=pi.wait_for_prompt("task"))

    assert pi.run("mesh-reply", "--progress", sent["id"], "half way").code == 0
    signal(pi, answer="I have reported.")

    assert mesh.show(sent)["progress"] == "half way" and "half way" in mesh.run("show", sent["id"]).out
    pi.wait_for_prompt("Reminder")
    pi.run("mesh-reply", sent["id"], "DONE: all")
    claude.wait_for_prompt("DONE: all")
    assert not any("half way" in prompt or "I have reported" in prompt for prompt in claude.prompts)


def test_a_question_is_answered_and_no_reminder_goes_meanwhile(mesh):
    mesh.configure(remind_seconds=0.2)
    claude, codex, pi = mesh.open("claude"), mesh.open("codex"), mesh.open("pi")
    mesh.stage.on("the task", run='mesh-reply --ask "$MESSAGE" "Which branch?"')
    sent = mesh.send(codex, "the task", sender=claude.id)

    asked = claude.wait_for_prompt(f"(question about {sent['id']}) Which branch?").split()[1]
    codex.wait_for_prompt(f"unanswered: {asked}")
    mesh.send(pi, "control")
    wait_until(lambda: "unanswered" in mesh.run("inbox", "--keep").out)

    assert not any("Reminder" in prompt for prompt in codex.prompts)
    assert mesh.show(sent)["status"] == "delivered"
    claude.run("mesh-reply", asked, "main")
    codex.wait_for_prompt("] main")
    codex.wait_for_prompt("Reminder")


def test_a_person_who_waits_sees_the_question_and_it_ends_with_its_request(mesh):
    codex = mesh.open("codex")
    mesh.stage.on("task", run='mesh-reply --ask "$MESSAGE" "Which branch?"')

    sent = mesh.send(codex, "task", "--wait", code=3)

    [question] = sent["mail"]
    assert (question["summary"], question["about"]) == ("Which branch?", sent["id"])
    codex.run("mesh-reply", sent["id"], "DONE: I found it")
    mesh.wait_for_status(question, "cancelled")


def test_a_ring_of_notices_is_stopped_and_the_operator_is_told(mesh):
    mesh.configure(limits={"notice_chain": 5})
    ring = [mesh.open(tool) for tool in ("claude", "codex", "pi")]
    for agent, following in zip(ring, [*ring[1:], ring[0]], strict=True):
        mesh.stage.on("thanks", who=agent, run=f"mesh-send --no-reply {following.id} thanks")

    mesh.send(ring[0], "thanks", "--no-reply")

    wait_until(lambda: "limits.notice_chain" in mesh.run("inbox", "--keep").out)
    assert sum(len(agent.prompts) for agent in ring) == 6
    assert mesh.json("log", "--status", "pending")["messages"] == []
