"""Rows of the user's own, on the real programs."""

import pytest

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Say, Think
from tests.support.manual import toml_example

pytestmark = pytest.mark.delivery("default")


@pytest.mark.parametrize("tool", ["copilot"])
def test_the_manuals_example_holds_mail_while_it_works_or_asks_and_replies_unasked(lab, tool):
    lab.configure(toml_example("runtimes.md", "[runtimes.mine]"))
    thinking = Think()
    lab.model.on("First", [thinking, Reply("DONE: one"), Say("Replied.")])
    lab.model.on("Second", [Run("touch made"), Reply("DONE: two")])
    assert not [found for found in lab.mesh("doctor")["findings"] if "mid-turn" in found["detail"]]
    agent = open_agent(lab, "mine")

    first = agent.send("First")
    wait_for(lambda: agent.status()["reason"] == "working", "the example's busy rule")
    second = agent.send("Second")
    assert second["status"] == "pending"
    thinking.until.set()
    assert lab.mesh("wait", first["id"])["reply"]["summary"] == "DONE: one"

    agent.wait_until("blocked")
    assert agent.send("Third", "--no-reply")["status"] == "pending"
    assert len(lab.model.prompts(tool)) == 2
    assert not (lab.workspace / "made").exists()


@pytest.mark.parametrize("tool", ["kilo"])
def test_a_fork_takes_a_handoff_with_nothing_but_extends(lab, tool):
    lab.configure('[runtimes.kilo]\nextends = "opencode"')
    lab.model.on("Sum it", [Say("DONE: 42")], [Say("DONE: 42")])
    agent = open_agent(lab, tool)

    message = agent.send("Sum it", "--no-reply")

    agent.wait_for_prompt(lambda prompt: message["id"] in prompt)
    assert len(agent.all_prompts()) == 1
