"""The relay's end of the bridge. While it is not known which thread is on show, there is no bridge, so mail is typed.

A fault here must not cost the person their agent. It ends the channel, and the relay goes on.
"""

import asyncio
import contextlib
import json
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict

from mesh_core.delivery.native.app_server import orders
from mesh_core.delivery.native.app_server.client import Client
from mesh_core.delivery.native.app_server.turn import Json
from mesh_core.fleet.channel import Answer, Op, Outcome
from mesh_core.fleet.states import State

_CHANGE_SECONDS = 5  # for the TUI to get from one thread to the next
_CHANGING = {"state": State.BUSY, "reason": "it is changing its conversation", "in_turn": False}
_LONGEST_ORDER = 1 << 26


class Plugin:
    def __init__(self, bridge_program: str, send: Callable[[bytes], None]) -> None:
        self._program, self._client = bridge_program, Client(send, self._report)
        self._bridge: asyncio.Task[None] | None = None
        self._to_bridge = asyncio.Queue[Json]()
        self._reported: Json = {}
        self._giving_up: asyncio.TimerHandle | None = None
        self._is_closed = False

    def hear_tui(self, message: bytes) -> None:
        with self._closing_on_a_fault():
            self._client.hear_client(json.loads(message))

    def takes(self, line: bytes) -> bool:
        """Hear the server. True if the line is a response to the mesh, which the TUI is not to see."""
        is_ours = False
        with self._closing_on_a_fault():
            message = json.loads(line)
            is_ours = self._client.is_ours(message)
            self._client.hear_server(message)
        return is_ours

    def close(self) -> None:
        self._is_closed = True
        self._end_bridge()

    @contextlib.contextmanager
    def _closing_on_a_fault(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # as when a later release of the server says things another way
            if not self._is_closed:
                traceback.print_exc()
            self.close()

    def _report(self, lines: list[Json]) -> None:
        threads = self._client.threads
        visible = threads.visible
        if self._is_closed or not (visible or self._bridge):
            return
        if visible and self._giving_up:
            self._giving_up.cancel()
            self._giving_up = None
        elif not visible and not self._giving_up:
            self._giving_up = asyncio.get_running_loop().call_later(_CHANGE_SECONDS, self._end_bridge)
        self._bridge = self._bridge or asyncio.create_task(self._run_bridge(self._to_bridge))
        report = threads.report(visible) if visible else self._reported | _CHANGING
        for line in lines if report == self._reported else [report, *lines]:
            self._to_bridge.put_nowait(line)
        self._reported = report

    def _end_bridge(self) -> None:
        if self._bridge:
            self._bridge.cancel()
        self._bridge, self._to_bridge, self._reported = None, asyncio.Queue(), {}

    async def _run_bridge(self, to_bridge: asyncio.Queue[Json]) -> None:
        pipe = asyncio.subprocess.PIPE
        with self._closing_on_a_fault():
            bridge = await asyncio.create_subprocess_exec(self._program, stdin=pipe, stdout=pipe, limit=_LONGEST_ORDER)
            assert bridge.stdin and bridge.stdout
            with contextlib.closing(bridge.stdin):
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(_pass_on(to_bridge, bridge.stdin))
                    async for line in bridge.stdout:
                        tasks.create_task(self._carry_out(json.loads(line), to_bridge))
                    raise OSError("the bridge has ended")

    async def _carry_out(self, order: Json, to_bridge: asyncio.Queue[Json]) -> None:
        client, thread = self._client, self._client.threads.visible
        if order["op"] == "find":
            found = await orders.find(client, thread, order["text"]) if thread else None
            to_bridge.put_nowait({"event": "found", "order": order["order"], "found": found})
            return
        if thread and order["op"] == Op.SUBMIT:
            answer = await orders.submit(client, thread, order["text"])
        elif thread and order["op"] == Op.STEER:
            answer = await orders.steer(client, thread, order["text"])
        elif thread and order["op"] == Op.INTERRUPT:
            answer = await orders.interrupt(client, thread)
        else:
            answer = Answer(Outcome.DECLINED, "it cannot do that now")
        to_bridge.put_nowait({"event": "answer", "order": order["order"], **asdict(answer)})


async def _pass_on(lines: asyncio.Queue[Json], stdin: asyncio.StreamWriter) -> None:
    while True:
        stdin.write(json.dumps(await lines.get()).encode() + b"\n")
