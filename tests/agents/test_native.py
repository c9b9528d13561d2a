"""Real Claude and pi, reached through their channels. What arrived is judged by the model's log."""

import json
import os
import signal

import pytest

from tests.agents import killed
from tests.agents.fleet import is_alone, open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import USAGE_LIMIT, Reply, Run, Say, Think
from tests.agents.test_delivery import PI_ASKS

pytestmark = pytest.mark.delivery("default")
both = pytest.mark.parametrize("tool", ["claude", "pi"])
STEP = "sh [.]/step"  # its process
UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


@pytest.fixture(autouse=True)
def claude_runs_loops_unasked(lab):
    allowed = {"permissions": {"defaultMode": "default", "allow": ["Bash(./step*)"]}}
    lab.write(".claude/settings.json", json.dumps(allowed))
    step = lab.workspace / "step"
    step.write_text(f"#!/bin/sh\ntouch began\n{UNTIL_GO}\n")
    step.chmod(0o755)


def send_as(sender, agent, summary, *options):
    """From another agent's shell."""
    instance = sender.status()["instance"]
    words = ("send", "--json", "--to", agent.id, f"--summary={summary}", *options)
    return json.loads(agent.lab.run("env", f"AGENT_MESH_INSTANCE={instance}", agent.lab.agent_mesh, *words).stdout)


def begin_a_step(agent, *then):
    agent.lab.model.on("Clean up", [Run("./step"), *then])
    request = agent.send("Clean up")
    wait_for((agent.lab.workspace / "began").exists, "the command to begin")
    assert agent.lab.processes(STEP)
    return request


def heard(lab, tool, text):
    """The requests to the model that have this text. Claude puts a steer among its own reminders."""
    requests = (request for request in lab.model.requests if request.runtime == tool)
    return [one for one in requests if text in "\n".join((*one.new, one.system, *one.results))]


def wait_for_status(lab, message, status):
    return wait_for(lambda: (shown := lab.mesh("show", message["id"]))["status"] == status and shown, status)


@both
def test_mail_arrives_past_an_intact_draft_and_its_cost_is_recorded(lab, tool):
    agent = open_agent(lab, tool)
    agent.type("my half-written thought")

    message = agent.ask("Past the draft <<say DONE: taken>>")

    assert (message["via"], message["reply"]["summary"]) == ("native", "DONE: taken")
    agent.wait_until("draft")
    status = agent.status()
    assert (status["via"], status["via_reason"]) == ("native", "its channel is ready")
    assert wait_for(lambda: lab.mesh("show", message["id"])["usage"], "its usage")["output_tokens"] > 0
    agent.pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: prompt == "my half-written thought")
    mail, _ = agent.all_prompts()
    assert is_alone(mail, message)


@both
def test_a_steer_reaches_the_running_turn_and_passes_waiting_mail(lab, tool):
    agent = open_agent(lab, tool)
    lab.model.on("STOP", [Say("DONE: kept")])
    request = begin_a_step(agent, Say("DONE: kept"))
    waiting = agent.send("Afterwards", "--no-reply")

    steer = agent.send("STOP: do not delete tox.ini", "--steer", "--no-reply")

    assert (steer["status"], steer["via"], steer["warning"]) == ("pending", "native", None)
    (lab.workspace / "go").touch()
    assert lab.mesh("wait", request["id"])["reply"]["summary"] == "DONE: kept"
    requests = [one for one in lab.model.requests if one.runtime == tool]
    assert heard(lab, tool, "do not delete tox.ini")[0] is requests[1]  # the one that brings the command's result
    assert lab.mesh("show", steer["id"])["status"] == "delivered"
    wait_for_status(lab, waiting, "delivered")
    assert not any("Reminder" in prompt for prompt in agent.all_prompts())


@both
def test_an_approval_is_left_alone_by_mail_a_steer_and_an_interrupt(lab, tool):
    lab.write(".pi/agent/extensions/ask.ts", PI_ASKS)
    thinking = Think()
    lab.model.on("Do something risky|A word", [Run("touch approved"), thinking])
    agent = open_agent(lab, tool)
    agent.send("Do something risky", "--no-reply")
    agent.wait_until("blocked")

    mail = agent.send("Afterwards", "--no-reply")
    steer = agent.send("A word", "--steer", "--no-reply")
    stop = lab.mesh("interrupt", agent.id)

    assert [message["status"] for message in (mail, steer, stop)] == ["pending"] * 3
    assert "would dismiss" in stop["reason"]
    assert agent.state() == "blocked" and "touch approved" in agent.pane.text()
    assert not (lab.workspace / "approved").exists()
    lab.mesh("cancel", stop["id"])
    lab.model.on("A word", [Say("Noted.")])
    thinking.until.set()
    agent.pane.press("Enter")
    wait_for_status(lab, mail, "delivered")
    assert (lab.workspace / "approved").exists()
    assert heard(lab, tool, "A word")[0] is [one for one in lab.model.requests if one.runtime == tool][1]


