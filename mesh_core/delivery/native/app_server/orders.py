"""Carries out the bridge's orders, in the thread that is on show."""

import asyncio
import uuid

from mesh_core.delivery.native.app_server.client import CallFailed, Client
from mesh_core.delivery.native.app_server.threads import Thread
from mesh_core.delivery.native.app_server.turn import Json, Turn, text_of
from mesh_core.fleet.channel import Answer, Outcome

# `turn/start` steers a turn that is running. A person's queued prompt, or a goal, starts one just after another ends.
_REST_SECONDS = 0.25
_ITEMS_A_PAGE = 100


async def submit(client: Client, thread: Thread, text: str) -> Answer:
    threads = client.threads
    while threads.visible is thread and threads.is_at_rest(thread) and client.seconds_at_rest < _REST_SECONDS:
        await asyncio.sleep(_REST_SECONDS - client.seconds_at_rest)
    if threads.visible is not thread or not threads.is_at_rest(thread) or thread.lacks_tools:
        return Answer(Outcome.DECLINED, "it was busy")
    prompt = _prompt(thread, text)
    try:
        started = await client.call("turn/start", **prompt)
    except CallFailed as error:
        return _failure(error)
    if not thread.turn or thread.turn.id != started["turn"]["id"]:
        return Answer(Outcome.UNKNOWN, "another turn began at the same moment")
    return await _receipt(client, thread, thread.turn, prompt, text)


async def steer(client: Client, thread: Thread, text: str) -> Answer:
    if not (turn := await _turn_in_hand(client, thread)):
        return await submit(client, thread, text)
    prompt = _prompt(thread, text)
    try:
        await client.call("turn/steer", expectedTurnId=turn.id, **prompt)
    except CallFailed as error:
        if not error.did_nothing:
            return _failure(error)
        await client.until(lambda: turn.ending or not thread.is_subscribed)  # it is over, or it is only compacting
        return await submit(client, thread, text)
    return await _receipt(client, thread, turn, prompt, text)


async def interrupt(client: Client, thread: Thread) -> Answer:
    if not (turn := await _turn_in_hand(client, thread)):
        is_at_rest = client.threads.is_at_rest(thread)
        return Answer(Outcome.DONE) if is_at_rest else Answer(Outcome.DECLINED, "its turn is not known")
    if client.threads.dialog():
        return Answer(Outcome.DECLINED, "a dialog was open")
    had_a_command = bool(turn.commands)
    try:
        await client.call("turn/interrupt", threadId=thread.id, turnId=turn.id)
    except CallFailed as error:
        if not turn.ending:
            return _failure(error)
    await client.until(lambda: turn.ending or not thread.is_subscribed)
    leaves_work = had_a_command or bool(turn.commands) or client.threads.others_are_active(thread)
    return Answer(Outcome.DONE, may_be_running=leaves_work)


async def find(client: Client, thread: Thread, text: str) -> bool | None:
    """Whether a prompt of the thread holds this text. None if the thread cannot be read."""
    cursor = None
    while not thread.is_empty:
        try:
            page = await client.call(
                "thread/items/list", threadId=thread.id, cursor=cursor, limit=_ITEMS_A_PAGE, sortDirection="desc"
            )
        except CallFailed:
            return None
        items = (entry["item"] for entry in page["data"])
        if any(item["type"] == "userMessage" and text in text_of(item) for item in items):
            return True
        if not (cursor := page.get("nextCursor")):
            break
    return False


async def _turn_in_hand(client: Client, thread: Thread) -> Turn | None:
    """A turn that has been asked for is waited for."""
    threads = client.threads
    await client.until(lambda: thread.running or threads.is_at_rest(thread) or threads.visible is not thread)
    return thread.running if threads.visible is thread else None


def _prompt(thread: Thread, text: str) -> Json:
    return {"threadId": thread.id, "input": [{"type": "text", "text": text}], "clientUserMessageId": str(uuid.uuid4())}


async def _receipt(client: Client, thread: Thread, turn: Turn, prompt: Json, text: str) -> Answer:
    """A call's result says only that the prompt is waiting. An interrupt drops it from there, and says nothing."""
    name = prompt["clientUserMessageId"]
    await client.until(lambda: name in turn.receipts or turn.ending or not thread.is_subscribed)
    if name in turn.receipts:
        return Answer(Outcome.DONE)
    if not turn.ending:
        return Answer(Outcome.UNKNOWN, "its conversation changed")
    found = await find(client, thread, text)
    if found:
        return Answer(Outcome.DONE)
    if found is False and turn.ending == "interrupted":
        return Answer(Outcome.DECLINED, "its turn was stopped")
    if turn.refusal:
        return Answer(Outcome.REFUSED, turn.refusal)
    if found is False and turn.ending == "failed":
        return Answer(Outcome.DECLINED, "its turn failed")
    return Answer(Outcome.UNKNOWN, "its turn ended with no receipt for it")


def _failure(error: CallFailed) -> Answer:
    return Answer(Outcome.DECLINED if error.did_nothing else Outcome.UNKNOWN, str(error))
