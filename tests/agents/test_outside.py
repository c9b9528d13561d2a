"""A real agent outside the fleet learns the skill, joins, and hands work to one inside."""

import json

from tests.agents.fleet import open_agent
from tests.agents.model.script import Call, Run, Say


def test_claude_lists_the_skill_and_gets_its_answer_by_following_it(lab):
    folder = lab.workspace / ".claude/skills/agent-mesh"
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(lab.output(lab.agent_mesh, "guide", "--skill"), encoding="utf-8")
    delegate = f"{lab.agent_mesh} send --from editor --wait --open --expires 600 pi 'Name a colour'"
    steps = [Run(f"{lab.agent_mesh} join editor"), Run(delegate), Say("Asked.")]
    lab.model.on("Name a colour", [Say("DONE: teal")], runtime="pi")
    lab.model.on("Ask another agent", [Call("Skill", {"skill": "agent-mesh"})], runtime="claude")
    lab.model.on("Working with other agents", lambda _: steps, runtime="claude")

    printed = lab.output(
        "claude",
        "-p",
        "--output-format=stream-json",
        "--verbose",
        "--allowedTools=Bash,Skill",
        stdin="Ask another agent",
    )

    started = next(line for line in map(json.loads, printed.splitlines()) if line.get("subtype") == "init")
    assert "agent-mesh" in started["skills"]
    assert "agent-mesh: Hand work to the other coding agents" in lab.model.requests[0].system
    assert "DONE: teal" in lab.model.results("claude")[-1]
    assert "from editor]" in lab.model.prompts("pi")[0]
    assert lab.mesh("inbox")["messages"] == lab.mesh("inbox", "--from", "editor")["messages"] == []


def test_codex_in_its_sandbox_writes_to_a_joined_agent_and_opens_another(lab):
    lab.mesh("join", "editor")
    script = [Run("mesh-send --no-reply EDITOR 'Begun'"), Run("mesh-send --open pi 'Name a colour'"), Say("Asked.")]
    lab.model.on("Delegate", script, runtime="codex")
    lab.model.on("Name a colour", [Say("DONE: teal")], runtime="pi")
    codex = open_agent(lab, "codex")

    codex.send("Delegate", "--no-reply")

    codex.wait_for_prompt(lambda prompt: "DONE: teal" in prompt)
    [letter] = lab.mesh("inbox", "--from", "editor")["messages"]
    assert (letter["from"], letter["summary"]) == (codex.id, "Begun")
