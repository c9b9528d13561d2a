"""Fresh steps: who gets them, and whose word lets one drop a conversation that a person has taken part in."""

import json

import pytest

from mesh_core.work.plans import planfile, replans
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import REPLAN
from mesh_core.work.plans.terms import TrustedCommands
from tests.support.waiting import wait_until
from tests.work.plans.support import (
    finish,
    forge,
    journal_of,
    note,
    outcomes,
    replan,
    run,
    start,
    step,
    steps_of,
    wait_for_step,
    with_headless_agent,
    write_plan,
)
from tests.work.teams import support as teams


def used_by_a_person(mesh, agent):
    mesh.send(agent, "Remember this", "--no-reply")
    wait_until(lambda: mesh.format(agent.pane, "#{@mesh_person}") == "by mail")
    mesh.wait_for_state(agent, "idle")
    return agent


def posted(mesh, plan, name):
    """The message of a step's latest attempt, once it is on the bus."""

    def found():
        message = steps_of(mesh.json("task", "status", plan))[name]["token"]
        return message and (shown := mesh.show(message)).get("to") and shown

    return wait_until(found, f"step {name} to be posted")


def keep_its_mail_queued(mesh, agent):
    """A fresh message waits for a reply that is owed, and its mark stays for as long as it waits."""
    mesh.wait_for_status(mesh.send(agent, "Take your time"), "delivered")
    agent.set(busy=True)


def has_a_persons_word(mesh, message):
    return bool(list(mesh.home.rglob(f"from-a-person/{message['id']}")))


def start_as(mesh, agent, *steps, **settings):
    return agent.run("mesh-task", "run", "--json", str(write_plan(mesh, *steps, **settings))).json["id"]


@pytest.mark.parametrize(
    "text",
    [
        '[[steps]]\nid = "a"\naction = "One"\nto = "pi"\nfresh = true\n[[steps]]\nid = "b"\naction = "Two"\nto = "pi"',
        '[{"id": "a", "action": "One", "to": "pi", "fresh": true}, {"id": "b", "action": "Two", "to": "pi"}]',
    ],
)
def test_a_dry_run_shows_which_steps_are_fresh(mesh, text):
    plan = mesh.json("task", "run", "--dry-run", "-", stdin=text)

    assert [step["fresh"] for step in plan["steps"]] == [True, False]
    shown = mesh.run("task", "run", "--dry-run", "-", stdin=text).out
    assert "One [fresh]\n" in shown and "Two\n" in shown


def test_a_fresh_step_that_no_agent_would_be_given_is_refused(mesh):
    steps = [step("a", "anyone", fresh=True), step("b", "operator", fresh=True), step("c", fresh="yes")]

    error = mesh.json("task", "run", write_plan(mesh, *steps), code=1)["error"]

    assert "step a: it is fresh, so it cannot wait to be claimed" in error
    assert "step b: it is fresh, and the operator has no conversation" in error
    assert "step c: fresh must be true or false" in error


def test_a_planner_s_replacement_is_fresh_only_if_it_says_so():
    plan = Plan("p000000", TrustedCommands())
    failed = {"action": "Do it", "to": "pi", "status": "failed"}
    plan.apply({"a": failed | {"fresh": True}, "b": failed, REPLAN: {"action": "Replan"}}, {})
    plan.settle()

    change = replans.answered(plan, replan(step("a"), step("b", fresh=True)), lambda _: "", most=10)
    plan.apply(change.steps, change.header)

    assert {name: each.fresh for name, each in plan.steps.items()} == {"a": False, "b": True}
    assert planfile.stored_fields(plan.steps["b"])["fresh"] is True  # as the planner is shown it


