"""Steering, interrupts and new conversations: who may, and what has to come first."""

import pytest

from mesh_core.dispatch.follow_up import FollowUp
from mesh_core.mail import events

BARE = {"kind": "interrupt", "interrupt": True}


def follow_up(claude, rounds=3):
    mail = claude.mail
    part = FollowUp(mail.router, mail.queues, mail.writer, mail.faults)
    for _ in range(rounds):
        claude.run(1, after=30, with_bridge=False)
        part.run(mail.snapshot)


@pytest.mark.parametrize("flag, op", [("steer", "steer"), ("interrupt", "interrupt")])
@pytest.mark.parametrize("by, may", [("operator", True), ("codex", True), ("pi", False), ("sandbox", False)])
def test_only_a_person_or_the_sender_of_the_request_in_hand_may_cut_in(claude, flag, op, by, may):
    claude.working_on(by="codex")
    claude.send("Waits its turn", by="pi")

    message = claude.send("Stop", by, **{flag: True})
    claude.run()

    assert claude.ops == ["submit", *[op] * may]
    assert ("only a person, or the sender" in claude.store.get(message).reason) != may


@pytest.mark.parametrize("flag", ["steer", "interrupt", "fresh"])
def test_a_forged_acceptance_makes_nobody_a_person(claude, flag):
    claude.options["person"] = "by mail"
    if flag != "fresh":
        claude.working_on()
    message = claude.send("Stop", "sandbox", **{flag: True})
    route = {"from_instance": "operator", "to_instance": "claude", "server": "server"}

    claude.mail.record(events.accepted(message, by_person=True, **route))
    claude.run()

    assert flag not in claude.ops


def test_the_sender_of_an_open_request_may_not_cut_into_a_persons_own_turn(claude):
    claude.working_on(by="codex")
    claude.bridge.hear({"event": "turn", "prompt": "Something else, from a person"})

    message = claude.send("Stop", "codex", interrupt=True)
    claude.run()

    assert (claude.ops, claude.store.get(message).status) == (["submit"], "failed")


def test_several_steers_reach_one_turn_in_order_past_other_mail(claude):
    claude.working_on()
    claude.send("Waits its turn")
    steers = [claude.send(text, steer=True) for text in ("One", "Two")]

    claude.run(6)

    assert [(order["op"], order["message"]) for order in claude.orders[1:]] == [
        ("steer", message) for message in steers
    ]


def test_a_steer_passes_manual_text_that_lies_in_the_box(claude):
    manual = claude.send("Outside text", manual=True)
    claude.run(1)
    claude.box = claude.store.get(manual).line
    claude.report("busy")

    claude.send("Stop", steer=True)
    claude.run()

    assert claude.ops == ["steer"]


def test_a_steer_that_cannot_be_one_goes_first_and_says_so(claude):
    claude.report("busy", can=[])
    claude.send("Older")
    steer = claude.send("Stop", steer=True)

    claude.run()
    claude.report("idle", can=[])
    claude.run()

    assert "cannot be steered" in claude.store.get(steer).warning
    assert [order["message"] for order in claude.orders] == [steer]


def test_an_interrupt_waits_for_a_dialog_and_then_its_text_goes_first(claude):
    claude.working_on()
    claude.send("Waits its turn")
    claude.report("blocked")
    message = claude.send("Instead", interrupt=True)

    claude.run()
    assert (claude.ops, claude.store.get(message).hold) == (["submit"], "blocked")
    claude.report("busy")
    claude.run()
    claude.report("idle")
    claude.answer(may_be_running=True)
    claude.run()

    assert (claude.ops, claude.orders[-1]["message"]) == (["submit", "interrupt", "submit"], message)
    assert "may still be running" in claude.store.get(message).warning


def test_an_interrupted_request_stays_open_is_not_reminded_of_and_its_sender_is_told(claude):
    request = claude.working_on(by="codex")
    claude.send(**BARE)
    claude.run()
    claude.report("idle")
    claude.answer()

    follow_up(claude)

    stopped = claude.store.get(request)
    assert (stopped.status, stopped.hold, stopped.reminded) == ("delivered", "stopped", False)
    assert [notice.partition(".")[0] for notice in claude.mail.notices()] == [f"interrupted: {request}"]


@pytest.mark.parametrize("state, why", [("busy", "had gone on to other work"), ("idle", "was at rest")])
def test_a_cancel_interrupts_no_other_work(claude, state, why):
    withdrawn = claude.working_on("One")
    claude.report("idle")
    claude.working_on("Two")
    claude.report(state)
    claude.mail.record(events.cancelled(withdrawn, "it was withdrawn"))

    stop = claude.send(about=withdrawn, **BARE)
    claude.run()

    assert (claude.ops, claude.store.get(stop).status) == (["submit", "submit"], "cancelled")
    assert why in claude.store.get(stop).reason


def test_after_a_persons_stop_only_their_mail_goes_and_by_typing(claude):
    claude.report("idle", stopped=True)
    held = [claude.send(by="codex"), claude.send(by="sandbox"), claude.send(**{"from": "nightly"})]

    claude.run()
    assert not claude.was_typed
    theirs = claude.send("Go on")
    claude.run(1)

    assert [claude.store.get(message).hold for message in held] == ["stopped"] * 3
    assert (claude.ops, claude.state_of(theirs)) == ([], ("pending", "typed"))


def test_mail_says_that_it_waits_for_a_new_conversation_that_is_slow_to_begin(claude):
    fresh, behind = claude.send("Anew", fresh=True), claude.send("Behind it")
    claude.run()

    claude.run(rounds=1, after=4)

    assert [claude.store.get(message).reason for message in (fresh, behind)] == [
        "claude-1 was asked to begin a new conversation, and has not answered yet",
        "it is behind other mail for claude-1",
    ]


