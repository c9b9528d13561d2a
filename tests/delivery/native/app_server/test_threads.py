"""Which thread is on show, and its state."""

import pytest

from mesh_core.delivery.native.app_server.threads import Threads
from tests.delivery.native.app_server.messages import asks, begins, ends, leaves, opens, play, status, takes, tells

REFUSED = asks("thread/resume", threadId="B")
SHOWN = {
    "a new one, once the old is left": ([opens("start", "B"), leaves("A")], "B"),
    "none, while a new one may be for the background": ([opens("start", "B")], None),
    "none, though the background one is replaced": ([opens("start", "B"), opens("start", "C"), leaves("B")], None),
    "a resumed one, after such doubt": ([opens("start", "B"), opens("resume", "A")], "A"),
    "a fork, though its parent is not left": ([opens("fork", "B")], "B"),
    "a new one after a fork": ([opens("fork", "B"), opens("start", "C"), leaves("B")], "C"),
    "a resumed one, while the old works on": ([begins(), opens("resume", "B")], "B"),
    "none, while one is being opened": ([REFUSED], None),
    "the old, if the other cannot be opened": ([REFUSED, {"id": REFUSED["id"], "error": {}}], "A"),
    "not one that makes a title": ([opens("start", "B", ephemeral=True)], "A"),
    "not a subagent": ([opens("resume", "B", parentThreadId="A")], "A"),
    "none, once it is left": ([leaves("A")], None),
    "none, once it is archived": ([tells("thread/archived")], None),
}


@pytest.mark.parametrize(("messages", "expected"), SHOWN.values(), ids=SHOWN)
def test_the_thread_on_show_is(messages, expected):
    threads = Threads()

    play(threads, opens("start", "A"), messages)

    assert (threads.visible and threads.visible.id) == expected


def mcp(how_far):
    return tells("mcpServer/startupStatus/updated", name="tools", status=how_far)


LIMIT = ends("failed", message="Spent.", codexErrorInfo="usageLimitExceeded")
STATES = {
    "asked for a turn": ([asks("turn/start", threadId="A")], ("busy", "", True)),
    "not yet completed": ([begins(), status("idle")], ("busy", "", True)),
    "completed": ([begins(), ends()], ("idle", "", False)),
    "an approval": ([begins(), status("active", "waitingOnApproval")], ("blocked", "it asks for approval", True)),
    "a subagent's": ([status("active", "waitingOnApproval", thread="B")], ("blocked", "it asks for approval", False)),
    "a background thread's": ([status("active", "waitingOnApproval"), opens("resume", "B")], ("idle", "", False)),
    "a title's turn": ([opens("start", "B", ephemeral=True), begins("B")], ("idle", "", False)),
    "an MCP server's start": ([mcp("starting")], ("busy", "its MCP servers are starting", False)),
    "its failure": ([mcp("starting"), mcp("failed")], ("idle", "", False)),
    "a limit": ([begins(), LIMIT], ("limited", "Spent.", False)),
    "an error": ([begins(), ends("failed", message="No\nway.")], ("idle", "its last turn failed: No way.", False)),
}


@pytest.mark.parametrize(("messages", "expected"), STATES.values(), ids=STATES)
def test_its_state_after(messages, expected):
    threads = Threads()

    play(threads, opens("start", "A"), messages)

    report = threads.report(threads.visible)
    assert (report["state"], report["reason"], report["in_turn"]) == expected


def test_a_turn_is_named_by_its_first_prompt_and_each_request_is_counted_once():
    def spends(total, turn="T"):
        last = {"inputTokens": 100, "cachedInputTokens": 70, "outputTokens": 5}
        return tells("thread/tokenUsage/updated", turnId=turn, tokenUsage={"total": total, "last": last})

    before = [opens("resume", "A"), spends(1, "earlier")]
    turn = [begins(), takes("First"), spends(1), spends(2), spends(2), takes("A steer"), spends(3), ends()]

    assert play(Threads(), before, turn) == [
        {"event": "turn", "prompt": "First"},
        {
            "event": "signal",
            "spent_on": "First",
            "usage": {"input_tokens": 60, "cached_tokens": 140, "output_tokens": 10},
        },
    ]
