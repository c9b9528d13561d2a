"""What a waiting command prints counts as delivered only while its agent still watches it."""

import json

import pytest

from mesh_core.base.workspace import digest
from tests.support.waiting import wait_until


@pytest.fixture
def asked(mesh):
    """Claude, in a turn, has asked Codex."""
    mesh.configure(remind_seconds=600)
    claude, codex = mesh.open("claude"), mesh.open("codex")
    claude.set(busy=True)
    return claude, codex, mesh.send(codex, "task", sender=claude.id)


def waiting_file(mesh, agent):
    return mesh.state / "run/mailboxes" / digest(agent.start["env"]["AGENT_MESH_INSTANCE"])[:12]


def start_waiting(mesh, agent, message, *before):
    waiter = mesh.spawn(*before, "mesh-wait", message["id"], "--json", env=agent.identity)
    wait_until(waiting_file(mesh, agent).exists)
    return waiter


def typed_about(mesh, agent, text):
    """Once its turn has ended, and all its mail is through."""
    agent.set(busy=False)
    agent.wait_for_prompt(mesh.send(agent, "that is all", "--no-reply")["id"])
    return [prompt for prompt in agent.prompts if text in prompt]


def answer(codex, sent, waiter):
    codex.run("mesh-reply", sent["id"], "DONE: 42")
    assert json.loads(waiter.communicate()[0])["reply"]["summary"] == "DONE: 42"


def test_an_answer_that_a_watched_waiter_printed_is_not_typed_too(mesh, asked):
    claude, codex, sent = asked

    answer(codex, sent, start_waiting(mesh, claude, sent))

    assert typed_about(mesh, claude, "DONE: 42") == []


def test_the_answer_is_typed_if_the_waiter_dies(mesh, asked):
    claude, codex, sent = asked
    start_waiting(mesh, claude, sent).kill()

    codex.run("mesh-reply", sent["id"], "DONE: 42")

    assert len(typed_about(mesh, claude, "DONE: 42")) == 1


@pytest.mark.parametrize("is_busy_again", [False, True])
def test_the_answer_is_typed_if_the_turn_that_waited_has_ended(mesh, asked, is_busy_again):
    claude, codex, sent = asked
    waiter = start_waiting(mesh, claude, sent)
    claude.set(busy=False)
    if is_busy_again:
        wait_until(lambda: not waiting_file(mesh, claude).exists())
        claude.set(busy=True)

    answer(codex, sent, waiter)

    assert len(typed_about(mesh, claude, "DONE: 42")) == 1


def test_the_answer_is_typed_too_once_the_shell_tool_may_have_moved_on(mesh, asked):
    claude, codex, sent = asked
    mesh.configure(runtimes={"claude": {"command_seconds": 0}})

    answer(codex, sent, start_waiting(mesh, claude, sent))

    [prompt] = typed_about(mesh, claude, "DONE: 42")
    assert "you may have seen this" in prompt


@pytest.mark.parametrize("has_moved_on", [False, True])
def test_a_transcript_tells_better_than_the_clock(mesh, asked, has_moved_on):
    claude, codex, sent = asked
    transcript = mesh.home / "conversation.jsonl"
    transcript.write_text("call\n")
    mesh.configure(runtimes={"claude": {"command_seconds": 600 * has_moved_on, "transcript": "~/conv*.jsonl"}})
    waiter = start_waiting(mesh, claude, sent)
    transcript.write_text("call\n" + "result\n" * has_moved_on)

    answer(codex, sent, waiter)

    assert len(typed_about(mesh, claude, "DONE: 42")) == has_moved_on


def test_the_answer_is_typed_if_the_shell_left_its_waiter_behind(mesh, asked):
    claude, codex, sent = asked
    shell = start_waiting(mesh, claude, sent, "sh", "-c", '"$@" &', "sh")
    shell.wait()

    answer(codex, sent, shell)

    assert len(typed_about(mesh, claude, "DONE: 42")) == 1


def test_an_abandoned_waiter_swallows_no_failure(mesh, asked):
    claude, codex, sent = asked
    waiter = start_waiting(mesh, claude, sent)
    claude.set(busy=False)
    wait_until(lambda: not waiting_file(mesh, claude).exists())  # or one look could see a turn still on, and the exit

    codex.set(exit=1)

    assert waiter.wait() == 1
    claude.wait_for_prompt(f"{sent['id']} to codex-cloud is failed")


def test_two_agents_that_ask_each_other_do_not_wait_for_ever(mesh, asked):
    claude, codex, sent = asked
    waiter = start_waiting(mesh, claude, sent)

    question = codex.run("mesh-send", "--json", "claude", "which file?").json

    assert [message["id"] for message in json.loads(waiter.communicate()[0])["mail"]] == [question["id"]]
    assert waiter.returncode == 3 and not claude.typed
    assert mesh.show(question)["status"] == "delivered"


def test_a_wait_gives_the_id_at_once_and_then_each_progress_report(mesh):
    codex = mesh.open("codex")
    waiter = mesh.spawn("mesh-send", "--from", "operator", "--wait", "codex", "task")

    message = codex.wait_for_prompt("task").split()[1]
    assert f"mesh-wait {message}" in waiter.stderr.readline()
    codex.run("mesh-reply", "--progress", message, "half way")
    assert "half way" in waiter.stderr.readline()
    codex.run("mesh-reply", message, "DONE: 42")

    assert "DONE: 42" in waiter.stdout.read() and waiter.wait() == 0
