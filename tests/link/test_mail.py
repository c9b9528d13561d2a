"""Mail between two projects on one machine. Over ssh it is the same, but for the dialling."""

import sys

from tests.support.checks import inbox, wait_for_hold
from tests.support.later import TIME_LIMIT, dispatch_later
from tests.support.waiting import wait_until


def its_copy(mesh, back, message):
    return back.show(wait_until(lambda: mesh.show(message)["remote_id"]))


def test_an_agent_asks_another_projects_agent_and_the_answer_comes_to_its_own_pane(mesh, back):
    claude, other_claude, codex = mesh.open("claude"), mesh.open("claude"), back.open("codex")
    mesh.stage.on("Run the tests", who="codex", reply="DONE: 12 passed，全部通過")

    asked = other_claude.run("mesh-send", "--json", "codex@back", "Run the tests").json

    answer = other_claude.wait_for_prompt("12 passed，全部通過")
    assert "from codex-cloud@back]" in answer and f"answers {asked['id']}" in answer
    shown = mesh.wait_for_status(asked, "completed")
    assert (shown["via"], shown["verdict"], shown["to"]) == ("link", "done", "codex@back")
    [prompt] = codex.prompts
    assert f"from {other_claude.id}@front]" in prompt and not claude.prompts
    copy = its_copy(mesh, back, asked)
    assert (copy["status"], copy["remote_id"]) == ("completed", asked["id"])
    note = (back.workspace / copy["note"]).read_text()
    assert mesh.git("rev-parse", "--short=12", "HEAD") in note and "uncommitted files are there, not here" in note


def test_with_no_fleet_on_either_side_a_send_opens_an_agent_there_and_waits_for_its_answer(mesh, back):
    mesh.stage.on("Sum", reply="DONE: 3")
    body = "一\n\x1b[31m two\n" * 50_000

    sent = mesh.send("codex@back", "Sum these", "--open", "--wait", "--body-file", "-", stdin=body)

    assert sent["reply"]["summary"] == "DONE: 3"
    assert body in (back.workspace / its_copy(mesh, back, sent)["note"]).read_text()
    assert list(back.agents()) == ["codex-cloud"]


def test_open_gives_an_address_that_can_be_sent_to(mesh, back):
    address = mesh.run("open", "codex@back").out.strip()

    assert address == "codex-cloud@back"
    assert mesh.json("open", "codex@back")["reused"]
    assert mesh.send(address, "hello", "--no-reply")["status"] == "delivered"
    assert "do not go to a remote" in mesh.json("open", "codex@back", "--", "--yolo", code=1)["error"]


def test_a_question_is_answered_though_the_first_dispatcher_ended_without_seeing_it(mesh, back):
    first_start_comes_to_nothing = """
import sys, agent_mesh
from mesh_core.dispatch import autostart
start = autostart.ensure_running
autostart.ensure_running = lambda _: setattr(autostart, "ensure_running", start)
sys.exit(agent_mesh.main(["open", "codex@back"]))
"""

    assert mesh.execute(sys.executable, "-c", first_start_comes_to_nothing).out.strip() == "codex-cloud@back"


def test_a_hold_there_is_shown_here_and_ends_when_it_does(mesh, back):
    codex = back.open("codex")
    codex.set(dialog="approval")

    held = mesh.send("codex@back", "Look", "--wait", code=3)

    assert held["status"] == "pending" and held["reason"].startswith("on back: ")
    codex.set(dialog=None)
    mesh.wait_for_status(held, "delivered")
    assert not codex.dialog_keys


def test_a_refusal_or_a_death_there_fails_it_here_and_its_sender_is_told_once(mesh, back):
    claude, codex = mesh.open("claude"), back.open("codex")
    refused = mesh.send("pi@back", "Look", code=1)["reason"]
    assert "there is no agent 'pi'" in refused and refused.endswith("mesh-open TOOL@back.")
    asked = claude.run("mesh-send", "--json", "codex@back", "Look").json

    codex.set(exit=1)

    assert "on back: codex-cloud exited" in claude.wait_for_prompt(f"{asked['id']} to codex@back is failed")
    assert not back.json("resend", "--orphaned")["messages"]
    back.open("codex")
    [again] = mesh.json("resend", "--orphaned")["messages"]
    assert again["status"] == "delivered" and len(claude.prompts) == 1


