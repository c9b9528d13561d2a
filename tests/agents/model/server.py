"""Serve a `Model` on loopback. The first part of a request's path names the runtime that made it."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.agents.model import anthropic, gemini, openai_chat, openai_responses
from tests.agents.model.model import Model
from tests.agents.model.script import Fail
from tests.agents.model.wire import Format, Json

FORMATS: dict[str, Format] = {
    "/messages": anthropic,
    "/responses": openai_responses,
    "/chat/completions": openai_chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


class Server(ThreadingHTTPServer):
    request_queue_size = 64
    model: Model


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, format: str, *args: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # an agent was interrupted, or its test is over
            super().handle()

    def do_GET(self) -> None:
        self._send(404, {"error": {"message": "The scripted model has no such address."}})

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        wire = next((wire for ending, wire in FORMATS.items() if path.endswith(ending)), None)
        if wire is None:
            self.do_GET()
            return
        body = json.loads(sent)
        answer = self.server.model.answer(path.split("/")[1], wire.read(body))
        if isinstance(answer, Fail):
            self._send(answer.status, wire.error(answer), retry=not answer.usage_limit)
        elif body.get("stream") or path.endswith(":streamGenerateContent"):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in wire.stream(answer, self.server.model.tokens):
                self.wfile.write(event.encode())
        else:
            self._send(200, wire.whole(answer, self.server.model.tokens))

    def _send(self, status: int, document: Json, retry: bool = True) -> None:
        content = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        if not retry:
            self.send_header("X-Should-Retry", "false")
        self.end_headers()
        self.wfile.write(content)


@contextmanager
def serve(model: Model) -> Iterator[str]:
    """Yield the server's URL."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.model = model
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
