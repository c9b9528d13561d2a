"""Real agents on two hosts, each a lab of its own, with a real sshd between them."""

import re
from dataclasses import replace

import pytest

from tests.agents.fleet import is_alone, open_agent
from tests.agents.install import PINS
from tests.agents.lab import MESH, open_lab, wait_for
from tests.agents.model.script import Reply, Run, Think
from tests.agents.plugin import print_evidence
from tests.support.machine import toml_value
from tests.support.sshd import SshRoute


@pytest.fixture
def laptop(lab):
    """The host that dials. `lab` is the other, which it knows as box."""
    with open_lab() as laptop:
        laptop = replace(laptop, delivery=lab.delivery)
        box = {"ssh": "box", "workspace": str(lab.workspace), "program": str(MESH), "known_as": "laptop"}
        laptop.configure(f"remotes.box = {toml_value(box)}")
        yield laptop
        print_evidence(laptop)


@pytest.fixture
def ssh(laptop, lab):
    route = SshRoute(laptop.home, "box", lab.environment)
    yield route
    route.close()


def test_sandboxed_codex_asks_claude_on_another_host_and_gets_one_answer_across_a_cut(laptop, lab, ssh):
    codex, working = open_agent(laptop, "codex"), Think()
    script = [
        Run(f"tmux -S {codex.pane.socket} list-panes || echo 'tmux is out of reach'"),
        Run("mesh-open claude@box"),
        Run("mesh-send claude@box 'Run the GPU tests' --body 'Only in the note.'"),
    ]
    laptop.model.on("^Please delegate", script)
    lab.model.on(r"GPU tests.*note: (\S+)", lambda match: [Run(f"cat {match[1]}"), working, Reply("DONE: 212 passed")])

    codex.submit("Please delegate")
    wait_for(lambda: len(laptop.model.results("codex")) == len(script), "Codex to run its commands", 120)
    assert "tmux is out of reach" in laptop.model.results("codex")[0]
    [note] = wait_for(lambda: lab.model.results("claude"), "Claude to read the note")
    [request] = laptop.mesh("log")["messages"]
    there = re.match(r"\[mesh (\w+)", lab.model.prompts("claude")[0])[1]

    ssh.cut()
    working.until.set()
    wait_for(lambda: lab.mesh("show", there)["reply"], "Claude to answer")
    wait_for(lambda: "box is unreachable" in laptop.mesh("show", request["id"])["reason"], "the cut to be told")
    assert laptop.model.prompts("codex") == ["Please delegate"]
    ssh.restore()
    codex.wait_for_prompt(lambda prompt: "DONE: 212 passed" in prompt)

    _, answer = codex.all_prompts()
    [task] = lab.model.prompts("claude")
    request = laptop.mesh("show", request["id"])
    assert (request["from"], request["status"], request["reply"]["to"]) == (codex.id, "completed", codex.id)
    assert request["reply"]["from"] == "claude-main@box" and is_alone(answer, request["reply"])
    assert is_alone(task, {"id": there, "from": f"{codex.id}@laptop"}) and "Only in the note." in note
    codex.pane.wait_for("212 passed")


def plant_files_named_like_the_remote(lab):
    """For a popup to offer, or a runtime to attach."""
    for name in ("laptop", "laptop]", "laptop.md"):
        (lab.workspace / name).write_text("the-secret-itself")


def as_shown_to(tool):
    return r"reviewer-main\@laptop" if tool == "gemini" else "reviewer-main@laptop"


@pytest.mark.parametrize("tool", PINS)
def test_a_senders_address_is_not_taken_for_a_file_mention(laptop, lab, ssh, tool):
    plant_files_named_like_the_remote(lab)
    lab.model.on("Name a colour", [Reply("DONE: teal")])
    agent = open_agent(lab, tool)

    message = laptop.mesh("send", "--from=reviewer-main", "--wait", f"{agent.id}@box", "Name a colour")

    assert message["reply"]["summary"] == "DONE: teal"
    [prompt] = agent.all_prompts()
    assert lab.mesh("show", message["remote_id"])["via"] == lab.via(tool)
    assert is_alone(prompt, {"id": message["remote_id"], "from": as_shown_to(tool)}) and "Name a colour" in prompt
    assert "the-secret-itself" not in lab.model.log_file.read_text()


@pytest.mark.delivery("default")
@pytest.mark.parametrize("tool", ["gemini"])
def test_nor_is_it_in_a_reminder_or_a_headless_run(laptop, lab, ssh, tool):
    plant_files_named_like_the_remote(lab)
    lab.configure(f'headless.worker.runtime = "{tool}"')
    lab.model.on("Reminder", [Reply("DONE: teal")])
    agent = open_agent(lab, tool)

    for name in (agent.id, "worker"):
        laptop.mesh("send", "--from=reviewer-main", "--wait", f"{name}@box", "Name a colour")

    assert [as_shown_to(tool) in prompt for prompt in lab.model.prompts(tool)] == [True] * 3
    assert "the-secret-itself" not in lab.model.log_file.read_text()
