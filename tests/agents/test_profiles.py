"""Profiles, on the real programs."""

import json
import shlex
import shutil

import pytest

from tests.agents.fleet import open_agent, start_by_hand
from tests.agents.lab import wait_for
from tests.agents.model.script import Call, Reply, Run
from tests.agents.test_plans import command, outcomes, step, write_plan
from tests.support.machine import toml_value

INSTRUCTIONS = (
    "You review. Keep {address}, {primer:json}, \"double\", 'single', #{pane_id}, $HOME, \\n.\n只審查，不要改檔案。"
)
WITH_A_PRIMER = ("claude", "codex", "pi", "opencode", "grok", "hermes", "kilo", "qwen", "copilot")


def add_reviewer(lab, **keys):
    lab.configure(f"default_fleet = []\nprofiles = {toml_value({'reviewer': keys})}")


def requests_about(lab, text):
    return [request for request in lab.model.requests if text in request.prompt]


def test_a_profile_reviews_a_step(lab):
    add_reviewer(lab, runtime="claude", instructions=INSTRUCTIONS, flags=["--disallowedTools=Write,Edit"])
    lab.model.on(r"\] Do work", [Reply("DONE: a first try")], [Reply("DONE: with a test now")])
    lab.model.on("Review step work", [Reply("FAIL: it has no test")], [Reply("DONE: approved")])

    plan = command(lab, "task", "run", write_plan(lab, step("work", "claude", review="reviewer")), "--wait")

    [review] = [step["review"] for step in plan["steps"]]
    assert outcomes(plan) == {"work": ("completed", 1, "claude-main")}
    assert review["rejections"] == 1
    assert [(reviewer["agent"], reviewer["answer"]) for reviewer in review["reviewers"]] == [
        ("reviewer", "DONE: approved")
    ]
    for text, is_the_reviewer in (("] Do work", False), ("Review step work", True)):
        seen = {(INSTRUCTIONS in request.system, "Write" not in request.tools) for request in requests_about(lab, text)}
        assert seen == {(is_the_reviewer, is_the_reviewer)}


@pytest.mark.parametrize("tool", WITH_A_PRIMER)
def test_instructions_reach_the_model_as_they_were_written(lab, tool):
    add_reviewer(lab, runtime=tool, instructions=INSTRUCTIONS)
    reviewer = open_agent(lab, "reviewer")

    reviewer.send("Look at this", "--no-reply")

    [request, *_] = wait_for(lambda: requests_about(lab, "Look at this"), "the prompt")
    assert INSTRUCTIONS in request.system and "at the address reviewer;" in request.system
    assert reviewer.status()["via"] == lab.via(tool)


def test_instructions_go_beside_a_system_prompt_of_the_users_own(lab):
    add_reviewer(lab, runtime="claude", instructions=INSTRUCTIONS, flags=["--append-system-prompt", "Be terse."])

    open_agent(lab, "reviewer").send("Look at this", "--no-reply")

    [request, *_] = wait_for(lambda: requests_about(lab, "Look at this"), "the prompt")
    assert INSTRUCTIONS in request.system and "Be terse." in request.system


@pytest.mark.parametrize("tool", ["claude", "codex", "pi", "opencode", "gemini", "copilot", "cline"])
def test_an_agent_in_a_subfolder_reads_its_note_and_replies(lab, tool):
    (lab.workspace / "packages/web").mkdir(parents=True)
    opened = lab.mesh("open", tool, "--name", "web", "--folder", "packages/web")

    def reads(match):
        """Gemini asks about a `cat` outside its folder, but not about its own file tool."""
        read = Call("read_file", {"file_path": match[1]}) if tool == "gemini" else Run(f"cat {shlex.quote(match[1])}")
        return [read, Reply("DONE: read")]

    lab.model.on(r"Read the note.*note: (\S+)", reads)

    sent = lab.mesh(
        "send", "--from=operator", "--wait", "--timeout=60", "--body", "word " * 1000, "web", "Read the note"
    )

    assert opened["cwd"] == str(lab.workspace / "packages/web")
    assert (sent["reply"]["from"], sent["reply"]["summary"], sent["reply"]["automatic"]) == ("web", "DONE: read", False)
    assert any("word word" in result for result in lab.model.results(tool))


