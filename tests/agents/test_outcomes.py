"""What the mesh says of the work is true, on the real programs."""

import json
import re
import threading

import pytest

from tests.agents.fleet import open_agent
from tests.agents.lab import MESH, wait_for
from tests.agents.model.script import Call, Fail, Reply, Run, Say, Think
from tests.agents.test_plans import command, outcomes, step, write_plan

FIRST_THREE = ["claude", "codex", "pi"]


def let_claude_run_commands(lab):
    lab.write(".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default", "allow": ["Bash"]}}))


def configure(lab, text):
    lab.configure(text)


def step_of(lab, name):
    return next(step for step in command(lab, "task", "status")["steps"] if step["id"] == name)


def test_no_step_completes_on_a_fail_in_any_form_or_on_a_question(lab):
    answers = {
        "a": "FAIL - the tests are red",
        "b": "BLOCKED: no password",
        "c": "失敗：測試沒過",
        "d": "Which branch?",
    }
    for name, answer in answers.items():
        lab.model.on(f"Do {name}", [Reply(answer)])
    lab.model.on("say DONE or FAIL", [Say("As I said, I need to know the branch.")])
    steps = [step(name, tool) for name, tool in zip(answers, [*FIRST_THREE, "claude"], strict=True)]

    plan = write_plan(lab, *steps, step("ship", "pi", ["d"]), retries=0, agents_per_runtime=1)
    command(lab, "task", "run", plan)

    assert "Which branch?" in wait_for(lambda: step_of(lab, "d")["undecided"], "the step to wait for a person")
    wait_for(lambda: command(lab, "task", "status")["counts"]["failed"] == 3, "three steps to fail")
    assert sum("say DONE or FAIL" in prompt for prompt in lab.model.prompts("claude")) == 1
    assert step_of(lab, "ship")["attempts"] == 0
    command(lab, "task", "accept", "d")
    wait_for(lambda: step_of(lab, "ship")["status"] == "completed", "the next step")


@pytest.mark.parametrize("tool", FIRST_THREE)
def test_an_agent_reports_asks_and_then_answers(lab, tool):
    request = []

    def ask(match):
        request.append(match[1])
        lines = (f"mesh-reply --progress {match[1]} 'half way'", f"mesh-reply {match[1]} --ask 'Which branch?'")
        return [*map(Run, lines), Say("I have asked.")]

    lab.model.on(r"\[mesh (\w+) from operator\] Merge", ask)
    lab.model.on(r"\] the main one", [Say("DONE: merged into main")])
    agent = open_agent(lab, tool)

    waited = json.loads(lab.run(MESH, "send", "--json", "--from=operator", "--wait", agent.id, "Merge it").stdout)
    assert (waited["status"], waited["progress"]) == ("delivered", "half way")
    lab.mesh("reply", waited["mail"][0]["id"], "the main one")

    assert lab.mesh("wait", *request)["reply"]["summary"] == "DONE: merged into main"
    assert len(agent.all_prompts()) == 2


LEFT_RUNNING = {
    "codex": lambda text: Call("exec_command", {"cmd": text, "yield_time_ms": 2000}),
    "claude": lambda text: Call("Bash", {"command": text, "run_in_background": True}),
}


@pytest.mark.parametrize("tool", LEFT_RUNNING)
@pytest.mark.parametrize("turn", ["has ended", "goes on"])
def test_an_answer_reaches_the_model_though_its_waiter_was_left_running(lab, tool, turn):
    let_claude_run_commands(lab)
    answered, thought = threading.Event(), threading.Event()
    agent, _ = open_agent(lab, tool), open_agent(lab, "pi")
    waiter = LEFT_RUNNING[tool]("mesh-send --wait pi 'The secret?'; touch printed")
    lab.model.on("^Ask pi", [waiter, Think(until=thought), Say("Its answer will come as a prompt.")])
    lab.model.on(r"The secret\?", [Think(until=answered), Reply("DONE: SECRET42")], runtime="pi")
    agent.submit("Ask pi")
    wait_for(lambda: lab.model.results(tool) and lab.model.prompts("pi"), "its shell tool to move on")
    if turn == "has ended":
        thought.set()
        agent.wait_until("idle")

    answered.set()
    wait_for((lab.workspace / "printed").exists, "the waiter to end")
    thought.set()

    assert sum("SECRET42" in prompt for prompt in agent.all_prompts()) == 1


BACKGROUND = {
    "subagent": ("claude", Call("Agent", {"description": "build", "prompt": "Build", "run_in_background": True})),
    "claude's command": ("claude", LEFT_RUNNING["claude"]("until [ -e go ]; do sleep 0.1; done; touch built")),
    "codex's command": ("codex", LEFT_RUNNING["codex"]("until [ -e go ]; do sleep 0.1; done; touch built")),
}


