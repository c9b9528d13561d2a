"""Headless runs of the real programs, and a chain of delegation through them."""

import re

import pytest

from tests.agents.fleet import open_agent
from tests.agents.install import PINS
from tests.agents.lab import MESH
from tests.agents.model.script import Fail, Run, Say


def configure_worker(lab, tool):
    lab.write(".config/agent-mesh/config.toml", f'[headless.worker]\nruntime = "{tool}"\n')


@pytest.mark.parametrize("tool", PINS)
def test_a_headless_run_gets_the_whole_task_and_its_output_is_the_reply(lab, tool):
    configure_worker(lab, tool)
    lab.model.on("Review", [Say("沒有問題")])
    body = "--help\n$(touch ran) 'quoted' \"too\"\n第二行"

    message = lab.mesh("send", "--from=operator", "--to=worker", "--summary=Review", f"--body={body}", "--wait")

    assert (message["status"], message["reply"]["summary"]) == ("completed", "DONE: 沒有問題")
    [prompt] = lab.model.prompts(tool)
    assert body in prompt
    assert not (lab.workspace / "ran").exists()


@pytest.mark.parametrize("tool", ["claude", "codex", "pi", "gemini"])
def test_a_headless_run_whose_model_refuses_it_is_a_fail_with_the_error(lab, tool):
    configure_worker(lab, tool)
    lab.model.on("Review", [Fail(400)])

    done = lab.run(MESH, "send", "--from=operator", "--to=worker", "--summary=Review", "--wait")

    assert done.returncode == 1
    assert re.search(r"FAIL: .*A scripted\s+failure", done.stdout + done.stderr, re.DOTALL)


def test_claude_delegates_to_codex_which_delegates_to_a_headless_pi(lab):
    configure_worker(lab, "pi")
    claude, codex = open_agent(lab, "claude"), open_agent(lab, "codex")

    def pass_the_answer_back(match):
        request = re.match(r"\[mesh (\w+)", lab.model.prompts("codex")[0])[1]
        return [Run(f"mesh-reply {request} 'DONE: pi says {match[1]}'")]

    lab.model.on("^Find the answer", [Run("mesh-send codex 'Ask the worker'")], runtime="claude")
    lab.model.on("Ask the worker", [Run("mesh-send worker 'Multiply 6 by 7'")], runtime="codex")
    lab.model.on("Multiply 6 by 7", [Say("42")], runtime="pi")
    lab.model.on(r"from worker\] DONE: (\d+)", pass_the_answer_back, runtime="codex")

    claude.submit("Find the answer")
    claude.wait_for_prompt(lambda prompt: "DONE: pi says 42" in prompt)

    assert [len(claude.all_prompts()), len(codex.all_prompts()), len(lab.model.prompts("pi"))] == [2, 2, 1]
    first, second = (re.match(r"\[mesh (\w+)", lab.model.prompts(tool)[0])[1] for tool in ("codex", "pi"))
    tree = lab.mesh("trace", second)
    [child] = tree["children"]
    assert [(each["id"], each["from"], each["to"], each["depth"], each["status"]) for each in (tree, child)] == [
        (first, claude.id, codex.id, 1, "completed"),
        (second, codex.id, "worker", 2, "completed"),
    ]
