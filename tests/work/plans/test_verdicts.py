"""A step completes on its agent's DONE, its check, or a person's word."""

import shlex

import pytest

from tests.support.hooks import signal, turn
from tests.support.waiting import wait_until
from tests.work.plans.support import (
    finish,
    note,
    outcomes,
    run,
    start,
    step,
    steps_of,
    wait_for_delivery,
    wait_for_step,
    write_plan,
)

ASKED = "say DONE or FAIL"


@pytest.mark.parametrize("answer", ["FAIL - the tests are red", "BLOCKED: no password", "失敗：測試沒過"])
def test_a_fail_in_any_form_blocks_the_dependents(mesh, answer):
    mesh.stage.on("Do a", reply=answer)

    plan = run(mesh, step("a", check="true"), step("b", after=["a"]), retries=0, code=1)

    assert outcomes(plan) == {"a": ("failed", 1), "b": ("blocked", 0)}


def test_an_agent_that_gave_no_verdict_is_asked_and_the_next_step_gets_both_replies(mesh):
    mesh.stage.on("Do a", reply="Line 7 is off by one")
    mesh.stage.on(f"{ASKED}|Do b", reply="DONE")

    plan = run(mesh, step("a"), step("b", after=["a"]))

    assert outcomes(plan) == {"a": ("completed", 1), "b": ("completed", 1)}
    assert "Line 7 is off by one" in note(mesh, steps_of(plan)["b"]["token"])


@pytest.mark.parametrize(("check", "status"), [("true", "completed"), ("false", "failed")])
def test_with_no_verdict_even_when_asked_the_check_decides(mesh, check, status):
    mesh.stage.on(f"Do a|{ASKED}", reply="I had a look")

    plan = run(mesh, step("a", check=check), retries=0, code=None)

    assert outcomes(plan) == {"a": (status, 1)}
    assert ("said: I had a look" in plan["steps"][0]["reason"]) == (status == "completed")
    assert [ASKED in prompt for prompt in mesh.stage.all()[0].prompts] == [False, True]


@pytest.fixture
def undecided(mesh):
    """Its agent answers with no verdict, and says nothing when asked."""
    mesh.configure(remind_seconds=0.2)
    codex = mesh.open("codex")
    mesh.stage.on("Do a", nth=1, reply="Which branch do you mean?")
    mesh.stage.on("Do ", reply="DONE: ok")
    plan = start(mesh, step("a", codex.id), step("b", codex.id, ["a"]), step("other", codex.id))
    return codex, plan, wait_for_step(mesh, plan, "a", undecided="Which branch do you mean?")


def advice(text, start, end):
    return shlex.split(start + text.partition(start)[2].partition(end)[0])


def test_with_no_verdict_and_no_check_a_person_sees_the_answer_and_accepts_it(mesh, undecided):
    codex, plan, _ = undecided
    wait_for_step(mesh, plan, "other", status="completed")
    told = wait_until(lambda: (inbox := mesh.run("inbox", "--keep").out).count("Which branch") and inbox)
    assert "Which branch do you mean?" in mesh.run("task", "status").out
    assert "mesh-task accept" in mesh.run("hud").out
    assert "only a person" in codex.run("mesh-task", "accept", "a").err
    assert "only a person" in mesh.run("task", "accept", "a", env={"XDG_STATE_HOME": str(mesh.home / "own")}).err
    assert outcomes(mesh.json("task", "status"))["b"] == ("pending", 0)

    assert mesh.execute(*advice(told, "mesh-task accept", ". If not")).code == 0

    done = finish(mesh, plan)
    assert set(outcomes(done).values()) == {("completed", 1)}
    assert "Which branch do you mean?" in note(mesh, steps_of(done)["b"]["token"])
    assert sum(ASKED in prompt for prompt in codex.prompts) == 1


def test_a_person_sends_such_a_step_back_with_fail(mesh, undecided):
    _, plan, waiting = undecided

    assert mesh.execute(*advice(waiting["reason"], "mesh-reply", "\n")).code == 0

    again = steps_of(finish(mesh, plan))["a"]
    assert again["attempts"] == 2 and "what to do instead" in note(mesh, again["token"])