def test_a_retry_is_fresh_again_and_is_told_why_and_a_plan_without_fresh_never_stores_the_word(mesh):
    with_headless_agent(mesh)
    mesh.stage.on("Do a", nth=1, reply="FAIL: the build is red")
    mesh.stage.on("Do ", reply="DONE: ok")

    plan, plain = run(mesh, step("a", "bot", fresh=True)), run(mesh, step("b", "bot"))

    assert outcomes(plan) == {"a": ("completed", 2)}
    sent = [event for event in mesh.bus_events() if event["event"] == "message" and event.get("owner")]
    assert [event.get("fresh") for event in sent] == [True, True, None]
    assert "the build is red" in note(mesh, sent[1]["id"])
    assert "fresh" not in journal_of(mesh, plain["id"]).read_text()


def test_a_runtime_s_step_passes_over_a_person_s_agent_and_holds_up_no_other_step(mesh):
    theirs = used_by_a_person(mesh, mesh.open("codex"))
    mesh.stage.on("Do first", reply="DONE: ok")

    plan = start(mesh, step("first"), step("anew", after=["first"], fresh=True), agents_per_runtime=1)

    message = posted(mesh, plan, "anew")
    assert steps_of(mesh.json("task", "status", plan))["first"]["agent"] == theirs.id
    assert message["fresh"] and message["to"] != theirs.id and not has_a_persons_word(mesh, message)
    assert len(mesh.stage.all("codex")) == 2


def test_no_more_agents_are_opened_once_a_person_has_used_those_that_the_plan_opened(mesh):
    mesh.stage.on("Do (first|plain)", reply="DONE: ok")
    later = [step("anew", after=["gate"], fresh=True), step("plain", after=["gate"])]
    plan = start(mesh, step("first"), step("gate", "operator"), *later, agents_per_runtime=1)
    opened = used_by_a_person(mesh, mesh.standin(wait_for_step(mesh, plan, "first", status="completed")["agent"]))

    mesh.json("reply", posted(mesh, plan, "gate")["id"], "DONE: go on")

    wait_for_step(mesh, plan, "plain", status="completed")
    wait_for_step(mesh, plan, "anew", f"To make room: agent-mesh close {opened.id}", status="pending")
    assert len(mesh.stage.all("codex")) == 1
    mesh.wait_for_state(opened, "idle")
    mesh.json("close", opened.id)
    assert posted(mesh, plan, "anew")["fresh"]
    assert len(mesh.stage.all("codex")) == 2


def test_a_named_agent_that_a_person_has_used_is_dropped_only_on_a_person_s_word(mesh):
    theirs, pi = used_by_a_person(mesh, mesh.open("codex")), mesh.open("pi")
    keep_its_mail_queued(mesh, theirs)

    refused = finish(mesh, start_as(mesh, pi, step("a", theirs.id, fresh=True)), code=1)
    allowed = start(mesh, step("a", theirs.id, fresh=True))

    assert outcomes(refused) == {"a": ("failed", 1)}
    assert "Have a person run the plan" in refused["steps"][0]["reason"]
    wait_for_step(mesh, allowed, "a", "its conversation is kept until then", attempts=1)
    assert has_a_persons_word(mesh, posted(mesh, allowed, "a"))


def test_a_step_that_is_added_has_the_word_of_whoever_added_it(mesh):
    theirs, pi = used_by_a_person(mesh, mesh.open("codex")), mesh.open("pi")
    keep_its_mail_queued(mesh, theirs)
    plan = start(mesh, step("gate", "anyone"))

    assert pi.run("mesh-task", "add", "--id=agents", "--fresh", f"--to={theirs.id}", "Do it").code == 0
    wait_for_step(mesh, plan, "agents", "only a step that a person wrote", status="failed", attempts=1)
    mesh.json("task", "add", "--id=persons", "--fresh", f"--to={theirs.id}", "Do it")

    assert has_a_persons_word(mesh, posted(mesh, plan, "persons"))


