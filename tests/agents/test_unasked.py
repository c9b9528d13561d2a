"""What the primer teaches opens no approval on the real programs, and what changes things still does."""

import re

import pytest

from mesh_core.fleet.primer import GUIDE
from tests.agents.fleet import open_agent
from tests.agents.install import PINS
from tests.agents.lab import wait_for
from tests.agents.model.script import Run, Say

READING = (
    "mesh-status",
    "mesh-task status",
    "mesh-task status p123456 --json",
    "mesh-task list",
    "mesh-task list --limit 3",
    "mesh-team status",
    "mesh-team status docs",
    "agent-mesh log",
    "agent-mesh log --since 2h",
    "agent-mesh show mmissing",
    "agent-mesh trace mmissing",
    "agent-mesh peek nobody --lines 5",
    "agent-mesh explain nobody",
)


@pytest.mark.parametrize("tool", [tool for tool in PINS if tool != "hermes"])
def test_the_primers_form_for_a_long_reply_opens_no_approval(lab, tool):
    body = '## Findings\n\n- `parse()` runs $(touch ran) and `touch ran`\n# it\'s "quoted"'
    form = re.search(r"```sh\n(.*?)\n```", GUIDE, re.DOTALL)[1].replace("## Details", body)
    lab.model.on(r"\[mesh (\w+) .*Review", lambda match: [Run(form.replace("MSG", match[1]))])
    agent = open_agent(lab, tool)

    message = agent.send("Review")

    wait_for(lambda: lab.model.results(tool) or agent.state() == "blocked", "the command to run, or to ask")
    assert lab.model.results(tool), "It asked."
    reply = lab.mesh("wait", message["id"], "--timeout=10")["reply"]
    assert reply["summary"] == "DONE: summary" and body in (lab.workspace / reply["note"]).read_text()
    assert not (lab.workspace / "ran").exists()


@pytest.mark.parametrize("tool", ["claude", "gemini", "grok", "copilot", "qwen"])
@pytest.mark.parametrize(
    "asks", ["mesh-task run plan.toml", "mesh-replyx", "agent-mesh logx", "agent-mesh log > ../written"]
)
def test_the_commands_that_read_run_unasked_and_others_ask(lab, tool, asks):
    commands = READING if asks.startswith("mesh-task") else READING[:1]
    lab.model.on("Look", [*map(Run, commands), Run(asks), Say("DONE: nothing asked")])
    agent = open_agent(lab, tool)

    agent.send("Look")

    for done in range(len(commands) + 1):
        wait_for(lambda done=done: len(lab.model.results(tool)) > done or agent.state() == "blocked", "a run or an ask")
    assert len(lab.model.results(tool)) == len(commands)
    assert asks in agent.pane.text() and not any("not found" in result for result in lab.model.results(tool))


@pytest.mark.parametrize("tool", ["gemini"])
@pytest.mark.parametrize(
    "command",
    [
        "mesh-reply --body-file - m1 'DONE: a' <<'EOF' > written\nbody\nEOF",
        "mesh-reply --body-file - m1 'DONE: a' <<'EOF'\nbody\nEOF\nmesh-status > written",
        "mesh-reply --body-file - m1 'DONE: a' <<'EOF'\nbody\n\nEOF\nmesh-status > written <<'EOF'\nEOF",
    ],
)
def test_the_form_for_a_long_reply_lets_no_other_redirection_through(lab, tool, command):
    lab.model.on("Look", [Run(command)])
    agent = open_agent(lab, tool)

    agent.send("Look")

    wait_for(lambda: lab.model.results(tool) or agent.state() == "blocked", "the command to run, or to ask")
    assert not lab.model.results(tool) and not (lab.workspace / "written").exists()
