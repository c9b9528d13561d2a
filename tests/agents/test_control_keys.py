"""Interrupts and new conversations by keys, on the real agents."""

import json
import time
import uuid

import pytest

from tests.agents.fleet import is_alone, open_agent, start_by_hand
from tests.agents.install import PINS
from tests.agents.lab import wait_for
from tests.agents.model.script import Call, Reply, Run, Say, Think

pytestmark = pytest.mark.delivery("typed")

NO_APPROVALS = """
[runtimes.claude]
flags = ["--allowedTools=Bash"]
[runtimes.gemini]
flags = ["--approval-mode=yolo"]
[runtimes.copilot]
flags = ["--allow-tool=shell"]
[runtimes.grok]
flags = ["--always-approve"]
"""
WITH_SIGNALS = ("claude", "codex", "pi", "opencode", "kilo", "qwen", "copilot")
WITH_A_PRIMER = (*WITH_SIGNALS, "grok", "hermes")
ENDLESS = "sleep 86399"


def is_running(lab):
    return bool(lab.processes(f"^{ENDLESS}$"))


def set_thinking(agent, name):
    agent.lab.model.on(name, [Think()])
    message = agent.send(name)
    agent.wait_for_prompt(lambda prompt: name in prompt)
    return message


def request_for(lab, message):
    return next(request for request in lab.model.requests if message["id"] in request.prompt)


def ask(agent, summary, *flags):
    answer = agent.send(summary, "--wait", "--timeout=60", *flags)
    assert answer["status"] == "completed", answer
    # Hermes gives its model a prompt that went unanswered as a paragraph before the next.
    assert is_alone(request_for(agent.lab, answer).prompt.split("\n\n")[-1], answer)
    return answer


def remembers(lab, message, text):
    request = request_for(lab, message)
    return any(text in prompt for prompt in (*request.earlier, request.prompt))


@pytest.mark.parametrize("tool", PINS)
def test_keys_stop_a_command_and_a_thought_and_start_new_conversations(lab, tool):
    lab.configure(NO_APPROVALS)
    endless = f"true; {ENDLESS}" if tool == "qwen" else ENDLESS  # it refuses a command that only sleeps
    lab.model.on("Build", [Run(endless), Say("DONE: built")])
    lab.model.on("Afresh|Again", [Reply("DONE: afresh")])
    agent = open_agent(lab, tool)

    building = agent.send("Build")
    wait_for(lambda: is_running(lab), "the command to start")
    lab.output(lab.agent_mesh, "interrupt", agent.id)
    assert agent.state() == "idle"
    warned = "may still be running" in (lab.workspace / "memory/mesh/bus_queue.jsonl").read_text()
    assert warned == is_running(lab) == (tool == "codex")
    lab.mesh("cancel", building["id"])

    # Before the model's first word, some runtimes put the prompt back in the box.
    thinking = set_thinking(agent, "Ponder")
    lab.model.on("Instead", [Say("DONE: instead")] if tool in WITH_SIGNALS else [Reply("DONE: instead")])
    instead = ask(agent, "Instead", "--interrupt")
    assert instead["reply"]["summary"] == "DONE: instead"
    assert remembers(lab, instead, "Build")
    lab.mesh("cancel", thinking["id"])

    afresh = ask(agent, "Afresh", "--fresh")
    assert not remembers(lab, afresh, "Build") and not remembers(lab, afresh, "Instead")
    assert ("mesh-send" in request_for(lab, afresh).system) == (tool in WITH_A_PRIMER)

    lab.mesh("cancel", set_thinking(agent, "Muse")["id"])
    again = ask(agent, "Again", "--interrupt", "--fresh")
    assert not remembers(lab, again, "Afresh") and not remembers(lab, again, "Muse")


def vim_mode(lab, tool):
    if tool == "codex":
        path = lab.home / ".codex/config.toml"
        path.write_text(path.read_text() + "\n[tui]\nvim_mode_default = true\n")
        return
    path = lab.home / {"claude": ".claude.json", "gemini": ".gemini/settings.json"}[tool]
    settings = json.loads(path.read_text())
    if tool == "claude":
        settings["editorMode"] = "vim"
    else:
        settings["general"]["vimMode"] = True
        settings["ui"] = {"hideBanner": True, "hideTips": True}
    path.write_text(json.dumps(settings))


