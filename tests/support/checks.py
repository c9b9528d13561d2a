"""The two halves of most hazards: the message waits with its reason, and later arrives once and alone."""

import re

import pytest

from tests.support.waiting import wait_until

RUNTIMES = ("claude", "codex", "pi")


def notice(mesh, agent, summary="check the build"):
    """Asks for no reply, so that no reminder is typed after it."""
    return mesh.send(agent, summary, "--no-reply")


def wait_for_hold(mesh, message, reason):
    def held():
        shown = mesh.show(message)
        return shown["status"] in ("pending", "notified") and re.search(reason, shown["reason"])

    wait_until(held, f"{message['id']} to be held for {reason!r}")


def send_and_see_it_held(mesh, agent, reason):
    before = agent.typed
    message = notice(mesh, agent)
    assert message["status"] == "pending", message
    assert re.search(reason, message["reason"]), message
    assert agent.typed == before
    return message


def send_and_see_it_refused(mesh, address, reason):
    message = mesh.send(address, "touch ran-in-a-shell", "--no-reply", code=1)
    assert message["status"] == "failed", message
    assert re.search(reason, message["reason"]), message
    assert "touch ran-in-a-shell" in (mesh.workspace / message["note"]).read_text()
    return message


def arrives_once_and_alone(mesh, agent, message):
    """Return its prompt. A queue keeps its order, so once a later message is in, no copy is on its way."""
    __tracebackhide__ = True
    mesh.wait_for_status(message, "delivered")
    later = notice(mesh, agent, "that is all")
    mesh.wait_for_status(later, "delivered")
    agent.wait_for_prompt(later["id"])
    copies = [event for event in agent.events("prompt") if f"[mesh {message['id']} " in event["text"]]
    if len(copies) != 1 or copies[0]["state"] != "idle" or agent.dialog_keys:
        pytest.fail(f"it arrived as {copies}, and dialogs got {agent.dialog_keys}")
    prompt = copies[0]["text"]
    if not re.fullmatch(r"\[mesh [^\n]* \[end\]", prompt) or prompt.count(message["id"] + " from") != 1:
        pytest.fail(f"it did not arrive alone: {prompt!r}")
    return prompt


def arrive_once_in_one_prompt(mesh, agent, first, second):
    """For two notices that have waited together."""
    __tracebackhide__ = True
    prompt = arrives_once_and_alone(mesh, agent, first)
    assert mesh.show(second)["status"] == "delivered"
    assert [prompt for prompt in agent.prompts if f"{second['id']} from" in prompt] == [prompt]


def inbox(mesh):
    """The operator's unread mail, as text."""
    return mesh.run("inbox", "--json").out
