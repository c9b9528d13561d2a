"""Interrupts and new conversations by keys."""

import threading
import uuid

import pytest

from mesh_core.base.errors import MeshError
from mesh_core.base.schema import build
from mesh_core.fleet.control_keys import ControlKeys
from tests.support.checks import RUNTIMES, arrives_once_and_alone, notice, wait_for_hold
from tests.support.hooks import signal, turn
from tests.support.machine import PLAIN_RUNTIME
from tests.support.waiting import wait_until

ESCAPE, CTRL_C, CTRL_U, LEFT = "\x1b", "\x03", "\x15", "\x1b[D"
STOP_KEY = {"claude": CTRL_C, "codex": ESCAPE, "pi": ESCAPE}


def post(mesh, agent, *flags):
    """A notice, as soon as it is on the bus."""
    summary = f"change of plan {uuid.uuid4()}"
    mesh.spawn("agent-mesh", "send", "--from", "operator", "--to", agent.id, "--summary", summary, "--no-reply", *flags)
    return wait_until(
        lambda: mesh.bus.exists() and [one for one in mesh.bus_events() if one.get("summary") == summary]
    )[0]


def at_work(mesh, tool):
    agent = mesh.open(tool)
    mesh.stage.on("long job", seconds=600)
    request = mesh.send(agent, "long job")
    mesh.wait_for_state(agent, "busy")
    return agent, request


def stop_keys(agent):
    """Each with the state in which it found the agent."""
    return [(event["key"], event["state"]) for event in agent.events("key") if event["key"] in (ESCAPE, CTRL_C)]


def story(agent):
    return [event["event"] for event in agent.events("interrupted", "fresh", "prompt")]


def open_plain(mesh, **keys):
    mesh.configure(runtimes={"plain": PLAIN_RUNTIME | {"control_keys": keys}})
    return mesh.open("plain")


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_message_stops_the_turn_starts_a_conversation_and_then_arrives(mesh, tool):
    agent, request = at_work(mesh, tool)
    mesh.json("cancel", request["id"])
    arrives_once_and_alone(mesh, agent, post(mesh, agent, "--interrupt", "--fresh"))
    assert story(agent) == ["prompt", "interrupted", "fresh", "prompt", "prompt"]
    assert stop_keys(agent) == [(STOP_KEY[tool], "busy")]


def test_an_idle_agent_gets_no_key(mesh):
    agent = mesh.open("claude")
    arrives_once_and_alone(mesh, agent, post(mesh, agent, "--interrupt"))
    assert stop_keys(agent) == []


def test_an_agent_that_still_looks_idle_with_a_new_prompt_is_stopped(mesh):
    mesh.configure(runtimes={"codex": {"linger_seconds": 30}})
    agent = mesh.open("codex")
    notice(mesh, agent)
    message = post(mesh, agent, "--interrupt")
    wait_until(
        lambda: any(event.get("id") == message["id"] and event["event"] == "accepted" for event in mesh.bus_events())
    )
    agent.set(after=1, busy=True)
    wait_until(lambda: agent.events("interrupted"))


def test_an_interrupt_waits_for_a_dialog_and_for_a_draft(mesh):
    agent, _ = at_work(mesh, "codex")
    agent.set(dialog="approval")
    message = post(mesh, agent, "--interrupt")
    wait_for_hold(mesh, message, "an interrupt waits while any dialog is open")
    agent.set(dialog=None, draft="half a thought")
    wait_for_hold(mesh, message, "draft")
    assert (stop_keys(agent), agent.box) == ([], "half a thought")
    agent.set(draft="")
    arrives_once_and_alone(mesh, agent, message)
    assert stop_keys(agent) == [(ESCAPE, "busy")]


def test_an_interrupt_waits_while_a_person_presses_keys(mesh):
    agent, _ = at_work(mesh, "pi")
    person, stop = mesh.attach(agent.pane), threading.Event()

    def fidget():
        while not stop.wait(0.1):
            person.type(LEFT)

    fingers = threading.Thread(target=fidget)
    fingers.start()
    try:
        wait_until(lambda: LEFT in agent.typed)
        message = post(mesh, agent, "--interrupt")
        wait_for_hold(mesh, message, "a person is typing")
        assert stop_keys(agent) == []
    finally:
        stop.set()
        fingers.join()
    arrives_once_and_alone(mesh, agent, message)


@pytest.mark.parametrize("scope", ["-w", "-p"])
def test_no_key_reaches_a_synchronised_pane_and_the_setting_stays(mesh, scope):
    agent, _ = at_work(mesh, "claude")
    beside = mesh.tmux("split-window", "-d", "-t", agent.pane, "-PF", "#{pane_id}", "stty raw; echo ready; cat -v")
    wait_until(lambda: "ready" in mesh.screen(beside))
    for pane in (agent.pane, beside):
        mesh.tmux("set-option", scope, "-t", pane, "synchronize-panes", "on")
    own_setting = mesh.tmux("show-options", "-p", "-t", agent.pane, "synchronize-panes")

    arrives_once_and_alone(mesh, agent, post(mesh, agent, "--interrupt"))

    assert mesh.tmux("show-options", "-p", "-t", agent.pane, "synchronize-panes") == own_setting
    mesh.tmux("send-keys", "-t", agent.pane, "x")
    wait_until(lambda: "x" in mesh.screen(beside))
    assert set("".join(mesh.screen(beside).split()).removeprefix("ready")) == {"x"}