def test_progress_and_a_question_come_back_although_nobody_here_may_be_asked(mesh, back):
    claude, codex = mesh.open("claude"), back.open("codex")
    asked = claude.run("mesh-send", "--json", "codex@back", "Port it").json
    copy = its_copy(mesh, back, asked)["id"]

    assert codex.run("mesh-reply", "--progress", copy, "half way").code == 0
    assert mesh.show(asked)["progress"] == "half way"
    mesh.stage.on("Which port", who="claude", reply="8080")
    assert codex.run("mesh-reply", "--ask", copy, "Which port?").code == 0

    assert f"(question about {asked['id']})" in claude.wait_for_prompt("Which port?")
    codex.wait_for_prompt("8080")
    assert mesh.show(asked)["status"] == "delivered"
    assert codex.run("mesh-send", "claude-main@front", "DONE: ported").code == 0
    assert mesh.wait_for_status(asked, "completed")["reply"]["summary"] == "DONE: ported"


def test_a_receiver_that_stays_silent_is_reported_to_the_sender(mesh, back):
    mesh.configure(remind_seconds=0.3)
    back.open("codex")

    asked = mesh.send("codex@back", "Look")

    wait_for(mesh, f"unanswered: {asked['id']}. on back: codex-cloud went idle")


def wait_for(mesh, text):
    wait_until(lambda: text in mesh.run("inbox", "--keep", "--json").out, text)


def test_the_dialled_side_may_ask_only_those_that_are_accepted(mesh, back):
    claude, pi, codex = mesh.open("claude"), mesh.open("pi"), back.open("codex")
    mesh.send("codex@back", "hello", "--no-reply")
    assert "back may ask nobody here" in codex.run("mesh-send", "claude@front", "Look").err

    mesh.configure(remotes={"back": {"accept": ["claude"]}})

    wait_until(lambda: codex.run("mesh-send", "--no-reply", "claude-main@front", "hello").code == 0 and claude.prompts)
    refusals = [codex.run("mesh-send", f"{name}@front", "Look").err for name in ("pi", "nobody", "operator")]
    assert all("back may ask only claude here" in refusal and "pi-main" not in refusal for refusal in refusals)
    assert "may ask only claude" in codex.run("mesh-open", "pi@front").err
    assert not pi.prompts and "Look" not in inbox(mesh)


def test_a_cancel_is_confirmed_by_the_far_side(mesh, back):
    codex = back.open("codex")
    codex.set(busy=True)
    sent = mesh.send("codex@back", "Look")

    assert mesh.json("cancel", sent["id"])["status"] == "cancelled"

    assert its_copy(mesh, back, sent)["status"] == "cancelled" and mesh.show(sent)["reason"] == "it was withdrawn"
    codex.set(busy=False)
    mesh.wait_for_status(mesh.send("codex@back", "later", "--no-reply"), "delivered")
    assert len(codex.prompts) == 1


def test_an_expiry_is_judged_there(mesh, back):
    codex = back.open("codex")
    codex.set(busy=True)
    mesh.send("codex@back", "first", "--no-reply")

    sent = mesh.send("codex@back", "Look", "--expires", TIME_LIMIT)
    its_copy(mesh, back, sent)

    back.stop_dispatching()
    dispatch_later(back)

    assert "on back: it expired" in mesh.wait_for_status(sent, "failed")["reason"]


def test_a_person_or_the_asker_may_interrupt_and_another_agent_may_not(mesh, back):
    claude, pi, codex = mesh.open("claude"), mesh.open("pi"), back.open("codex")
    mesh.stage.on("Dig", seconds=600)
    asked = claude.run("mesh-send", "--json", "codex@back", "Dig").json
    back.wait_for_state(codex, "busy")

    assert "may interrupt it" in pi.run("agent-mesh", "interrupt", "codex@back").err
    assert "its turn was stopped" in claude.run("agent-mesh", "interrupt", "codex-cloud@back").out

    back.send(codex, "Dig for somebody else")
    back.wait_for_state(codex, "busy")
    assert "may interrupt it" in claude.run("agent-mesh", "interrupt", "codex@back").err
    assert "its turn was stopped" in mesh.run("interrupt", "codex@back").out
    assert mesh.show(asked)["status"] == "delivered"


def test_cancel_with_interrupt_stops_the_turn_there(mesh, back):
    codex = back.open("codex")
    mesh.stage.on("Dig", seconds=600)
    asked = mesh.send("codex@back", "Dig")
    back.wait_for_state(codex, "busy")

    cancelled = mesh.json("cancel", "--interrupt", asked["id"])

    assert (cancelled["status"], cancelled["interrupts"][0]["status"]) == ("cancelled", "delivered")
    assert codex.events("interrupted") and "It had been handed over" in cancelled["reason"]


