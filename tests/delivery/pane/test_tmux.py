"""tmux as people really configure and use it."""

import pytest

from tests.support.checks import arrives_once_and_alone, notice, send_and_see_it_held, wait_for_hold
from tests.support.waiting import wait_until


def test_mail_waits_for_copy_mode_to_end(mesh):
    agent = mesh.open("claude")
    mesh.tmux("copy-mode", "-t", agent.pane)
    message = send_and_see_it_held(mesh, agent, "copy mode")
    assert mesh.format(agent.pane, "#{pane_in_mode}") == "1"
    mesh.tmux("send-keys", "-t", agent.pane, "-X", "cancel")
    arrives_once_and_alone(mesh, agent, message)


def test_mail_waits_while_a_panes_input_is_off(mesh):
    agent = mesh.open("claude")
    mesh.tmux("select-pane", "-d", "-t", agent.pane)
    message = send_and_see_it_held(mesh, agent, "input is off")
    mesh.tmux("select-pane", "-e", "-t", agent.pane)
    arrives_once_and_alone(mesh, agent, message)


def test_no_key_reaches_a_synchronised_sibling(mesh):
    agent = mesh.open("codex")
    pane = mesh.tmux("split-window", "-h", "-t", agent.pane, "-PF", "#{pane_id}", "plain")
    sibling = mesh.stage.in_pane(mesh.socket, pane)
    mesh.tmux("set-option", "-w", "-t", agent.pane, "synchronize-panes", "on")
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    assert sibling.typed == []


@pytest.mark.parametrize("launched", [True, False], ids=["launched", "by hand"])
def test_a_shell_split_before_an_agent_is_not_an_agent_and_gets_nothing(mesh, launched):
    agent = mesh.open("codex") if launched else mesh.start_by_hand("codex", "Codex")
    shell = mesh.tmux("split-window", "-hb", "-t", agent.pane, "-PF", "#{pane_id}")
    wait_until(lambda: "zsh%" in mesh.screen(shell))
    assert [agent["pane"] for agent in mesh.agents().values()] == [agent.pane]
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))
    assert mesh.screen(shell).split() == ["zsh%"]


def test_queued_mail_follows_its_agent_when_windows_are_renumbered(mesh):
    spare = mesh.new_shell("spare")
    first, second = mesh.start_by_hand("codex", "Codex"), mesh.start_by_hand("codex", "Codex")
    first.set(busy=True)
    message = send_and_see_it_held(mesh, first, "busy")
    index = mesh.format(first.pane, "#{window_index}")
    mesh.tmux("set-option", "-g", "renumber-windows", "on", ";", "kill-pane", "-t", spare)
    assert mesh.format(second.pane, "#{window_index}") == index
    first.set(busy=False)
    arrives_once_and_alone(mesh, first, message)
    assert second.typed == []


@pytest.mark.parametrize(
    "settings",
    ["set -g base-index 1\nsetw -g pane-base-index 1", "setw -g remain-on-exit on"],
    ids=["base-index 1", "remain-on-exit"],
)
def test_a_persons_tmux_conf_misdirects_nothing(mesh, settings):
    (mesh.home / ".tmux.conf").write_text(f"{settings}\nset -g @loaded yes\n")
    gone, first, second = mesh.open("pi"), mesh.open("codex"), mesh.open("codex")
    assert mesh.format(first.pane, "#{@loaded}") == "yes"
    gone.set(busy=True)
    orphan = send_and_see_it_held(mesh, gone, "busy")
    gone.set(exit=0)
    assert "exited" in mesh.wait_for_status(orphan, "failed")["reason"]
    arrives_once_and_alone(mesh, second, notice(mesh, second))
    assert first.typed == []


def test_grouped_sessions_and_linked_windows_show_an_agent_once(mesh):
    agent = mesh.open("claude")
    mesh.tmux("link-window", "-d", "-s", agent.pane, "-t", "=agents:9")
    mesh.tmux("new-session", "-d", "-t", "=agents", "-s", "agents-view")
    assert list(mesh.agents()) == [agent.id]
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


def test_a_person_typing_through_a_grouped_session_is_noticed(mesh):
    agent = mesh.open("claude")
    mesh.tmux("new-session", "-d", "-t", "=agents", "-s", "view")
    mesh.tmux("select-window", "-t", "=view:" + mesh.format(agent.pane, "#{window_index}"))
    agent.set(busy=True)
    message = send_and_see_it_held(mesh, agent, "busy")
    mesh.attach(session="view").type("\x1b[D")
    wait_until(lambda: agent.typed)
    agent.set(busy=False)
    wait_for_hold(mesh, message, "typing")
    arrives_once_and_alone(mesh, agent, message)


def test_a_restarted_server_that_reuses_the_pane_id_gets_no_old_mail(mesh):
    old = mesh.open("codex")
    old.set(busy=True)
    message = send_and_see_it_held(mesh, old, "busy")
    mesh.kill_server()
    new = mesh.open("codex")
    assert (new.pane, new.id) == (old.pane, old.id)
    assert "server has ended" in mesh.wait_for_status(message, "failed")["reason"]
    assert new.typed == []
    arrives_once_and_alone(mesh, new, mesh.json("resend", message["id"], "--from", "operator"))


def test_mail_is_not_given_to_a_later_holder_of_the_same_name(mesh):
    first, second = mesh.open("codex"), mesh.open("codex")
    for agent in (first, second):
        agent.set(busy=True)
    for_first, for_second = (send_and_see_it_held(mesh, agent, "busy") for agent in (first, second))
    mesh.tmux("kill-pane", "-t", first.pane)
    assert mesh.in_pane(second.pane)["id"] == first.id
    second.set(busy=False)
    assert "exited" in mesh.wait_for_status(for_first, "failed")["reason"]
    arrives_once_and_alone(mesh, second, for_second)
    assert for_first["id"] not in "".join(second.typed)


def test_an_agent_restarted_in_the_same_pane_gets_no_old_mail(mesh):
    pane = mesh.new_shell("Codex")
    mesh.type_line(pane, "codex; codex")
    old = mesh.stage.in_pane(mesh.socket, pane)
    old.id = mesh.wait_for_state(old, "idle")["id"]
    old.set(busy=True)
    message = send_and_see_it_held(mesh, old, "busy")
    old.set(exit=0)
    new = mesh.standin(old.id)
    mesh.wait_for_status(message, "failed")
    arrives_once_and_alone(mesh, new, notice(mesh, new))
    assert message["id"] not in "".join(new.typed)


def test_holds_show_in_the_status_line_until_they_end(mesh):
    agent = mesh.open("claude")
    agent.set(dialog="approval")
    message = send_and_see_it_held(mesh, agent, "blocked")
    mesh.attach(width=200).wait_for("claude-main blocked")
    agent.set(dialog=None)
    arrives_once_and_alone(mesh, agent, message)
    wait_until(lambda: "blocked" not in mesh.format(agent.pane, "#{T:status-right}"))