@pytest.mark.parametrize(("runtime", "call"), BACKGROUND.values(), ids=BACKGROUND)
def test_a_step_is_sent_once_while_its_background_work_goes_on(lab, runtime, call):
    let_claude_run_commands(lab)
    configure(lab, "remind_seconds = 1\n")
    lab.model.on("Do build", [call, Say("It is being built.")])
    lab.model.on("^Build", [Run("until [ -e go ]; do sleep 0.1; done; touch built")])
    lab.model.on("<task-notification>|Reminder", [Say("DONE: built")], runtime=runtime)
    lab.model.on("Control|Reminder", [Say("")], runtime="pi")
    agent, control = open_agent(lab, runtime), open_agent(lab, "pi")
    command(lab, "task", "run", write_plan(lab, step("build", agent.id, check="test -e built"), retries=0))
    agent.pane.wait_for("It is being built.")

    control.send("Control")
    wait_for(lambda: "unanswered" in lab.output(MESH, "inbox", "--keep"), "a silent agent to be given up")
    assert sum("[mesh " in prompt for prompt in lab.model.prompts(runtime)) == 1
    (lab.workspace / "go").touch()

    assert outcomes(command(lab, "task", "status", "--wait")) == {"build": ("completed", 1, agent.id)}


@pytest.mark.parametrize("tool", LEFT_RUNNING)
def test_a_long_lived_background_shell_holds_up_neither_mail_nor_answers(lab, tool):
    let_claude_run_commands(lab)
    lab.model.on("^Serve", [LEFT_RUNNING[tool]("sleep 600"), Say("It is up.")])
    agent = open_agent(lab, tool)
    agent.submit("Serve")
    agent.pane.wait_for("It is up.")

    assert agent.ask("Count <<say 42>>")["reply"]["summary"] == "42"
    assert len(agent.all_prompts()) == 2


@pytest.fixture
def claude_that_never_looks_busy(lab):
    configure(lab, '[runtimes.claude.screen]\nskip_rules = ["grey prompt", "interrupt hint", "spinner row"]\n')
    return open_agent(lab, "claude")


def test_with_its_busy_markers_lost_claude_is_not_typed_into_and_answers_do_not_cross(
    lab, claude_that_never_looks_busy
):
    claude = claude_that_never_looks_busy
    lab.model.on(r"\] First", [Think(14), Say("DONE: a")])  # for longer than a still screen is waited for
    lab.model.on(r"\] Second", [Reply("DONE: b")])
    first = claude.send("First")
    claude.wait_for_prompt(lambda prompt: "First" in prompt)

    second = claude.send("Second")

    source = "claude says so" if lab.delivery == "native" else "end of its turn"
    assert second["status"] == "pending" and source in second["reason"]
    both = lab.mesh("wait", first["id"], second["id"])["messages"]
    assert [request["reply"]["summary"] for request in both] == ["DONE: a", "DONE: b"]
    assert len(claude.all_prompts()) == 2


@pytest.mark.parametrize("tool", FIRST_THREE)
@pytest.mark.parametrize("ending", ["interrupt", "error"])
def test_mail_goes_on_after_a_turn_that_has_no_answer(lab, tool, ending):
    lab.model.on("Long work", [Run("true"), Think() if ending == "interrupt" else Fail(400)])
    agent = open_agent(lab, tool)
    agent.ask("Warm up <<say ok>>")
    agent.send("Long work", "--no-reply")
    wait_for(lambda: any(request.results for request in lab.model.requests), "the turn to be under way")

    if ending == "interrupt":
        agent.pane.press("Escape")

    reply = agent.ask("Count <<say 42>>")["reply"]
    assert (reply["summary"], reply["automatic"]) == ("42", True)


def test_the_notes_path_opens_after_claude_has_changed_folder(lab):
    let_claude_run_commands(lab)
    (lab.workspace / "packages/web").mkdir(parents=True)
    lab.model.on(r"Second.*note: (\S+)", lambda at: [Call("Read", {"file_path": at[1]}), Run(f"pwd; cat {at[1]}")])
    claude = open_agent(lab, "claude")
    claude.ask("First <<run cd packages/web>>")

    claude.send("Second", "--body", "NEEDLE", "--wait")

    _, read, printed = lab.model.results("claude")
    assert "NEEDLE" in read and re.search("packages/web.*NEEDLE", printed, re.DOTALL)


def test_a_ring_of_real_agents_that_thank_each_other_is_stopped(lab):
    configure(lab, "[limits]\nnotice_chain = 6\n")
    ring = [open_agent(lab, tool) for tool in FIRST_THREE]
    for agent, following in zip(ring, [*ring[1:], ring[0]], strict=True):
        lab.model.on("thanks", [Run(f"mesh-send --no-reply {following.id} thanks")], runtime=agent.tool)

    ring[0].send("thanks", "--no-reply")

    wait_for(lambda: "limits.notice_chain" in lab.output(MESH, "inbox", "--keep"), "the operator to be told")
    assert sum(len(agent.all_prompts()) for agent in ring) == 7
