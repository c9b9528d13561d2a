"""What a notification reaches in tests: a command that logs its stdin, and a server on the loopback address."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Command:
    def __init__(self, folder):
        self.log = folder / "notified.jsonl"
        self.log.touch()
        self.argv = ["sh", "-c", 'cat >>"$0"', str(self.log)]

    @property
    def got(self):
        return [json.loads(line) for line in self.log.read_bytes().split(b"\n")[:-1]]


@contextlib.contextmanager
def server(status=200):
    """Its `url` is for Apprise, and `got` has the JSON of each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            listening.got.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.got, listening.url = [], f"json://127.0.0.1:{listening.server_port}/secret-topic"
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        try:
            yield listening
        finally:
            listening.shutdown()
