"""Turn signals, sent by stand-ins through the real hook. tests/agents has the real runtimes' own."""

import json
import time

import pytest

from mesh_core.base import clock
from mesh_core.delivery.pane.transport import PaneTransport
from mesh_core.dispatch.turns import Turns
from mesh_core.fleet import hook, signals
from mesh_core.fleet.runtime import SignalKeys
from mesh_core.mail import events
from mesh_core.mail.endpoint import Via
from tests.support.hooks import signal, turn
from tests.support.tables import agent
from tests.support.waiting import wait_until


def waiting_signals(mesh):
    return list(mesh.home.glob(".local/state/agent-mesh/*/signals/[!.]*"))


def stays_open(mesh, message):
    wait_until(lambda: not waiting_signals(mesh))
    return mesh.show(message)["status"] == "delivered"


@pytest.fixture
def pi(mesh):
    mesh.configure(remind_seconds=600)
    return mesh.open("pi")


def test_the_last_answer_goes_to_the_sender_marked_as_automatic(mesh, pi):
    claude = mesh.open("claude")
    message = mesh.send(pi, "count them", sender=claude.id)

    turn(pi, "count them", "There are 42.\n\n" + "多" * 5000)

    assert "] (automatic reply) There are 42." in claude.wait_for_prompt("There are 42.")
    reply = mesh.wait_for_status(message, "completed")["reply"]
    note = (mesh.workspace / reply["note"]).read_text()
    assert (reply["automatic"], reply["from"]) == (True, pi.id)
    assert "automatic: true" in note
    assert "多" * 5000 in note


def test_an_answer_that_says_fail_fails_the_request(mesh, pi):
    message = mesh.send(pi, "count them")

    turn(pi, "count them", "**FAIL:** no such file")

    assert mesh.wait_for_status(message, "failed")["reply"]["automatic"]


def test_turns_that_answer_nothing_leave_the_bus_as_it_was(mesh, pi):
    message = mesh.send(pi, "count them")
    line, before = pi.wait_for_prompt("count them"), mesh.bus_events()

    signal(pi, prompt=line)  # interrupted, so it has no end
    signal(pi, prompt="a person's question")
    signal(pi, answer="private")
    signal(pi, prompt=f"{line} and also my own words", answer="private")
    signal(pi, prompt=line, answer=" ")
    signal(pi, answer=["no prompt"], prompt=7, conversation={})
    pi.run("sh", "-c", 'echo "not JSON" | "$AGENT_MESH_SIGNAL"')

    assert stays_open(mesh, message)
    assert mesh.bus_events() == before


def test_an_agent_that_replied_is_not_answered_for(mesh, pi):
    mesh.stage.on("count them", reply="DONE: 42")
    message = mesh.send(pi, "count them", "--wait")

    turn(pi, "count them", "I have replied.")

    wait_until(lambda: not waiting_signals(mesh))
    assert mesh.show(message)["reply"]["summary"] == "DONE: 42"
    assert not any(event.get("automatic") for event in mesh.bus_events())


def test_one_agent_cannot_answer_for_another(mesh, pi):
    other = mesh.open("pi")
    message = mesh.send(pi, "count them")

    signal(other, prompt=pi.wait_for_prompt("count them"), answer="not mine")

    assert stays_open(mesh, message)


@pytest.mark.parametrize("child_is_quick", [False, True])
def test_a_parent_is_answered_by_the_turn_that_hears_from_its_child(mesh, pi, child_is_quick):
    codex = mesh.open("codex")
    parent = mesh.send(pi, "find a colour")
    pi.set(busy=True)
    child = pi.run("mesh-send", "--json", codex.id, "name one").json
    if child_is_quick:
        codex.run("mesh-reply", child["id"], "DONE: teal")

    turn(pi, "find a colour", "I have asked codex.")
    pi.set(busy=False)
    assert stays_open(mesh, parent)
    if not child_is_quick:
        codex.run("mesh-reply", child["id"], "DONE: teal")
    turn(pi, "DONE: teal", "It is teal.")

    assert mesh.wait_for_status(parent, "completed")["reply"]["summary"] == "It is teal."


