"""Review until approved, in a plan that works in the user's own tree."""

import pytest

from tests.support.machine import kill
from tests.support.waiting import wait_until
from tests.work.plans.support import (
    finish,
    forge,
    note,
    outcomes,
    prompts,
    run,
    start,
    step,
    steps_of,
    wait_for_step,
    with_headless_agent,
    write_plan,
)

REVIEW = "Review step a"


def writes(mesh):
    mesh.stage.on("Do a", run="echo line >> a.txt", reply="DONE: I wrote a line")


def test_findings_go_back_to_the_same_author_and_the_check_and_the_review_run_again(mesh):
    mesh.stage.on(REVIEW, nth=[1, 2], reply="**FAIL**: 第二行不見了")
    mesh.stage.on(REVIEW, reply="DONE: good")
    writes(mesh)
    mesh.stage.on("Do b", reply="DONE: ok")
    checks = mesh.machine.root / "checks"

    plan = run(mesh, step("a", review="claude", check=f"echo >> {checks}"), step("b", after=["a"]), retries=0)

    assert outcomes(plan) == {"a": ("completed", 1), "b": ("completed", 1)}
    a = steps_of(plan)["a"]
    [author] = mesh.stage.all("codex")
    assert len([prompt for prompt in author.prompts if "Do a" in prompt]) == len(checks.read_text()) == 3
    assert "第二行不見了" in note(mesh, a["token"]) and a["review"]["rejections"] == 2
    asked = note(mesh, a["review"]["reviewers"][0]["token"])
    assert all(text in asked for text in ("Do a.", "I wrote a line", "+line\n+line\n+line", "round 3 of 3"))
    shown = mesh.run("task", "status").out
    assert "Step a (1 file changed, +3 -0; rejected 2 times in review): DONE: I wrote a line" in shown
    assert "Step b (no files changed): DONE: ok" in shown


def test_after_its_last_round_a_step_waits_for_a_person_who_may_give_it_more_or_take_it(mesh):
    mesh.stage.on(REVIEW, reply="FAIL: never")
    writes(mesh)
    plan = start(mesh, step("a", review="claude", review_rounds=2))

    waiting = wait_for_step(mesh, plan, "a", reason="mesh-task accept", status="in_progress")

    assert len(prompts(mesh, REVIEW)) == 2 and "never" in waiting["undecided"]
    assert "never" in wait_until(lambda: "waits" in (mail := mesh.run("inbox").out) and mail)
    assert "only a person" in mesh.standin(waiting["agent"]).run("mesh-task", "accept", "a").err
    assert "only a person" in mesh.standin(waiting["agent"]).run("mesh-task", "resume", plan).err
    assert steps_of(mesh.json("task", "status", plan))["a"] == waiting
    mesh.json("task", "resume", plan)
    wait_until(lambda: len(prompts(mesh, REVIEW)) == 4)
    wait_for_step(mesh, plan, "a", reason="mesh-task accept")
    assert mesh.json("task", "accept", "a")["status"] == "completed"
    assert "a person accepted it" in steps_of(finish(mesh, plan))["a"]["reason"]


def test_a_runtime_that_reviews_its_own_kind_is_another_instance(mesh):
    mesh.stage.on(REVIEW, reply="DONE: good")
    writes(mesh)

    [a] = run(mesh, step("a", review="codex"))["steps"]

    assert a["agent"] != a["review"]["reviewers"][0]["agent"] and len(mesh.stage.all("codex")) == 2


def test_a_plan_whose_author_is_its_reviewer_is_refused(mesh):
    with_headless_agent(mesh)

    refused = mesh.json("task", "run", write_plan(mesh, step("a", "bot", review="bot")), code=1)

    assert "bot would review its own work" in refused["error"]


def test_all_of_a_list_must_approve_the_same_work(mesh):
    with_headless_agent(mesh)
    mesh.stage.on(REVIEW, who="pi", nth=1, reply="FAIL: one more")
    mesh.stage.on(REVIEW, reply="DONE: good")
    writes(mesh)

    [a] = run(mesh, step("a", review=["bot", "pi"]))["steps"]

    assert [reviewer["verdict"] for reviewer in a["review"]["reviewers"]] == ["done", "done"]
    assert len(mesh.stage.all("claude")) == 2 and (mesh.workspace / "a.txt").read_text() == "line\nline\n"


@pytest.mark.parametrize(
    "does", [{"say": "Looks fine to me."}, {"exit": 1}, {"say": "FAIL is what I might say", "exit": 2}], ids=str
)
def test_a_headless_reviewer_that_only_exits_gives_no_verdict(mesh, does):
    with_headless_agent(mesh)
    mesh.stage.on(REVIEW, **does)
    writes(mesh)
    plan = start(mesh, step("a", review="bot"), retries=1)

    a = wait_for_step(mesh, plan, "a", reason="came to no verdict", status="in_progress")

    assert a["review"]["rejections"] == 0 and len(mesh.stage.all("claude")) == 2
    assert len(mesh.stage.all("codex")[0].prompts) == 1


