"""From the messages between a TUI and its app server to the thread that is on show, and its state. Pure.

The TUI resumes a thread each time that it turns to it, and shows a fork at once. A thread that it starts could be
meant for the background, so that one is known to be on show only once the TUI has unsubscribed from the one before.
Ephemeral threads and subagents never count.
"""

from dataclasses import dataclass, field

from mesh_core.delivery.native.app_server.turn import Json, Turn
from mesh_core.fleet.channel import Op
from mesh_core.fleet.states import State

_OPENING = ("thread/start", "thread/resume", "thread/fork")
_STARTING_A_TURN = ("turn/start", "review/start", "thread/compact/start", "thread/queue/start", "thread/shellCommand")
_WAITS = {"waitingOnApproval": "it asks for approval", "waitingOnUserInput": "it asks a question"}
_SPENT_ON_CHARACTERS = 64


@dataclass
class Thread:
    id: str
    is_ephemeral: bool = False
    is_subscribed: bool = False  # never so for an ephemeral thread or a subagent
    is_empty: bool = False  # begun here and never prompted, so that the server has nothing of it to read
    status: Json = field(default_factory=dict)
    turn: Turn | None = None  # its latest
    total_tokens: object = None
    mcp_servers: dict[str, str] = field(default_factory=dict)  # by name: how far each has started

    @property
    def running(self) -> Turn | None:
        return self.turn if self.turn and not self.turn.ending else None

    @property
    def is_active(self) -> bool:
        return self.status.get("type") == "active"

    @property
    def lacks_tools(self) -> bool:
        """A turn does not wait for an MCP server that is slow to start."""
        return "starting" in self.mcp_servers.values()

    def begin(self, turn: str) -> None:
        if not self.turn or self.turn.id != turn:
            self.turn, self.is_empty = Turn(turn), False


