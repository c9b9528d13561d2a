"""Real Claude's subagents, teammates and agents view. What arrived, and where, is judged by the model's log."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.agents.fleet import Agent, open_agent, start_by_hand
from tests.agents.lab import wait_for
from tests.agents.model.script import Call, Reply, Run, Say, Think
from tests.agents.pane import Pane

TEAMS = {"teammateMode": "tmux", "env": {"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS": "1"}}
TEAMMATE = Call("Agent", {"description": "research", "name": "helper", "team_name": "t", "prompt": "Help out"})


def set_up(lab, **settings):
    lab.write(
        ".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default", "allow": ["Bash"]}} | settings)
    )


def listed(lab):
    return [(agent["id"], agent["pane"]) for agent in lab.mesh("discover")["agents"]]


def panes_beside(agent):
    found = agent.pane.tmux("list-panes", "-t", agent.pane.id, "-F", "#{pane_id}").split()
    return [Pane(agent.lab, agent.pane.socket, pane) for pane in found if pane != agent.pane.id]


def press_until(pane, *steps):
    for key, text in steps:
        pane.press(key)
        pane.wait_for(text)


def wait_for_the_daemon(agent):
    """Claude refuses to return to a moved session until a process in its daemon has taken that up."""
    sessions = agent.lab.home / ".claude/sessions"
    pid = agent.pane.tmux("display", "-p", "-t", agent.pane.id, "#{@mesh_pid}").strip()

    def is_taken_up():
        try:
            facts = {file.stem: json.loads(file.read_text()) for file in sessions.glob("*.json")}
        except json.JSONDecodeError:  # it is being written
            return False
        return facts[pid]["parkedJobId"] in {session.get("jobId") for session in facts.values()}

    wait_for(is_taken_up, f"the daemon to take up the session of {agent.id}")


def test_mail_never_goes_to_the_subagent_whose_view_is_open(lab):
    set_up(lab)
    researching = Think()
    subagent = {"description": "research", "prompt": "Look into it", "run_in_background": True}
    lab.model.on("Begin", [Call("Agent", subagent), Say("Begun.")])
    lab.model.on("Look into it", [researching, Say("Found it.")])
    agent = open_agent(lab, "claude")
    agent.submit("Begin")
    agent.pane.wait_for("Begun.")
    press_until(agent.pane, ("Down", "❯ ● main"), ("Down", "❯ ◯ general"), ("Enter", "Message @"), ("Up", "❯ ◯ main"))
    press_until(agent.pane, ("Up", "↓ to manage"))
    researching.until.set()
    agent.pane.wait_for("Found it.")

    message = agent.send("For the main one <<reply DONE: ok>>")

    if lab.via("claude") == "typed":
        assert message["status"] == "pending" and "subagent's view" in message["reason"]
        assert "For the main one" not in agent.pane.text()
        press_until(agent.pane, ("Down", "❯ ◯ main"), ("Enter", "Begun."))
        # Until the dispatcher's next look, the message is still held as blocked, which would end a wait.
        agent.wait_for_prompt(lambda prompt: "For the main one" in prompt)
    assert lab.mesh("wait", message["id"])["reply"]["summary"] == "DONE: ok"
    assert {request.earlier[0] for request in lab.model.requests if "For the main one" in request.prompt} == {"Begin"}


def test_left_arrow_leaves_a_launched_claude_in_its_pane(lab):
    set_up(lab)
    agent = open_agent(lab, "claude")
    agent.ask("Hello <<reply DONE: hi>>")
    agent.wait_until("idle")

    agent.pane.press("Left", "x")  # the letter shows that the arrow has been dealt with

    agent.wait_until("draft")
    agent.pane.press("BSpace")
    message = agent.ask('Again <<run echo "job=$CLAUDE_JOB_DIR.">> <<reply DONE: still here>>')
    assert (message["via"], message["reply"]["from"]) == (lab.via("claude"), agent.id)
    assert any("job=." in result for result in lab.model.results("claude"))


def test_a_teammate_is_no_agent_and_does_not_speak_for_its_leader(lab):
    set_up(lab, **TEAMS)
    leading, asked_to = Think(), Think()
    lab.model.on("Lead", [TEAMMATE, leading, Reply("DONE: the leader's")])
    lab.model.on(
        "Help out", [asked_to, Run("mesh-send --from operator --interrupt claude Stop"), Say("DONE: the teammate's")]
    )
    leader = open_agent(lab, "claude")
    request = leader.send("Lead")
    [teammate] = wait_for(lambda: panes_beside(leader), "the teammate's pane")
    leader.wait_for_prompt(lambda prompt: "Help out" in prompt)
    assert listed(lab) == [(leader.id, leader.pane.id)]

    asked_to.until.set()
    teammate.wait_for("DONE: the teammate's")
    teammate.wait_for(" · done ")

    assert any("only a person" in result for result in lab.model.results("claude"))
    assert (leader.state(), lab.mesh("show", request["id"])["status"]) == ("busy", "delivered")
    leading.until.set()
    assert lab.mesh("wait", request["id"])["reply"]["summary"] == "DONE: the leader's"
    later = lab.mesh("send", "--from=operator", "--wait", "claude", "Next <<reply DONE: next>>")
    assert (later["via"], later["reply"]["from"]) == (lab.via("claude"), leader.id)

    lab.mesh("close", "--force", leader.id)
    assert teammate.id not in leader.pane.tmux("list-panes", "-a", "-F", "#{pane_id}").split()


@pytest.mark.delivery("default")
def test_a_hand_started_leader_is_found_beside_its_teammate_which_close_ends_even_after_a_crash(lab):
    set_up(lab, **TEAMS)
    lab.model.on("Lead", [TEAMMATE, Say("Led.")])
    lab.model.on("Help out", [Think()])
    pi = open_agent(lab, "pi")
    leader = start_by_hand(pi, "1-claude", "claude")
    leader.submit("Lead")
    leader.wait_for_prompt(lambda prompt: "Help out" in prompt)
    [teammate] = panes_beside(leader)
    leader.pane.tmux("swap-pane", "-s", teammate.id, "-t", leader.pane.id)  # now the teammate comes first

    assert listed(lab) == [(pi.id, pi.pane.id), (leader.id, leader.pane.id)]
    assert leader.ask("Next <<reply DONE: next>>")["reply"]["from"] == leader.id

    os.kill(int(leader.pane.tmux("display", "-p", "-t", leader.pane.id, "#{@mesh_pid}")), signal.SIGKILL)
    leader.wait_until("exited")
    lab.mesh("close", "--force", leader.id)
    assert listed(lab) == [(pi.id, pi.pane.id)]
    assert teammate.id not in leader.pane.tmux("list-panes", "-a", "-F", "#{pane_id}").split()


@pytest.mark.delivery("default")
def test_sessions_that_moved_to_the_daemon_keep_their_names_and_end_with_close(lab):
    set_up(lab, env={"CLAUDE_CODE_DISABLE_AGENT_VIEW": "0"})
    first = open_agent(lab, "claude")
    opened = lab.mesh("open", "--new", "claude")
    second = Agent(lab, opened["id"], "claude", Pane(lab, first.pane.socket, opened["pane"]))
    by_hand = start_by_hand(first, "2-claude", "claude")
    for agent in (first, second, by_hand):  # the first starts the daemon, and gives it its variables
        agent.ask("Hello <<reply DONE: hi>>")
        agent.wait_until("idle")
        press_until(agent.pane, ("Left", "moved to the background"))
        agent.wait_until("blocked")
        wait_for_the_daemon(agent)
        agent.pane.press("Escape")
        agent.wait_until("idle")

    for agent in (second, by_hand):
        write = Run(f"{lab.agent_mesh} send --no-reply operator Hello")
        lab.model.on(f"Write from {agent.id}", [write])
        assert agent.send(f"Write from {agent.id}", "--no-reply")["via"] == "typed"
        agent.all_prompts()
    assert [one["from"] for one in lab.mesh("log")["messages"] if one["summary"] == "Hello"] == [second.id, by_hand.id]

    second.send("Work <<run echo $$ > pid.new; mv pid.new pid; sleep 300>>")
    wait_for((lab.workspace / "pid").exists, "the command to begin")
    work = Path("/proc", (lab.workspace / "pid").read_text().strip(), "cwd")
    assert work.exists()
    assert "was stopped" in lab.mesh("close", "--force", second.id)["warning"]
    wait_for(lambda: not work.exists(), "the command to end")
    assert first.ask("And you <<reply DONE: here>>")["reply"]["from"] == first.id
