"""What senders are told when an agent dies with a long queue."""

import json

from tests.support.waiting import wait_until


def lose_a_queue(mesh, senders):
    """The ids of the lost messages."""
    codex = mesh.open("codex")
    codex.set(busy=True)
    with mesh.bus.open("a") as bus:
        bus.writelines(json.dumps({"from": sender, "to": "codex", "task": "x"}) + "\n" for sender in senders)
    wait_until(lambda: mesh.agents()[codex.id]["queued"] == len(senders))
    lost = [message["id"] for message in mesh.json("log", "-n", "100", "--agent", codex.id)["messages"]]
    assert len(lost) == len(senders)
    codex.set(exit=0)
    return lost


def test_the_mailbox_gets_a_notice_about_each_failure(mesh):
    lost = lose_a_queue(mesh, [f"job-{number}" for number in range(50)])

    def notices():
        return mesh.json("inbox", "--keep")["messages"]

    wait_until(lambda: len(notices()) >= len(lost))
    assert [notice["about"] for notice in notices()] == lost
    assert all(notice["summary"].startswith(notice["about"]) for notice in notices())


def test_an_agent_gets_one_notice_that_lists_them_all(mesh):
    pi = mesh.open("pi")
    lost = lose_a_queue(mesh, [pi.id] * 25)

    wait_until(lambda: pi.prompts)
    [notice] = [message for message in mesh.json("log", "-n", "100")["messages"] if message["from"] == "mesh"]
    assert "25 messages did not get through" in pi.prompts[0]
    listed = (mesh.workspace / notice["note"]).read_text()
    assert all(message in listed for message in lost)
