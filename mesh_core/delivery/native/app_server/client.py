"""The mesh's own requests to an app server, over the connection that it shares with the TUI."""

import asyncio
import json
import time
import uuid
from collections.abc import Callable

from mesh_core.delivery.native.app_server.threads import Threads
from mesh_core.delivery.native.app_server.turn import Json

_NOT_CARRIED_OUT = (-32600, -32601, -32602, -32001)  # a bad request, method or parameter; or it is overloaded


class CallFailed(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(error.get("message"))
        self.did_nothing = error.get("code") in _NOT_CARRIED_OUT


class Client:
    def __init__(self, send: Callable[[bytes], None], on_change: Callable[[list[Json]], None]) -> None:
        """`on_change` gets the lines for the bridge after each message, before anything that waits goes on."""
        self.threads = Threads()
        self._send, self._on_change = send, on_change
        self._calls: dict[object, asyncio.Future[Json]] = {}  # by request id
        self._waits: dict[asyncio.Event, Callable[[], object]] = {}
        self._at_rest_since: float | None = None

    @property
    def seconds_at_rest(self) -> float:
        return 0.0 if self._at_rest_since is None else time.monotonic() - self._at_rest_since

    async def call(self, method: str, **parameters: object) -> Json:
        request: Json = {"id": f"agent-mesh-{uuid.uuid4()}", "method": method, "params": parameters}
        response = self._calls[request["id"]] = asyncio.get_running_loop().create_future()
        self.hear_client(request)
        self._send(json.dumps(request).encode())
        if "error" in await response:
            raise CallFailed(response.result()["error"])
        return dict(response.result()["result"])

    async def until(self, condition: Callable[[], object]) -> None:
        """The condition is tried after each message."""
        if not condition():
            event = asyncio.Event()
            self._waits[event] = condition
            await event.wait()

    def is_ours(self, message: Json) -> bool:
        return "method" not in message and message.get("id") in self._calls

    def hear_client(self, message: Json) -> None:
        self.threads.hear_client(message)
        self._changed([])

    def hear_server(self, message: Json) -> None:
        if self.is_ours(message) and not (response := self._calls.pop(message["id"])).cancelled():
            response.set_result(message)
        self._changed(self.threads.hear_server(message))

    def _changed(self, lines: list[Json]) -> None:
        visible = self.threads.visible
        is_at_rest = visible and self.threads.is_at_rest(visible)
        self._at_rest_since = (self._at_rest_since or time.monotonic()) if is_at_rest else None
        self._on_change(lines)
        for event in [event for event, condition in self._waits.items() if condition()]:
            del self._waits[event]
            event.set()
