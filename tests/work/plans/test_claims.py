"""Steps that are added and taken by the agents themselves."""

from tests.work.plans.support import finish, outcomes, start, step, wait_for_step


def test_of_32_racing_claims_exactly_one_wins(mesh):
    plan = start(mesh, step("a", "anyone"))

    racers = mesh.race([["mesh-task", "claim", "a", "--from", f"racer{n}", "--json"] for n in range(32)])
    answers = [racer.json for racer in racers]

    [won] = [answer for answer in answers if "error" not in answer]
    assert sorted(racer.code for racer in racers) == [0] + [1] * 31
    assert all(f"in_progress, with {won['agent']}" in answer["error"] for answer in answers if answer is not won)
    [stored] = mesh.json("task", "status", plan)["steps"]
    assert (stored["agent"], stored["token"], stored["attempts"]) == (won["agent"], won["token"], 1)
    assert stored["started"]


def test_a_refusal_points_at_its_own_plan_when_several_are_running(mesh):
    plan, _ = start(mesh, step("a", "anyone")), start(mesh, step("b", "anyone"))

    advice = mesh.json("task", "claim", "b", "--plan", plan, code=1)["error"].partition("See: ")[2]

    assert mesh.execute(*advice.split(), "--json").json["id"] == plan


def test_an_agent_adds_a_step_claims_what_is_ready_and_is_typed_nothing(mesh):
    codex = mesh.open("codex")
    plan = start(mesh, step("a", "anyone", body="The details."))
    assert codex.run("mesh-task", "add", "Then this", "--after", "a").code == 0
    assert "waits for a" in codex.run("mesh-task", "claim", "2").err

    for name, text in (("a", "The details."), ("2", "DONE: a is done")):
        claimed = codex.run("mesh-task", "claim", "--json").json
        assert (claimed["id"], claimed["agent"]) == (name, codex.id) and text in claimed["text"]
        codex.run("mesh-reply", claimed["token"], f"DONE: {name} is done")
        wait_for_step(mesh, plan, name, status="completed")

    assert finish(mesh, plan)["phase"] == "complete"
    assert codex.typed == []


def test_a_dead_instances_claim_is_released_and_its_token_is_then_worth_nothing(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")
    plan = start(mesh, step("a", "anyone"))
    old = codex.run("mesh-task", "claim", "--json").json["token"]

    codex.set(exit=1)

    wait_for_step(mesh, plan, "a", status="pending")
    new = pi.run("mesh-task", "claim", "--json").json["token"]
    assert "changes nothing" in mesh.json("reply", old, "DONE: too late", code=1)["error"]
    assert outcomes(mesh.json("task", "status")) == {"a": ("in_progress", 2)}
    pi.run("mesh-reply", new, "DONE: in time")
    assert finish(mesh, plan)["steps"][0]["agent"] == pi.id