@both
def test_an_interrupt_stops_the_turn_and_its_command_and_keeps_the_draft(lab, tool):
    agent = open_agent(lab, tool)
    request = begin_a_step(agent, Run("touch too-late"))
    agent.pane.paste("my half-written thought")
    agent.pane.wait_for("my half-written thought")
    steer = agent.send("A word", "--steer", "--no-reply")

    stop = wait_for_status(lab, lab.mesh("interrupt", agent.id), "delivered")

    assert (stop["reason"], stop["warning"]) == ("its turn was stopped", None)
    wait_for(lambda: not lab.processes(STEP), "the command to end")
    waited = lab.run(lab.agent_mesh, "wait", request["id"])
    assert waited.returncode == 3 and "operator interrupted" in waited.stdout
    wait_for_status(lab, steer, "delivered")  # the abort neither loses it nor leaves it in the box
    assert agent.ask("Next <<say DONE: next>>")["reply"]["summary"] == "DONE: next"
    assert sum("A word" in prompt for prompt in lab.model.prompts(tool)) == 1
    agent.pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: prompt == "my half-written thought")
    assert not (lab.workspace / "too-late").exists()


def test_claude_stays_stopped_when_its_command_would_have_ended_and_is_told_of_the_interrupt(lab):
    agent = open_agent(lab, "claude")
    begin_a_step(agent, Run("./step too-late"))

    wait_for_status(lab, lab.mesh("interrupt", agent.id), "delivered")
    (lab.workspace / "go").touch()
    wait_for(lambda: not lab.processes(STEP), "the command to end")

    assert len(agent.all_prompts()) == 1 and len(lab.model.requests) == 2  # the second is that of all_prompts
    assert heard(lab, "claude", "interrupted on purpose") == lab.model.requests[1:]


@both
def test_a_message_interrupts_and_a_cancel_does_and_both_leave_the_agent_at_work(lab, tool):
    lab.model.on("Think hard", [Think()])
    agent = open_agent(lab, tool)
    first = agent.send("Think hard")
    agent.wait_for_prompt(lambda prompt: "Think hard" in prompt)

    cancelled = lab.mesh("cancel", "--interrupt", first["id"])
    agent.send("Think hard again", "--no-reply")
    agent.wait_for_prompt(lambda prompt: "Think hard again" in prompt)
    instead = agent.send("Instead <<say DONE: instead>>", "--interrupt", "--wait")

    assert [stop["reason"] for stop in cancelled["interrupts"]] == ["its turn was stopped"]
    assert (instead["reply"]["summary"], instead["warning"]) == ("DONE: instead", None)
    assert lab.mesh("interrupt", agent.id)["reason"] == "it was not in a turn"


@both
def test_fresh_waits_for_a_reply_that_is_owed_and_keeps_the_draft_and_the_primer(lab, tool):
    agent = open_agent(lab, tool)
    request = begin_a_step(agent, Reply("DONE: cleaned"))
    agent.pane.paste("my half-written thought")

    fresh = agent.send("Anew <<reply DONE: anew>>", "--fresh")

    assert f"owes a reply to {request['id']}" in fresh["reason"]
    (lab.workspace / "go").touch()
    replies = [message["reply"]["summary"] for message in lab.mesh("wait", request["id"], fresh["id"])["messages"]]
    assert replies == ["DONE: cleaned", "DONE: anew"]
    first = heard(lab, tool, "Anew")[0]
    assert not any("Clean up" in prompt for prompt in first.earlier)
    assert "mesh-reply" in first.system
    assert "my half-written thought" in agent.pane.text()


@both
def test_an_agent_may_drop_a_conversation_until_a_person_takes_part(lab, tool):
    agent, other = open_agent(lab, tool), open_agent(lab, "pi" if tool == "claude" else "claude")

    def fresh_from_the_other(text):
        return send_as(other, agent, f"{text} <<say DONE: ok>>", "--fresh", "--wait")

    assert [fresh_from_the_other(text)["status"] for text in ("One", "Two")] == ["completed"] * 2
    agent.submit("A person's question")
    agent.wait_until("idle")
    refused = fresh_from_the_other("Three")

    assert refused["status"] == "failed" and "only a person may drop it" in refused["reason"]
    assert not any("One" in prompt for prompt in heard(lab, tool, "Two")[0].earlier)
    agent.ask("Four <<say DONE: ok>>")
    assert "A person's question" in heard(lab, tool, "Four")[0].earlier


@pytest.mark.parametrize("when", ["it thinks", "a command runs", "it asks"])
@pytest.mark.parametrize("how", ["there", "by mesh-send"])
def test_after_a_persons_escape_claude_gets_no_agents_mail_until_they_send_something(lab, when, how):
    claude, pi = open_agent(lab, "claude"), open_agent(lab, "pi")
    lab.model.on("Think hard", [Think()])
    if when == "it thinks":
        claude.send("Think hard", "--no-reply")
        claude.wait_for_prompt(lambda prompt: "Think hard" in prompt)
    elif when == "it asks":
        claude.send("Do something risky <<run touch approved>>", "--no-reply")
        claude.wait_until("blocked")
    else:
        begin_a_step(claude)
    queued = send_as(pi, claude, "Queued before", "--no-reply")

    claude.pane.press("Escape")
    wait_for(lambda: claude.state() not in ("busy", "blocked"), "the turn to stop")
    later = send_as(pi, claude, "Sent after <<say DONE: after>>")

    assert "a person stopped claude-main" in later["reason"]
    assert "a person stopped claude-main" in lab.mesh("show", queued["id"])["reason"]
    assert len(lab.model.prompts("claude")) == 1
    if how == "there":
        claude.submit("Go on")
    else:
        claude.send("Go on", "--no-reply")
    wait_for_status(lab, later, "completed")
    texts = ("Go on", "Queued before", "Sent after")
    assert [text for prompt in lab.model.prompts("claude") for text in texts if text in prompt] == list(texts)


