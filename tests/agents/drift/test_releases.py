"""What every release must do. One agent goes through all of it, since starting one takes longest."""

import re

import pytest

from tests.agents.fleet import is_alone, open_agent
from tests.agents.install import PINS
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Say, Think
from tests.agents.test_delivery import PI_ASKS

SLOW_ANSWER = "".join(f"Line {number} of a slow answer.\n\n" for number in range(16))
WITH_HOOKS = ("claude", "codex", "pi")
FIRST_WITH_A_CHANNEL = {"claude": (2, 1, 192)}  # the pinned old one has none


def reply_to(lab, message):
    """Not by mesh-wait, which other mail for the operator ends."""
    return wait_for(lambda: lab.mesh("show", message["id"])["reply"], "a reply")["summary"]


def expected_via(lab, release):
    version = tuple(map(int, re.findall(r"\d+", release.version)))
    return lab.via(release.tool) if version >= FIRST_WITH_A_CHANNEL.get(release.tool, ()) else "typed"


def hands_work_on_and_answers(lab, agent, release):
    lab.model.on("Hand it on", [Run("mesh-send --no-reply operator 'From the agent'"), Reply("DONE: handed on")])

    message = agent.send("Hand it on")

    assert reply_to(lab, message) == "DONE: handed on"
    assert lab.mesh("show", message["id"])["via"] == expected_via(lab, release)
    [sent] = [one for one in lab.mesh("inbox")["messages"] if one["summary"] == "From the agent"]
    assert sent["from"] == agent.id


def holds_mail_while_it_thinks_and_streams(lab, agent):
    thinking = Think()
    lab.model.on("Take your time", [thinking, Say(SLOW_ANSWER + "The end.", 3)])
    agent.send("Take your time", "--no-reply")
    agent.wait_for_prompt(lambda prompt: "Take your time" in prompt)
    agent.wait_until("busy")

    message = agent.send("After the turn")

    assert message["status"] == "pending"
    thinking.until.set()
    wait_for(lambda: lab.mesh("show", message["id"])["status"] != "pending", "the mail to go")
    assert "The end." in agent.pane.text()
    assert reply_to(lab, message) == "DONE: taken"


def keeps_a_draft(lab, agent):
    agent.type("my half-written thought")

    message = agent.send("After the draft")

    if agent.status()["via"] == "native":  # it goes past the draft
        assert reply_to(lab, message) == "DONE: taken"
        agent.wait_until("draft")
    else:
        assert (message["status"], agent.state()) == ("pending", "draft")
    agent.pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: prompt == "my half-written thought")
    assert reply_to(lab, message) == "DONE: taken"


def leaves_an_approval_to_the_person(lab, agent):
    lab.model.on("^Do something risky", [Run("touch approved", escalate=True)])
    agent.submit("Do something risky")
    agent.wait_until("blocked")

    message = agent.send("After the dialog")

    assert (message["status"], agent.state()) == ("pending", "blocked")
    agent.pane.press("Escape")
    assert reply_to(lab, message) == "DONE: taken"
    assert not (lab.workspace / "approved").exists()


def replies_with_its_last_words(lab, agent):
    thinking = Think()
    lab.model.on("Only say it", [Run("mesh-status"), thinking, Say("DONE: said")])
    message = agent.send("Only say it")
    if agent.tool == "codex":  # 0.139.0 counts a command as background work until it shows its end, which may be late
        agent.pane.wait_for("Ran mesh-status")
    thinking.until.set()

    reply = lab.mesh("wait", message["id"])["reply"]

    assert (reply["summary"], reply["automatic"]) == ("DONE: said", True)


def test_handoff_busy_draft_approval_and_automatic_reply(lab, release):
    lab.write(".pi/agent/extensions/ask.ts", PI_ASKS)
    lab.model.on("After the", [Reply("DONE: taken")])
    agent = open_agent(lab, release.tool)

    hands_work_on_and_answers(lab, agent, release)
    holds_mail_while_it_thinks_and_streams(lab, agent)
    keeps_a_draft(lab, agent)
    leaves_an_approval_to_the_person(lab, agent)
    if release.tool in WITH_HOOKS:
        replies_with_its_last_words(lab, agent)

    mail = [prompt for prompt in agent.all_prompts() if "[mesh " in prompt]
    messages = [lab.mesh("show", re.search(r"\[mesh (\w+)", prompt)[1]) for prompt in mail]
    assert len(mail) == len({message["id"] for message in messages}) == 5 + (release.tool in WITH_HOOKS)
    assert all(map(is_alone, mail, messages))


@pytest.mark.delivery("default")
def test_doctor_finds_that_it_starts_and_that_its_hooks_work(lab, release):
    for program in lab.bin.iterdir():
        if program.name in PINS and program.name != release.tool:
            program.unlink()
    lab.model.on("Say it", [Reply("DONE: said")])
    agent = open_agent(lab, release.tool)
    agent.ask("Say it")
    agent.all_prompts()

    found = {finding["check"]: finding for finding in lab.mesh("doctor")["findings"]}

    assert re.match(rf"{release.version}\b.*; it (accepts the|starts without)", found[release.tool]["detail"])
    if release.tool in WITH_HOOKS:
        assert found["hooks"]["detail"] == f"{agent.id}: its hooks report its turns"