def test_accept_passes_no_check_and_takes_no_step_that_was_not_answered(mesh):
    plan = start(mesh, step("checked", "operator", check="false"), step("open", "operator"), step("free", "anyone"))
    wait_for_step(mesh, plan, "open", status="in_progress")

    errors = [mesh.json("task", "accept", name, code=1)["error"] for name in ("checked", "open", "free", "opne")]

    for error, words in zip(errors, ("has a check", "does not wait", "is pending", "mean open"), strict=True):
        assert words in error


def test_a_persons_plain_reply_is_done(mesh):
    plan = start(mesh, step("a", "operator"))

    mesh.json("reply", wait_for_delivery(mesh, plan, "a"), "looks good")

    assert finish(mesh, plan)["phase"] == "complete"


def test_last_words_with_no_verdict_spend_no_retry_and_done_after_a_plain_reply_is_no_verdict(mesh):
    mesh.configure(remind_seconds=600)
    pi = mesh.open("pi")
    plan = start(mesh, step("a", pi.id), retries=0)
    turn(pi, "Do a", "I had a look.")

    signal(pi, prompt=(prompt := pi.wait_for_prompt(ASKED)))
    pi.run("mesh-reply", prompt.split()[1], "Which branch?")
    signal(pi, answer="Done.")

    wait_for_step(mesh, plan, "a", undecided="I had a look.\n\nWhich branch?", attempts=1)


def test_a_fail_that_comes_while_the_check_runs_fails_the_step(mesh):
    mesh.stage.on(f"Do a|{ASKED}", reply="Working on it")
    plan = start(mesh, step("a", check="sleep 600"), retries=0)
    token = wait_for_step(mesh, plan, "a", reason="running its check")["token"]

    mesh.stage.all()[0].run("mesh-reply", token, "FAIL: 4 tests fail")

    assert "4 tests fail" in finish(mesh, plan, code=1)["outcome"]


def test_a_question_stops_the_clock_and_goes_to_whoever_started_the_plan(mesh):
    mesh.configure(remind_seconds=0.2)
    claude, codex, pi = mesh.open("claude"), mesh.open("codex"), mesh.open("pi")
    mesh.stage.on("Do asks", run='mesh-reply --ask "$MESSAGE" "Which branch?"')
    mesh.stage.on("Do clock", then={"busy": True})
    steps = step("asks", codex.id, timeout_seconds=5), step("clock", pi.id, timeout_seconds=7)
    claude.set(busy=True)

    waited = claude.run("mesh-task", "run", write_plan(mesh, *steps, retries=0), "--wait", "--json")

    assert waited.code == 3 and "Which branch?" in steps_of(waited.json)["asks"]["reason"]
    wait_for_step(mesh, waited.json["id"], "clock", status="failed")
    assert len(codex.prompts) == 1
    mesh.stage.on("question about", reply="main")
    mesh.stage.on(r"\] main", run=f"mesh-reply {steps_of(waited.json)['asks']['token']} DONE")
    claude.set(busy=False)
    wait_for_step(mesh, waited.json["id"], "asks", status="completed", attempts=1)


def test_a_starters_wait_ends_for_an_interrupted_step_until_its_agent_has_gone_on(mesh):
    claude, pi = mesh.open("claude"), mesh.open("pi")
    claude.set(busy=True)
    plan = claude.run("mesh-task", "run", write_plan(mesh, step("a", pi.id)), "--json").json["id"]
    token = wait_for_delivery(mesh, plan, "a")
    pi.set(busy=True)
    mesh.wait_for_state(pi, "busy")
    mesh.json("interrupt", "--from", "operator", pi.id)
    assert claude.run("mesh-task", "status", plan, "--wait").code == 3
    mesh.stop_dispatching()  # so that the bus still has the hold when the next wait begins
    pi.set(busy=True)

    waiter = mesh.spawn("mesh-task", "status", plan, "--wait", env=claude.identity)
    wait_until(lambda: "interrupted" not in mesh.show(token)["reason"])
    pi.run("mesh-reply", token, "DONE: ok")

    assert "is complete" in waiter.stdout.read() and waiter.wait() == 0
