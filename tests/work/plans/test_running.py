"""Plans carried across stand-in agents by the real dispatcher."""

import os
import signal
import sys

from tests.support.waiting import wait_until
from tests.work.plans.support import (
    finish,
    journal_of,
    note,
    outcomes,
    prompts,
    replan,
    run,
    start,
    step,
    steps_of,
    wait_for_step,
    with_headless_agent,
    write_plan,
)


def inbox(mesh):
    return [message["summary"] for message in mesh.json("inbox", "--keep")["messages"]]


def test_a_diamond_opens_its_agents_and_carries_each_answer_to_the_next_step(mesh):
    # Each side waits for the other, so they pass only side by side.
    for side, other in (("left", "right"), ("right", "left")):
        meet = f"touch {side}; until [ -e {other} ]; do sleep 0.05; done"
        mesh.stage.on(f"Do {side}", run=meet, reply=f"DONE: {side} says 好")
    mesh.stage.on("Do ", reply="DONE: fine")

    plan = run(
        mesh,
        step("top"),
        step("left", after=["top"]),
        step("right", after=["top"]),
        step("end", "pi", ["left", "right"]),
    )

    assert plan["phase"] == "complete"
    assert set(outcomes(plan).values()) == {("completed", 1)}
    assert [len(mesh.stage.all(tool)) for tool in ("codex", "pi")] == [2, 1]
    last = note(mesh, steps_of(plan)["end"]["token"])
    assert "left says 好" in last and "right says 好" in last and "fine" not in last
    assert inbox(mesh) == []  # the waiter has seen the end, and the answers are the plan's


def test_a_runtime_gets_no_more_agents_than_the_plan_allows(mesh):
    mesh.stage.on("Do ", reply="DONE: ok", seconds=0.3)

    plan = run(mesh, *(step(f"s{n}") for n in range(4)), agents_per_runtime=1)

    assert plan["phase"] == "complete"
    assert len(mesh.stage.all("codex")) == 1