@both
def test_a_usage_limit_holds_mail_until_a_nudge_gets_through(lab, tool):
    lab.configure("limit_retry_seconds = 2")
    settings = json.loads((lab.home / ".pi/agent/settings.json").read_text())
    lab.write(".pi/agent/settings.json", json.dumps(settings | {"retry": {"enabled": False}}))
    lab.environment["CLAUDE_CODE_MAX_RETRIES"] = "0"
    nudged = Think()
    lab.model.on("Spend it all", [USAGE_LIMIT])
    lab.model.on("usage limit may have ended", [nudged])
    agent = open_agent(lab, tool)
    agent.send("Spend it all", "--no-reply")
    agent.wait_until("limited")

    message = agent.send("Afterwards <<say DONE: ok>>")

    assert "is limited" in message["reason"]
    nudged.until.set()
    wait_for_status(lab, message, "completed")


@both
def test_a_bridge_that_is_killed_leaves_the_agent_to_typing_and_repeats_nothing(lab, tool):
    agent = open_agent(lab, tool)
    begin_a_step(agent, Say("DONE: ok"))
    steer = agent.send("A word", "--steer", "--no-reply")

    [bridge] = lab.processes("native[.]bridge")
    os.kill(bridge, signal.SIGKILL)
    (lab.workspace / "go").touch()
    after = agent.ask("Afterwards <<say DONE: ok>>")

    assert after["via"] == "typed"
    assert lab.mesh("show", steer["id"])["status"] in ("delivered", "unconfirmed")
    assert "Typed into" in lab.output(lab.agent_mesh, "discover")
    assert not any("A word" in prompt for request in lab.model.requests[2:] for prompt in request.new)


@both
def test_with_its_plugin_disabled_everything_goes_by_typing(lab, tool):
    lab.write(".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default"}, "disableAllHooks": True}))
    lab.configure("[runtimes.pi.channel]\nflags = []")
    lab.model.on("Think hard", [Think()])
    agent = open_agent(lab, tool)

    first = agent.ask("One <<reply DONE: one>>")
    agent.send("Think hard", "--no-reply")
    agent.wait_for_prompt(lambda prompt: "Think hard" in prompt)
    agent.wait_until("busy")
    steer = agent.send("A word", "--steer", "--no-reply")
    second = agent.send("Two <<reply DONE: two>>", "--interrupt", "--fresh", "--wait")

    assert [(message["via"], message["status"]) for message in (first, second)] == [("typed", "completed")] * 2
    assert "cannot be steered" in steer["warning"]
    assert not any("One" in prompt for prompt in heard(lab, tool, "Two")[0].earlier)
    [finding] = [finding for finding in lab.mesh("doctor")["findings"] if finding["check"] == "delivery"]
    assert finding["detail"] == f"{agent.id}: typed; its channel has not said that it is ready"


def test_mail_arrives_once_while_dispatchers_are_killed(lab):
    outcomes, kills = killed.run(lab, count=30, seed=1)

    assert outcomes == {"claude": {"once": 30}, "pi": {"once": 30}}
    assert kills > 0


@both
@pytest.mark.parametrize("was_taken", [True, False])
def test_a_message_whose_order_is_lost_is_looked_for_before_it_is_repeated(lab, tool, was_taken):
    agent = open_agent(lab, tool)
    agent.ask("Before <<say DONE: ok>>")
    agent.wait_until("idle")
    status = agent.status()
    if was_taken:  # and its hook's signal is lost too, since the message is not on the bus yet
        agent.submit("[mesh mlost01 from operator] Once only [end]")
        agent.wait_until("idle")
        wait_for(lambda: not list(lab.home.glob(".local/state/agent-mesh/*/signals/*.[0-9]*")), "its signals to go")
    lab.write("../project/memory/handoff/mlost01.md", "---\nid: mlost01\n---\n\nOnce only\n")
    route = {"kind": "notice", "from": "operator", "to": agent.id, "to_instance": status["instance"]}
    history = [("message", {"summary": "Once only"}), ("accepted", route), ("starting", {"via": "native"})]
    with (lab.workspace / "memory/mesh/bus_queue.jsonl").open("a") as bus:
        bus.write("".join(json.dumps({"v": 1, "event": name, "id": "mlost01"} | more) + "\n" for name, more in history))

    assert sum("Once only" in prompt for prompt in agent.all_prompts()) == 1
    assert lab.mesh("show", "mlost01")["status"] == "delivered"
