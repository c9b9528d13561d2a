"""Mail stays in its own project, and outlasts trouble with the tmux server."""

import os
import signal

from mesh_core.delivery.prompt_text import messages_in
from tests.support.checks import (
    arrive_once_in_one_prompt,
    arrives_once_and_alone,
    notice,
    send_and_see_it_held,
    send_and_see_it_refused,
)
from tests.support.machine import kill
from tests.support.waiting import wait_until


def test_two_projects_with_the_same_names_keep_their_mail_apart(mesh):
    other = mesh.another_project("other")
    ours, theirs = mesh.open("codex"), other.open("codex")
    assert (ours.id, ours.pane) == (theirs.id, theirs.pane)
    here, there = notice(mesh, ours, "for here"), notice(other, theirs, "for there")
    arrives_once_and_alone(mesh, ours, here)
    arrives_once_and_alone(other, theirs, there)
    assert "for there" not in "".join(ours.typed)
    assert "for here" not in "".join(theirs.typed)


def test_an_agent_in_another_project_or_a_nested_repository_is_refused(mesh):
    for ordinal, name in enumerate(["project-old", "project/vendor/library"], 3):
        agent = mesh.start_by_hand("codex", f"{ordinal}-Codex", cwd=mesh.another_project(name).workspace)
        send_and_see_it_refused(mesh, agent, "outside this workspace")
        assert agent.typed == []


def test_a_stopped_server_times_out_and_loses_nothing(mesh):
    agent = mesh.open("claude")
    agent.set(busy=True)
    queued = send_and_see_it_held(mesh, agent, "busy")
    server = int(mesh.format(agent.pane, "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        looks = [mesh.spawn("agent-mesh", *words) for words in (["discover"], ["prune", "--apply"])]
        meanwhile = mesh.send(agent, "sent meanwhile", "--no-reply", code=None)
        for look in looks:
            assert "did not answer" in "".join(look.communicate())
            assert look.returncode in (1, 4)
    finally:
        os.kill(server, signal.SIGCONT)
    assert meanwhile["status"] == "pending"
    assert meanwhile["reason"]
    assert agent.id in (mesh.state / "agents.json").read_text()
    agent.set(busy=False)
    arrive_once_in_one_prompt(mesh, agent, queued, meanwhile)


def test_a_deleted_socket_is_not_taken_for_a_dead_fleet(mesh):
    agent = mesh.open("claude")
    server = int(mesh.format(agent.pane, "#{pid}"))
    os.unlink(mesh.socket)
    try:
        message = mesh.send(agent, "sent meanwhile", "--no-reply", code=None)
        opened = mesh.run("open", "claude")
    finally:
        kill(server, signal.SIGUSR1)
        wait_until(lambda: os.path.exists(mesh.socket))
    assert message["status"] == "pending"
    assert f"kill -USR1 {server}" in message["reason"]
    assert opened.code != 0
    assert len(mesh.stage.all()) == 1
    arrives_once_and_alone(mesh, agent, message)


def test_mail_queued_at_a_reboot_fails_with_notice_and_can_be_sent_again(mesh):
    """As at a power cut, nothing gets to clean up: the socket, the lock and the FIFO stay behind."""
    old = mesh.open("codex")
    old.set(busy=True)
    first, second = (notice(mesh, old, summary) for summary in ("first task", "second task"))
    dispatcher = wait_until(mesh.dispatcher_pid)
    supervisor = int(mesh.execute("ps", "-o", "ppid=", "-p", dispatcher).out)
    for pid in (supervisor, dispatcher, int(mesh.format(old.pane, "#{pid}")), old.pid):
        kill(pid)
    wait_until(lambda: not old.alive)

    new = mesh.open("codex")
    for message in (first, second):
        assert "server has ended" in mesh.wait_for_status(message, "failed")["reason"]
    assert new.typed == []
    new.set(busy=True)  # or whether the two share a prompt would depend on when the dispatcher reads the bus
    copies = mesh.json("resend", "--orphaned", "--from", "operator")["messages"]
    assert [copy["summary"] for copy in copies] == ["first task", "second task"]
    new.set(busy=False)
    arrive_once_in_one_prompt(mesh, new, *copies)


def test_senders_leave_a_killed_dispatcher_to_its_restart_loop(mesh):
    agent = mesh.open("claude")
    notice(mesh, agent)
    loop = int(mesh.execute("ps", "-o", "ppid=", "-p", mesh.dispatcher_pid()).out)
    mesh.kill_dispatcher()
    senders = mesh.race([["mesh-send", "--from", "operator", "--no-reply", agent.id, f"task {n}"] for n in range(8)])
    assert [sender.code for sender in senders] == [0] * 8
    wait_until(lambda: sum(len(messages_in(prompt)) for prompt in agent.prompts) == 9)
    assert int(mesh.execute("ps", "-o", "ppid=", "-p", mesh.dispatcher_pid()).out) == loop
