"""Typed answers and notices that share a prompt, on a simulated clock."""

import pytest

from mesh_core.delivery.prompt_text import messages_in
from mesh_core.fleet.states import State
from mesh_core.mail import events, notice_chains
from mesh_core.mail.endpoint import Via
from mesh_core.mail.message import Kind, Message
from tests.support.tables import agent

READY = {"ready": "1", "launched": "1"}
OTHERS = (agent("claude", **READY), agent("pi", **READY))


@pytest.fixture
def mail(mail_with):
    return mail_with(agent("codex", **READY), *OTHERS)


def a_round(mail, state=State.IDLE, box="", after=0.01, **marks):
    mail.see(agent("codex", state, box, **READY, **marks), *OTHERS, after=after)
    mail.admit()
    mail.router.deliver(mail.snapshot)
    assert not mail.logged


def waiting(mail, *letters):
    """Each is a text, or a text and its fields. They are accepted while codex is busy."""
    letters = [(letter, {}) if isinstance(letter, str) else letter for letter in letters]
    sent = [mail.post(text, to="codex", **fields) for text, fields in letters]
    a_round(mail, State.BUSY)
    return sent


def submit(mail, carrier):
    """Play the agent from the paste on. Returns the prompt."""
    message = mail.store.get(carrier)
    mark = f"{carrier}.{message.pastes}"
    a_round(mail, State.DRAFT, message.line, pasted=mark)
    a_round(mail, State.BUSY, rows=[message.line], pasted=mark, entered=f"{mark} 1")
    return message.line


def all_prompts(mail):
    prompts = []
    while queue := mail.queues.queue("codex"):
        a_round(mail, after=60)
        prompts.append(submit(mail, queue[0].id))
        assert mail.store.get(queue[0].id).status == "delivered"  # or this would go on for ever
    return prompts


def states(mail, sent):
    return [(message.status, message.via) for message in map(mail.store.get, sent)]


def pastes(mail):
    return sum("paste-buffer" in " ".join(call) for call in mail.fleet.tmux.calls)


def test_waiting_notices_are_one_line_and_end_together(mail):
    first, second, third = sent = waiting(mail, "one", ("two", {"from": "cron"}), "three\nlines")
    notes = mail.fleet.workspace.notes

    [prompt] = all_prompts(mail)

    assert prompt == (
        f"[mesh {first} from operator] one | note: {notes.path(first)}.md | nothing more in it"
        f" | [and {second} from cron] two"
        f" | [and {third} from operator] three lines | more in {notes.path(third)}.md [end]"
    )
    assert states(mail, sent) == [("delivered", "typed")] * 3


def test_what_does_not_fit_goes_whole_and_in_order_in_the_next(mail):
    texts = [f"notice {number} " + "x" * (150 if number % 3 else 5) for number in range(12)]
    sent = waiting(mail, *texts)

    prompts = all_prompts(mail)

    assert [message for prompt in prompts for message in messages_in(prompt)] == sent
    assert 1 < len(prompts) < 8 and max(map(len, prompts)) <= 700
    assert all(f"] {text} " in " ".join(prompts) for text in texts)


def test_a_notice_passes_the_request_of_another_sender_but_not_of_its_own(mail):
    cron = {"from": "cron"}
    first, request, behind, other = waiting(mail, "a", ("b", cron | {"kind": "request"}), ("c", cron), "d")

    assert list(map(messages_in, all_prompts(mail))) == [[first, other], [request], [behind]]


def test_a_line_that_is_pasted_again_delivers_only_its_own_riders(mail):
    first, withdrawn, long = waiting(mail, "one", "two", "x" * 300)
    a_round(mail)
    assert messages_in(mail.store.get(first).line) == [first, withdrawn, long]
    mail.record(events.cancelled(withdrawn, "it was withdrawn"))

    a_round(mail, team="so-that-less-fits")  # the guard stopped the first paste, so there is no mark

    assert messages_in(submit(mail, first)) == [first]
    assert states(mail, [first, withdrawn, long]) == [("delivered", "typed"), ("cancelled", None), ("pending", None)]
    assert list(map(messages_in, all_prompts(mail))) == [[long]]


@pytest.mark.parametrize("leaving", [events.cancelled, lambda rider, why: events.delivered(rider, why, Via.INBOX)])
def test_a_rider_that_leaves_while_the_line_is_decided_on_is_not_typed(mail, leaving):
    first, gone, last = waiting(mail, "one", "two", "three")
    mail.store.record(leaving(gone, "so"))  # the queues have not seen that

    a_round(mail)
    assert (pastes(mail), gone in mail.store.get(first).line) == (0, True)

    assert list(map(messages_in, all_prompts(mail))) == [[first, last]]


def test_riders_of_a_line_that_nobody_can_account_for_are_unconfirmed(mail):
    sent = waiting(mail, "one", "two")
    a_round(mail)

    for seconds in (0, 40, 0, 0):
        a_round(mail, after=seconds, pasted=f"{sent[0]}.1")

    assert (states(mail, sent), pastes(mail)) == ([("unconfirmed", "typed")] * 2, 1)


def test_a_carrier_that_is_read_by_a_command_delivers_no_rider(mail):
    first, rider = waiting(mail, "one", "two")
    a_round(mail)

    mail.record(events.delivered(first, "its receiver read it with a command", Via.INBOX), events.read(first))
    a_round(mail, State.DRAFT, mail.store.get(first).line, pasted=f"{first}.1")

    assert states(mail, [rider]) == [("unconfirmed", "typed")]


def test_riders_whose_carriers_intent_was_torn_off_go_later(mail):
    first, rider = waiting(mail, "one", "two")
    mail.record(events.bundled(rider, first), events.cancelled(first, "it was withdrawn"))

    a_round(mail)

    assert list(map(messages_in, all_prompts(mail))) == [[rider]]


@pytest.mark.parametrize("was_delivered", [False, True])
def test_a_bundle_that_the_release_began_ends_as_one(mail, was_delivered):
    first, rider = sent = waiting(mail, "one", "two")
    line = f"[mesh {first} from operator] 2 messages, all in the note. The first: one | note: /p/{first}-all.md [end]"
    intent = {"event": "typing", "id": first, "line": line, "pane": "server ", "pastes": 1}
    mail.append({"event": "bundled", "id": rider, "rides_with": first}, intent)

    if was_delivered:
        mail.append({"event": "delivered", "id": first})
        a_round(mail, State.BUSY)
    else:
        submit(mail, first)

    assert states(mail, sent) == [("delivered", "typed")] * 2


def test_a_chain_of_notices_goes_on_through_a_rider(mail):
    new, in_a_chain = mail.post("new", to="codex"), mail.post("thanks", to="codex")
    route = {"to_instance": "codex", "from_instance": "operator", "server": "server"}
    mail.record(events.accepted(in_a_chain, **route, woken_by="mbefore", chain="mbefore"))
    a_round(mail, State.BUSY)
    a_round(mail)
    assert messages_in(submit(mail, new)) == [new, in_a_chain]

    onward = Message("monward", kind=Kind.NOTICE, from_instance="codex", to_instance="pi")
    linked = notice_chains.linked(onward, mail.store, mail.snapshot)

    assert (linked.chain, linked.woken_by) == ("mbefore", in_a_chain)
