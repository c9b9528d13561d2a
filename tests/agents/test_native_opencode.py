"""The real opencode, reached through its channel."""

import json
import re

import pytest

from tests.agents.fleet import open_agent
from tests.agents.lab import wait_for
from tests.agents.model.script import Call, Fail, Run, Say
from tests.agents.test_first_try import kill_and_restore

pytestmark = pytest.mark.parametrize("tool", ["opencode"])
native = pytest.mark.delivery("native")

SETTINGS = ".config/opencode/opencode.json"
UNTIL_GO = Run("touch began; until [ -e go ]; do sleep 0.1; done")
SUBAGENT = Call("task", {"description": "part", "prompt": "Do the part", "subagent_type": "general"})


def change_settings(lab, models=None, **more):
    settings = json.loads((lab.home / SETTINGS).read_text())
    settings["provider"]["lab"]["models"] |= models or {}
    lab.write(SETTINGS, json.dumps(settings | more))


def requests_with(lab, text):
    return [request for request in lab.model.requests if text in request.prompt]


def first_request(lab, text):
    return wait_for(lambda: requests_with(lab, text), f"the model to be sent {text!r}")[0]


def mode_and_model(request):
    return "plan" if "Plan Mode" in request.system else "build", re.search(r"model ID is lab/(\w+)", request.system)[1]


def times_in_the_conversation(request, text):
    return sum(text in prompt for prompt in (*request.earlier, request.prompt))


def ask(agent, summary, *options):
    """Send a request that the model answers at once, and return what the model was sent for it."""
    agent.lab.model.on(re.escape(summary), [Say("DONE: ok")])
    message = agent.send(summary, "--wait", *options)
    assert (message["status"], message["via"]) == ("completed", "native")
    return first_request(agent.lab, message["id"])


def wait_for_status(lab, message, status):
    wait_for(lambda: lab.mesh("show", message["id"])["status"] == status, f"{message['id']} to be {status}")


def wait_for_reason(lab, message, text):
    wait_for(lambda: text in lab.mesh("show", message["id"])["reason"], f"{message['id']} to be held: {text}")


def steer(agent, summary):
    """Return once opencode has stored it."""
    message = agent.send(summary, "--steer", "--no-reply")
    agent.pane.wait_for(summary)
    return message


@native
def test_mail_goes_to_the_conversation_on_screen_with_the_mode_and_model_on_show_and_leaves_the_draft(lab, tool):
    change_settings(lab, models={"other": {}})
    agent = open_agent(lab, tool)
    pane = agent.pane
    agent.type("my own draft")

    pane.press("Tab")
    pane.wait_for("Plan · scripted")
    assert mode_and_model(ask(agent, "On the home screen")) == ("plan", "scripted")
    pane.wait_for("On the home screen")

    pane.press("Tab", "C-x", "m")
    wait_for(lambda: re.search("● +scripted", pane.text()), "the list of models")
    pane.paste("other")
    wait_for(lambda: not re.search("● +scripted", pane.text()), "the list to be filtered")
    pane.press("Enter")
    pane.wait_for("Build · other")
    switched = ask(agent, "After a switch")
    assert (mode_and_model(switched), len(switched.earlier)) == (("build", "other"), 1)

    pane.press("Tab")
    pane.wait_for("Plan · scripted")
    fresh = ask(agent, "Afresh", "--fresh")
    assert (mode_and_model(fresh), fresh.earlier) == (("plan", "scripted"), ())

    pane.press("C-x", "n")
    wait_for(lambda: "Afresh" not in pane.text(), "the home screen")
    assert ask(agent, "After new").earlier == ()

    pane.press("C-x", "l")
    agent.wait_until("blocked")
    lab.model.on("Behind the list", [Say("DONE: ok")])
    held = agent.send("Behind the list")
    wait_for_reason(lab, held, "a dialog is open")
    wait_for(lambda: pane.text().count("A scripted task") >= 3, "the list of conversations")
    pane.press("Down", "Down", "Enter")  # the oldest, whose last prompt was Build's
    reopened = first_request(lab, held["id"])
    assert (mode_and_model(reopened), reopened.earlier[-1]) == (("build", "other"), switched.prompt)

    agent.wait_until("draft")
    pane.press("Enter")
    agent.wait_for_prompt(lambda prompt: prompt == "my own draft")
    assert len(lab.model.prompts(tool)) == 6


