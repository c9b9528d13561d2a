"""An agent may drop a conversation only while no person has taken part, even where no hook would tell of one."""

import json
import time

import pytest

from tests.support.machine import PLAIN_RUNTIME
from tests.support.waiting import wait_until


@pytest.fixture
def agents(mesh):
    """A sender, and an agent with no signals that only the sender has used."""
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME | {"control_keys": {"fresh": "/new"}}})
    sender, worker = mesh.open("claude"), mesh.open("plain")
    mesh.stage.on("first job", seconds=1, say="The first job is done, and here is what came of it.")
    send(mesh, sender, worker, "first job")
    wait_until(lambda: worker.events("turn_end"))
    return sender, worker


def send(mesh, sender, worker, summary, *flags):
    sent = sender.run("mesh-send", "--json", "--no-reply", "--to", worker.id, "--summary", summary, *flags)
    return mesh.wait_for_status(json.loads(sent.out), "delivered", "failed")


def let_it_be_seen_at_rest(mesh, sender, worker):
    """Any message has the dispatcher look at the whole fleet."""
    wait_until(lambda: time.time() - int(mesh.format(worker.pane, "#{window_activity}")) > 3.5)
    mesh.send(sender, "a look", "--no-reply")


def assert_it_is_kept(mesh, sender, worker):
    refused = send(mesh, sender, worker, "next job", "--fresh")
    assert refused["status"] == "failed" and "a person has taken part" in refused["reason"]
    assert not worker.events("fresh")


def test_an_agent_that_was_only_looked_at_stays_droppable(mesh, agents):
    sender, worker = agents
    let_it_be_seen_at_rest(mesh, sender, worker)
    width = mesh.format(worker.pane, "#{pane_width}")
    person = mesh.attach(worker.pane, width=70, height=30)
    wait_until(lambda: mesh.format(worker.pane, "#{pane_width}") != width)
    person.type("\x1b[D")
    let_it_be_seen_at_rest(mesh, sender, worker)

    for _ in range(2):
        assert send(mesh, sender, worker, "next job", "--fresh")["status"] == "delivered"
    assert len(worker.events("fresh")) == 2


def test_a_prompt_between_two_looks_is_noticed(mesh, agents):
    sender, worker = agents
    let_it_be_seen_at_rest(mesh, sender, worker)
    mesh.type_line(worker.pane, "remember my birthday")
    worker.wait_for_prompt("birthday")
    assert_it_is_kept(mesh, sender, worker)


def test_a_prompt_that_no_dispatcher_saw_is_noticed_by_its_echo(mesh, agents):
    sender, worker = agents
    mesh.configure(runtimes={"plain": {"control_keys": {"echo": "^you: "}}})
    worker.set(say="you: remember my birthday")
    mesh.kill_dispatcher()
    assert_it_is_kept(mesh, sender, worker)


@pytest.mark.parametrize("use", ["draft", "busy"])
def test_a_draft_or_a_turn_that_no_message_explains_is_noticed(mesh, agents, use):
    sender, worker = agents
    let_it_be_seen_at_rest(mesh, sender, worker)
    worker.set(**{use: "half a thought"})
    wait_until(lambda: mesh.format(worker.pane, "#{@mesh_person}") != "no")
    worker.set(**{use: ""})
    assert_it_is_kept(mesh, sender, worker)
