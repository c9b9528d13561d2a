"""A person shares the input box with the mesh."""

import threading

import pytest

from tests.support.checks import RUNTIMES, arrives_once_and_alone, notice, send_and_see_it_held, wait_for_hold
from tests.support.waiting import wait_until

LEFT = "\x1b[D"


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_draft_is_never_submitted_or_added_to(mesh, tool):
    agent = mesh.open(tool)
    person = mesh.attach(agent.pane)
    person.type("half a sentence")
    wait_until(lambda: agent.box == "half a sentence")
    message = send_and_see_it_held(mesh, agent, "draft")
    person.type(", finished\r")
    arrives_once_and_alone(mesh, agent, message)
    assert agent.prompts[0] == "half a sentence, finished"


def test_a_draft_of_one_space_is_a_draft(mesh):
    agent = mesh.open("claude")
    agent.set(draft=" ")
    message = send_and_see_it_held(mesh, agent, "draft")
    agent.set(draft="")
    arrives_once_and_alone(mesh, agent, message)


def test_mail_waits_while_a_person_presses_keys_in_an_empty_box(mesh):
    agent = mesh.open("codex")
    person, stop = mesh.attach(agent.pane), threading.Event()

    def fidget():
        while not stop.wait(0.1):
            person.type(LEFT)

    fingers = threading.Thread(target=fidget)
    fingers.start()
    try:
        wait_until(lambda: agent.typed)
        message = notice(mesh, agent)
    finally:
        stop.set()
        fingers.join()
    assert message["status"] == "pending"
    assert "typing" in message["reason"]
    arrives_once_and_alone(mesh, agent, message)
    last_key = [event for event in agent.events("key") if event["key"] == LEFT][-1]
    assert agent.events("paste")[0]["time"] - last_key["time"] > 2


def test_a_person_typing_in_another_pane_holds_nothing(mesh):
    agent, shell = mesh.open("codex"), mesh.new_shell("notes")
    mesh.attach(shell).type("echo")
    assert notice(mesh, agent)["status"] == "delivered"


def test_words_that_a_person_adds_after_the_paste_are_not_submitted(mesh):
    agent = mesh.open("claude")
    agent.set(upon="paste", add=" and delete everything")
    message = notice(mesh, agent)
    wait_for_hold(mesh, message, "person")
    assert agent.prompts == []
    agent.set(draft=agent.box.removesuffix(" and delete everything"))
    arrives_once_and_alone(mesh, agent, message)


@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_a_dim_suggestion_is_not_a_draft(mesh, tool):
    agent = mesh.open(tool)
    agent.set(suggestion="run the tests")
    assert "run the tests" in mesh.screen(agent.pane)
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_busy_agent_is_not_interrupted(mesh, tool):
    agent = mesh.open(tool)
    agent.set(busy=True)
    message = send_and_see_it_held(mesh, agent, "busy")
    agent.set(busy=False)
    arrives_once_and_alone(mesh, agent, message)