@native
def test_a_turn_that_a_person_leaves_holds_mail_and_answers_and_what_they_open_is_theirs(lab, tool):
    lab.model.on("Work", [UNTIL_GO, Say("DONE: worked")])
    agent = open_agent(lab, tool)
    agent.submit("My own")
    agent.wait_until("idle")
    work = agent.send("Work", "--fresh")
    wait_for((lab.workspace / "began").exists, "the command")

    agent.pane.press("C-x", "l")
    wait_for(lambda: agent.pane.text().count("Today") == 1, "the list of conversations")
    agent.pane.press("Down", "Enter")
    agent.pane.wait_for("My own")
    assert agent.state() == "busy"
    (lab.workspace / "go").touch()

    assert lab.mesh("wait", work["id"])["reply"]["summary"] == "DONE: worked"
    agent.wait_until("idle")
    [state] = lab.home.glob(".local/state/agent-mesh/*/channels/*/report.json")
    [roster] = lab.home.glob(".local/state/agent-mesh/*/roster.json")
    wait_for(lambda: json.loads(state.read_text())["conversation"] in roster.read_text(), "the roster to follow")
    person = ("show-options", "-pv", "-t", agent.pane.id, "@mesh_person")
    wait_for(lambda: agent.pane.tmux(*person).startswith("after"), "the conversation to count as a person's")
    assert ask(agent, "Go on").earlier == ("My own",)


@native
def test_a_steer_joins_the_turn_and_one_that_a_stop_leaves_unread_is_sent_again_once(lab, tool):
    lab.model.on("Work", [UNTIL_GO, Say("DONE: worked")])
    agent = open_agent(lab, tool)
    began, go = lab.workspace / "began", lab.workspace / "go"

    agent.pane.press("Tab")
    agent.pane.wait_for("Plan · scripted")
    work = agent.send("Work")
    wait_for(began.exists, "the command")
    agent.pane.press("Tab")
    agent.pane.wait_for("Build · scripted")
    joining = steer(agent, "Keep tox.ini")
    assert lab.mesh("show", joining["id"])["status"] == "pending"
    go.touch()
    wait_for_status(lab, joining, "delivered")
    joined = first_request(lab, "Keep tox.ini")
    assert mode_and_model(joined)[0] == "plan"
    assert lab.mesh("wait", work["id"])["reply"]["automatic"]
    assert len(lab.model.requests) == 2  # the turn did not go on without it

    stops = {"Mesh": lambda: lab.mesh("interrupt", agent.id), "Person": lambda: press_escape_twice(agent.pane)}
    for who, stop in stops.items():
        began.unlink()
        go.unlink(missing_ok=True)
        agent.send(f"Work until stopped by {who}", "--no-reply")
        wait_for(began.exists, "the command")
        unread = steer(agent, f"Unread {who}")
        stop()
        wait_for_status(lab, unread, "delivered")
        assert times_in_the_conversation(first_request(lab, unread["id"]), unread["id"]) == 1
        agent.wait_until("idle")
        assert len(requests_with(lab, unread["id"])) == 1
    assert not lab.processes("touch began")


def press_escape_twice(pane):
    pane.press("Escape")
    pane.wait_for("again to interrupt")
    pane.press("Escape")


@native
def test_a_steer_that_a_crash_leaves_unread_is_looked_for_and_sent_once_in_the_conversations_mode(lab, tool):
    lab.configure("default_fleet = []")
    lab.model.on("Work", [UNTIL_GO])
    agent = open_agent(lab, tool)
    agent.pane.press("Tab")
    agent.pane.wait_for("Plan · scripted")
    agent.send("Work", "--no-reply")
    wait_for((lab.workspace / "began").exists, "the command")
    unread = steer(agent, "Unread")

    kill_and_restore(lab, agent)

    wait_for_status(lab, unread, "delivered")
    request = first_request(lab, unread["id"])
    assert (times_in_the_conversation(request, "Work"), times_in_the_conversation(request, "Unread")) == (1, 1)
    assert (mode_and_model(request)[0], lab.mesh("show", unread["id"])["via"]) == ("plan", "native")


