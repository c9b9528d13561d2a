"""Real agents that are at work without their usual signs."""

import re

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Call, Run, Say, Think


def test_codex_without_animations_is_busy_and_a_second_message_waits_for_the_turn_to_end(lab):
    settings = lab.home / ".codex/config.toml"
    settings.write_text(settings.read_text() + "\n[tui]\nanimations = false\n")
    thinking = Think()
    lab.model.on("First", [thinking, Run("until [ -e go ]; do sleep 0.1; done"), Say("DONE: one\n" + "more\n" * 9, 2)])
    lab.model.on("Second", [Say("DONE: two")])
    codex = open_agent(lab, "codex")

    first = codex.send("First")
    # By then the time is over for which any agent is taken to be busy with a new prompt.
    wait_for(lambda: re.search(r"Working \(([2-9]|\d\d)s", codex.pane.text()), "two seconds of thought")
    second = codex.send("Second")

    assert (codex.state(), lab.mesh("show", second["id"])["status"]) == ("busy", "pending")
    thinking.until.set()
    codex.pane.wait_for("Running until")
    assert (codex.state(), lab.mesh("show", second["id"])["status"]) == ("busy", "pending")
    (lab.workspace / "go").touch()
    replies = [message["reply"]["summary"] for message in lab.mesh("wait", first["id"], second["id"])["messages"]]
    assert replies[0].startswith("DONE: one") and replies[1] == "DONE: two"


def test_claude_is_busy_while_it_waits_for_its_background_agent(lab):
    working = Think()
    task = {"description": "build", "prompt": "Do the part", "run_in_background": True}
    lab.model.on("^Do the part", [working, Say("Built.")])
    lab.model.on("^Build it", [Call("Agent", task), Say("A subagent is building it.")])
    claude = open_agent(lab, "claude")

    claude.submit("Build it")
    claude.pane.wait_for("Waiting for 1 background agent")

    assert claude.state() == "busy"
    working.until.set()
    claude.wait_until("idle")
