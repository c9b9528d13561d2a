"""Real agents get their primer, answer without being reminded, use MCP, and come back after the server dies."""

import json
import re
from pathlib import Path

import pytest

from tests.agents.fleet import Agent, open_agent, start_by_hand
from tests.agents.install import PINS
from tests.agents.lab import MESH, wait_for
from tests.agents.model.script import Call, Run, Say, Think
from tests.agents.pane import Pane

SIGNALLING = ("claude", "codex", "pi", "opencode", "kilo", "qwen", "copilot")
WITHOUT_A_PRIMER = ("gemini", "cline")  # they have no flag that adds to their instructions
RESUMING = (*SIGNALLING, "grok", "gemini")


def system_text(lab, agent):
    agent.submit("Hello")
    return lab.model.requests[-1].system


def amend(lab, path, before="", after=""):
    lab.write(path, before + (lab.home / path).read_text() + after)


def events(lab):
    return [json.loads(line) for line in (lab.workspace / "memory/mesh/bus_queue.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("tool", [tool for tool in PINS if tool not in WITHOUT_A_PRIMER])
def test_the_model_is_sent_the_primer(lab, tool):
    system = system_text(lab, open_agent(lab, tool))

    assert f"at the address {tool}-0" in system
    assert "mesh-send --manual" in system


@pytest.mark.parametrize("tool", SIGNALLING)
def test_an_agent_that_forgets_to_reply_still_answers(lab, tool):
    lab.model.on("How many", [Run("true"), Say("There are 42.\n\n共 42 行")])
    agent = open_agent(lab, tool)
    agent.submit("A person's own question <<say Not for the mesh>>")

    message = agent.ask("How many lines?")

    assert (message["status"], message["reply"]["summary"]) == ("completed", "There are 42.\n\n共 42 行")
    assert (message["reply"]["automatic"], message["reply"]["from"]) == (True, agent.id)
    assert len(agent.all_prompts()) == 2, "it was not reminded"


@pytest.mark.parametrize("tool", SIGNALLING)
def test_an_agent_that_replies_is_not_answered_for(lab, tool):
    agent = open_agent(lab, tool)

    message = agent.ask("Count <<reply DONE: 42>> <<say I have replied.>>")

    agent.all_prompts()
    assert (message["reply"]["summary"], message["reply"]["automatic"]) == ("DONE: 42", False)
    assert not any(event.get("automatic") for event in events(lab))


@pytest.mark.parametrize("tool", ["copilot"])
@pytest.mark.parametrize("work", ["subagent", "shell"])
def test_copilot_answers_only_once_its_background_work_has_ended(lab, tool, work):
    part, go_on = Think(), lab.workspace / "go-on"
    task = {"description": "part", "prompt": "Do the part", "agent_type": "general-purpose", "name": "part"}
    shell = {"description": "part", "command": "until [ -e go-on ]; do sleep 1; done", "mode": "async"}
    call = Call("task", task | {"mode": "background"}) if work == "subagent" else Call("bash", shell)
    lab.configure('[runtimes.copilot]\nflags = ["--allow-tool=shell"]\n')
    lab.model.on("^Do the part", [part, Say("The part is built.")])
    lab.model.on("Build it", [call, Say("It is under way.")])
    agent = open_agent(lab, tool)
    message = agent.send("Build it")
    agent.pane.wait_for("Waiting for background")
    assert (agent.state(), lab.mesh("show", message["id"])["reply"]) == ("busy", None)

    part.until.set()
    go_on.touch()

    reply = lab.mesh("wait", message["id"], "--timeout=60")["reply"]
    assert (reply["summary"], reply["automatic"]) == ("Done.", True)


def test_an_agent_that_delegates_answers_only_after_its_child(lab):
    claude, pi = open_agent(lab, "claude"), open_agent(lab, "pi")
    lab.model.on("Find a colour", [Run(f"mesh-send {pi.id} 'Name one'"), Say("I have asked pi.")])
    lab.model.on("Name one", [Say("teal")], runtime="pi")
    lab.model.on(r"\(automatic reply\) teal", [Say("It is teal.")], runtime="claude")

    assert claude.ask("Find a colour")["reply"]["summary"] == "It is teal."


@pytest.mark.parametrize("shell", ["zsh", "bash"])
def test_claude_can_reply_when_the_users_shell_loads_the_functions(lab, shell):
    lab.environment["SHELL"] = str(lab.bin / shell)
    lab.write(f".{shell}rc", f'eval "$({MESH} shell-init {shell})"\n')

    reply = open_agent(lab, "claude").ask("Hello <<reply DONE: by the function>>")["reply"]

    assert (reply["summary"], reply["automatic"]) == ("DONE: by the function", False)


def test_claude_keeps_the_users_hooks_and_flags(lab):
    def hook(name):
        return {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"touch {name}"}]}]}}

    lab.write(".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default"}} | hook("from-settings")))
    flags = ["--settings", json.dumps(hook("from-flag")), "--append-system-prompt", "Speak like a pirate."]
    lab.configure(f"[runtimes.claude]\nflags = {json.dumps(flags)}\n")

    assert open_agent(lab, "claude").ask("Hello <<say Ahoy>>")["reply"]["summary"] == "Ahoy"

    assert all(text in lab.model.requests[-1].system for text in ("Speak like a pirate.", "mesh-reply MSG"))
    wait_for(lambda: all((lab.workspace / name).exists() for name in ("from-settings", "from-flag")), "their hooks")