@native
def test_an_approval_or_a_question_is_left_to_the_person_and_a_subagents_view_takes_mail_for_its_parent(lab, tool):
    change_settings(lab, permission={"bash": {"touch made": "ask"}})
    question = {"question": "Which one?", "header": "Pick", "options": [{"label": "This", "description": "It"}]}
    lab.model.on("^Delegate", [SUBAGENT, Call("question", {"questions": [question]}), Say("Delegated.")])
    lab.model.on("^Do the part", [Run("touch made"), Say("Made.")])
    agent = open_agent(lab, tool)

    def status():
        return next((found["state"], found["reason"]) for found in lab.mesh("discover")["agents"])

    agent.submit("Delegate")
    wait_for(lambda: status() == ("blocked", "it waits for an approval"), "the subagent's approval")
    stopper = agent.send("Stop that", "--interrupt", "--no-reply")
    wait_for_reason(lab, stopper, "would dismiss")
    lab.mesh("cancel", stopper["id"])
    assert status()[0] == "blocked" and not (lab.workspace / "made").exists()
    agent.pane.press("Enter")
    wait_for(lambda: status() == ("blocked", "it has asked a question"), "the question")
    assert (lab.workspace / "made").exists()
    agent.pane.wait_for("Which one?")
    agent.pane.press("Enter")
    agent.wait_until("idle")

    agent.pane.press("C-x", "Down")
    agent.pane.wait_for("Parent")
    assert ask(agent, "For the parent").earlier == ("Delegate",)


@native
def test_a_usage_limit_holds_mail_and_so_does_an_undo(lab, tool):
    lab.model.on("^Spend", [Fail(429, times=2, usage_limit=True), Say("Spent.")])
    lab.model.on("^Pay", [Fail(402, usage_limit=True)])
    agent = open_agent(lab, tool)

    agent.type("Spend")
    agent.pane.press("Enter")
    agent.wait_until("limited")  # while it tries again
    agent.pane.wait_for("Spent.")
    agent.type("Pay")
    agent.pane.press("Enter")
    agent.wait_until("limited")  # at rest

    agent.pane.press("C-x", "u")
    agent.wait_until("blocked")
    held = agent.send("After the undo", "--no-reply")
    wait_for_reason(lab, held, "/redo")
    assert not requests_with(lab, held["id"])


@native
def test_the_users_keys_theme_and_plugins_stay_and_an_opencode_that_it_runs_does_not_speak_for_it(lab, tool):
    note_theme = 'await Bun.write(process.env.HOME + "/theme", api.theme.selected)'
    lab.write(".config/opencode/own.js", f'export default {{ id: "own", async tui(api) {{ {note_theme} }} }};')
    keys = {"input_submit": "ctrl+s", "input_newline": "return", "agent_cycle": "f5"}
    lab.write(".config/opencode/tui.json", json.dumps({"theme": "nord", "keybinds": keys, "plugin": ["./own.js"]}))
    inner = 'echo "channel=$AGENT_MESH_CHANNEL."; opencode run Inner </dev/null'
    lab.model.on("Outer", [Run(inner), Say("DONE: outer")])
    lab.model.on("^Inner", [Say("FAIL: inner")])
    agent = open_agent(lab, tool)

    agent.pane.press("F5")
    agent.pane.wait_for("Plan · scripted")
    message = agent.ask("Outer")

    assert (message["via"], message["reply"]["summary"]) == ("native", "DONE: outer")
    assert "channel=." in lab.model.results(tool)[0] and "FAIL: inner" in lab.model.results(tool)[0]
    assert (lab.home / "theme").read_text() == "nord"


def test_a_turns_tokens_and_cost_are_recorded_with_those_of_its_subagent(lab, tool):
    change_settings(lab, models={"scripted": {"cost": {"input": 1000, "output": 2000}}})  # for a million tokens
    lab.model.on("Delegate", [SUBAGENT, Say("DONE: delegated")])
    agent = open_agent(lab, tool)

    message = agent.ask("Delegate")

    assert (message["via"], message["reply"]["summary"]) == (lab.via(tool), "DONE: delegated")
    assert len(lab.model.requests) == 3  # each takes one token, and gives one
    expected = {"input_tokens": 3, "cached_tokens": 0, "output_tokens": 3, "cost_usd": pytest.approx(0.009)}
    assert lab.mesh("show", message["id"])["usage"] == expected


@native
def test_a_tui_config_that_the_user_names_is_kept_and_the_agent_is_typed_into(lab, tool):
    lab.write("own-tui.json", json.dumps({"keybinds": {"agent_cycle": "f5"}}))
    lab.environment["OPENCODE_TUI_CONFIG"] = str(lab.home / "own-tui.json")
    agent = open_agent(lab, tool)

    agent.pane.press("F5")
    agent.pane.wait_for("Plan · scripted")
    message = agent.ask("Hello <<say DONE: hi>>")

    assert (message["via"], message["reply"]["summary"]) == ("typed", "DONE: hi")
