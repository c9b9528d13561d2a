"""What is special to Cline: a daemon that would mix up its agents, and turns that its screen does not show."""

import pytest

from tests.agents.fleet import is_alone, open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Say

pytestmark = [pytest.mark.delivery("typed"), pytest.mark.parametrize("tool", ["cline"])]


def test_each_cline_runs_its_commands_in_its_own_pane_and_starts_no_daemon(lab, tool):
    lab.model.on("Where", [Run("echo pane=$TMUX_PANE."), Reply("DONE: here")])
    open_agent(lab, tool).ask("Where are you?")
    second = lab.mesh("open", tool, "--new")

    message = lab.mesh("send", "--from=operator", "--wait", second["id"], "Where are you?")

    assert message["reply"]["from"] == second["id"]
    assert any(f"pane={second['pane']}." in result for result in lab.model.results(tool))
    assert lab.processes("cline-hub-daemon") == []


def test_mail_waits_for_an_answer_whose_spinner_has_scrolled_away(lab, tool):
    lines = "".join(f"Line {number} of a story.\n\n" for number in range(150))
    lab.model.on("^Tell", [Say(f"{lines}The end.", 30)])
    agent = open_agent(lab, tool)
    agent.submit("Tell a story")
    agent.pane.wait_for("Line 40 of")

    message = agent.send("After the story", "--no-reply")

    def has_ended():
        screen = agent.pane.text()
        assert "The end." in screen or "After the story" not in screen
        return "The end." in screen

    wait_for(has_ended, "the story to end")
    _, mail = agent.all_prompts()
    assert is_alone(mail, message)


def test_a_cline_that_was_told_to_ask_still_asks_about_the_meshs_commands(lab, tool):
    lab.configure('[runtimes.cline]\nflags = ["--auto-approve=false"]\n')
    lab.model.on("Look", [Run("mesh-status")])
    agent = open_agent(lab, tool)
    agent.send("Look", "--no-reply")
    agent.wait_until("blocked")

    assert agent.send("After the dialog")["status"] == "pending"
    assert "mesh-status" in agent.pane.text() and lab.model.results(tool) == []