@pytest.mark.parametrize("tool", ["claude", "codex", "gemini"])
def test_a_hand_started_agent_in_vim_mode_is_stopped_and_given_a_new_conversation(lab, tool):
    vim_mode(lab, tool)
    agent = start_by_hand(open_agent(lab, "pi"), f"{tool}-7", tool)
    lab.mesh("cancel", set_thinking(agent, "Ponder")["id"])

    message = agent.send("Afresh", "--no-reply", "--interrupt", "--fresh")

    agent.wait_for_prompt(lambda prompt: is_alone(prompt, message))
    assert not remembers(lab, message, "Ponder")


def test_claudes_background_agent_is_no_turn_and_the_sender_is_told_that_it_goes_on(lab):
    task = {"description": "build", "prompt": "Do the part", "run_in_background": True}
    lab.model.on("^Do the part", [Think(), Say("Built.")])
    lab.model.on("^Build it", [Call("Agent", task), Say("A subagent is building it.")])
    claude = open_agent(lab, "claude")
    claude.submit("Build it")
    claude.pane.wait_for("Waiting for 1 background agent")

    done = lab.run(lab.agent_mesh, "interrupt", claude.id)

    assert "in the background is still running" in done.stdout + done.stderr
    assert claude.pane.tmux("show-options", "-pqv", "-t", claude.pane.id, "@mesh_keyed").strip() == ""

    lab.model.on("^Tell", [Say("A long story.\n\n" * 100, 100)])
    claude.pane.paste("Tell a story")
    claude.pane.wait_for("Tell a story")
    claude.pane.press("Enter")
    claude.pane.wait_for("A long story.")
    done = lab.run(lab.agent_mesh, "interrupt", claude.id)
    assert "its turn was stopped" in done.stdout and "in the background" in done.stdout + done.stderr


@pytest.mark.delivery("native")
def test_a_person_gives_a_new_conversation_to_a_claude_that_they_stopped(lab):
    lab.model.on("Tell", [Say("A long story.\n\n" * 100, 100)])
    lab.model.on("Afresh", [Reply("DONE: afresh")])
    claude = open_agent(lab, "claude")
    claude.submit("Tell a story")
    claude.pane.wait_for("A long story.")
    claude.pane.press("Escape")
    claude.pane.wait_for("Interrupted")

    afresh = claude.send("Afresh", "--fresh", "--wait", "--timeout=60")

    assert afresh["status"] == "completed"
    assert not remembers(lab, afresh, "Tell")


@pytest.mark.parametrize("tool", ["claude", "gemini", "grok", "hermes", "cline"])
def test_with_no_signals_an_agent_may_drop_a_conversation_until_a_person_takes_part(lab, tool):
    path = lab.home / ".claude/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"disableAllHooks": True}))
    lines = (f"{uuid.uuid4().hex} goes on.\n\n" for _ in range(30))  # Gemini stops an answer that repeats itself
    lab.model.on("Job", [Say("".join(lines) + "The end of a long answer.")], runtime=tool)
    sender, worker = open_agent(lab, "pi"), open_agent(lab, tool)

    def send_afresh(summary):
        before = len(lab.model.results("pi"))
        sender.send(f"<<run mesh-send --json --no-reply --fresh --to {worker.id} --summary {summary}>>", "--no-reply")
        [printed] = wait_for(lambda: lab.model.results("pi")[before:], "pi to send it")
        return json.JSONDecoder().raw_decode(printed[printed.index("{") :])[0]

    def leave_at_rest():
        worker.wait_until("idle")
        since = time.monotonic()
        wait_for(lambda: sender.send("Look", "--no-reply") and time.monotonic() - since > 4, "some looks")

    send_afresh("Job-1")
    worker.pane.wait_for("a long answer")
    leave_at_rest()
    worker.pane.tmux("resize-window", "-t", worker.pane.id, "-x", "90", "-y", "60")
    leave_at_rest()
    second = send_afresh("Job-2")
    worker.wait_for_prompt(lambda prompt: "Job-2" in prompt)
    assert not remembers(lab, second, "Job-1")

    worker.submit("Remember my birthday")
    worker.wait_until("idle")
    refused = send_afresh("Job-3")
    assert refused["status"] == "failed" and "a person has taken part" in refused["reason"]