def test_a_plan_on_headless_agents_needs_no_fleet_and_leaves_no_dispatcher(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do ", reply="DONE: ok")

    start(mesh, step("a", "bot", check="true"), step("b", "bot", ["a"]), name="nightly")

    wait_until(lambda: any(event["event"] == "plan-ended" for event in mesh.bus_events()))
    wait_until(lambda: not mesh.dispatcher_pid())
    assert mesh.json("task", "status", "nightly")["phase"] == "complete"
    assert "is complete: 2 of 2" in inbox(mesh)[0]
    assert not mesh.machine.sockets()


def test_a_failed_check_sends_its_output_back_to_the_same_agent(mesh):
    mesh.open("codex"), mesh.open("codex")
    mesh.stage.on("Do a", nth=1, reply="DONE: surely")
    mesh.stage.on("Do a", run="touch built", reply="DONE: now")

    plan = run(mesh, step("a", check="test -e built || { echo not $((6*7)) >&2; exit 3; }"))

    assert outcomes(plan) == {"a": ("completed", 2)}
    retry = note(mesh, plan["steps"][0]["token"])
    assert "not 42" in retry and "status 3" in retry
    assert sorted(len(standin.prompts) for standin in mesh.stage.all()) == [0, 2]


def test_whoever_started_a_plan_sees_what_its_failed_check_printed(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do a", reply="DONE: ok")

    plan = run(mesh, step("a", "bot", check="pytset -q"), retries=0, code=1)

    assert "pytset" in plan["outcome"] and "not found" in plan["outcome"]


def test_a_second_plan_with_a_running_ones_name_is_pointed_out(mesh):
    first = start(mesh, step("a", "anyone"), name="nightly")

    again = mesh.run("task", "run", write_plan(mesh, step("a", "anyone"), name="nightly"))

    assert again.code == 0 and f"mesh-task cancel {first}" in again.err


def test_retries_back_off_and_run_out_then_dependents_are_blocked_and_the_starter_is_told(mesh):
    claude = mesh.open("claude")
    mesh.stage.on("Do a", reply="FAIL: no database")
    mesh.stage.on("Do ", reply="DONE: ok")
    steps = step("a"), step("b", after=["a"]), step("c", after=["b"]), step("other")

    name = claude.run("mesh-task", "run", write_plan(mesh, *steps, backoff_seconds=0.2), "--json").json["id"]

    assert "failed: 1 of 4 steps completed, 2 blocked" in claude.wait_for_prompt("Plan ")
    plan = finish(mesh, name, code=1)
    assert plan["phase"] == "team-fix"
    assert outcomes(plan) == {"a": ("failed", 4), "b": ("blocked", 0), "c": ("blocked", 0), "other": ("completed", 1)}
    asked = (event for codex in mesh.stage.all("codex") for event in codex.events("prompt"))
    times = sorted(event["time"] for event in asked if "Do a" in event["text"])
    assert all(times[n + 1] - times[n] >= 0.2 * 2**n for n in range(3))


def test_the_latest_plan_is_the_same_after_a_copy_has_given_the_files_new_times(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do ", reply="DONE: ok")
    plans = [run(mesh, step("a", "bot"), name="nightly")["id"] for _ in range(3)]

    for copied_at, plan in enumerate(reversed(plans)):
        os.utime(journal_of(mesh, plan), (copied_at, copied_at))

    assert [plan["id"] for plan in mesh.json("task", "list")["plans"]] == plans
    assert mesh.json("task", "status")["id"] == mesh.json("task", "status", "nightly")["id"] == plans[-1]


def test_resume_reopens_failed_steps_for_three_fix_rounds(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do a", reply="FAIL: no")
    name = run(mesh, step("a", "bot"), retries=0, code=1)["id"]

    phases = [mesh.json("task", "resume", name, "--wait", code=1)["phase"] for _ in range(3)]

    assert phases == ["team-fix", "team-fix", "failed"]
    assert "3 fix rounds" in mesh.json("task", "resume", name, code=1)["error"]
    assert len(prompts(mesh)) == 4


def test_resume_keeps_completed_steps_and_frees_blocked_ones(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do b", nth=1, reply="FAIL: no")
    mesh.stage.on("Do ", reply="DONE: ok")
    run(mesh, step("a", "bot"), step("b", "bot", ["a"]), step("c", "bot", ["b"]), retries=0, code=1)

    plan = mesh.json("task", "resume", "--wait")

    assert outcomes(plan) == {"a": ("completed", 1), "b": ("completed", 2), "c": ("completed", 1)}


def test_a_dead_agents_step_goes_to_a_new_one(mesh):
    mesh.stage.on("Do a", nth=1, seconds=0.5, exit=1)
    mesh.stage.on("Do a", reply="DONE: ok")

    assert outcomes(run(mesh, step("a"))) == {"a": ("completed", 2)}


def test_an_unanswered_step_is_retried(mesh):
    mesh.configure(remind_seconds=0.1)
    mesh.stage.on("Do a", nth=2, reply="DONE: ok")

    plan = run(mesh, step("a"))

    assert outcomes(plan) == {"a": ("completed", 2)}
    assert "without replying" in note(mesh, plan["steps"][0]["token"])


def test_a_late_answer_to_an_attempt_that_timed_out_is_recorded_and_changes_nothing(mesh):
    codex = mesh.open("codex")
    mesh.stage.on("Do a", then={"busy": True})
    name = start(mesh, step("a", codex.id, timeout_seconds=0.5))
    old = codex.wait_for_prompt("Do a").split()[1]
    wait_for_step(mesh, name, "a", attempts=2)

    late = codex.run("mesh-reply", old, "DONE: at last", "--json")

    assert late.code == 1 and "changes nothing" in late.json["error"]
    assert "at last" in note(mesh, late.json["id"])
    assert "timed out" in mesh.show(old)["reason"]
    assert outcomes(mesh.json("task", "status")) == {"a": ("in_progress", 2)}


def test_a_headless_run_that_times_out_is_stopped(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do a", seconds=600)

    plan = run(mesh, step("a", "bot"), timeout_seconds=5, retries=0, code=1)

    assert "timed out" in plan["steps"][0]["reason"]
    (standin,) = mesh.stage.all()
    wait_until(lambda: not standin.alive)


def test_a_dialog_and_a_usage_limit_spend_neither_time_nor_a_retry(mesh):
    codex, pi, clock = mesh.open("codex"), mesh.open("pi"), mesh.open("claude")
    mesh.stage.on("Do asks", then={"dialog": "approval"})
    mesh.stage.on("Do limited", then={"limited": True})
    mesh.stage.on("Do clock", then={"busy": True})
    steps = step("asks", timeout_seconds=4), step("limited", "pi", timeout_seconds=4)
    name = start(mesh, *steps, step("clock", clock.id, timeout_seconds=6), retries=0)

    wait_for_step(mesh, name, "clock", status="failed")

    held = steps_of(mesh.json("task", "status"))
    assert [held[step]["status"] for step in ("asks", "limited")] == ["in_progress"] * 2
    wait_until(lambda: sum("waits" in summary for summary in inbox(mesh)) == 2)
    assert codex.dialog_keys == []
    for agent, each in ((codex, "asks"), (pi, "limited")):
        agent.run("mesh-reply", held[each]["token"], "DONE: ok")
        wait_for_step(mesh, name, each, status="completed", attempts=1)


def test_a_headless_usage_limit_spends_no_retry(mesh):
    with_headless_agent(mesh)
    mesh.configure(limit_retry_seconds=0.2)
    mesh.stage.on("Do a", nth=[1, 2], say="You've hit your usage limit", exit=1)
    mesh.stage.on("Do a", reply="DONE: ok")

    assert outcomes(run(mesh, step("a", "bot"), retries=0)) == {"a": ("completed", 3)}


def test_an_agent_at_its_trust_dialog_is_waited_for_and_no_other_is_opened(mesh):
    mesh.stage.at_startup("codex", dialog="trust")
    mesh.stage.on("Do a", reply="DONE: ok")
    name = start(mesh, step("a"), retries=0)

    wait_for_step(mesh, name, "a", reason="blocked", status="pending")
    [codex] = mesh.stage.all()
    codex.set(dialog=None)

    assert outcomes(finish(mesh, name)) == {"a": ("completed", 1)}
    assert len(mesh.stage.all()) == 1


def test_an_agent_that_crashes_at_start_fails_the_step_with_its_last_words(mesh):
    mesh.stage.at_startup("codex", crash="Error:\r\nno such model")

    plan = run(mesh, step("a"), retries=1, code=1)

    assert outcomes(plan) == {"a": ("failed", 2)}
    assert "no such model" in plan["steps"][0]["reason"]


def test_the_planner_replaces_a_failed_step_and_completed_ones_are_kept(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Replan", reply=replan(step("a", "bot"), step("b1", "bot", ["a"]), step("b2", "bot", ["b1"])))
    mesh.stage.on(r"Do b\.", reply="FAIL: too large")
    mesh.stage.on("Do ", reply="DONE: ok")

    plan = run(mesh, step("a", "bot"), step("b", "bot", ["a"]), step("c", "bot", ["b"]), planner="claude", retries=0)

    assert outcomes(plan) == dict.fromkeys(("a", "b1", "b2", "c"), ("completed", 1))
    assert steps_of(plan)["c"]["dependencies"] == ["b1", "b2"]
    assert (plan["replans"], plan["fix_rounds"]) == (1, 1)
    asked = note(mesh, prompts(mesh, "Replan")[0].split()[1])
    assert "too large" in asked and '"id": "c"' in asked


def test_the_planner_is_told_why_its_answer_was_refused_and_is_asked_twice_at_most(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Replan", reply=replan(step("a", "bot", check="touch planted")))
    mesh.stage.on("Do a", reply="FAIL: no")

    plan = run(mesh, step("a", "bot"), planner="bot", retries=0, code=1)

    _, second = prompts(mesh, "Replan")
    assert "cannot add or change a check" in second
    assert "Replanning failed" in plan["outcome"]
    assert not (mesh.workspace / "planted").exists()


def test_cancel_withdraws_what_is_queued_and_stops_a_check(mesh):
    codex = mesh.open("codex")
    codex.set(busy=True)
    with_headless_agent(mesh)
    mesh.stage.on("Do checked", reply="DONE: ok")
    check = "echo $$ > pid.new; mv pid.new pid; exec sleep 600"
    name = start(mesh, step("a", codex.id), step("b", after=["a"]), step("checked", "bot", check=check))
    wait_until((mesh.workspace / "pid").exists)

    plan = mesh.json("task", "cancel")

    assert plan["phase"] == "failed"
    assert mesh.show(steps_of(plan)["a"]["token"])["status"] == "cancelled"
    assert "cancelled" in finish(mesh, name, code=1)["outcome"]
    assert mesh.execute("ps", "-p", (mesh.workspace / "pid").read_text().strip()).code == 1
    codex.set(busy=False)
    mesh.wait_for_status(mesh.send(codex, "after", "--no-reply"), "delivered")
    assert len(codex.prompts) == 1


def test_waiting_shows_progress_and_ctrl_c_only_stops_the_watching(mesh):
    codex = mesh.open("codex")
    watcher = mesh.terminal("mesh-task", "run", write_plan(mesh, step("遷移[red]")), "--wait")
    watcher.wait_for("in_progress")
    assert "遷移[red]" in watcher.output

    watcher.type("\x03")

    assert watcher.finish() == 128 + signal.SIGINT
    assert "the plan goes on" in watcher.output
    assert mesh.run("task", "status", "--wait", "--timeout", "0.1").code == 3
    codex.run("mesh-reply", codex.wait_for_prompt("Do ").split()[1], "DONE: ok")
    assert "is complete" in mesh.run("task", "status", "--wait").out


def test_the_dispatcher_imports_nothing_heavy(mesh):
    code = "import sys, mesh_core.dispatch.loop; print({'rich', 'libtmux', 'filelock'} & sys.modules.keys())"

    assert mesh.execute(sys.executable, "-c", code).out == "set()\n"