def test_a_key_with_no_effect_is_sent_again_as_the_row_allows_and_then_the_message_fails(mesh):
    agent, _ = at_work(mesh, "codex")
    agent.set(deaf=3)
    failed = mesh.wait_for_status(post(mesh, agent, "--interrupt"), "failed")
    assert "interrupt under [runtimes.codex.control_keys]" in failed["reason"]
    assert len(stop_keys(agent)) == 2

    arrives_once_and_alone(mesh, agent, post(mesh, agent, "--interrupt"))
    times = [event["time"] for event in agent.events("key") if event["key"] == ESCAPE]
    assert len(times) == 4 and times[3] - times[2] > 2


def test_a_dispatcher_that_is_killed_after_each_key_repeats_none(mesh):
    agent, request = at_work(mesh, "claude")
    mesh.json("cancel", request["id"])
    agent.set(restores=True)
    before = len(agent.typed)
    message = post(mesh, agent, "--interrupt", "--fresh")
    keys = [CTRL_C, CTRL_U, "/clear", "\r"]
    for count in range(1, len(keys) + 1):
        wait_until(lambda count=count: len(agent.typed) >= before + count)
        wait_until(mesh.kill_dispatcher)
    arrives_once_and_alone(mesh, agent, message)
    assert agent.typed[before:][:4] == keys and message["id"] in agent.typed[before + 4]


def test_a_persons_prompt_that_is_put_back_in_the_box_is_left(mesh):
    agent = mesh.open("claude")
    mesh.stage.on("my own", seconds=600)
    agent.set(restores=True)
    mesh.type_line(agent.pane, "my own job")
    mesh.wait_for_state(agent, "busy")
    wait_for_hold(mesh, post(mesh, agent, "--interrupt"), "has a draft in its input box$")
    assert agent.events("interrupted") and agent.box == "my own job"


def test_the_message_after_an_unreported_end_of_turn_gets_its_automatic_reply(mesh):
    agent, request = at_work(mesh, "pi")
    signal(agent, prompt=agent.wait_for_prompt("long job"))
    wait_until(lambda: mesh.format(agent.pane, "#{@mesh_turn}") == "open")

    message = mesh.send(agent, "something else", "--interrupt")
    turn(agent, "something else", "DONE: the other thing")

    assert mesh.wait_for_status(message, "completed")["reply"]["summary"] == "DONE: the other thing"
    assert mesh.show(request)["status"] == "delivered"
    assert agent.events("paste")[-1]["time"] - agent.events("interrupted")[0]["time"] < 8  # the veto alone lasts 10 s


def test_a_command_with_a_persons_words_added_is_not_submitted(mesh):
    agent = mesh.open("claude")
    agent.set(upon="paste", add=" everything")
    message = post(mesh, agent, "--fresh")
    wait_for_hold(mesh, message, "more or less than /clear")
    assert agent.typed == ["/clear"]
    agent.set(draft="/clear")
    arrives_once_and_alone(mesh, agent, message)
    assert story(agent)[0] == "fresh"


def test_the_command_of_a_withdrawn_message_is_erased_for_the_next_one(mesh):
    agent = mesh.open("claude")
    agent.set(upon="paste", dialog="update")
    message = post(mesh, agent, "--fresh")
    wait_for_hold(mesh, message, "blocked")
    mesh.json("cancel", message["id"])
    agent.set(dialog=None)
    assert agent.box == "/clear"
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    assert not agent.events("fresh")


def test_a_question_after_the_command_is_left_to_a_person(mesh):
    agent = mesh.open("pi")
    agent.set(upon="command", dialog="approval")
    message = post(mesh, agent, "--fresh")
    wait_for_hold(mesh, message, "blocked")
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)


@pytest.mark.parametrize("trouble", [{"knows_commands": False}, {"swallow": 3}], ids=["unknown", "ignored"])
def test_a_command_that_does_not_work_fails_the_message_and_leaves_the_box_empty(mesh, trouble):
    agent = mesh.open("codex")
    notice(mesh, agent)
    agent.set(**trouble)
    failed = mesh.wait_for_status(post(mesh, agent, "--fresh"), "failed")
    assert "[runtimes.codex.control_keys]" in failed["reason"]
    assert (story(agent), agent.box) == (["prompt"], "")


def test_a_runtime_of_the_users_own_is_told_which_keys_to_set_and_then_uses_them(mesh):
    agent = open_plain(mesh)
    notice(mesh, agent)
    assert (
        "fresh under [runtimes.plain.control_keys]"
        in mesh.wait_for_status(post(mesh, agent, "--fresh"), "failed")["reason"]
    )
    agent.set(busy=True)
    failed = mesh.wait_for_status(post(mesh, agent, "--interrupt"), "failed")
    assert "interrupt under [runtimes.plain.control_keys]" in failed["reason"]

    mesh.configure(runtimes={"plain": {"control_keys": {"interrupt": ["Left", "Escape"], "fresh": "/new"}}})
    message = post(mesh, agent, "--interrupt", "--fresh")

    arrives_once_and_alone(mesh, agent, message)
    assert story(agent) == ["prompt", "interrupted", "fresh", "prompt", "prompt"]
    assert agent.typed[2:4] == [LEFT, ESCAPE]
    assert any("may still be running" in str(event) for event in mesh.bus_events())


@pytest.mark.parametrize(
    "table",
    [{"interrupt": ["Esc"]}, {"interrupt": ["Enter"]}, {"erase": ""}, {"tries": 0}, {"fresh": "/new\n"}, {"echo": "("}],
)
def test_keys_that_could_not_be_sent_safely_are_refused(table):
    with pytest.raises(MeshError):
        build(ControlKeys, table)
