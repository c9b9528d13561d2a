"""One real agent hands work to another, and gets the answer."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agents.fleet import is_alone, open_agent, start_by_hand
from tests.agents.install import PINS
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run


def read_note_and_reply(match):
    return [Run(f"cat {match[1]}"), Reply("DONE: 42 lines")]


def hand_over(lab, sender, receiver):
    lab.model.on("^Please delegate", [Run(f"mesh-send {receiver.id} '請接手第二階段並完成後回報'")])
    lab.model.on("請接手.*when finished", [Reply("DONE: 第二階段完成")], runtime=receiver.tool)

    sender.submit("Please delegate")
    sender.wait_for_prompt(lambda prompt: "DONE: 第二階段完成" in prompt)

    _, answer = sender.all_prompts()
    [task] = receiver.all_prompts()
    message = lab.mesh("show", re.match(r"\[mesh (\w+)", task)[1])
    assert (message["from"], message["to"], message["status"]) == (sender.id, receiver.id, "completed")
    assert is_alone(task, message)
    assert is_alone(answer, message["reply"])
    assert message["reply"]["from"] == receiver.id
    assert "mesh-reply" not in answer


@pytest.mark.parametrize(
    ("sender", "receiver"), [("claude", "codex"), ("claude", "pi"), ("codex", "claude"), ("pi", "codex")]
)
def test_a_task_and_its_answer_each_arrive_once(lab, sender, receiver):
    hand_over(lab, open_agent(lab, sender), open_agent(lab, receiver))


def test_a_codex_started_by_hand_takes_a_task_and_answers(lab):
    claude = open_agent(lab, "claude")
    codex = start_by_hand(claude, "Codex", "codex")

    hand_over(lab, claude, codex)

    assert codex.pane.tmux("display", "-p", "-t", codex.pane.id, "#{window_name}") == "Codex\n"


@pytest.mark.parametrize("tool", PINS)
def test_each_runtime_reads_the_note_and_replies_unasked(lab, tool):
    lab.model.on(r"Count.*note: (\S+)", read_note_and_reply)
    agent = open_agent(lab, tool)

    message = agent.send("Count the lines", "--body", "Only in the note.", "--wait")

    assert (message["status"], message["reply"]["summary"]) == ("completed", "DONE: 42 lines")
    [prompt] = agent.all_prompts()
    assert is_alone(prompt, message)
    assert "Only in the note." in lab.model.results(tool)[0]


def test_the_daily_commands_work_inside_the_codex_sandbox(lab):
    codex = open_agent(lab, "codex")
    script = [
        Run(f"tmux -S {codex.pane.socket} list-panes || echo 'tmux is out of reach'"),
        Run("mesh-open pi --json > open.json"),
        Run("mesh-status --json > status.json"),
        Run("mesh-send --json --wait pi 'Name a colour' > send.json"),
        Run("agent-mesh peek pi > peek.txt"),
    ]
    lab.model.on("^Use the mesh", script)
    lab.model.on("Name a colour", [Reply("DONE: teal")], runtime="pi")

    codex.submit("Use the mesh")
    wait_for(lambda: len(lab.model.results("codex")) == len(script), "Codex to run its commands", 120)

    opened, status, sent = (
        json.loads((lab.workspace / f"{name}.json").read_text()) for name in ("open", "status", "send")
    )
    assert "tmux is out of reach" in lab.model.results("codex")[0]
    assert (opened["id"], opened["reused"]) == ("pi-main", False)
    assert {agent["id"]: agent["state"] for agent in status["agents"]} == {
        codex.id: "busy",
        "pi-main": "idle",
    }
    assert (sent["from"], sent["reply"]["summary"]) == (codex.id, "DONE: teal")
    assert "Name a colour" in (lab.workspace / "peek.txt").read_text()
    assert codex.all_prompts() == ["Use the mesh"], "an answer that --wait has printed is not typed too"


@pytest.mark.alone
def test_sixteen_racing_opens_get_the_sixteen_lowest_ordinals(lab):
    with ThreadPoolExecutor(16) as pool:
        opened = list(pool.map(lambda _: lab.mesh("open", "pi", "--new"), range(16)))

    assert sorted(agent["ordinal"] for agent in opened) == list(range(16))
    found = lab.mesh("discover")["agents"]
    assert {agent["pane"]: agent["state"] for agent in found} == {agent["pane"]: "idle" for agent in opened}
