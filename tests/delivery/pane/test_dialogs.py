"""The mesh answers no dialog, whenever it opens."""

import pytest

from tests.support.checks import RUNTIMES, arrives_once_and_alone, notice, send_and_see_it_held, wait_for_hold
from tests.support.waiting import wait_until


@pytest.mark.parametrize("tool", RUNTIMES)
def test_no_key_reaches_an_approval_trust_login_or_update_dialog(mesh, tool):
    agent = mesh.open(tool)
    for dialog in ("approval", "trust", "login", "update"):
        agent.set(dialog=dialog)
        message = send_and_see_it_held(mesh, agent, "blocked")
        agent.set(dialog=None)
        arrives_once_and_alone(mesh, agent, message)


def test_open_reports_a_dialog_that_replaces_the_first_box_and_mail_waits(mesh):
    mesh.stage.at_startup("claude", after=0.3, dialog="trust")
    opened = mesh.run("open", "claude")
    assert opened.code == 1
    assert "Trust this folder?" in opened.out + opened.err
    agent = mesh.standin("claude-main")
    message = send_and_see_it_held(mesh, agent, "blocked")
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)


def test_mail_sent_during_start_up_is_not_pasted_into_the_box_that_a_dialog_replaces(mesh):
    mesh.stage.at_startup("claude", unknown=True)
    mesh.start_fleet()
    opening = mesh.spawn("agent-mesh", "open", "claude")
    agent = mesh.standin(wait_until(lambda: mesh.agents().get("claude-main")))
    message = send_and_see_it_held(mesh, agent, "starting")
    agent.set(after=0.3, dialog="trust")
    agent.set(unknown=False)
    wait_for_hold(mesh, message, "blocked")
    assert agent.typed == []
    opening.wait()
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)


@pytest.mark.parametrize("tool", RUNTIMES)
def test_a_dialog_between_paste_and_enter_gets_no_enter(mesh, tool):
    agent = mesh.open(tool)
    agent.set(upon="paste", dialog="approval")
    message = notice(mesh, agent)
    wait_for_hold(mesh, message, "blocked")
    assert len(agent.typed) == 1
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)


def test_a_dialog_that_opens_after_the_text_was_seen_gets_no_enter(mesh):
    mesh.configure(runtimes={"claude": {"settle_seconds": 3}})
    agent = mesh.open("claude")
    sending = mesh.spawn("mesh-send", "--from", "operator", "--no-reply", "--json", agent.id, "hello")
    wait_until(lambda: agent.box)
    agent.set(dialog="approval")
    sending.wait()
    message = next(event for event in mesh.bus_events() if event["event"] == "message")
    wait_for_hold(mesh, message, "blocked")
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)


def test_a_dialog_that_throws_the_paste_away_does_not_lose_the_message(mesh):
    agent = mesh.open("codex")
    agent.set(upon="paste", dialog="update", draft="")
    message = notice(mesh, agent)
    wait_for_hold(mesh, message, "blocked")
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)


def test_a_paste_that_has_gone_is_not_made_again_if_the_conversation_has_moved_on(mesh):
    agent = mesh.open("codex")
    agent.set(say="An earlier answer.")
    agent.set(upon="paste", dialog="update", draft="")
    message = notice(mesh, agent)
    wait_for_hold(mesh, message, "blocked")
    typed = agent.typed

    for words in ("It may have been submitted,", "and answered,", "and then have scrolled away."):
        agent.set(say=words)
    agent.set(dialog=None)

    mesh.wait_for_status(message, "unconfirmed")
    assert agent.typed == typed


def test_a_dialog_raised_by_the_prompt_itself_gets_no_second_enter(mesh):
    agent = mesh.open("claude")
    agent.set(upon="prompt", dialog="approval")
    message = notice(mesh, agent)
    agent.wait_for_prompt(message["id"])
    behind = notice(mesh, agent, "and then this")
    wait_for_hold(mesh, behind, "blocked")
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)
