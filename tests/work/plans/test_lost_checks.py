"""A plan never runs without its checks."""

import json
import shutil

import pytest

from tests.support.waiting import wait_until
from tests.work.plans.support import (
    finish,
    forge,
    journal_of,
    outcomes,
    prompts,
    start,
    step,
    wait_for_delivery,
    wait_for_step,
    with_headless_agent,
    write_plan,
)

STEPS = step("gate", "operator"), step("build", "bot", ["gate"], check="false")


def started(mesh, *steps):
    with_headless_agent(mesh)
    mesh.stage.on("Do ", reply="DONE: ok")
    plan = start(mesh, *steps, retries=0)
    token = wait_for_delivery(mesh, plan, "gate")
    wait_until(lambda: not mesh.dispatcher_pid())
    return plan, token


def copy_of(mesh):
    copy = mesh.another_project("copy", git=False)
    shutil.copytree(mesh.workspace, copy.workspace, dirs_exist_ok=True, ignore=shutil.ignore_patterns("run"))
    return copy


def as_format_1_first_wrote_it(mesh, plan):
    first, *rest = journal_of(mesh, plan).read_text().splitlines(keepends=True)
    record = json.loads(first)
    del record["plan"]["checked"], record["plan"]["team"]
    journal_of(mesh, plan).write_text("".join([json.dumps(record) + "\n", *rest]))


@pytest.mark.parametrize("loss", ["copied", "copied, with no list of its checks", "deleted", "damaged", "emptied"])
def test_a_plan_that_lost_its_checks_is_held_and_goes_on_with_them_as_it_says(mesh, loss):
    plan, gate = started(mesh, *STEPS)
    [seal] = mesh.home.glob(".local/state/agent-mesh/*/plans/*/seal.json")
    if "no list" in loss:
        as_format_1_first_wrote_it(mesh, plan)
    if loss.startswith("copied"):
        mesh = copy_of(mesh)
    elif loss == "deleted":
        seal.unlink()
    else:
        seal.write_text("{ torn" if loss == "damaged" else '{"version": 1}')

    mesh.json("reply", gate, "DONE: go")

    advice = f"mesh-task resume {plan} --checks-from FILE"
    assert advice in finish(mesh, plan, code=3)["paused"]
    wait_until(lambda: advice in mesh.run("inbox", "--keep").out)
    assert advice in mesh.json("task", "resume", code=1)["error"]
    assert "still held" in mesh.json("task", "resume", "--checks-from", write_plan(mesh, step("x")), code=1)["error"]
    assert prompts(mesh) == []
    done = mesh.json("task", "resume", plan, "--checks-from", write_plan(mesh, *STEPS), "--wait", code=1)
    assert outcomes(done) == {"gate": ("completed", 1), "build": ("failed", 1)}
    assert "its check failed" in done["outcome"]


