"""The process between a TUI and its app server. Each connection gets a server, which ends with it.

The socket carries the whole protocol, approvals included, and a sandbox that may use the network can connect to it.
So only the pane's own process group is let in.
"""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Sequence
from http import HTTPStatus

from websockets.asyncio.server import ServerConnection, unix_serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from mesh_core.base.files import Folder
from mesh_core.delivery.native.app_server import added_folders, peers, wrapper
from mesh_core.delivery.native.app_server.plugin import Plugin
from mesh_core.delivery.native.app_server.server import Server
from mesh_core.fleet.channel_files import BRIDGE

_LOOK_SECONDS = 0.2  # for the TUI's end, while it has no connection


class Relay:
    def __init__(self, channel: Folder, tui: int, added: Sequence[str], command: Sequence[str]) -> None:
        self._channel, self._tui, self._added, self._command = channel, tui, added, command
        self._tui_group, self._folder = os.getpgid(tui), os.getcwd()
        self._unused: list[Server] = []
        self._connections: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        self._unused.append(await Server.start(self._command))
        socket = self._channel.path(wrapper.SOCKET)
        # No pings: a TUI that is suspended, or is waiting for an editor, must keep its server.
        async with unix_serve(
            self._serve, socket, process_request=self._admit, compression=None, max_size=None, ping_interval=None
        ):
            os.chmod(socket, 0o600)
            print(wrapper.READY, flush=True)
            while self._connections or os.getppid() == self._tui:
                await (asyncio.wait(self._connections) if self._connections else asyncio.sleep(_LOOK_SECONDS))
        for server in self._unused:
            await server.end()

    def _admit(self, connection: ServerConnection, _: Request) -> Response | None:
        if peers.is_in_group(connection.transport.get_extra_info("socket"), self._tui_group):
            return None
        return connection.respond(HTTPStatus.FORBIDDEN, "Only the agent's own TUI may connect.\n")

    async def _serve(self, tui: ServerConnection) -> None:
        connection = asyncio.create_task(self._relay(tui))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        await connection

    async def _relay(self, tui: ServerConnection) -> None:
        server = self._unused.pop() if self._unused else await Server.start(self._command)
        plugin = Plugin(self._channel.path(BRIDGE), server.send)
        both_ways = [
            asyncio.create_task(self._to_server(tui, server, plugin)),
            asyncio.create_task(self._to_tui(tui, server, plugin)),
        ]
        await asyncio.wait(both_ways, return_when=asyncio.FIRST_COMPLETED)
        for way in both_ways:
            way.cancel()
        await asyncio.wait(both_ways)
        plugin.close()
        await server.end()

    async def _to_server(self, tui: ServerConnection, server: Server, plugin: Plugin) -> None:
        with contextlib.suppress(ConnectionClosed):
            while True:
                message = await tui.recv(decode=False)
                plugin.hear_tui(message)
                server.send(added_folders.put_into(message, self._added, self._folder))

    async def _to_tui(self, tui: ServerConnection, server: Server, plugin: Plugin) -> None:
        with contextlib.suppress(ConnectionClosed):
            async for line in server.lines:
                if not plugin.takes(line):
                    await tui.send(line.rstrip(b"\n"), text=True)


def main() -> None:
    channel, tui, added, *command = sys.argv[1:]
    asyncio.run(Relay(Folder(channel), int(tui), json.loads(added), command).run())
