import json
import re

import pytest

from tests.support.waiting import wait_until


def test_an_agent_hands_off_a_task_and_gets_the_done_once(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    mesh.stage.on("review it", reply="DONE: fine")

    sent = claude.run("mesh-send", "--json", "--body", "all of it", "codex", "review it").json
    done = mesh.wait_for_status(sent, "completed")
    mesh.wait_for_status(done["reply"], "delivered")

    message, reply = sent["id"], done["reply"]["id"]
    assert codex.prompts == [
        f"[mesh {message} from claude-main] review it | note: {mesh.workspace}/memory/handoff/{message}.md"
        f" | when finished run: mesh-reply {message} 'DONE: ...' (or 'FAIL: ...') [end]"
    ]
    assert claude.prompts == [
        f"[mesh {reply} from codex-cloud] DONE: fine | note: {mesh.workspace}/memory/handoff/{reply}.md"
        f" | nothing more in it | answers {message} [end]"
    ]
    assert (mesh.workspace / sent["note"]).read_text().endswith("---\n\nreview it\n\nall of it\n")
    assert len(mesh.json("log")["messages"]) == 2


def test_a_hand_started_agent_is_known_as_a_sender_and_can_reply_as_typed(mesh):
    claude = mesh.start_by_hand("claude", "claude")
    mesh.stage.on("yours", reply="FAIL: no access")

    assert claude.run("mesh-send", "--json", "--no-reply", "operator", "hello").json["from"] == "claude-main"
    failed = mesh.send(claude, "yours", "--wait", code=1)
    assert (failed["status"], failed["reply"]["summary"]) == ("failed", "FAIL: no access")


def test_a_shared_environment_proves_no_sender_while_another_agent_could_be_running_it(mesh):
    first, second = (mesh.start_by_hand("codex", f"{n}-Codex") for n in (0, 1))
    assert first.run("mesh-send", "--json", "operator", "one").json["from"] == "codex-cloud"
    second.set(busy=True)
    assert "--from" in first.run("mesh-send", "operator", "two").err
    assert first.run("mesh-send", "--json", "--from", "codex-1", "operator", "three").json["from"] == "codex-1"


def test_a_person_at_a_terminal_is_operator_and_cron_must_say_who_it_is(mesh):
    pi = mesh.open("pi")
    assert mesh.terminal("mesh-send", "pi", "by hand").finish() == 0
    refused = mesh.execute("mesh-send", "pi", "by cron")

    assert refused.code == 1 and "--from" in refused.err
    assert [prompt.split(" |")[0].split(" ", 2)[2] for prompt in pi.prompts] == ["from operator] by hand"]


def test_mail_for_a_busy_agent_is_held_with_the_reason_and_arrives_in_order(mesh):
    codex = mesh.open("codex")
    codex.set(busy=True)
    held = [mesh.send(codex, f"task {n}", "--no-reply") for n in range(4)]
    assert {message["status"] for message in held} == {"pending"} and "busy" in held[0]["reason"]
    assert mesh.agents()["codex-cloud"]["queued"] == 4

    assert mesh.json("cancel", held[1]["id"])["status"] == "cancelled"
    codex.set(busy=False)
    mesh.wait_for_status(held[-1], "delivered")

    assert re.findall(r"\] (task \d)", " ".join(codex.prompts)) == ["task 0", "task 2", "task 3"]
    assert "nothing to withdraw" in mesh.json("cancel", held[0]["id"], code=1)["error"]


@pytest.mark.parametrize("report", ["DONE: ok", "**done：** ok", "FAILED: ok"])
def test_a_send_that_reports_closes_the_oldest_request_and_asks_for_nothing(mesh, report):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    first, second = (mesh.send(codex, f"task {n}", sender="claude-main") for n in (1, 2))

    codex.run("mesh-send", "claude", report)

    assert mesh.show(first)["reply"]["summary"] == report
    assert mesh.show(second)["status"] == "delivered"
    assert "mesh-reply" not in claude.wait_for_prompt(report)


def test_a_report_with_no_open_request_still_asks_for_nothing(mesh):
    codex = mesh.open("codex")
    mesh.send(codex, "DONE: unasked")
    assert "mesh-reply" not in codex.wait_for_prompt()


def test_only_a_requests_receiver_can_answer_it_and_only_once(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    request = mesh.send(codex, "task")["id"]

    assert "only its receiver" in claude.run("mesh-reply", request, "DONE: mine").err
    reply = codex.run("mesh-reply", request, "DONE: first", "--json").json
    assert "already answered" in codex.run("mesh-reply", request, "DONE: second").err
    assert "takes no reply" in mesh.json("reply", reply["id"], "DONE: thanks", code=1)["error"]
    assert mesh.show(request)["reply"]["summary"] == "DONE: first"


def test_a_refused_message_keeps_its_text_and_can_be_sent_elsewhere(mesh):
    pi = mesh.open("pi")
    refused = mesh.send("pie-main", "the task", "--body", "the details", code=1)
    assert "Did you mean pi-main?" in refused["error"] and f"resend {refused['id']}" in refused["error"]

    again = mesh.json("resend", refused["id"], "--to", "pi")

    assert again["status"] == "delivered" and len(pi.prompts) == 1
    assert (mesh.workspace / again["note"]).read_text().endswith("---\n\nthe task\n\nthe details\n")


def test_an_interrupting_message_says_whether_it_stopped_a_turn(mesh):
    pi = mesh.open("pi")
    at_rest = mesh.wait_for_status(mesh.send(pi, "First", "--interrupt", "--no-reply"), "delivered")
    pi.set(busy=True)
    mesh.wait_for_state(pi, "busy")

    sent = mesh.run("send", "--from", "operator", "--interrupt", pi.id, "Instead")

    assert "Its turn was stopped first." in sent.out and len(pi.events("interrupted")) == 1
    assert "stopped" not in mesh.run("show", at_rest["id"]).out


def test_a_copy_is_still_fresh_and_says_that_it_does_not_interrupt(mesh):
    refused = mesh.send("nobody", "Review it", "--fresh", "--interrupt", code=1)
    assert "[--no-fresh]" in refused["error"]
    pi = mesh.open("pi")

    plain = mesh.json("resend", refused["id"], "--to", pi.id, "--no-fresh")
    pi.wait_for_prompt(plain["id"])
    pi.run("mesh-reply", plain["id"], "DONE")
    assert not pi.events("fresh")
    copy = mesh.run("resend", "--json", refused["id"], "--to", pi.id)
    pi.wait_for_prompt(copy.json["id"])

    assert len(pi.events("fresh")) == 1 and not copy.json["interrupt"] and "without --interrupt" in copy.err


def test_with_no_fleet_a_message_is_kept_and_goes_when_one_starts(mesh):
    mesh.configure(default_fleet=["pi"])
    kept = mesh.send("pi-main", "early", code=4)
    assert "kept" in kept["error"]

    mesh.start_fleet()

    mesh.wait_for_status(kept, "delivered")
    assert len(mesh.standin("pi-main").prompts) == 1


def test_several_receivers_get_one_tracked_message_each_and_are_awaited_together(mesh):
    claude, _, _ = (mesh.open(tool) for tool in ("claude", "codex", "pi"))
    mesh.stage.on("report", reply="DONE: here")

    some = mesh.json("send", "--from", "operator", "--to", "codex", "pi", "--summary", "report")["messages"]
    answered = mesh.json("wait", *(request["id"] for request in some))["messages"]
    others = claude.run("mesh-send", "--json", "--no-reply", "all", "lunch").json["messages"]

    assert [(message["to"], message["status"]) for message in answered] == [
        ("codex-cloud", "completed"),
        ("pi-main", "completed"),
    ]
    assert [request["to"] for request in others] == ["codex-cloud", "pi-main"]


def test_log_filters_and_follows(mesh):
    pi, codex = mesh.open("pi"), mesh.open("codex")
    old = mesh.send(pi, "old")
    new = mesh.send(codex, "new")
    mesh.json("cancel", new["id"])

    def logged(*filters):
        return [message["summary"] for message in mesh.json("log", *filters)["messages"]]

    assert logged() == logged("--since", "1h") == ["old", "new"]
    assert logged("--agent", "pi-main") == logged("--until", new["sent"]) == ["old"]
    assert logged("--status", "cancelled") == logged("--since", new["sent"]) == ["new"]
    follower = mesh.spawn("agent-mesh", "log", "-f", "--json", "--agent", "pi-main")
    assert json.loads(follower.stdout.readline())["status"] == "delivered"
    mesh.json("reply", old["id"], "DONE: at last")
    wait_until(lambda: json.loads(follower.stdout.readline())["status"] == "completed")