def test_steps_that_were_under_way_in_the_old_place_are_sent_again(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do ran", nth=1, seconds=600)
    mesh.stage.on("Do typed", nth=1, then={"busy": True})
    mesh.stage.on("Do ", reply="DONE: ok")
    steps = step("ran", "bot", check="true"), step("typed", "pi")
    plan = start(mesh, *steps, retries=1)
    wait_until(lambda: len(prompts(mesh)) == 2)
    mesh.wait_for_status(wait_for_step(mesh, plan, "ran")["token"], "delivered")
    copy = copy_of(mesh)
    mesh.json("task", "cancel")

    copy.json("task", "resume", plan, "--checks-from", write_plan(mesh, *steps))

    assert outcomes(finish(copy, plan)) == {"ran": ("completed", 2), "typed": ("completed", 2)}


def test_a_copied_plan_that_had_no_checks_goes_on(mesh):
    plan, gate = started(mesh, step("gate", "operator"), step("build", "bot", ["gate"]))
    copy = copy_of(mesh)

    copy.json("reply", gate, "DONE: go")

    assert finish(copy, plan)["phase"] == "complete"


def test_checks_that_are_there_cannot_be_replaced(mesh):
    started(mesh, *STEPS)

    other = write_plan(mesh, STEPS[0], STEPS[1] | {"check": "true"})

    assert "cannot be changed" in mesh.json("task", "resume", "--checks-from", other, code=1)["error"]


def test_a_models_tool_call_cannot_give_a_plan_its_lost_checks(mesh):
    plan, _ = started(mesh, *STEPS)
    other = write_plan(mesh, STEPS[0], STEPS[1] | {"check": "true"})

    resume = ("task", "resume", plan, "--checks-from", other)

    assert "only a person" in copy_of(mesh).json(*resume, env={"AGENT_MESH_TOOL_CALL": "1"}, code=1)["error"]


def test_a_plan_sealed_in_a_sandboxs_own_state_folder_is_held(mesh):
    with_headless_agent(mesh)
    mesh.start_fleet()
    own = {"XDG_STATE_HOME": str(mesh.machine.root / "tmp")}

    plan = mesh.json("task", "run", write_plan(mesh, step("a", "bot", check="false")), env=own)["id"]

    wait_until(lambda: "cannot be found" in mesh.run("inbox", "--keep").out)
    assert outcomes(finish(mesh, plan, code=3)) == {"a": ("pending", 0)}


def start_team(mesh, *steps):
    mesh.json("team", "start", "t", "--workers=pi", "--worktree", "--plan", write_plan(mesh, *steps, retries=0))
    return mesh.standin("t-worker-1"), mesh.json("task", "status")["id"]


def test_a_copied_teams_plan_is_held(mesh):
    worker, plan = start_team(mesh, step("a", None))
    worker.wait_for_prompt("Do a")

    assert "its team, t, cannot be found" in finish(copy_of(mesh), plan, code=3)["paused"]


@pytest.mark.parametrize("stage", ["checking", "saving"])
def test_a_forged_stage_gets_no_work_committed_past_its_check(mesh, stage):
    mesh.stage.on("Do a", run="echo unchecked > a.txt")
    worker, plan = start_team(mesh, step("a", None, check="false"))
    token = worker.wait_for_prompt("Do a").split()[1]
    wait_until(lambda: worker.events("turn_end"))

    forge(mesh, plan, {"a": {"stage": stage}})
    worker.run("mesh-reply", token, "DONE")

    assert "its check failed" in finish(mesh, plan, code=1)["outcome"]
    assert mesh.json("team", "merge", "t")["merged"] == []


def test_a_line_forged_while_the_check_runs_does_not_skip_it(mesh):
    mesh.stage.on("Do a", run="echo unchecked > a.txt", reply="DONE")
    _, plan = start_team(mesh, step("a", None, check=f"until [ -e {mesh.home}/go ]; do sleep 0.05; done; false"))
    wait_for_step(mesh, plan, "a", reason="running its check")

    forge(mesh, plan, {"a": {"stage": "saving"}})
    wait_until(lambda: '"step-working"' in journal_of(mesh, plan).read_text().partition("forged")[2])
    (mesh.home / "go").touch()

    assert "its check failed" in finish(mesh, plan, code=1)["outcome"]
    assert mesh.json("team", "merge", "t")["merged"] == []


def test_a_failed_steps_work_cannot_be_committed_as_another_steps(mesh):
    mesh.stage.on("Do a", run="echo unchecked > a.txt", reply="DONE")
    _, plan = start_team(mesh, step("a", None, check="false"))
    token = finish(mesh, plan, code=1)["steps"][0]["token"]

    attempt = {"status": "in_progress", "stage": "saving", "token": token, "assignee": "t-worker-1"}
    forge(mesh, plan, {"b": {"action": "Forged", **attempt}}, ended="")
    (mesh.state / "tasks/active" / plan).touch()

    wait_for_step(mesh, plan, "b", status="failed")
    assert mesh.json("team", "merge", "t")["merged"] == []
