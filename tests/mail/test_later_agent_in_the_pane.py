"""An agent that was started by hand is known by its pane, which another may have by the time its mail is read."""

import os
import signal

from tests.support.waiting import wait_until


def post_and_be_replaced(mesh, agent, command):
    """The id of what a command posts. The dispatcher is stopped until the next agent has started in that shell."""
    dispatcher = mesh.dispatcher_pid()
    os.kill(dispatcher, signal.SIGSTOP)
    try:
        agent.run("sh", "-c", f"{command} >/dev/null 2>&1 &")
        [posted] = wait_until(
            lambda: [event for event in mesh.bus_events() if "last words" in event.get("summary", "")]
        )
        agent.set(exit=0)
        wait_until(lambda: mesh.format(agent.pane, "#{pane_current_command}") == "zsh")
        mesh.type_line(agent.pane, "claude")
        mesh.stage.in_pane(mesh.socket, agent.pane)
        return posted["id"]
    finally:
        os.kill(dispatcher, signal.SIGCONT)


def test_a_reply_counts_though_another_agent_has_its_senders_pane(mesh):
    agent = mesh.start_by_hand("claude", "1-claude")
    request = mesh.send(agent.id, "Work")["id"]
    mesh.wait_for_status(request, "delivered")

    reply = post_and_be_replaced(mesh, agent, f"mesh-reply {request} 'DONE: last words'")

    mesh.wait_for_status(request, "completed", "failed")
    assert (mesh.show(request)["status"], mesh.show(request)["reply"]["id"]) == ("completed", reply)


def test_a_request_is_not_taken_for_that_of_a_later_agent_in_its_senders_pane(mesh):
    agent, pi = mesh.start_by_hand("claude", "1-claude"), mesh.open("pi")

    request = post_and_be_replaced(mesh, agent, f"mesh-send {pi.id} 'My last words'")

    mesh.wait_for_status(request, "delivered", "failed")
    assert "cannot tell who is sending" in mesh.show(request)["reason"]
    assert pi.prompts == []