def test_codex_has_its_profiles_home_and_a_sandbox_that_has_moved_and_may_open_a_profile(lab):
    (lab.workspace / "web").mkdir()
    shutil.copytree(lab.home / ".codex", lab.home / "work")
    settings = lab.home / "work/config.toml"
    settings.write_text(f'developer_instructions = "At work, be formal."\n{settings.read_text()}')
    work = {"runtime": "codex", "folder": "web", "instructions": "Be quick.", "variables": {"CODEX_HOME": "~/work"}}
    lab.configure(f"profiles = {toml_value({'work': work, 'helper': {'runtime': 'pi'}})}")
    opens = "mesh-open helper; mesh-open pi --name docs; mesh-open pi --folder ."
    lab.model.on("Try it", [Run("touch here ../above"), Run(opens), Reply("DONE: tried")])

    assert open_agent(lab, "work").ask("Try it")["reply"]["summary"] == "DONE: tried"

    system = requests_about(lab, "Try it")[0].system
    assert "Be quick." in system and "At work, be formal." in system
    assert [(lab.workspace / name).exists() for name in ("web/here", "above")] == [True, False]
    assert [agent["id"] for agent in lab.mesh("discover")["agents"]] == ["work", "helper", "docs"]
    assert any("only a person may give --folder" in result for result in lab.model.results("codex"))


@pytest.mark.parametrize("tool", ["claude", "codex", "pi"])
def test_a_plan_leaves_a_persons_chat_alone_and_keeps_its_own_agent(lab, tool):
    theirs = open_agent(lab, tool)
    theirs.submit("What do you think of my idea?")
    theirs.wait_until("idle")
    lab.model.on(r"\] Do ", [Reply("DONE: done")])

    plan = command(lab, "task", "run", write_plan(lab, step("a", tool), step("b", tool, ["a"])), "--wait")

    assert outcomes(plan) == dict.fromkeys("ab", ("completed", 1, f"{tool}-1"))


@pytest.mark.delivery("default")
@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_a_plan_leaves_a_chat_with_an_agent_that_was_started_by_hand_alone(lab, tool):
    beside = open_agent(lab, "pi")
    theirs, unused = (start_by_hand(beside, f"{number}-{tool}", tool) for number in (1, 2))
    theirs.submit("What do you think of my idea?")
    theirs.wait_until("idle")

    plan = command(lab, "task", "run", write_plan(lab, step("a", tool)))

    taken_by = wait_for(lambda: command(lab, "task", "status", plan["id"])["steps"][0]["agent"], "its step to be taken")
    assert taken_by == unused.id


@pytest.mark.parametrize("tool", ["claude", "codex", "pi"])
def test_a_profiles_agent_comes_back_with_its_name_its_folder_and_its_conversation(lab, tool):
    (lab.workspace / "web").mkdir()
    add_reviewer(lab, runtime=tool, instructions=INSTRUCTIONS, folder="web")
    lab.model.on("question", [Reply("DONE: answered")])
    reviewer = open_agent(lab, "reviewer")
    reviewer.ask("The first question")
    reviewer.wait_until("idle")
    [roster] = lab.home.glob(".local/state/agent-mesh/*/roster.json")
    wait_for(lambda: json.loads(roster.read_text())[0]["conversation"], "its conversation to be known")
    reviewer.pane.tmux("kill-server")
    wait_for(lambda: not lab.processes("tmux"), "the server to end")

    lab.mesh("attach", "--restore")

    assert reviewer.ask("The second question")["reply"]["summary"] == "DONE: answered"
    request = requests_about(lab, "The second question")[0]
    assert INSTRUCTIONS in request.system and any("The first question" in prompt for prompt in request.earlier)
    assert reviewer.status()["cwd"] == str(lab.workspace / "web")
