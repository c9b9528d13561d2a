"""Fresh steps, stopping a plan's work, and what it cost, on the real programs."""

import json
import time

import pytest

from tests.agents.fleet import open_agent
from tests.agents.install import PINS
from tests.agents.lab import MESH, wait_for
from tests.agents.model.script import Fail, Reply, Run, Say, Think
from tests.agents.model.wire import Tokens
from tests.agents.test_outcomes import let_claude_run_commands, step_of
from tests.agents.test_plans import command, outcomes, step, write_plan

TELLING = Tokens(uncached=100, cache_written=20, cache_read=3000, said=4, reasoning=50)


def counts(usage):
    return usage and [usage[name] for name in ("input_tokens", "cached_tokens", "output_tokens")]


def of_responses(number):
    return [120 * number, 3000 * number, 54 * number]


def openings(lab, tool, text):
    """The model's first request of each turn whose prompt has this text."""
    return [one for one in lab.model.requests if one.runtime == tool and one.new and text in one.prompt]


def settled_usage(lab, requests):
    """It comes at the end of a turn, which is after the reply."""
    usage = command(lab, "task", "status")["usage"]
    return usage if usage and usage["reported"] == requests else None


@pytest.mark.parametrize("tool", ["claude", "pi"])
def test_fresh_steps_begin_anew_and_keep_a_person_s_conversation_unless_they_name_it(lab, tool):
    lab.model.tokens = TELLING
    theirs = open_agent(lab, tool)
    theirs.submit("Remember the word teal")
    theirs.wait_until("idle")
    lab.model.on("Do first", [Reply("DONE: ok")])
    lab.model.on("Do second", [Reply("FAIL: the build is red")], [Reply("DONE: ok")])
    lab.model.on("Do (plain|named)", [Reply("DONE: ok")])
    steps = [
        step("first", tool, fresh=True),
        step("second", tool, ["first"], fresh=True),
        step("plain", theirs.id, ["second"]),
        step("named", theirs.id, ["plain"], fresh=True),
    ]

    plan = command(lab, "task", "run", write_plan(lab, *steps, agents_per_runtime=1), "--wait")

    [other] = {agent["id"] for agent in lab.mesh("discover")["agents"] if agent["tool"] == tool} - {theirs.id}
    assert outcomes(plan) == {
        "first": ("completed", 1, other),
        "second": ("completed", 2, other),
        "plain": ("completed", 1, theirs.id),
        "named": ("completed", 1, theirs.id),
    }
    remembered = [
        [text for text in one.earlier if "teal" in text or "[mesh " in text] for one in openings(lab, tool, "] Do ")
    ]
    assert remembered == [[], [], [], ["Remember the word teal"], []]
    assert "the build is red" in (lab.workspace / lab.mesh("show", step_of(lab, "second")["token"])["note"]).read_text()
    if (tool, lab.via(tool)) == ("claude", "typed"):  # only its channel reports usage
        assert command(lab, "task", "status")["usage"] is None
        return
    total = wait_for(lambda: settled_usage(lab, requests=5), "every attempt's usage")
    assert (counts(total), total["partial"]) == (of_responses(10), False)
    assert counts(step_of(lab, "second")["usage"]) == of_responses(4)


def test_a_person_stops_the_turns_of_a_plan_that_was_cancelled_without_that(lab):
    let_claude_run_commands(lab)
    lab.model.on("Do build", [Run("touch began; sleep 600"), Run("touch too-late")])
    lab.model.on("Do think", [Think(), Run("touch too-late")])
    lab.model.on("Do serve", [Run("touch serving; sleep 700"), Think()])
    steps = [step("build", "claude"), step("think", "pi"), step("serve", "codex"), step("later", "pi", ["build"])]
    plan = command(lab, "task", "run", write_plan(lab, *steps))["id"]
    signs = [lab.workspace / name for name in ("began", "serving")]
    wait_for(lambda: all(sign.exists() for sign in signs) and lab.model.prompts("pi"), "all to be at work")

    advice = lab.output(lab.agent_mesh, "task", "cancel").rpartition("To stop them: ")[2].split()
    assert advice == ["mesh-task", "cancel", "--interrupt", plan]
    said = lab.output(lab.agent_mesh, "task", *advice[1:])

    stops = [one for one in lab.mesh("log")["messages"] if one["kind"] == "interrupt"]
    assert {(stop["to"], stop["reason"], bool(stop["warning"])) for stop in stops} == {
        ("claude-main", "its turn was stopped", False),
        ("pi-main", "its turn was stopped", False),
        ("codex-cloud", "its turn was stopped", True),
    }
    assert "Step build, interrupt" in said and said.count("its turn was stopped") == 3
    wait_for(lambda: not lab.processes("sleep 600"), "the command that had no warning to end")
    assert all(stop["warning"] in said for stop in stops if stop["warning"])
    wait_for(lambda: {agent["state"] for agent in lab.mesh("discover")["agents"]} == {"idle"}, "all to be idle")
    assert not (lab.workspace / "too-late").exists()