def test_a_signal_never_overrules_an_unsafe_screen(mesh, pi):
    first = mesh.send(pi, "count them")
    pi.set(dialog="approval")

    turn(pi, "count them", "a first try")
    second = mesh.send(pi, "next task")
    assert (second["status"], mesh.show(first)["status"]) == ("pending", "delivered")
    signal(pi, answer="42")  # the user's own hook made it go on
    mesh.kill_dispatcher()
    pi.set(dialog=None)

    assert mesh.json("wait", first["id"], code=None)["id"] == first["id"]
    assert mesh.wait_for_status(first, "completed")["reply"]["summary"] == "42"
    assert pi.dialog_keys == []


def test_a_signal_proves_that_a_prompt_was_taken(mesh, pi):
    pi.set(unknown=True, upon="prompt")
    message = mesh.send(pi, "count them")
    assert message["status"] == "notified"

    signal(pi, prompt=pi.wait_for_prompt("count them"))

    mesh.wait_for_status(message, "delivered")


def test_the_end_of_a_turn_cuts_the_linger_short(mesh):
    mesh.configure(runtimes={"pi": {"linger_seconds": 600}})
    pi = mesh.open("pi")
    mesh.send(pi, "first", "--no-reply")
    signal(pi, prompt=pi.wait_for_prompt("first"))
    assert mesh.send(pi, "second", "--no-reply", "--timeout", "0")["status"] == "pending"

    signal(pi, answer="noted")

    pi.wait_for_prompt("second")


def test_the_hook_is_silent_and_ends_whatever_goes_wrong(mesh, pi):
    [hook] = mesh.home.glob(".local/state/agent-mesh/*/signal")
    never_closed = 'mkfifo pipe; exec 3<>pipe; "$0" <&3'

    for script, env in (('"$0"', {}), (never_closed, {"AGENT_MESH_INSTANCE": "abc"})):
        done = mesh.execute("sh", "-c", script, hook, env=env)
        assert (done.code, done.out, done.err) == (0, "", "")


def test_a_side_conversation_is_not_the_agents_own():
    keys = SignalKeys("input-messages", "last-assistant-message", "thread-id", aside=r'\{\s*"')

    def read(answer):
        payload = {"thread-id": "t", "input-messages": ["old", "new"], "last-assistant-message": answer}
        return signals.read("abc.1", json.dumps(payload).encode(), keys)

    assert (read("Hello").prompts, read("Hello").conversation) == (("new",), "t")
    assert read('{"title": "A task"}').conversation == ""
    assert read(None).answer == ""


@pytest.mark.parametrize("lateness", [0, 5])
@pytest.mark.parametrize(("other_went_after", "is_answered"), [(None, True), (1, False), (3, True)])
def test_last_words_are_no_reply_if_another_request_went_into_that_turn_with_no_signal(
    mail_with, other_went_after, is_answered, lateness
):
    mail, began = mail_with(agent("pi")), time.time() - 10
    first, other = (mail.post(to="pi-1", kind="request") for _ in range(2))
    mail.admit()
    for message, after in {first: 0, other: other_went_after}.items():
        if after is not None:
            mail.record(events.starting(message, Via.NATIVE) | {"ts": clock.stamp(began + after)})
    for after, payload in {0.5: {"prompt": f"[mesh {first} from operator]"}, 2: {"answer": "DONE: so"}}.items():
        name, when = f"pi.{int((began + after + lateness) * 1e9)}", {"happened_at": began + after} if lateness else {}
        (mail.fleet.workspace.private / hook.FOLDER).write_json(name, payload | when)
    turns = Turns(PaneTransport(mail.store), mail.queues, mail.writer, mail.faults)

    turns.collect(mail.snapshot)
    turns.settle(mail.snapshot)

    assert (mail.notices(), mail.logged) == (["DONE: so"] * is_answered, [])