def test_fresh_waits_for_a_reply_that_is_owed_and_lets_the_reminder_pass(claude):
    request = claude.working_on()
    fresh, behind = claude.send("Anew", fresh=True), claude.send("Behind it")
    claude.report("idle")

    follow_up(claude)
    claude.run()
    assert claude.ops == ["submit", "submit"] and "Reminder" in claude.orders[-1]["text"]
    assert all(f"owes a reply to {request}" in claude.store.get(message).reason for message in (fresh, behind))
    claude.take()
    claude.mail.post("DONE", kind="reply", reply_to=request, origin="instance claude")
    claude.report("idle")
    claude.run()
    claude.report("idle", conversation="second")
    claude.answer()
    claude.run()

    assert (claude.ops[2:], claude.orders[-1]["message"]) == (["fresh", "submit"], fresh)


@pytest.mark.parametrize("is_fresh", [False, True])
def test_fresh_holds_back_no_request_that_the_owed_reply_waits_for(claude, is_fresh):
    claude.working_on(by="pi")
    child = claude.send("Look it up", by="claude", to="codex-1")
    claude.run()
    claude.mail.record(events.delivered(child))
    claude.options |= {"person": "no"}
    fresh, other = claude.send("Anew", by="pi", fresh=True), claude.send("Behind it", by="pi")
    if is_fresh:
        claude.mail.record(events.cancelled(fresh, "so that the next is first"), events.cancelled(other, "likewise"))
    asked_back = claude.send("Which one?", by="codex", fresh=is_fresh)
    claude.report("idle")

    claude.run()

    if is_fresh:
        assert claude.state_of(asked_back) == ("failed", None)
        assert "Send it without --fresh" in claude.store.get(asked_back).reason
    else:
        assert [claude.store.get(one).is_handed_over for one in (fresh, other, asked_back)] == [False, False, True]


def test_a_turn_that_is_stopped_for_a_fresh_message_stays_stopped_and_both_ways_on_are_named(claude):
    request = claude.working_on()
    fresh = claude.send("Anew", interrupt=True, fresh=True)
    claude.run()
    claude.report("idle")
    claude.answer()

    follow_up(claude)

    held = claude.store.get(fresh)
    assert (claude.ops, held.hold, claude.store.get(request).reminded) == (["submit", "interrupt"], "stopped", False)
    assert "--no-reply" in held.reason and held.reason.endswith(f"agent-mesh cancel {request}")
    word = claude.send("Go on", kind="notice")
    claude.run()
    assert claude.orders[-1]["message"] == word


@pytest.mark.parametrize("state, is_held", [("busy", True), ("idle", False)])
def test_only_a_steer_that_joined_a_turn_is_said_to_be_read_later(claude, state, is_held):
    claude.report(state)
    steer = claude.send("Stop", steer=True)
    claude.run(1)
    claude.report("busy")
    claude.run(1)

    assert ("after its current step" in claude.store.get(steer).reason) == is_held


@pytest.mark.parametrize("mark", ["no", "", "by mail", "after m12345"])
@pytest.mark.parametrize("by", ["operator", "codex", "sandbox"])
def test_only_a_person_drops_a_conversation_that_a_person_may_have_taken_part_in(claude, mark, by):
    claude.options["person"] = mark
    may = by == "operator" or mark == "no"

    message = claude.send("Anew", by, fresh=True)
    claude.run()

    assert (claude.ops, claude.store.get(message).status) == ((["fresh"], "pending") if may else ([], "failed"))


@pytest.mark.parametrize("by, is_noted", [("operator", True), ("codex", False)])
def test_a_persons_mail_counts_as_taking_part(claude, by, is_noted):
    claude.send(by=by)
    claude.run(1)
    assert any("by mail" in line for call in claude.mail.fleet.tmux.calls for line in call) == is_noted


@pytest.mark.parametrize(
    "flags", ["manual steer", "manual interrupt", "manual fresh", "steer interrupt", "steer fresh"]
)
def test_modes_that_clash_are_refused_by_the_command_and_on_the_bus(claude, mesh, flags):
    refused = mesh.run("send", "--from=operator", *(f"--{flag}" for flag in flags.split()), "claude", "Hello")
    message = claude.send(**dict.fromkeys(flags.split(), True))
    claude.run()

    assert refused.code == 2 and "does not go with" in refused.err and not mesh.bus.exists()
    assert "does not go with" in claude.store.get(message).reason


@pytest.mark.parametrize("flag", ["steer", "interrupt", "fresh"])
def test_a_mailbox_has_no_turn(claude, flag):
    message = claude.send(by="codex", to="operator", **{flag: True})
    claude.run()
    assert f"Drop --{flag}" in claude.store.get(message).reason


def test_a_bare_interrupt_for_a_mailbox_asks_for_an_agent(claude):
    message = claude.send(to="operator", **BARE)
    claude.run()
    assert claude.store.get(message).reason.endswith("Name an agent.")


@pytest.mark.parametrize("variable, code", [("ANY_OTHER", 0), ("AGENT_MESH_TOOL_CALL", 1), ("AGENT_MESH_INSTANCE", 1)])
def test_a_script_is_a_person_but_a_tool_call_or_a_launched_agent_is_not(mesh, variable, code):
    codex = mesh.open("codex")
    sent = mesh.run("send", "--from=operator", "--steer", codex.id, "Stop", env={variable: "1"})
    assert (sent.code, "only a person" in sent.err) == (code, bool(code))
