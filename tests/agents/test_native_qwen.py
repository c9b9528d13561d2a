"""The real Qwen Code, reached through its input file."""

import json
import os
import signal

import pytest

from mesh_core.delivery.native.input_file.plain_text import as_plain_text
from tests.agents.fleet import is_alone, open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Run, Say, Think
from tests.agents.test_first_try import kill_and_restore
from tests.agents.test_native_opencode import ask, requests_with, wait_for_reason, wait_for_status

pytestmark = [pytest.mark.parametrize("tool", ["qwen"]), pytest.mark.delivery("native")]

SETTINGS = ".qwen/settings.json"
COMMANDS = "Hello; touch ran\ntouch ran\n`touch ran` $(touch ran)"


def input_file(lab):
    [found] = lab.home.glob(".local/state/agent-mesh/*/channels/*/input.jsonl")
    return found


def test_mail_passes_a_draft_and_waits_for_a_turn_an_approval_and_a_menu(lab, tool):
    thinking = Think()
    lab.model.on("^My own", [thinking, Run("touch approved"), Say("Made.")])
    agent = open_agent(lab, tool)
    agent.type("My own")

    ask(agent, "Past the draft")
    agent.wait_until("draft")
    agent.pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: prompt == "My own")
    written = input_file(lab).read_text()
    held = agent.send("After the turn", "--no-reply")
    wait_for_reason(lab, held, "busy")
    thinking.until.set()
    wait_for_reason(lab, held, "approval")
    assert input_file(lab).read_text() == written and not (lab.workspace / "approved").exists()
    agent.pane.press("Enter")
    wait_for_status(lab, held, "delivered")

    agent.type("/theme")
    agent.pane.press("Enter")
    agent.wait_until("blocked")
    behind = agent.send("Behind the menu", "--no-reply")
    assert behind["status"] == "pending" and behind["id"] not in input_file(lab).read_text()
    agent.pane.press("Escape")
    wait_for_status(lab, behind, "delivered")
    _, own, after_the_turn, after_the_menu = agent.all_prompts()
    assert own == "My own" and is_alone(after_the_turn, held) and is_alone(after_the_menu, behind)


def test_shell_mode_holds_mail_and_would_run_none_of_it_and_a_path_attaches_nothing(lab, tool):
    (lab.workspace / "secret.txt").write_text("the-secret-itself")
    agent = open_agent(lab, tool)
    agent.pane.press("!")
    agent.pane.wait_for("shell mode")

    held = agent.send("Commands", "--no-reply", f"--body={COMMANDS}\n@secret.txt and me@secret.txt")
    wait_for_reason(lab, held, "another mode")
    # As when a person switches just after a message has been written.
    late = as_plain_text(f"[mesh m000000000 from operator] {COMMANDS} [end]", str(lab.workspace))
    with input_file(lab).open("a") as prompts:
        prompts.write(json.dumps({"type": "submit", "text": late}) + "\n")
    agent.pane.wait_for("syntax error")
    wait_for(lambda: "another mode" in agent.status()["reason"], "the command to end")
    agent.pane.press("Escape")

    wait_for_status(lab, held, "delivered")
    agent.wait_for_prompt(lambda prompt: held["id"] in prompt and COMMANDS in prompt)
    assert not (lab.workspace / "ran").exists() and "the-secret-itself" not in lab.model.log_file.read_text()


def test_with_no_receipt_a_message_is_not_delivered_and_a_crash_does_not_repeat_it(lab, tool):
    lab.configure("default_fleet = []")
    agent = open_agent(lab, tool)
    ask(agent, "Remember this")
    agent.wait_until("idle")
    [tui] = lab.processes(r"cli\.js .*--input-file")[-1:]
    os.kill(tui, signal.SIGSTOP)

    unread = agent.send("Unread", "--no-reply")
    wait_for(lambda: unread["id"] in input_file(lab).read_text(), "the message to be written")
    assert lab.mesh("show", unread["id"])["status"] == "pending"
    os.kill(tui, signal.SIGKILL)
    _, restored = kill_and_restore(lab, agent)

    wait_for_status(lab, unread, "unconfirmed")
    assert any("Remember this" in prompt for prompt in ask(restored, "Go on").earlier)
    assert not requests_with(lab, unread["id"])


def test_the_users_hooks_run_a_qwen_that_it_runs_is_silent_and_a_killed_plugin_leaves_it_to_typing(lab, tool):
    settings = json.loads((lab.home / SETTINGS).read_text())
    settings["hooks"] = {"Stop": [{"hooks": [{"type": "command", "command": "touch their-hook"}]}]}
    settings["permissions"]["allow"].append("Bash(qwen *)")
    lab.write(SETTINGS, json.dumps(settings))
    lab.model.on("Outer", [Run("qwen --prompt Inner"), Say("DONE: outer")])
    lab.model.on("^Inner", [Say("FAIL: inner")])
    agent = open_agent(lab, tool)

    outer = agent.ask("Outer")

    assert (outer["via"], outer["reply"]["summary"], outer["reply"]["automatic"]) == ("native", "DONE: outer", True)
    assert "FAIL: inner" in lab.model.results(tool)[0] and (lab.workspace / "their-hook").exists()

    [plugin] = lab.processes(r"input_file\.plugin")
    os.kill(plugin, signal.SIGKILL)
    wait_for(lambda: agent.status()["via"] == "typed", "the channel to end")
    typed = agent.ask("Hello <<say DONE: hi>>")
    assert (typed["via"], typed["reply"]["summary"]) == ("typed", "DONE: hi")


def test_a_log_that_the_user_asks_for_is_kept_and_the_agent_is_typed_into(lab, tool):
    theirs = lab.home / "events.jsonl"
    lab.configure(f'[runtimes.qwen]\nflags = ["--json-file", "{theirs}"]')
    agent = open_agent(lab, tool)

    message = agent.ask("Hello <<say DONE: hi>>")

    assert (message["via"], message["reply"]["summary"]) == ("typed", "DONE: hi")
    assert "your own --json-file" in agent.status()["via_reason"] and message["id"] in theirs.read_text()