def test_codex_keeps_the_users_notify_and_instructions(lab):
    notify = ["/bin/sh", "-c", 'printf "%s\\n" "$1" >> notified', "sh"]
    amend(
        lab, ".codex/config.toml", f'developer_instructions = "Speak like a pirate."\nnotify = {json.dumps(notify)}\n'
    )

    assert open_agent(lab, "codex").ask("Hello <<say Ahoy>>")["reply"]["summary"] == "Ahoy"

    assert all(text in lab.model.requests[-1].system for text in ("Speak like a pirate.", "mesh-reply MSG"))
    notified = lab.workspace / "notified"
    wait_for(lambda: notified.exists() and '"last-assistant-message":"Ahoy"' in notified.read_text(), "their notify")


def test_pi_keeps_the_users_appended_prompt(lab):
    lab.write(".pi/agent/APPEND_SYSTEM.md", "Speak like a pirate.")

    system = system_text(lab, open_agent(lab, "pi"))

    assert "Speak like a pirate." in system
    assert "mesh-reply MSG" in system


def test_a_read_only_codex_takes_part_through_mcp(lab):
    def review(match):
        return [
            Run("touch written"),
            Call("mcp__agent_mesh.send", {"to": "pi", "summary": "Name a colour <<reply DONE: teal>>", "wait": True}),
            Call("mcp__agent_mesh.reply", {"message": match[1], "summary": "DONE: reviewed"}),
        ]

    lab.model.on(r"\[mesh (\w+) from operator\] Review", review, runtime="codex")
    open_agent(lab, "pi")
    codex = lab.mesh("open", "codex", "--", "--sandbox", "read-only")

    message = lab.mesh("send", "--from", "operator", "--wait", codex["id"], "Review it")

    assert (message["reply"]["summary"], message["reply"]["automatic"]) == ("DONE: reviewed", False)
    [child] = lab.mesh("trace", message["id"])["children"]
    assert (child["from"], child["reply"]["summary"]) == (codex["id"], "DONE: teal")
    assert not (lab.workspace / "written").exists()


def kill_and_restore(lab, agent):
    agent.pane.tmux("kill-server")
    wait_for(lambda: lab.run("tmux", "-S", agent.pane.socket, "list-panes").returncode, "the server to end")
    document = lab.mesh("attach", "--restore")
    [found] = document["agents"]
    return document, Agent(lab, found["id"], agent.tool, Pane(lab, document["socket"], found["pane"]))


@pytest.mark.parametrize("tool", RESUMING)
def test_a_restored_agent_has_its_conversation_and_its_mail(lab, tool):
    lab.configure("default_fleet = []\n")
    agent = open_agent(lab, tool)
    agent.submit("Remember this")
    agent.all_prompts()
    lab.model.on("^A turn that holds the mail", [Think()])
    agent.submit("A turn that holds the mail")
    agent.wait_until("busy")
    assert agent.send("Still there? <<reply DONE: yes>>")["status"] == "pending"

    document, _ = kill_and_restore(lab, agent)

    assert document["restored"][0]["conversation"]
    wait_for(lambda: any(event.get("summary") == "DONE: yes" for event in events(lab)), "its answer")
    assert "Remember this" in lab.model.requests[-1].earlier


@pytest.mark.parametrize("tool", ["claude", "grok", "gemini", "copilot"])
def test_an_agent_that_was_never_prompted_is_restored_too(lab, tool):
    lab.configure("default_fleet = []\n")

    _, restored = kill_and_restore(lab, open_agent(lab, tool))

    assert restored.ask("Hello <<reply DONE: hi>>")["status"] == "completed"


def test_the_documented_lines_let_a_hand_started_read_only_codex_take_part(lab):
    [lines] = re.findall(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/mcp.md").read_text(), re.DOTALL)
    amend(lab, ".codex/config.toml", after=lines)
    (lab.bin / "agent-mesh").symlink_to(MESH)
    lab.model.on("^Ask pi", [Call("mcp__agent_mesh.send", {"to": "pi", "summary": "Hello from Codex"})])
    pi = open_agent(lab, "pi")
    codex = start_by_hand(pi, "Codex", "codex --no-daemon --sandbox read-only")

    Agent(lab, codex.id, "codex", codex.pane).submit("Ask pi")

    pi.wait_for_prompt(lambda prompt: f"from {codex.id}] Hello from Codex" in prompt)
