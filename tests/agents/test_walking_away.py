"""A person leaves real agents alone, is called back, and works from the HUD."""

from contextlib import closing

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Reply, Run, Say
from tests.support import notified
from tests.support.machine import toml_value
from tests.support.terminal import Terminal

PREFIX = "\x02"


def attached(lab, agent):
    """A person at the fleet's shell window."""
    argv = ["tmux", "-u", "-S", agent.pane.socket, "attach", "-t", "=agents:shell"]
    person = Terminal(argv, lab.workspace, lab.environment, width=120, height=36)
    person.wait_for("0:shell")
    return closing(person)


def test_claudes_approval_calls_once_and_one_key_goes_to_it(lab):
    command = notified.Command(lab.home)
    lab.model.on("Clean up", [Run("touch SECRET-file"), Reply("DONE: clean")])
    with notified.server() as phone:
        lab.configure(f"notify = {toml_value({'delay_seconds': 2, 'command': command.argv, 'urls': [phone.url]})}")
        claude = open_agent(lab, "claude")
        with attached(lab, claude) as person:
            bells = person.output.count("\a")
            request = claude.send("Clean up the SECRET")
            wait_for(lambda: command.got and phone.got and person.output.count("\a") > bells, "the notifications")

            person.type(f"{PREFIX}g")
            wait_for(lambda: claude.pane.tmux("list-clients", "-F", "#{pane_id}").strip() == claude.pane.id, "its pane")
            claude.pane.wait_for("Do you want to proceed?")
            assert not (lab.workspace / "SECRET-file").exists()
            person.type("1")
            wait_for(lambda: lab.mesh("show", request["id"])["status"] == "completed", "its reply")

    [by_command], [by_url] = command.got, phone.got
    assert (by_command["event"], by_command["agent"]) == ("blocked", claude.id)
    assert by_url["message"].splitlines() == [f"{claude.id} is blocked (approval).", "See to it in window 1."]
    assert "SECRET" not in str((by_command, by_url))


def test_the_next_approval_calls_again_though_it_differs_only_in_a_digit(lab):
    command = notified.Command(lab.home)
    lab.model.on("Make both", [Run("touch part1"), Run("touch part2"), Reply("DONE: made")])
    lab.configure(f"notify = {toml_value({'delay_seconds': 4, 'command': command.argv})}")
    claude = open_agent(lab, "claude")
    with attached(lab, claude) as person:
        claude.send("Make both")
        wait_for(lambda: command.got, "the first notification")

        person.type(f"{PREFIX}1")
        person.wait_for("proceed?")
        person.type("1")
        claude.pane.wait_for("touch part2")
        person.type(f"{PREFIX}0")

        wait_for(lambda: len(command.got) == 2, "the second notification")
    assert [got["event"] for got in command.got] == ["blocked", "blocked"]


def test_looking_at_an_approval_and_leaving_it_is_no_new_cause(lab):
    command = notified.Command(lab.home)
    lab.model.on("Make it", [Run("touch part1"), Reply("DONE: made")])
    lab.configure(f"notify = {toml_value({'delay_seconds': 2, 'command': command.argv})}")
    claude = open_agent(lab, "claude")
    claude.send("Make it")
    wait_for(lambda: command.got, "the notification")

    with attached(lab, claude) as person:  # which resizes the window
        person.type(f"{PREFIX}1")
        person.wait_for("proceed?")
        person.type(f"{PREFIX}0")
        for count in (1, 2):  # each takes the delay, so a repeat would have come before the second
            lab.mesh("send", "--from=marker", "operator", "A marker")
            wait_for(lambda: sum(got["agent"] == "marker" for got in command.got) == count, "the marker")  # noqa: B023

    assert [got["event"] for got in command.got] == ["blocked", "question", "question"]


def test_a_question_is_answered_from_the_huds_popup(lab):
    def ask(match):
        return [Run(f"mesh-reply --ask {match[1]} '要保留 tox.ini 嗎？'"), Say("I have asked.")]

    lab.model.on(r"^\[mesh (\w+) from operator\] Tidy", ask)
    claude = open_agent(lab, "claude")
    with attached(lab, claude) as person:
        claude.send("Tidy the project")

        person.type(f"{PREFIX}h")
        person.wait_for("answer")
        person.type("a保留，謝謝\r")

        claude.wait_for_prompt(lambda prompt: "保留，謝謝" in prompt)
    [question] = [message for message in lab.mesh("log")["messages"] if message["about"]]
    assert (question["summary"], question["status"]) == ("要保留 tox.ini 嗎？", "completed")
