"""The real Kilo: its rules for commands, and what differs from opencode in its channel."""

import json

import pytest

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run
from tests.agents.test_native_opencode import ask, wait_for_reason

pytestmark = [pytest.mark.parametrize("tool", ["kilo"]), pytest.mark.delivery("native")]

SETTINGS = ".config/kilo/kilo.json"


def test_the_meshs_commands_run_unasked_the_users_rules_win_and_mail_leaves_a_draft_and_an_approval(lab, tool):
    settings = json.loads((lab.home / SETTINGS).read_text())
    lab.write(SETTINGS, json.dumps(settings | {"permission": {"bash": {"*": "ask", "mesh-open pi*": "deny"}}}))
    commands = [Run("mesh-task list"), Run("mesh-open pi"), Reply("DONE: looked"), Run("mesh-task run plan.toml")]
    lab.model.on("Look", commands)
    agent = open_agent(lab, tool)
    agent.type("my own draft")

    message = agent.ask("Look")
    wait_for(lambda: agent.status()["reason"] == "it waits for an approval", "the last command to ask")

    assert (message["via"], message["reply"]["summary"], message["reply"]["automatic"]) == (
        "native",
        "DONE: looked",
        False,
    )
    listed, denied, _ = lab.model.results(tool)
    assert "No plans" in listed and "a rule which prevents" in denied
    wait_for_reason(lab, agent.send("After the approval", "--no-reply"), "approval")
    agent.pane.wait_for("Allow once")
    agent.pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: "After the approval" in prompt)
    fresh = ask(agent, "Afresh", "--fresh")
    assert fresh.earlier == () and "mesh-send" in fresh.system
    agent.pane.wait_for("my own draft")


def test_a_redirection_to_a_file_asks_and_one_in_quoted_text_does_not(lab, tool):
    unasked = ["mesh-status 2>&1", "mesh-send --no-reply operator 'a -> b'"]
    lab.model.on("Look", [*map(Run, unasked), Run("mesh-status > written")])
    agent = open_agent(lab, tool)

    agent.send("Look")

    for done in range(len(unasked) + 1):
        wait_for(lambda done=done: len(lab.model.results(tool)) > done or agent.state() == "blocked", "a run or an ask")
    assert len(lab.model.results(tool)) == len(unasked) and not (lab.workspace / "written").exists()
    agent.pane.wait_for("Allow once")
    agent.pane.press("Enter")
    wait_for(lambda: len(lab.model.results(tool)) > len(unasked), "the allowed command to run")
    assert agent.id in (lab.workspace / "written").read_text()