class Threads:
    def __init__(self) -> None:
        self._threads: dict[str, Thread] = {}
        self._opened: Thread | None = None  # the last that the TUI started, resumed or forked
        self._to_leave: list[Thread] = []  # those that may be on show in its place
        self._unanswered: dict[object, tuple[str, Json]] = {}  # by request id: its method and parameters

    @property
    def visible(self) -> Thread | None:
        is_opening = any(
            method in _OPENING and not given.get("ephemeral") for method, given in self._unanswered.values()
        )
        is_in_doubt = is_opening or any(thread.is_subscribed for thread in self._to_leave)
        return self._opened if self._opened and self._opened.is_subscribed and not is_in_doubt else None

    def is_at_rest(self, thread: Thread) -> bool:
        """Not so from the moment that anybody asks for a turn."""
        is_starting = any(
            method in _STARTING_A_TURN and given.get("threadId") == thread.id
            for method, given in self._unanswered.values()
        )
        return not (is_starting or thread.is_active or thread.running)

    def others_are_active(self, thread: Thread) -> bool:
        return any(one.is_active and not one.is_ephemeral for one in self._threads.values() if one is not thread)

    def dialog(self) -> str:
        """What a person is being asked. The TUI shows a subagent's questions too, but not a background thread's."""
        asking = (thread for thread in self._threads.values() if thread is self._opened or not thread.is_subscribed)
        flags = (flag for thread in asking for flag in thread.status.get("activeFlags", ()))
        return next((_WAITS.get(flag, "it waits for a person") for flag in flags), "")

    def report(self, thread: Thread) -> Json:
        """As a line for the bridge."""
        turn, is_at_rest = thread.turn, self.is_at_rest(thread)
        if dialog := self.dialog():
            state, reason = State.BLOCKED, dialog
        elif not is_at_rest:
            state, reason = State.BUSY, ""
        elif thread.lacks_tools:
            state, reason = State.BUSY, "its MCP servers are starting"
        elif turn and turn.is_limited:
            state, reason = State.LIMITED, turn.error
        else:
            state, reason = State.IDLE, f"its last turn failed: {turn.error}" if turn and turn.error else ""
        facts = {"state": state, "reason": reason, "conversation": thread.id, "in_turn": not is_at_rest}
        return {"event": "state", **facts, "can": [Op.STEER, Op.INTERRUPT]}

    def hear_client(self, message: Json) -> None:
        method, given = message.get("method"), message.get("params") or {}
        if method == "thread/unsubscribe":
            self._thread(given["threadId"]).is_subscribed = False
        elif method in (*_OPENING, *_STARTING_A_TURN):
            self._unanswered[message["id"]] = method, given

    def hear_server(self, message: Json) -> list[Json]:
        """Returns the lines that the bridge is to be told, beside the state."""
        if "method" not in message:
            if (request := self._unanswered.pop(message.get("id"), None)) and "result" in message:
                self._hear_result(*request, message["result"])
            return []
        method, facts = message["method"], message.get("params") or {}
        if method == "thread/started":
            self._thread(facts["thread"]["id"]).is_ephemeral = facts["thread"]["ephemeral"]
        elif method in ("thread/closed", "thread/archived", "thread/deleted"):
            self._thread(facts["threadId"]).is_subscribed = False
            del self._threads[facts["threadId"]]
        elif method == "thread/status/changed":
            self._thread(facts["threadId"]).status = facts["status"]
        elif method == "mcpServer/startupStatus/updated" and facts.get("threadId"):
            self._thread(facts["threadId"]).mcp_servers[facts["name"]] = facts["status"]
        elif method == "turn/started":
            self._thread(facts["threadId"]).begin(facts["turn"]["id"])
        elif thread := self._threads.get(facts.get("threadId", "")):
            lines = _hear_of_turn(thread, method, facts)
            return [line for line in lines if thread is self._opened or (thread.is_subscribed and "usage" in line)]
        return []

    def _hear_result(self, method: str, given: Json, result: Json) -> None:
        if method in _OPENING:
            self._open(result["thread"], is_new=method == "thread/start")
        elif method == "turn/start" and not (thread := self._thread(given["threadId"])).running:
            thread.begin(result["turn"]["id"])  # this may come before `turn/started`

    def _open(self, opened: Json, is_new: bool) -> None:
        thread = self._thread(opened["id"])
        thread.status, thread.is_ephemeral = opened["status"], opened["ephemeral"]
        is_subagent = opened.get("parentThreadId") or isinstance(opened.get("source"), dict)
        if thread.is_ephemeral or is_subagent:
            return
        if not thread.is_subscribed:
            thread.turn = None  # its end may have been missed
        thread.is_subscribed, thread.is_empty = True, is_new or thread.is_empty
        self._to_leave = [*self._to_leave, self._opened] if is_new and self._opened else []
        self._opened = thread

    def _thread(self, name: str) -> Thread:
        return self._threads.setdefault(name, Thread(name))


def _hear_of_turn(thread: Thread, method: str, facts: Json) -> list[Json]:
    turn = thread.running
    if method == "thread/tokenUsage/updated":
        tokens = facts["tokenUsage"]
        is_a_repeat, thread.total_tokens = tokens["total"] == thread.total_tokens, tokens["total"]
        if turn and turn.id == facts["turnId"] and not is_a_repeat:
            turn.spend(tokens["last"])
    elif turn and method == "turn/completed" and turn.id == facts["turn"]["id"]:
        turn.end(facts["turn"])
        if turn.prompt and turn.usage:
            return [{"event": "signal", "spent_on": turn.prompt[:_SPENT_ON_CHARACTERS], "usage": dict(turn.usage)}]
    elif turn and method == "hook/completed":
        turn.hear_hook(facts["run"])
    elif turn and method in ("item/started", "item/completed"):
        had_a_prompt = turn.prompt is not None
        turn.hear_item(facts["item"], has_ended=method == "item/completed")
        if turn.prompt is not None and not had_a_prompt:
            return [{"event": "turn", "prompt": turn.prompt}]
    return []
