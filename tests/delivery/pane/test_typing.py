"""The input box does not behave, or the agent cannot work."""

import pytest

from tests.support.checks import RUNTIMES, arrives_once_and_alone, notice, send_and_see_it_held
from tests.support.waiting import wait_until

CHINESE = "請接手第二階段並完成後回報"


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_usage_limit_holds_mail_and_opens_no_more_windows(mesh, tool):
    agent = mesh.open(tool)
    agent.set(limited=True)
    message = send_and_see_it_held(mesh, agent, "limited")
    opened = mesh.run("open", tool)
    assert opened.code == 1
    assert "limit" in opened.out + opened.err
    assert len(mesh.stage.all()) == 1
    agent.set(limited=False)
    arrives_once_and_alone(mesh, agent, message)
    assert [event["event"] for event in mesh.bus_events() if event["id"] == message["id"]].count("typing") == 1


def test_a_limit_is_tried_with_a_word_from_the_mesh_and_never_with_real_mail(mesh):
    mesh.configure(limit_retry_seconds=1)
    agent = mesh.open("claude")
    agent.set(limited=True)
    message = notice(mesh, agent)
    wait_until(lambda: len(agent.prompts) >= 2)
    assert message["id"] not in "".join(agent.typed)
    agent.set(upon="prompt", limited=False)
    arrives_once_and_alone(mesh, agent, message)


def test_a_swallowed_enter_is_pressed_again_and_the_text_is_not(mesh):
    agent = mesh.open("codex")
    agent.set(swallow=2)
    prompt = arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    assert agent.typed[:4] == [prompt, "\r", "\r", "\r"]


def test_text_that_sits_in_the_box_is_never_called_delivered(mesh):
    agent = mesh.open("codex")
    agent.set(swallow=1000)
    message = mesh.send(agent, "hello", "--no-reply", code=None)
    assert "still in its input box" in mesh.wait_for_status(message, "unconfirmed")["reason"]
    assert agent.prompts == []
    assert len(agent.events("paste")) == 1


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_collapsed_paste_is_submitted_once(mesh, tool):
    agent = mesh.open(tool)
    agent.set(collapse=True, swallow=1)
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


def test_a_persons_collapsed_paste_is_a_draft(mesh):
    agent = mesh.open("claude")
    agent.set(collapse=True)
    mesh.tmux("set-buffer", "their own long text", ";", "paste-buffer", "-p", "-t", agent.pane)
    wait_until(lambda: agent.box)
    message = send_and_see_it_held(mesh, agent, "draft")
    agent.set(draft="")
    arrives_once_and_alone(mesh, agent, message)


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_line_that_wraps_in_a_40_column_pane_arrives_with_its_note(mesh, tool):
    agent = mesh.open(tool)
    mesh.tmux("resize-window", "-t", agent.pane, "-x", "40", "-y", "24")
    wait_until(lambda: "─" * 40 in mesh.screen(agent.pane).split("\n"))
    summary = f"{CHINESE} and a good many more words " * 20
    message = notice(mesh, agent, summary)
    prompt = arrives_once_and_alone(mesh, agent, message)
    assert CHINESE in prompt
    assert summary.strip() in agent.run("cat", prompt.split("note: ")[1].split()[0]).out


@pytest.mark.parametrize("tool", RUNTIMES)
def test_chinese_and_emoji_arrive_as_written(mesh, tool):
    agent = mesh.open(tool)
    summary = f"{CHINESE}：🚀 ✅ ❤️ 👍🏽 🇹🇼 café"
    assert summary in arrives_once_and_alone(mesh, agent, notice(mesh, agent, summary))


@pytest.mark.parametrize("moment", ["paste", "prompt"])
def test_a_dispatcher_killed_while_typing_types_nothing_twice(mesh, moment):
    agent = mesh.open("claude")
    agent.set(busy=True)
    message = send_and_see_it_held(mesh, agent, "busy")
    dispatcher = wait_until(mesh.dispatcher_pid)
    agent.set(upon=moment, foreground=["kill", "-KILL", str(dispatcher)])
    agent.set(busy=False)
    arrives_once_and_alone(mesh, agent, message)
    assert mesh.dispatcher_pid() != dispatcher
    assert len(agent.events("paste")) == 2
