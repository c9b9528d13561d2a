"""Admission's decisions, one row each, on a real bus with no dispatcher."""

import time
from dataclasses import replace

import pytest

from mesh_core.base import bus
from mesh_core.base.settings import Headless, Limits
from mesh_core.fleet.states import State
from mesh_core.mail import outbox, person
from tests.support.tables import agent

STEP = {"origin": "mesh", "from": "plan:p1", "owner": "plan p1", "needs_verdict": True, "starter": "claude"}


@pytest.fixture
def mail(mail_with):
    agents = (*map(agent, ("claude", "codex", "pi")), agent("grok", State.EXITED))
    return mail_with(*agents, limits=Limits(hops=2, notice_chain=3), headless={"bot": Headless("pi")})


def post(mail, by, text="Do it", **fields):
    """`by` is an agent's runtime, `person`, or `sandbox`, which has no identity and cannot write the state folder."""
    origin = {"from": "operator"} if by in ("person", "sandbox") else {"origin": f"instance {by}"}
    event = outbox.compose(mail.fleet.workspace, {"kind": "request"} | origin | fields, text)
    if by == "person":
        person.leave_mark(mail.fleet.workspace, event["id"])
    mail.record(event)
    mail.admit()
    return mail.store.get(event["id"])


def taken(mail, by, to, **fields):
    message = post(mail, by, to=to, **fields)
    mail.record(bus.event("delivered", message.id))
    return message


@pytest.mark.parametrize(
    ("by", "text", "fields", "expected"),
    [
        ("claude", "Do it", {"to": "codex"}, ("request", "pending", "")),
        ("claude", "Do it", {"to": "bot"}, ("request", "pending", "")),
        ("claude", "Do it", {"to": "operator"}, ("request", "delivered", "mesh-inbox")),
        ("claude", "Fail fast if the config is missing", {"to": "codex"}, ("request", "pending", "")),
        ("claude", "Error: it crashes, please look", {"to": "codex"}, ("request", "pending", "")),
        ("claude", "DONE: unasked", {"to": "codex"}, ("notice", "pending", "")),
        ("claude", "Do it", {"to": "claude"}, ("request", "failed", "is the sender")),
        ("claude", "Do it", {"to": "nobody"}, ("request", "failed", "no agent")),
        ("claude", "Do it", {"to": "grok"}, ("request", "failed", "exited")),
        ("claude", "Do it", {"to": "bot", "manual": True}, ("request", "failed", "no input box")),
        ("unknown", "Do it", {"to": "codex"}, ("request", "failed", "who is sending")),
        ("person", "Do it", {"to": "codex", "from": "mesh"}, ("request", "failed", "cannot be a sender")),
        ("person", "Do it", {"to": "codex", "socket": "/other"}, ("request", "failed", "Drop --socket")),
        ("codex", "DONE", {"kind": "reply", "reply_to": "mmissing"}, ("reply", "failed", "no message")),
        ("codex", "Why?", {"about": "mmissing"}, ("request", "failed", "no message")),
    ],
)
def test_a_new_message(mail, by, text, fields, expected):
    message = post(mail, by, text, **fields)

    assert (message.kind, message.status) == expected[:2]
    assert expected[2] in message.reason


# Each reply is who gives it and its text; the last column says whether the last of them was accepted.
REPLIES = [
    ({}, ["codex DONE: ok"], "completed", "done", True),
    ({}, ["codex FAIL - the tests are red"], "failed", "fail", True),
    ({}, ["codex Failures fixed"], "completed", None, True),
    ({}, ["codex Working on it", "codex FAIL: 4 tests fail"], "failed", "fail", True),
    ({}, ["codex Working on it", "codex DONE: ok"], "completed", "done", True),
    ({}, ["codex Working on it", "codex Still at it"], "completed", None, False),
    ({}, ["codex Working on it", "pi FAIL: no"], "completed", None, False),
    ({}, ["codex Working on it", "codex DONE: ok", "codex FAIL: no"], "completed", "done", False),
    ({}, ["codex FAIL: no", "codex DONE: ok"], "failed", "fail", False),
    ({}, ["claude DONE: mine"], "delivered", None, False),
    (STEP, ["codex DONE: ok"], "completed", "done", True),
    (STEP, ["codex 失敗：測試沒過"], "failed", "fail", True),
    (STEP, ["codex Which branch do you mean?"], "delivered", None, True),
    (STEP, ["codex Working on it", "codex Still at it"], "delivered", None, True),
    (STEP, ["codex Working on it", "codex DONE"], "completed", "done", True),
    (STEP, ["person Looks fine"], "completed", None, True),
    (STEP, ["sandbox Looks fine"], "delivered", None, True),
    (STEP, ["claude DONE: not mine to say"], "delivered", None, False),
    (STEP, ["codex Which branch?", "claude FAIL: use main"], "failed", "fail", True),
    (STEP, ["codex Which branch?", "pi FAIL: use main"], "delivered", None, False),
]