@pytest.mark.delivery("native")
def test_an_agent_stops_the_turns_of_its_own_plan_and_of_no_other(lab):
    pi, claude = open_agent(lab, "pi"), open_agent(lab, "claude")
    lab.model.on("Do think", [Think()])
    file = write_plan(lab, step("think", claude.id))

    def as_pi(words):
        name = f"said-{len(lab.model.prompts('pi'))}"
        script = f"<<run {MESH} task {words} --json >{name}; echo $? >{name}.status>> <<reply DONE: ok>>"
        sent = pi.send(f"Manage it {script}")  # the word of a plan's end would cut a --wait short
        wait_for(lambda: lab.mesh("show", sent["id"])["reply"], "pi to answer")
        return int((lab.workspace / f"{name}.status").read_text()), json.loads((lab.workspace / name).read_text())

    command(lab, "task", "run", file)
    wait_for(lambda: len(openings(lab, "claude", "Do think")) == 1, "the person's step to begin")
    status, refused = as_pi("cancel --interrupt")
    assert (status, refused["interrupts"][0]["status"], claude.state()) == (1, "failed", "busy")
    assert command(lab, "task", "cancel", "--interrupt")["interrupts"][0]["reason"] == "its turn was stopped"

    as_pi(f"run {file}")
    wait_for(lambda: len(openings(lab, "claude", "Do think")) == 2, "its own step to begin")
    status, cancelled = as_pi("cancel --interrupt")
    [stop] = cancelled["interrupts"]
    assert (status, stop["step"], stop["from"], stop["reason"]) == (0, "think", pi.id, "its turn was stopped")
    claude.wait_until("idle")


@pytest.mark.delivery("native")
@pytest.mark.parametrize("how", ["Esc", "interrupt"])
def test_a_step_whose_agent_a_person_stopped_is_told_and_shown_and_its_clock_stops(lab, how):
    claude, limit = open_agent(lab, "claude"), 12
    lab.model.on("Do think", [Think()])
    command(lab, "task", "run", write_plan(lab, step("think", claude.id, timeout_seconds=limit), retries=0))
    claude.wait_for_prompt(lambda prompt: "Do think" in prompt)
    would_have_timed_out = time.monotonic() + limit + 2

    if how == "Esc":
        claude.pane.press("Escape")
    else:
        lab.mesh("interrupt", claude.id)

    why = "a person stopped claude-main" if how == "Esc" else "operator interrupted claude-main"
    wait_for(lambda: why in step_of(lab, "think")["reason"], "the step to say why it waits")
    wait_for(lambda: time.monotonic() > would_have_timed_out, "its time limit to pass")
    assert sum(f"step think waits: {why}" in one["summary"] for one in lab.mesh("inbox")["messages"]) == 1
    assert any(why in need for need in lab.mesh("hud")["needs"])
    claude.send(f"Go on <<run mesh-reply {step_of(lab, 'think')['token']} 'DONE: ok'>>", "--no-reply")
    assert outcomes(command(lab, "task", "status", "--wait")) == {"think": ("completed", 1, claude.id)}


@pytest.mark.delivery("default")
@pytest.mark.parametrize("tool", PINS)
def test_a_headless_run_s_usage_is_what_its_model_reported(lab, tool):
    flags = ["--yolo"] if tool in ("gemini", "qwen") else []  # or its model is given no shell tool
    lab.configure(f'[headless.bot]\nruntime = "{tool}"\nflags = {json.dumps(flags)}\n')
    lab.model.tokens = TELLING
    lab.model.on("Do works", [Run("mesh-status"), Say("DONE: ok")])
    lab.model.on("Do breaks", [Run("mesh-status"), Fail(400)])
    file = write_plan(lab, step("works", "bot"), step("breaks", "bot"), retries=0)

    plan = json.loads(lab.run(lab.agent_mesh, "task", "run", file, "--wait", "--json").stdout)

    assert [step["status"] for step in plan["steps"]] == ["completed", "failed"]
    expected = {"codex": [of_responses(2), None], "hermes": [None, None], "copilot": [None, None]}
    assert [counts(step["usage"]) for step in plan["steps"]] == expected.get(tool, [of_responses(2), of_responses(1)])
    has_a_cost = bool(plan["usage"] and plan["usage"]["cost_usd"])
    assert has_a_cost == (tool == "claude")  # the others have no price for the scripted model
