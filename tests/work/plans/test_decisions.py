"""The plan's decisions, one row each."""

import pytest

from mesh_core.base.errors import MeshError
from mesh_core.mail.message import Kind, Message
from mesh_core.mail.message import MessageStatus as Mail
from mesh_core.work.plans import decisions, replans
from mesh_core.work.plans.plan import Change, Plan
from mesh_core.work.plans.step import REPLAN, Stage, StepStatus
from mesh_core.work.plans.terms import TrustedCommands


def plan_with(name="a", check=False, header=None, **fields):
    plan = Plan("p000000", TrustedCommands({name: "true"} if check else {}))
    steps = {name: {"status": "in_progress", "assignee": "pi", **fields}, "after": {"dependencies": [name]}}
    return applied(plan, Change("plan-started", steps, header or {}))


def applied(plan, change):
    plan.apply(change.steps, change.header)
    plan.settle()
    return plan


def after(plan, status, answer=None, name="a", **fields):
    reply = answer and Message("mreply", kind=Kind.REPLY, sender="pi", summary=answer, **fields)
    return decisions.after_message(plan, plan.steps[name], Message("mtoken", status=status, reason="why"), reply, 900)


CHECKED, UNDECIDED = {"check": True}, {"stage": "undecided"}
ROWS = {
    "queued": ({}, Mail.PENDING, None, {}, None),
    "with its agent": ({}, Mail.DELIVERED, None, {}, None),
    "unconfirmed": ({}, Mail.UNCONFIRMED, None, {}, None),
    "DONE": ({}, Mail.COMPLETED, "DONE: ok", {}, "step-answered"),
    "an automatic DONE": ({}, Mail.COMPLETED, "完成。", {"automatic": True}, "step-answered"),
    "FAIL": ({}, Mail.FAILED, "FAIL - red", {}, "step-retrying"),
    "FAIL, whatever the check would say": (CHECKED, Mail.FAILED, "BLOCKED: no key", {}, "step-retrying"),
    "a FAIL that was stored as completed": ({}, Mail.COMPLETED, "FAIL - red", {}, "step-retrying"),
    "FAIL with no retry left": ({"failures": 3}, Mail.FAILED, "FAIL", {}, "step-failed"),
    "no verdict": ({}, Mail.COMPLETED, "Which branch?", {}, "step-undecided"),
    "no verdict, automatically": ({}, Mail.COMPLETED, "I looked.", {"automatic": True}, "step-undecided"),
    "no verdict, and a check": (CHECKED, Mail.COMPLETED, "I looked.", {}, "step-answered"),
    "a person's plain reply": ({}, Mail.COMPLETED, "fine", {"by_person": True}, "step-answered"),
    "a person's FAIL": ({}, Mail.FAILED, "FAIL: no", {"by_person": True}, "step-retrying"),
    "still no verdict": (UNDECIDED, Mail.COMPLETED, "I looked.", {}, None),
    "a later DONE": (UNDECIDED, Mail.COMPLETED, "DONE", {}, "step-answered"),
    "a later FAIL": (UNDECIDED, Mail.FAILED, "FAIL", {}, "step-retrying"),
    "a usage limit": ({"failures": 3}, Mail.FAILED, "FAIL: spent", {"limited": True}, "step-limited"),
    "a limit's words": ({"failures": 3}, Mail.FAILED, "FAIL: it exited: quota, credit_card.py", {}, "step-failed"),
    "undeliverable": ({}, Mail.FAILED, None, {}, "step-retrying"),
    "completed by no reply": ({}, Mail.COMPLETED, None, {}, "step-retrying"),
    "cancelled": ({}, Mail.CANCELLED, None, {}, "step-failed"),
}


@pytest.mark.parametrize(("step", "status", "answer", "reply", "event"), ROWS.values(), ids=ROWS)
def test_what_a_message_makes_of_its_step(step, status, answer, reply, event):
    plan = plan_with(**step)

    change = after(plan, status, answer, **reply)

    assert (change and change.event) == event
    if change:
        found = applied(plan, change).steps["a"]
        assert found.status is not StepStatus.COMPLETED, "only the checking stage completes a step"
        assert (found.stage is Stage.CHECKING) == (event == "step-answered")
        assert found.failures == step.get("failures", 0) + (event in ("step-retrying", "step-failed"))


@pytest.mark.parametrize(
    ("status", "answer", "event"),
    [(Mail.COMPLETED, "[{...}]", "step-answered"), (Mail.FAILED, "FAIL", "replan-failed")],
)
def test_a_planner_needs_no_verdict_and_has_no_retry(status, answer, event):
    assert after(plan_with(REPLAN), status, answer, REPLAN).event == event


@pytest.mark.parametrize(("failures", "pause", "dependent"), [(0, 2, "pending"), (2, 8, "pending"), (3, 0, "blocked")])
def test_each_retry_waits_twice_as_long_and_the_last_failure_blocks_dependents(failures, pause, dependent):
    plan = plan_with(failures=failures)

    applied(plan, decisions.attempt_failed(plan, plan.steps["a"], "no"))

    assert (plan.steps["a"].pause, plan.steps["after"].status) == (pause, dependent)


@pytest.mark.parametrize(
    ("status", "header", "is_due"),
    [
        ("failed", {"planner": "pi"}, True),
        ("failed", {}, False),
        ("in_progress", {"planner": "pi"}, False),
        ("failed", {"planner": "pi", "replans": 2}, False),
        ("failed", {"planner": "pi", "fix_rounds": 3}, False),
        ("failed", {"planner": "pi", "cancelled": True}, False),
    ],
)
def test_when_the_planner_is_asked(status, header, is_due):
    assert bool(replans.due(plan_with(status=status, header=header))) == is_due


@pytest.mark.parametrize(
    ("check", "answer", "outcome"),
    [
        (False, '[{"id": "a", "action": "Again", "to": "pi"}]', ("a",)),
        (False, '[{"id": "b", "action": "Instead", "to": "pi"}]', ("b",)),
        (True, '[{"id": "b", "action": "Instead", "to": "pi"}]', "cannot drop"),
        (False, '[{"id": "a", "action": "Again", "to": "pi", "check": "x"}]', "cannot add or change a check"),
        (False, "I have no idea", "no steps"),
    ],
)
def test_what_a_replan_may_change(check, answer, outcome):
    plan = plan_with(check=check, status="failed", header={"planner": "pi"})
    applied(plan, replans.due(plan))

    applied(plan, replans.answered(plan, answer, lambda to: "", 100))

    if isinstance(outcome, str):
        assert outcome in plan.header.replan_problem and plan.steps["a"].status is StepStatus.FAILED
    else:
        assert plan.steps["after"].dependencies == outcome and plan.phase == "team-exec"


def test_resume_reopens_failures_until_the_fix_rounds_are_used():
    failed = plan_with(status="failed", failures=4)

    assert decisions.resumed(plan_with()) is None
    assert applied(failed, decisions.resumed(failed)).steps["a"].failures == 0
    with pytest.raises(MeshError, match="fix rounds"):
        decisions.resumed(plan_with(status="failed", header={"fix_rounds": 3}))