def test_hops_count_across_projects_and_trace_shows_the_whole_chain(mesh, back):
    mesh.configure(limits={"hops": 3}, remotes={"back": {"accept": ["all"]}})
    mesh.open("claude"), mesh.open("pi"), back.open("codex"), back.open("pi")
    mesh.stage.on("] first", forward=("codex@back", "second"))
    mesh.stage.on("] second", forward=("pi@front", "third"))
    mesh.stage.on("] third", forward=("pi@back", "fourth"))

    first = mesh.send("claude", "first")

    [refused] = wait_until(lambda: mesh.json("log", "--status", "failed")["messages"])
    assert (
        "hop 4" in refused["reason"] and "claude-main@front → codex-cloud@back → pi-main → pi@back" in refused["reason"]
    )
    [second] = mesh.json("trace", first["id"])["children"]
    [third] = second["children"]
    assert (third["from"], third["to"], third["depth"], third["remote"]) == ("codex-cloud@back", "pi@front", 3, "back")
    assert "codex-cloud@back → pi@front" in mesh.run("trace", first["id"]).out
    assert "this chain: operator@front → claude-main@front → codex-cloud" in back.run("trace", second["remote_id"]).out


def test_a_ring_of_notices_across_projects_is_stopped(mesh, back):
    mesh.configure(limits={"notice_chain": 4}, remotes={"back": {"accept": ["claude"]}})
    claude, codex = mesh.open("claude"), back.open("codex")
    mesh.stage.on("ping", who="claude", run="mesh-send --no-reply codex@back ping")
    mesh.stage.on("ping", who="codex", run="mesh-send --no-reply claude@front ping")

    mesh.send(claude, "ping", "--no-reply")

    wait_for(mesh, "Stopped a chain of notices")
    assert len(claude.prompts) + len(codex.prompts) == 5


def test_a_backlog_from_a_limited_side_is_paced_and_not_refused(mesh, back):
    mesh.configure(limits={"messages_per_minute": 2}, remotes={"back": {"accept": ["operator"]}})
    mesh.start_fleet(), back.start_fleet()
    mesh.send("operator@back", "hello", "--no-reply")

    sent = [back.send("operator@front", f"number {number}", "--no-reply") for number in range(4)]

    assert [message["status"] for message in sent] == ["delivered", "delivered", "pending", "pending"]
    wait_for_hold(back, sent[2], "takes 2 messages a minute from back")
    assert back.json("cancel", sent[2]["id"])["status"] == "cancelled"


def test_bad_addresses_are_refused_with_the_fix(mesh, back):
    def refusal(project, address):
        return project.send(address, "Look", code=1)["reason"]

    assert "Did you mean back?" in refusal(mesh, "codex@bakc")
    assert "no remote passes mail on" in refusal(mesh, "codex@gpu@back")
    assert "back is a remote. Name an agent there" in refusal(mesh, "back")
    assert "'codx'. Did you mean codex?" in mesh.send("codx@back", "Look", "--open", code=1)["reason"]
    assert "names no agent" in refusal(mesh, "@back")
    assert "is only for" in refusal(back, "codex@back")


def test_two_projects_with_one_name_get_each_their_own_mail(mesh, back):
    second = mesh.another_project("second")
    remote = {"workspace": str(back.workspace), "known_as": "front"}
    mesh.configure(remotes={"also": remote})
    back.open("codex")
    mesh.stage.on("one", reply="DONE: first")
    mesh.stage.on("two", reply="DONE: second")

    answers = [mesh.send("codex@back", "one", "--wait"), second.send("codex@also", "two", "--wait")]

    assert [answer["reply"]["summary"] for answer in answers] == ["DONE: first", "DONE: second"]
    assert [back.show(answer["remote_id"])["from"] for answer in answers] == ["operator@front", "operator@front-2"]


def test_two_projects_that_each_have_the_other_as_a_remote_go_by_those_names(mesh):
    api = mesh.another_project("api")
    mesh.configure(remotes={"backend": {"workspace": str(api.workspace)}, "front": {"workspace": str(mesh.workspace)}})

    there, here = mesh.send("operator@backend", "one"), api.send("operator@front", "two")

    assert api.show(there["remote_id"])["from"] == "operator@front"
    assert mesh.show(here["remote_id"])["from"] == "operator@backend"
    assert [remote["name"] for remote in mesh.json("discover")["remotes"]] == ["backend"]


def test_mail_that_follows_a_change_of_a_remotes_folder_goes_to_the_new_one(mesh, back):
    mesh.start_fleet()
    mesh.send("operator@back", "before", "--no-reply")
    moved = mesh.another_project("moved")

    mesh.configure(remotes={"back": {"workspace": str(moved.workspace)}})
    sent = mesh.send("operator@back", "later", "--no-reply")

    mesh.wait_for_status(sent, "delivered")
    assert "later" in inbox(moved) and "later" not in inbox(back)


def test_advice_from_there_names_our_messages_by_their_ids_here(mesh, back):
    back.open("codex")
    owed = mesh.send("codex@back", "Never answered")

    held = mesh.send("codex@back", "Anew", "--fresh")

    wait_for_hold(mesh, held, f"owes a reply to {owed['id']}")