@pytest.mark.parametrize(("fields", "replies", "status", "verdict", "accepted"), REPLIES)
def test_what_replies_make_of_a_request(mail, fields, replies, status, verdict, accepted):
    request = taken(mail, "claude", "codex", **fields)

    posted = [post(mail, *reply.split(" ", 1), kind="reply", reply_to=request.id) for reply in replies]

    shown = mail.store.describe(mail.store.get(request.id))
    assert (shown["status"], shown["verdict"], bool(posted[-1].accepted)) == (status, verdict, accepted)
    assert mail.store.answers(mail.store.get(request.id)) == [message for message in posted if message.accepted]


@pytest.mark.parametrize(
    ("by", "sender"), [("person", "operator"), ("claude", "claude-1"), ("codex", None), ("pi", None), ("sandbox", None)]
)
def test_only_a_person_or_the_starter_accepts_a_step(mail, by, sender):
    step = taken(mail, "claude", "codex", **STEP)
    post(mail, "codex", "Here it is", kind="reply", reply_to=step.id)

    reply = post(mail, by, "DONE: accepted", kind="reply", reply_to=step.id, accepts=True)

    assert mail.store.get(step.id).status == ("completed" if sender else "delivered")
    assert reply.sender == sender if sender else "only a person" in reply.reason


@pytest.mark.parametrize(
    ("by", "fields", "asked"),
    [
        ("claude", {}, "claude-1"),
        ("person", {}, "operator"),
        ("claude", STEP, "claude-1"),
        ("claude", STEP | {"starter": ""}, "operator"),
        ("claude", STEP | {"starter": "codex"}, "operator"),
        ("claude", STEP | {"starter": "gone"}, "operator"),
    ],
)
def test_a_question_goes_to_the_sender_or_the_starter_and_takes_no_hop(mail, by, fields, asked):
    request = taken(mail, by, "codex", **fields)

    question = post(mail, "codex", "Which branch?", about=request.id)

    assert (question.to, question.depth, question.awaits_reply, question.read) == (asked, request.depth, True, False)
    assert mail.store.open_questions(mail.store.get(request.id)) == [question]


def test_a_persons_answer_under_the_wrong_id_does_not_complete_the_step(mail):
    step = taken(mail, "person", "codex", **STEP | {"starter": ""})
    question = post(mail, "codex", "Which branch?", about=step.id)

    assert f"mesh-reply {question.id}" in post(mail, "person", "use main", kind="reply", reply_to=step.id).reason
    assert mail.store.get(step.id).status == "delivered"
    assert post(mail, "person", "FAIL: use main", kind="reply", reply_to=step.id).sender == "operator"


def test_a_question_proves_that_an_unconfirmed_request_was_taken(mail):
    request = post(mail, "claude", to="codex")
    mail.record(bus.event("unconfirmed", request.id))

    post(mail, "codex", "Which branch?", about=request.id)

    assert mail.store.get(request.id).status == "delivered"


def test_a_headless_run_cannot_ask(mail):
    request = taken(mail, "claude", "bot")

    assert "End with FAIL" in post(mail, "run", "Which?", about=request.id, origin=f"run {request.id}").reason


def test_progress_is_never_queued_and_never_a_verdict(mail):
    request = taken(mail, "claude", "codex")

    post(mail, "codex", "DONE: half", kind="progress", reply_to=request.id)

    shown = mail.store.describe(mail.store.get(request.id))
    assert (shown["status"], shown["verdict"], shown["progress"]) == ("delivered", None, "DONE: half")
    assert not mail.queues.queue("claude")


def test_a_delegation_ends_at_the_hop_limit(mail):
    taken(mail, "person", "claude")
    taken(mail, "claude", "codex")

    assert "limits.hops" in post(mail, "codex", to="pi").reason
    assert post(mail, "codex", to="operator").status == "delivered"


def woken(mail, by, to):
    """A notice that is typed into its receiver."""
    notice = taken(mail, by, to, kind="notice")
    agents = (
        agent(to, State.BUSY, pasted=f"{notice.id}.1") if other.tool == to else other for other in mail.snapshot.agents
    )
    if notice.accepted:
        mail.see(*agents)
    return notice


def test_a_ring_of_notices_stops_at_the_limit_and_the_operator_is_told_once(mail):
    ring = [("person", "claude"), ("claude", "codex"), ("codex", "pi"), ("pi", "claude"), *[("claude", "codex")] * 2]

    assert [bool(woken(mail, *hop).accepted) for hop in ring] == [True] * 4 + [False] * 2
    assert sum("limits.notice_chain" in message.summary for message in mail.store.latest(100)) == 1
    assert mail.queues.untold() == []
    assert post(mail, "claude", to="operator", kind="notice").accepted
    assert post(mail, "claude", to="codex").accepted


def test_many_notices_from_one_turn_count_once_and_a_turn_of_its_own_starts_anew(mail):
    woken(mail, "person", "claude")
    assert all(woken(mail, "claude", to).accepted for to in ("codex", "pi") * 5)
    assert woken(mail, "codex", "claude").accepted and woken(mail, "pi", "codex").accepted
    assert not woken(mail, "claude", "pi").accepted

    mail.snapshot = replace(mail.snapshot, rested={**mail.snapshot.rested, "claude": time.time() + 5})

    assert woken(mail, "claude", "pi").accepted
