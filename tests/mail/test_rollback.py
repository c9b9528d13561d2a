"""The bus is put back to an older copy, or erased, while the fleet runs."""

import re

import pytest

from tests.support.checks import arrives_once_and_alone, inbox, notice
from tests.support.waiting import wait_until


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_mail_that_was_dealt_with_after_the_copy_is_unconfirmed_and_not_typed_again(mesh, restart):
    agent = mesh.open("codex")
    agent.set(busy=True)
    texts = ("typed", "riding", "withdrawn", "waiting" + " and too long to ride" * 40)
    typed, riding, withdrawn, waiting = (notice(mesh, agent, text) for text in texts)
    backup = mesh.bus.read_bytes()
    mesh.json("cancel", withdrawn["id"])
    agent.set(upon="prompt", busy=True)
    agent.set(busy=False)
    mesh.wait_for_status(typed, "delivered")
    notice(mesh, agent, "lost with the newer bus")

    mesh.bus.write_bytes(backup)
    if restart:
        mesh.kill_dispatcher()
    agent.set(busy=False)

    arrives_once_and_alone(mesh, agent, waiting)
    assert [mesh.show(message)["status"] for message in (typed, riding, withdrawn)] == ["unconfirmed"] * 3
    first_words = [re.findall(r"from operator\] (\w+)", prompt) for prompt in agent.prompts]
    assert first_words == [["typed", "riding"], ["waiting"], ["that"]]
    assert inbox(mesh).count("put back to an older copy. What") == 2  # its summary, and its text


def test_what_was_withdrawn_while_no_dispatcher_could_note_it_is_not_revived(mesh):
    queued = mesh.send("codex", "for when a fleet starts", code=4)
    wait_until(lambda: not mesh.dispatcher_pid())
    backup = mesh.bus.read_bytes()
    with mesh.bus.open("a") as bus:
        bus.write(f'{{"event": "cancelled", "id": "{queued["id"]}"}}\n')
    assert mesh.json("dispatch", "--once")["ran"]

    mesh.bus.write_bytes(backup)
    mesh.json("dispatch", "--once")

    mesh.wait_for_status(queued, "unconfirmed")


def test_an_erased_bus_is_reported(mesh):
    agent = mesh.open("codex")
    agent.set(busy=True)
    notice(mesh, agent), notice(mesh, agent)

    mesh.bus.write_bytes(b"")

    wait_until(lambda: "was erased" in inbox(mesh))


def test_a_bare_line_to_nobody_is_reported_by_a_single_dispatch(mesh):
    mesh.json("log")
    mesh.bus.write_text('{"from": "cron", "to": "nobody", "task": "report"}\n')

    mesh.json("dispatch", "--once")

    assert "there is no agent 'nobody'" in inbox(mesh)


def test_a_paste_that_an_erased_bus_leaves_in_a_box_is_a_draft_until_a_person_clears_it(mesh):
    agent = mesh.open("claude")
    agent.set(upon="paste", busy=True)
    mesh.send(agent.id, "Erased", "--no-reply", "--timeout=1")
    wait_until(lambda: agent.box)
    mesh.bus.unlink()

    later = mesh.send(agent.id, "Later", "--no-reply")["id"]
    agent.set(busy=False)

    wait_until(lambda: "has a draft" in mesh.show(later)["reason"])
    agent.set(draft="")
    agent.wait_for_prompt(later)
    assert len(agent.prompts) == 1 and "Erased" not in agent.prompts[0]
