"""A step that leaves its agent for another: by a list in `to`, or by `mesh-task reassign`."""

from tests.support.waiting import wait_until
from tests.work.plans.support import finish, note, prompts, run, start, step, wait_for_step, with_headless_agent

LIMIT = "You've hit your usage limit"


def test_a_step_leaves_a_limited_runtime_with_what_was_done_and_spends_no_retry(mesh):
    progress = 'mesh-reply --progress "$MESSAGE" "the parser is written"'
    mesh.stage.on("Do a", who="codex", run=progress, then={"limited": True})
    mesh.stage.on("Do ", reply="DONE: ok")

    a, b = run(mesh, step("a", ["codex", "claude"]), step("b", ["codex", "claude"], ["a"]), retries=0)["steps"]

    assert a["agent"] == b["agent"] and a["agent"].startswith("claude")
    assert "usage limit" in note(mesh, a["token"]) and "the parser is written" in note(mesh, a["token"])
    events = [(event["event"], event["id"]) for event in mesh.bus_events()]
    withdrawn = next(at for at, (event, _) in enumerate(events) if event == "cancelled")
    assert withdrawn < events.index(("message", a["token"]))
    [limited] = mesh.stage.all("codex")
    limited.set(limited=False)
    limited.wait_for_prompt("was withdrawn")


def test_a_step_leaves_a_limited_headless_agent_and_passes_over_a_missing_runtime(mesh):
    with_headless_agent(mesh)
    (mesh.bin / "pi").unlink()
    mesh.stage.on("Do a", who="claude", say=LIMIT, exit=1)
    mesh.stage.on("Do a", reply="DONE: ok")

    [a] = run(mesh, step("a", ["bot", "pi", "codex"]), retries=0)["steps"]

    assert a["agent"].startswith("codex") and a["attempts"] == 2


def test_a_step_whose_choices_are_all_limited_waits_with_the_last(mesh):
    mesh.stage.on("Do a", then={"limited": True})
    plan = start(mesh, step("a", ["codex", "claude"]), retries=0)

    a = wait_for_step(mesh, plan, "a", reason="limit", status="in_progress", attempts=2)

    assert a["agent"].startswith("claude")


def test_reassign_stops_the_old_agent_first_and_its_late_answer_changes_nothing(mesh):
    mesh.stage.on("Do a", who="codex", then={"busy": True})
    mesh.stage.on("Do a", reply="DONE: mine")
    plan = start(mesh, step("a"), retries=0)
    wait_until(lambda: prompts(mesh, "Do a"))
    before = wait_for_step(mesh, plan, "a", status="in_progress")
    old = mesh.standin(before["agent"])
    mesh.wait_for_status(before["token"], "delivered")
    assert "only a person" in old.run("mesh-task", "reassign", "a", "--to", "claude").err
    assert "no agent or runtime" in mesh.json("task", "reassign", "a", "--to", "claud", code=1)["error"]

    assert mesh.json("task", "reassign", "a", "--to", "claude")["warning"] is None

    old.run("mesh-reply", before["token"], "FAIL: late")
    [a] = finish(mesh, plan)["steps"]
    assert a["answer"] == "DONE: mine"
    assert old.events("interrupted")[0]["time"] < mesh.stage.all("claude")[0].events("prompt")[0]["time"]
    assert "is completed" in mesh.json("task", "reassign", "a", "--to", "codex", code=1)["error"]


def test_reassign_opens_a_failed_step_again(mesh):
    mesh.stage.on("Do a", who="codex", reply="FAIL: too hard")
    mesh.stage.on("Do a", reply="DONE: ok")
    plan = run(mesh, step("a"), retries=0, code=1)["id"]

    mesh.json("task", "reassign", "a", "--to", "pi")

    assert finish(mesh, plan)["steps"][0]["agent"].startswith("pi")
