"""Signals that say a turn, or its background work, is not over, while the screen looks idle."""

import json

import pytest

from mesh_core.fleet import signals
from tests.support.hooks import signal
from tests.support.waiting import wait_until

SERVER, BUILD = {"id": "server", "type": "shell"}, {"id": "build", "type": "subagent"}


def held(mesh, agent, text):
    """By way of a send, since its round has taken in every signal before it."""
    message = mesh.send(agent, text)
    assert message["status"] == "pending" and "end of its turn" in message["reason"]
    return message


def test_an_open_turn_vetoes_an_idle_screen_and_each_answer_closes_its_own_request(mesh):
    pi = mesh.open("pi")
    first = mesh.send(pi, "first")
    signal(pi, prompt=pi.wait_for_prompt("first"))

    second = held(mesh, pi, "second")
    assert mesh.in_pane(pi.pane)["state"] == "busy"
    signal(pi, answer="DONE: a")
    signal(pi, prompt=pi.wait_for_prompt("second"))
    signal(pi, answer="DONE: b")

    answers = [mesh.wait_for_status(message, "completed")["reply"]["summary"] for message in (first, second)]
    assert answers == ["DONE: a", "DONE: b"]


def test_a_runtime_that_reports_only_ends_is_in_a_turn_from_enter_until_then(mesh):
    def end(prompt):
        payload = {"input-messages": [prompt], "last-assistant-message": "ok"}
        [hook] = mesh.home.glob(".local/state/agent-mesh/*/signal")
        codex.run(hook, json.dumps(payload))

    codex = mesh.open("codex")
    mesh.send(codex, "first", "--no-reply")
    end(codex.wait_for_prompt("first"))
    mesh.wait_for_status(mesh.send(codex, "second", "--no-reply"), "delivered")

    third = held(mesh, codex, "third")
    end(codex.wait_for_prompt("second"))

    mesh.wait_for_status(third, "delivered")


def test_an_interrupted_turn_holds_mail_only_until_the_screen_stands_still(mesh):
    mesh.configure(remind_seconds=600)
    pi = mesh.open("pi")
    first = mesh.send(pi, "first")
    signal(pi, prompt=pi.wait_for_prompt("first"))
    second = held(mesh, pi, "second")
    mesh.kill_dispatcher()

    signal(pi, prompt=pi.wait_for_prompt("second"))
    signal(pi, answer="DONE: b")

    assert mesh.wait_for_status(second, "completed")["reply"]["summary"] == "DONE: b"
    assert mesh.show(first)["status"] == "delivered"


def test_an_answer_after_two_prompts_closes_neither(mesh):
    mesh.configure(remind_seconds=600)
    pi = mesh.open("pi")
    both = [mesh.send(pi, text) for text in ("first", "second")]

    for text in ("first", "second"):
        signal(pi, prompt=pi.wait_for_prompt(text))
    signal(pi, answer="DONE: a")
    wait_until(lambda: not list(mesh.home.glob(".local/state/agent-mesh/*/signals/[!.]*")))
    mesh.configure(remind_seconds=0.2)

    for message in both:
        pi.wait_for_prompt(f"your reply to {message['id']}")


def claude_turn(claude, prompt, answer, *running):
    signal(claude, prompt=prompt)
    signal(claude, last_assistant_message=answer, background_tasks=list(running))


@pytest.fixture
def claude(mesh):
    mesh.configure(remind_seconds=0.2)
    agent = mesh.open("claude")
    mesh.stage.on("build it", then={"busy": True})
    return agent


def start_building(mesh, claude, *running):
    message = mesh.send(claude, "build it")
    claude_turn(claude, claude.wait_for_prompt("build it"), "It is building.", *running)
    wait_until(lambda: claude.events("turn_end"))
    claude.set(busy=False)
    return message


def test_background_work_puts_off_the_reminder_and_the_answer_until_it_ends(mesh, claude):
    message = start_building(mesh, claude, BUILD)
    wait_until(lambda: "background" in mesh.show(message)["reason"])
    mesh.send(mesh.open("pi"), "control")
    wait_until(lambda: "unanswered" in mesh.run("inbox", "--keep").out)
    assert len(claude.prompts) == 1

    claude_turn(claude, "<task-notification>build</task-notification>", "DONE: built")

    assert mesh.wait_for_status(message, "completed")["reply"]["summary"] == "DONE: built"


def test_a_server_that_was_running_before_holds_up_neither_mail_nor_its_answer(mesh, claude):
    claude_turn(claude, "start the server", "It is up.", SERVER)

    message = start_building(mesh, claude, SERVER)

    assert mesh.wait_for_status(message, "completed")["reply"]["summary"] == "It is building."


def test_background_work_that_never_ends_blocks_no_mail_and_is_waited_for_only_so_long(mesh, claude):
    message = start_building(mesh, claude, SERVER)
    mesh.wait_for_status(mesh.send(claude, "other mail", "--no-reply"), "delivered")

    mesh.configure(background_seconds=0.1)
    claude.set(upon="prompt", busy=True)
    claude_turn(claude, claude.wait_for_prompt("Reminder"), "The server is up.", SERVER)
    claude.set(busy=False)

    assert mesh.wait_for_status(message, "completed")["reply"]["summary"] == "The server is up."


@pytest.mark.parametrize(
    ("given", "turns"),
    [
        ("A a", [(("A",), "a")]),
        ("A a b", [(("A",), "b")]),
        ("A a B b", [(("A",), "a"), (("B",), "b")]),
        ("A B a", [(("A", "B"), "a")]),
        ("A * a", [(("A",), "a")]),
        ("A a& * b", [(("A",), "b")]),
        ("A a * b", [(("A",), "a"), ((), "b")]),
    ],
)
def test_signals_join_into_turns(given, turns):
    """A capital is a prompt, a small letter an answer, & work left running, and * the prompt at that work's end."""

    def read(word):
        if word == "*" or word.isupper():
            return signals.Turn((word,), 0, prompts=() if word == "*" else (word,), resumes=word == "*")
        return signals.Turn((word,), 0, answer=word[0], background=tuple(word[1:]))

    assert [(joined.prompts, joined.answer) for joined in signals.joined(map(read, given.split()))] == turns
