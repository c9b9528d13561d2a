"""Plans whose steps go to agents on a remote."""

import shutil

import pytest

from tests.support.waiting import wait_until
from tests.work.plans.support import finish, forge, note, outcomes, run, start, step, wait_for_step, write_plan


@pytest.fixture
def back(mesh):
    """Another project on this machine, whose stand-ins follow the same script."""
    other = mesh.another_project("back")
    mesh.configure(remotes={"back": {"workspace": str(other.workspace)}})
    return other


def test_a_step_is_done_and_checked_there_and_the_plans_own_check_runs_here(mesh, back):
    mesh.stage.on("Do a", nth=1, reply="DONE: too soon")
    mesh.stage.on("Do a", run="touch built", reply="DONE: ok")
    check = "pwd >> ~/ran; ls built"

    plan = run(mesh, step("a", "codex@back", check=check), check="pwd >> ~/ran")

    [a], [codex] = plan["steps"], mesh.stage.all()
    assert (a["status"], a["attempts"], a["agent"], a["diffstat"]) == ("completed", 2, "codex@back", None)
    assert codex.start["cwd"] == str(back.workspace)
    assert (mesh.home / "ran").read_text().split() == [str(back.workspace)] * 2 + [str(mesh.workspace)]
    retry = note(mesh, a["token"])
    assert "its check failed: on back, it exited with status" in retry and "built" in retry.split("last attempt")[1]


def test_only_a_person_can_move_a_steps_check_to_a_remote(mesh, back):
    mesh.stage.on("Do a", reply="DONE: ok")
    plan = start(mesh, step("a", "anyone", check="pwd >> ~/ran"))

    forge(mesh, plan, {"a": {"to": "codex@back"}})

    wait_for_step(mesh, plan, "a", "no person has given this step to back", status="failed")
    assert not (mesh.home / "ran").exists()
    mesh.json("task", "reassign", "a", "--to", "codex@back")
    assert outcomes(finish(mesh, plan))["a"][0] == "completed"
    assert (mesh.home / "ran").read_text().split() == [str(back.workspace)]


def test_an_unknown_remote_and_a_review_of_ones_own_work_are_refused_at_the_start(mesh, back):
    steps = step("a", ["claude", "codex@bock"]), step("b", "codex@back", review="codex@back")

    refused = mesh.run("task", "run", write_plan(mesh, *steps))

    assert refused.code == 1 and "step a: there is no remote 'bock'. Did you mean back?" in refused.err
    assert "codex@back would review its own work" in refused.err and not mesh.bus.exists()


def test_a_reviewer_is_never_shown_this_tree_as_a_remote_steps_work_and_the_author_mends_it(mesh, back):
    mesh.stage.on("Review step a", nth=1, run="cat $NOTE > ~/review", reply="FAIL: once more")
    mesh.stage.on("Review step a", reply="DONE: good")
    mesh.stage.on("Do a", run=f"echo unrelated >> {mesh.workspace}/mine.txt", reply="DONE: ok")

    [a] = run(mesh, step("a", "codex@back", review="claude"))["steps"]

    review, [author] = (mesh.home / "review").read_text(), mesh.stage.all("codex")
    assert "the step was done on back" in review and "mine.txt" not in review
    assert (a["attempts"], a["review"]["rejections"], len(author.prompts)) == (1, 1, 2)


def test_a_remote_agent_reviews_and_replans(mesh, back):
    mesh.stage.on("Do a", nth=1, reply="FAIL: no")
    mesh.stage.on("Do a", run="echo line > a.txt", reply="DONE: ok")
    mesh.stage.on("Replan", reply='DONE: [{"id": "a", "action": "Do a.", "to": "claude"}]')
    mesh.stage.on("Review step a", run="cat $NOTE > ~/review", reply="DONE: good")

    plan = run(mesh, step("a", "claude", review="codex@back"), planner="codex@back", retries=0)

    assert plan["replans"] == 1 and "+line" in (mesh.home / "review").read_text()


def test_a_step_for_an_unreachable_remote_waits_and_can_be_reassigned(mesh, box):
    mesh.stage.on("Do a", reply="DONE: ok")
    box.ssh.cut()
    plan = start(mesh, step("a", "codex@box"))
    wait_for_step(mesh, plan, "a", "box is unreachable", status="in_progress", attempts=1)

    mesh.json("task", "reassign", "a", "--to", "claude")

    assert [(a["status"], a["agent"]) for a in finish(mesh, plan)["steps"]] == [("completed", "claude-main")]
    assert not box.stage.all()


def test_a_check_runs_once_through_a_cut_link(mesh, box):
    box.stage.on("Do a", reply="DONE: ok")
    check = "echo run >> ~/ran; until [ -e ~/go ]; do sleep 0.05; done; touch ~/ended"
    plan = start(mesh, step("a", "codex@box", check=check))
    wait_until((box.home / "ran").exists)

    box.ssh.cut()
    wait_for_step(mesh, plan, "a", "box is unreachable")
    mesh.kill_dispatcher()
    (box.home / "go").touch()
    wait_until((box.home / "ended").exists)
    box.ssh.restore()

    assert outcomes(finish(mesh, plan)) == {"a": ("completed", 1)} and (box.home / "ran").read_text() == "run\n"


def test_cancelling_a_plan_ends_its_check_there(mesh, back):
    mesh.stage.on("Do a", reply="DONE: ok")
    plan = start(mesh, step("a", "codex@back", check="trap 'touch ~/ended' TERM; touch ~/began; sleep 600 & wait"))
    wait_until((mesh.home / "began").exists)

    mesh.json("task", "cancel", plan)

    wait_until((mesh.home / "ended").exists)


def test_a_key_that_allows_no_command_runs_no_check(mesh, box):
    box.force_link("--remote", "laptop", "--accept", "codex")
    box.stage.on("Do a", reply="DONE: ok")
    steps = [step("a", "codex@box", check="touch ~/ran")]

    [a] = run(mesh, *steps, code=1)["steps"]
    again = mesh.run("task", "run", write_plan(mesh, *steps))  # the link is up now, so it is known

    assert (a["status"], a["attempts"]) == ("failed", 1) and "add --allow-commands" in a["reason"]
    assert again.code == 1 and "nothing was sent" in again.err and "add --allow-commands" in again.err
    assert not (box.home / "ran").exists() and not (mesh.home / "ran").exists()


def test_a_step_that_an_erased_bus_had_is_tried_again(mesh, box):
    box.stage.on("Do a", nth=2, reply="DONE: ok")
    plan = start(mesh, step("a", "codex@box"))
    mesh.wait_for_status(wait_for_step(mesh, plan, "a", attempts=1)["token"], "delivered")

    box.ssh.cut()
    box.stop_dispatching()
    shutil.rmtree(box.state)
    box.ssh.restore()

    assert outcomes(finish(mesh, plan)) == {"a": ("completed", 2)}