@pytest.mark.parametrize(
    "both", ["I checked:\nDONE: tests added\nFAIL: expiry is not checked", "DONE: reviewed\n\n**Verdict: FAIL** - no"]
)
def test_a_reviewer_that_says_both_words_is_asked_again(mesh, both):
    with_headless_agent(mesh)
    mesh.stage.on(REVIEW, nth=1, say=both)
    mesh.stage.on(REVIEW, say="DONE: it no longer prints\n```\nFAIL: test_expiry\n```\n> FAIL: my last finding")
    writes(mesh)

    [a] = run(mesh, step("a", review="bot"), retries=1)["steps"]

    assert "said both DONE and FAIL" in note(mesh, a["review"]["reviewers"][0]["token"])


def test_what_a_reviewer_changes_must_pass_the_check_too_and_is_named(mesh):
    mesh.stage.on(REVIEW, nth=1, run="echo spoilt >> a.txt", reply="DONE: I fixed a nit")
    mesh.stage.on(REVIEW, run="touch b.txt", reply="DONE: I fixed another")
    mesh.stage.on("Do a", run="echo line > a.txt", reply="DONE: ok")

    plan = run(mesh, step("a", review="claude", check="! grep spoilt a.txt"), retries=1)

    assert outcomes(plan) == {"a": ("completed", 2)}
    assert "a.txt changed during its review, and its check then failed" in note(mesh, plan["steps"][0]["token"])
    assert "approved, but b.txt changed during its review" in mesh.run("inbox").out
    assert "I fixed another" in mesh.run("task", "status").out


def test_a_reviewer_that_dies_is_replaced_and_one_that_is_limited_is_waited_for(mesh):
    mesh.stage.on(REVIEW, nth=1, then={"busy": True})
    mesh.stage.on(REVIEW, then={"limited": True})
    writes(mesh)
    plan = start(mesh, step("a", review="claude"))
    wait_until(lambda: prompts(mesh, REVIEW))

    kill(mesh.stage.all("claude")[0].pid)

    a = wait_for_step(mesh, plan, "a", reason="limit", status="in_progress", attempts=1)
    assert a["review"]["rejections"] == 0 and a["review"]["reviewers"][0]["verdict"] is None


def test_neither_the_journal_nor_the_author_can_approve(mesh):
    mesh.stage.on(REVIEW, then={"busy": True})
    writes(mesh)
    plan = start(mesh, step("a", review="claude"), retries=0)
    wait_until(lambda: prompts(mesh, REVIEW))
    a = steps_of(mesh.json("task", "status", plan))["a"]

    forge(mesh, plan, {"a": {"status": "completed"}})
    forge(mesh, plan, {"a": None})
    mesh.standin(a["agent"]).run("mesh-reply", a["review"]["reviewers"][0]["token"], "DONE: I approve")
    forge(mesh, plan, {"(review 1 of a)": {"status": "completed", "token": a["token"], "reply": a["reply"]}})

    wait_for_step(mesh, plan, "a", reason="came to no verdict", status="in_progress")


def test_the_plans_own_check_runs_at_its_end_and_again_after_more_work(mesh):
    writes(mesh)
    mesh.stage.on("Mend it", run="touch b.txt", reply="DONE: ok")

    failed = run(mesh, step("a"), check="ls a.txt b.txt", code=1)

    assert "the plan's check failed" in failed["outcome"] and "b.txt" in failed["outcome"]
    mesh.json("task", "add", "Mend it", "--to", "codex")
    assert finish(mesh, failed["id"])["phase"] == "complete"


@pytest.mark.parametrize("key", ["setup", "check"])
def test_the_plans_own_commands_are_refused_where_a_check_is(mesh, key):
    file = write_plan(mesh, step("a"), **{key: "touch ran"})

    assert f"has a {key}" in mesh.json("task", "run", file, "--refuse-checks", code=1)["error"]
    assert mesh.json("task", "list")["plans"] == []


def test_only_a_person_adds_a_check_and_it_holds(mesh):
    writes(mesh)
    mesh.stage.on("Count", reply="DONE: ok")
    plan = run(mesh, step("a"), retries=0)
    add = ("add", "Count", "--to", "codex", "--check", "echo too few; false")

    assert "only a person" in mesh.standin(plan["steps"][0]["agent"]).run("mesh-task", *add).err
    mesh.json("task", *add)

    assert "too few" in finish(mesh, plan["id"], code=1)["outcome"]
