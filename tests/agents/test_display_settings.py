"""Real Claude and pi with a user's own display settings and key bindings."""

import json

import pytest

from tests.agents.fleet import is_alone, open_agent
from tests.agents.model.script import Run, Say, Think
from tests.agents.test_delivery import PI_ASKS

CLAUDE = {"permissions": {"defaultMode": "default"}}
PI = {"defaultProvider": "lab", "defaultModel": "scripted"}
STATUS_LINE = {"type": "command", "command": "echo '  mine · esc to cancel'; echo ──────────"}
ENTER_IS_A_NEW_LINE = {
    "claude": {
        ".claude/keybindings.json": {
            "bindings": [{"context": "Chat", "bindings": {"enter": "chat:newline", "ctrl+s": "chat:submit"}}]
        }
    },
    "pi": {".pi/agent/keybindings.json": {"tui.input.submit": "ctrl+s", "tui.input.newLine": "enter"}},
}
PI_WITHOUT_BORDERS = """
import { CustomEditor } from "@earendil-works/pi-coding-agent";

class Bare extends CustomEditor {
  render(width) {
    return super.render(width).slice(1, -1);
  }
}

export default function (pi) {
  pi.on("session_start", (_, context) => {
    context.ui.setEditorComponent((...parts) => new Bare(...parts));
    context.ui.setFooter(() => ({ render: () => ["↑↓ history · esc to cancel"], invalidate() {} }));
  });
}
"""
LOOKS = {
    "screen reader": {".claude/settings.json": CLAUDE | {"axScreenReader": True, "statusLine": STATUS_LINE}},
    "inline": {
        ".claude/settings.json": CLAUDE
        | {"tui": "default", "theme": "light-ansi", "editorMode": "vim", "verbose": True}
        | {"prefersReducedMotion": True, "showTurnDuration": False, "statusLine": STATUS_LINE}
    },
    "padded": {
        ".pi/agent/settings.json": PI
        | {"editorPaddingX": 3, "outputPad": 0, "tuiMode": "regular", "theme": "light", "showHardwareCursor": True}
    },
    "own editor": {".pi/agent/extensions/bare.ts": PI_WITHOUT_BORDERS},
}


def write(lab, files):
    for path, content in files.items():
        lab.write(path, content if isinstance(content, str) else json.dumps(content))


@pytest.mark.delivery("default")
@pytest.mark.parametrize(
    ("tool", "look"), [("claude", "screen reader"), ("claude", "inline"), ("pi", "padded"), ("pi", "own editor")]
)
def test_the_state_is_right_and_mail_arrives_whatever_the_look_and_the_keys(lab, tool, look):
    write(lab, LOOKS[look] | ENTER_IS_A_NEW_LINE[tool] | {".pi/agent/extensions/ask.ts": PI_ASKS})
    thinking = Think()
    lab.model.on("First", [thinking, Say("DONE: choose\n\n→ one\n\nenter to select")])
    lab.model.on("Second", [Run("touch approved")])
    agent = open_agent(lab, tool)
    assert agent.state() == "idle"

    first = agent.send("First")
    assert (first["via"], agent.state()) == ("native", "busy")
    thinking.until.set()
    assert lab.mesh("wait", first["id"])["status"] == "completed"
    agent.type("my draft")
    agent.wait_until("draft")

    agent.pane.tmux("resize-window", "-t", agent.pane.id, "-x", "16", "-y", "4")
    second = agent.send("Second")
    agent.wait_until("blocked")
    assert is_alone(lab.model.prompts(tool)[1], second) and not (lab.workspace / "approved").exists()


@pytest.mark.delivery("typed")
@pytest.mark.parametrize("tool", ["claude", "pi"])
def test_typed_mail_is_not_called_delivered_when_enter_does_not_submit(lab, tool):
    write(lab, ENTER_IS_A_NEW_LINE[tool])
    agent = open_agent(lab, tool)

    sent = lab.run(lab.agent_mesh, "send", "--json", "--from=operator", "--wait", agent.id, "Hello")

    ended = json.loads(sent.stdout)
    assert sent.returncode == 1
    assert ended["status"] == "unconfirmed" and "still in its input box" in ended["reason"]
    assert lab.model.prompts(tool) == []


def test_a_screen_reader_claude_that_a_person_stopped_takes_their_mail_by_typing(lab):
    write(lab, {".claude/settings.json": CLAUDE | {"axScreenReader": True, "statusLine": STATUS_LINE}})
    lab.model.on("Write", [Say("One line of a slow answer.\n\n" * 200, 200)])
    agent = open_agent(lab, "claude")
    agent.send("Write", "--no-reply")
    agent.pane.wait_for("slow answer")
    assert agent.state() == "busy"
    agent.pane.press("Escape")
    agent.wait_until("idle")

    message = agent.ask("Go on <<reply DONE: went on>>")

    assert (message["via"], message["reply"]["summary"]) == ("typed", "DONE: went on")
    assert is_alone(lab.model.prompts("claude")[-1], message)
