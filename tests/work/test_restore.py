"""`ta` brings back the agents that a killed server took."""

import json

from tests.dispatch.test_turns import signal, waiting_signals
from tests.support.waiting import wait_until

CONVERSATION = "0198c0de-1111-2222-3333-444444444444"


def with_conversation(mesh, agent, conversation=CONVERSATION):
    signal(agent, session_id=conversation)
    wait_until(lambda: not waiting_signals(mesh))
    return agent


def windows(document):
    return sorted(agent["window"] for agent in document["agents"])


def test_agents_come_back_with_their_ordinals_flags_and_conversations(mesh):
    closed, quit_ = mesh.open("pi"), mesh.open("pi")
    with_conversation(mesh, mesh.open("claude", "--", "--model", "x"))
    mesh.start_by_hand("codex", "7-Codex")
    mesh.json("close", "pi-0")
    quit_.set(exit=0)
    wait_until(lambda: not closed.alive and not mesh.in_pane(quit_.pane))
    before = {name: agent["instance"] for name, agent in mesh.agents().items()}
    mesh.kill_server()

    document = mesh.json("attach", "--restore")

    assert windows(document) == ["2-claude", "7-Codex"]
    assert {agent["id"]: agent["instance"] for agent in document["agents"]} == before
    assert mesh.standin("claude-main").start["argv"][-3:] == ["--model", "x", f"--resume={CONVERSATION}"]
    assert mesh.json("attach", "--restore")["restored"] == []
    assert mesh.json("open", "claude", "--", "--model", "x")["reused"]


def test_mail_that_was_never_taken_follows_and_arrives_once(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    asked = claude.run("mesh-send", "--json", codex.id, "a question").json
    taken = mesh.send(claude, "already taken")
    claude.set(busy=True)
    codex.run("mesh-reply", asked["id"], "DONE: the answer")
    queued = [mesh.send(claude, text) for text in ("first in line", "second in line")]
    mesh.kill_server()
    mesh.json("dispatch", "--once")
    for message in (taken, *queued):
        mesh.wait_for_status(message, "failed")

    mesh.json("attach", "--restore")

    again = mesh.standin("claude-main")
    again.wait_for_prompt("second in line")
    assert len(again.prompts) == 3
    assert all(text in prompt for text, prompt in zip(("the answer", "first", "second"), again.prompts, strict=True))


def test_mail_that_is_still_queued_follows_too(mesh):
    claude = mesh.open("claude")
    claude.set(busy=True)
    mesh.send(claude, "still queued")
    pid = mesh.dispatcher_pid()
    mesh.execute("kill", "-STOP", pid)  # as at a power cut, it has no time to fail anything
    mesh.kill_server()
    mesh.kill_dispatcher()

    mesh.json("attach", "--restore")

    mesh.standin("claude-main").wait_for_prompt("still queued")


def test_a_person_is_asked(mesh):
    mesh.open("codex")
    mesh.kill_server()

    person = mesh.terminal("ta")
    person.wait_for("it had codex-0. Bring them back? [Y/n]")
    person.type("\r")

    person.wait_for("0-Codex")
    assert list(mesh.agents()) == ["codex-cloud"]


def test_without_a_terminal_the_offer_stands_until_it_is_declined(mesh):
    mesh.open("codex")
    mesh.kill_server()

    assert "ta --restore" in mesh.run("attach").err
    assert mesh.json("attach")["restorable"] == [{"tool": "codex", "ordinal": 0, "conversation": None}]
    assert mesh.json("attach", "--no-restore")["restorable"] == []
    assert mesh.json("attach", "--restore")["agents"] == []


def test_an_ordinal_that_was_taken_meanwhile_is_not_shared(mesh):
    mesh.open("codex"), mesh.open("pi")
    mesh.kill_server()
    mesh.open("claude")

    done = mesh.run("attach", "--restore", "--json")

    assert windows(done.json) == ["0-claude", "1-Pi", "2-Codex"]
    assert "codex-0 is now codex-2" in done.err


def test_a_conversation_that_cannot_be_resumed_gives_a_fresh_agent(mesh):
    with_conversation(mesh, mesh.open("claude"))
    mesh.kill_server()
    mesh.stage.at_startup("claude", nth=1, crash="No conversation found")

    done = mesh.run("attach", "--restore", "--json")

    assert f"could not resume {CONVERSATION}" in done.err
    assert done.json["restored"] == [{"tool": "claude", "ordinal": 0, "conversation": None}]
    assert not any("resume" in word for word in mesh.standin("claude-main").start["argv"])


def test_a_runtime_that_is_missing_is_offered_again(mesh):
    mesh.open("codex")
    mesh.kill_server()
    (mesh.bin / "codex").unlink()

    done = mesh.run("attach", "--restore", "--json")

    assert "codex-0 was not restored: codex is not installed" in done.err
    assert len(done.json["restorable"]) == 1


def test_nothing_from_the_workspace_or_a_hook_becomes_a_flag(mesh):
    with_conversation(mesh, mesh.open("claude"), "--dangerously-skip-permissions")
    mesh.kill_server()
    registry = json.loads((mesh.state / "agents.json").read_text())
    registry["agents"].append(registry["agents"][0] | {"tool": "codex", "ordinal": 5, "instance": "planted"})
    (mesh.state / "agents.json").write_text(json.dumps(registry))

    assert windows(mesh.json("attach", "--restore")) == ["0-claude"]
    assert not any("dangerously" in word for word in mesh.standin("claude-main").start["argv"])
