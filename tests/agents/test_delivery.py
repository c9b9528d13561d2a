"""Mail waits for a real agent's draft, dialog or turn, and its text arrives as text."""

import pytest

from mesh_core.delivery.prompt_text import messages_in
from tests.agents.fleet import is_alone, open_agent
from tests.agents.install import FIRST_THREE, PINS
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Think

# pi asks for approval only through an extension.
PI_ASKS = """export default function (pi) {
  pi.on("tool_call", async (event, context) => {
    if (event.input.command.startsWith("touch") && !(await context.ui.confirm("Allow?", event.input.command)))
      return { block: true, reason: "Declined" };
  });
}
"""
# Typed, they add the file that an @path names, as docs/messages.md says.
ATTACHING = ("claude", "gemini", "qwen", "cline")
AWKWARD = (
    "!touch ran",
    "/clear",
    "look at @src/main.py",
    "use $HOME and $skill",
    "ends with a backslash \\",
    "`touch ran` #(touch ran);",
    "請接手第二階段並完成後回報 🎉",
)


@pytest.fixture(autouse=True)
def answers_every_request(lab):
    lab.model.on(r"^\[mesh.*mesh-reply", [Reply("DONE: taken")])


def assert_answered(lab, message):
    assert lab.mesh("wait", message["id"])["reply"]["summary"] == "DONE: taken"


@pytest.mark.delivery("typed")
@pytest.mark.parametrize("tool", FIRST_THREE)
def test_a_draft_holds_mail_until_the_person_has_sent_it(lab, tool):
    agent = open_agent(lab, tool)
    agent.type("my half-written thought")

    message = agent.send("After the draft")

    assert (message["status"], agent.state()) == ("pending", "draft")
    assert "draft" in message["reason"]
    assert lab.model.prompts(tool) == []
    agent.pane.press("Enter")
    assert_answered(lab, message)
    draft, mail = agent.all_prompts()
    assert draft == "my half-written thought"
    assert is_alone(mail, message)


@pytest.mark.parametrize("tool", FIRST_THREE)
def test_manual_text_is_delivered_once_a_person_has_submitted_it(lab, tool):
    thinking = Think()
    lab.model.on("From a web page", [thinking])
    agent = open_agent(lab, tool)
    message = agent.send("From a web page " + "and more " * 40, "--manual", "--no-reply")
    # It is held for as long as the agent is still drawing its first screen.
    wait_for(lambda: lab.mesh("show", message["id"])["status"] == "notified", "it to be in the box")
    assert lab.model.prompts(tool) == []

    agent.pane.press("Enter")

    wait_for(lambda: lab.mesh("show", message["id"])["status"] == "delivered", "it to be delivered")
    thinking.until.set()
    (prompt,) = agent.all_prompts()
    assert is_alone(prompt, message)


@pytest.mark.parametrize("tool", FIRST_THREE)
def test_an_approval_dialog_holds_mail_and_is_left_to_the_person(lab, tool):
    lab.write(".pi/agent/extensions/ask.ts", PI_ASKS)
    lab.model.on("^Do something risky", [Run("touch approved", escalate=True)])
    agent = open_agent(lab, tool)
    agent.submit("Do something risky")
    agent.wait_until("blocked")

    message = agent.send("After the dialog")

    assert (message["status"], agent.state()) == ("pending", "blocked")
    assert "touch approved" in agent.pane.text()
    agent.pane.press("Escape")
    agent.wait_for_prompt(lambda prompt: "After the dialog" in prompt)
    assert_answered(lab, message)
    _, mail = agent.all_prompts()
    assert is_alone(mail, message)
    assert not (lab.workspace / "approved").exists()


@pytest.mark.parametrize("tool", PINS)
def test_mail_waits_for_a_turn_to_end_and_keeps_its_order(lab, tool):
    thinking = Think()
    lab.model.on("Take your time", [thinking])
    agent = open_agent(lab, tool)
    first = agent.send("Take your time", "--no-reply")
    agent.wait_until("busy")

    queued = [agent.send(f"Notice {number}", "--no-reply") for number in range(3)]

    assert {message["status"] for message in queued} == {"pending"}
    thinking.until.set()
    prompts = agent.all_prompts()
    assert is_alone(prompts[0], first) and len(prompts) == 2
    assert messages_in(prompts[1]) == [message["id"] for message in queued]


@pytest.mark.parametrize("tool", PINS)
def test_awkward_summaries_arrive_as_text(lab, tool):
    (lab.workspace / "secret.txt").write_text("the-secret-itself")
    agent = open_agent(lab, tool)

    messages = [agent.ask(summary) for summary in AWKWARD]

    for summary, message, prompt in zip(AWKWARD, messages, agent.all_prompts(), strict=True):
        assert is_alone(prompt, message)
        assert summary in prompt
    assert not (lab.workspace / "ran").exists()
    agent.ask("look at @secret.txt")
    assert ("the-secret-itself" in lab.model.log_file.read_text()) == (tool in ATTACHING and lab.via(tool) == "typed")


@pytest.mark.parametrize("tool", FIRST_THREE)
def test_a_long_summary_reaches_a_40_column_pane(lab, tool):
    agent = open_agent(lab, tool)
    agent.pane.tmux("resize-window", "-t", agent.pane.id, "-x", "40", "-y", "40")
    agent.wait_until("idle")

    message = agent.ask("窄的視窗 narrow pane " * 30)

    assert (message["reply"]["summary"], message["via"]) == ("DONE: taken", lab.via(tool))
    [prompt] = agent.all_prompts()
    assert is_alone(prompt, message)
    assert "窄的視窗" in prompt
