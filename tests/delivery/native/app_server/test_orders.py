"""Orders, against a server that plays its part from a table."""

import asyncio
import json

import pytest

from mesh_core.delivery.native.app_server import orders
from mesh_core.delivery.native.app_server.client import Client
from tests.delivery.native.app_server.messages import asks, begins, ends, opens, play, prompt_item, takes, tells

TEXT = "[mesh m1 from operator] Hello"
NO_TURN = {"code": -32600, "message": "no active turn to steer"}
BLOCKS = tells(
    "hook/completed", run={"eventName": "userPromptSubmit", "status": "blocked", "entries": [{"text": "No."}]}
)


def carry_out(order, before, server):
    """`server` gives, by method, a function from a request's parameters to its response and the messages after it."""
    called = []

    async def run():
        def send(line):
            request = json.loads(line)
            called.append(request["method"])
            response, *after = server[request["method"]](request["params"])
            asyncio.get_running_loop().call_soon(play, client, {"id": request["id"], **response}, after)

        client = Client(send, lambda lines: None)
        play(client, opens("resume", "A"), before)
        return await asyncio.wait_for(order(client, client.threads.visible, TEXT), 10)

    return asyncio.run(run()), called


def starts(given):
    return [{"result": {"turn": {"id": "T2"}}}, takes(TEXT, given["clientUserMessageId"])]


def pages(*texts):
    """One prompt to a page."""

    def page(given):
        number = int(given["cursor"] or 0)
        following = str(number + 1) if number + 1 < len(texts) else None
        return [{"result": {"data": [{"item": prompt_item(texts[number])}], "nextCursor": following}}]

    return page


def unreadable(given):
    return [{"error": {"code": -32603, "message": "cannot read it"}}]


@pytest.mark.parametrize("before", [begins(), [asks("turn/start", threadId="A")]], ids=["running", "only asked for"])
def test_a_submit_never_joins_a_turn(before):
    answer, called = carry_out(orders.submit, before, {})

    assert (answer.outcome, called) == ("declined", [])


def test_a_submit_gives_way_to_a_turn_that_begins_just_after_the_last():
    async def submit_as_a_queued_prompt_starts(client, thread, text):
        asyncio.get_running_loop().call_soon(play, client, asks("turn/start", threadId="A"))
        return await orders.submit(client, thread, text)

    answer, called = carry_out(submit_as_a_queued_prompt_starts, [begins(), ends()], {})

    assert (answer.outcome, called) == ("declined", [])


@pytest.mark.parametrize(
    ("then", "items", "outcome"),
    [
        ([ends("interrupted")], pages("Other"), "declined"),
        ([takes("Somebody else's", "theirs"), ends("interrupted")], pages("Other"), "declined"),
        ([ends("interrupted")], pages("Other", TEXT), "done"),
        ([ends("interrupted")], unreadable, "unknown"),
        ([ends("failed", message="Down.")], pages("Other"), "declined"),
        ([ends()], pages("Other"), "unknown"),
        ([BLOCKS, ends()], pages("Other"), "refused"),
    ],
)
def test_a_steer_with_no_receipt_is_declined_only_on_proof(then, items, outcome):
    server = {"turn/steer": lambda _: [{"result": {"turnId": "T"}}, then], "thread/items/list": items}

    assert carry_out(orders.steer, begins(), server)[0].outcome == outcome


def test_a_steer_that_finds_the_turn_over_starts_one():
    server = {"turn/steer": lambda _: [{"error": NO_TURN}, ends()], "turn/start": starts}

    answer, called = carry_out(orders.steer, begins(), server)

    assert (answer.outcome, called) == ("done", ["turn/steer", "turn/start"])
