"""Whatever is written in the workspace, the dispatcher runs only the checks that `task run` was given."""

import json

import pytest

from tests.support.waiting import wait_until
from tests.work.plans.support import (
    finish,
    forge,
    journal_of,
    outcomes,
    replan,
    run,
    start,
    step,
    wait_for_delivery,
    with_headless_agent,
    write_plan,
)

PLANTED = "touch planted"


def test_a_check_written_into_the_file_the_journal_or_the_bus_is_not_run(mesh):
    plan = start(mesh, step("a", "operator", check="touch checked"), step("b", "operator", ["a"]))
    token = wait_for_delivery(mesh, plan, "a")

    write_plan(mesh, step("a", check=PLANTED))
    forge(mesh, plan, {"a": {"check": PLANTED}, "b": {"check": PLANTED}})
    forge(mesh, plan, checks={"a": PLANTED})
    with mesh.bus.open("a") as bus:
        print(json.dumps({"v": 1, "event": "step-checking", "id": plan, "step": "a", "check": PLANTED}), file=bus)
    mesh.json("reply", token, "DONE: ok")
    mesh.json("reply", wait_for_delivery(mesh, plan, "b"), "DONE: ok")

    assert finish(mesh, plan)["phase"] == "complete"
    assert (mesh.workspace / "checked").exists() and not (mesh.workspace / "planted").exists()
    assert "touch checked" not in journal_of(mesh, plan).read_text()


@pytest.mark.parametrize("edit", [{"status": "completed"}, None], ids=["completed", "dropped"])
def test_an_edit_cannot_get_a_step_past_its_check(mesh, edit):
    plan = start(mesh, step("a", "operator", check="false"), step("b", "operator", ["a"]), retries=0)
    token = wait_for_delivery(mesh, plan, "a")

    forge(mesh, plan, {"a": edit})
    mesh.json("reply", token, "DONE: ok")

    assert outcomes(finish(mesh, plan, code=1)) == {"a": ("failed", 1), "b": ("blocked", 0)}


def test_a_journal_that_has_lost_a_checked_step_stops_its_plan_and_says_so(mesh):
    plan = start(mesh, step("guarded", "anyone", check="false"), step("other", "anyone"))
    record = json.loads(journal_of(mesh, plan).read_text())
    del record["steps"]["guarded"]

    journal_of(mesh, plan).write_text(json.dumps(record) + "\n")

    assert "has lost step guarded" in mesh.json("task", "status", plan, code=1)["error"]
    mesh.json("dispatch", "--once")
    wait_until(lambda: "has stopped" in mesh.run("inbox", "--keep").out)


def test_a_replan_cannot_drop_a_check(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Replan", nth=1, reply=replan(step("instead", "bot")))
    mesh.stage.on("Replan", reply=replan(step("a", "bot", action="Try another way.")))
    mesh.stage.on("", reply="DONE: ok")

    plan = run(mesh, step("a", "bot", check="false"), planner="bot", retries=0, code=1)

    assert outcomes(plan) == {"a": ("failed", 2)}
    assert "its check failed" in plan["steps"][0]["reason"]
    assert any("which a replan cannot drop" in standin.prompts[0] for standin in mesh.stage.all())