def test_an_edited_journal_cannot_borrow_a_person_s_word(mesh):
    named, theirs = used_by_a_person(mesh, mesh.open("pi")), used_by_a_person(mesh, mesh.open("codex"))
    waiting = [
        step(name, named.id, ["gate"], fresh=name != "made-fresh") for name in ("reworded", "made-fresh", "moved")
    ]
    plan = start(mesh, step("gate", "anyone"), *waiting, retries=0)
    elsewhere = {"assignee": theirs.id, "instance": theirs.start["env"]["AGENT_MESH_INSTANCE"]}
    elsewhere |= {"server": next(event["server"] for event in mesh.bus_events() if event.get("server"))}

    forge(mesh, plan, {"moved": elsewhere | {"status": "in_progress", "token": "mforged001", "attempts": 1}})
    forge(mesh, plan, {"reworded": {"body": "Something else"}, "made-fresh": {"fresh": True}})
    forge(mesh, plan, {"gate": {"status": "completed"}})

    reasons = {name: each["reason"] for name, each in steps_of(finish(mesh, plan, code=1)).items()}
    assert "only a step that a person wrote" in reasons["reworded"]
    assert "only a step that a person wrote" in reasons["made-fresh"]
    assert "only a person may drop it" in reasons["moved"]


def test_a_step_for_its_own_starter_does_not_wait_for_the_reply_that_waits_for_it(mesh):
    codex = mesh.open("codex")
    request = mesh.wait_for_status(mesh.send(codex, "Run a plan"), "delivered")

    plan = finish(mesh, start_as(mesh, codex, step("a", codex.id, fresh=True)), code=1)

    assert outcomes(plan) == {"a": ("failed", 1)}
    assert f"it owed a reply to {request['id']}" in plan["steps"][0]["reason"]


def test_a_fresh_step_cannot_be_claimed(mesh):
    codex = mesh.open("codex")
    codex.set(busy=True)
    plan = start(mesh, step("gate", codex.id), step("anew", codex.id, fresh=True), step("plain", codex.id))
    posted(mesh, plan, "gate")

    assert "step anew is fresh" in codex.run("mesh-task", "claim", "anew").err
    assert json.loads(codex.run("mesh-task", "claim", "--json").out)["id"] == "plain"


def test_a_team_passes_over_a_worker_that_a_person_has_used_until_it_has_no_other(mesh):
    team = teams.start(mesh, "codex,codex")
    first, second = teams.standins(mesh, team)
    plan, pi = team["plan"]["id"], mesh.open("pi")
    used_by_a_person(mesh, first)

    def add_as_an_agent(name, *flags):
        assert pi.run("mesh-task", "add", f"--plan={plan}", f"--id={name}", "--fresh", *flags, "Do it").code == 0

    add_as_an_agent("any")
    add_as_an_agent("named", f"--to={first.id}")

    assert posted(mesh, plan, "any")["to"] == second.id
    wait_for_step(
        mesh, plan, "named", f"agent-mesh close {first.id}; mesh-team resume fix", status="failed", attempts=1
    )
    for words in (("close", first.id), ("team", "resume", "fix"), ("task", "resume", plan)):
        mesh.json(*words)
    wait_until(lambda: steps_of(mesh.json("task", "status", plan))["named"]["attempts"] > 1)
    assert posted(mesh, plan, "named")["to"] == first.id


def test_a_team_that_a_person_started_may_drop_its_only_worker_s_conversation(mesh):
    team = teams.start(mesh, "codex", steps=[step("first", None), step("anew", None, ["first"], fresh=True)])
    [worker], plan = teams.standins(mesh, team), team["plan"]["id"]
    first = mesh.wait_for_status(posted(mesh, plan, "first"), "delivered")
    used_by_a_person(mesh, worker)

    worker.run("mesh-reply", first["id"], "DONE: ok")

    def how_it_went():
        events = (event for event in mesh.bus_events() if event["id"] == message["id"])
        return [event for event in events if event["event"] in ("refreshed", "failed")]

    message = posted(mesh, plan, "anew")
    assert wait_until(how_it_went)[0]["event"] == "refreshed"
