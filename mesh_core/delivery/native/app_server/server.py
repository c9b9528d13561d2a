"""An app server's process. It takes and gives one JSON-RPC message a line."""

import asyncio
import contextlib
import json
import os
import signal
from collections.abc import Sequence

_LONGEST_LINE = 1 << 30  # a message may hold images, or a whole conversation
_START_SECONDS = 30
_END_SECONDS = 3


class Server:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._stdin, self.lines = process, process.stdin, process.stdout

    @classmethod
    async def start(cls, command: Sequence[str]) -> "Server":
        """Raises OSError unless it answers."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, limit=_LONGEST_LINE, process_group=0
        )
        server = cls(process)
        # It refuses this, as it does all before `initialize`, which is the TUI's to send.
        server.send(json.dumps({"id": "started", "method": "thread/loaded/list", "params": {}}).encode())
        with contextlib.suppress(TimeoutError, ValueError):
            answer = json.loads(await asyncio.wait_for(server.lines.readline(), _START_SECONDS))
            if isinstance(answer, dict) and answer.get("id") == "started":
                return server
        await server.end()
        raise OSError("the app server did not answer")

    def send(self, message: bytes) -> None:
        self._stdin.write(message + b"\n")

    async def end(self) -> None:
        self._stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._read_to_the_end(), _END_SECONDS)
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def _read_to_the_end(self) -> None:
        """It cannot end in order while its last messages have nowhere to go."""
        await self.lines.read()
        await self._process.wait()
