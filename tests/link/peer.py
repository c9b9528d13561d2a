"""The dialling end of a link, played by a test, against a real `agent-mesh link`."""

import base64
import json
import queue
import subprocess
import threading

from tests.support.waiting import PATIENCE


class Peer:
    def __init__(self, mesh, *flags, **hello):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = ["agent-mesh", "link", *(flags or ("--remote", "laptop", "--accept", "codex"))]
        self.process = subprocess.Popen(argv, cwd=mesh.workspace, env=mesh.env, bufsize=0, **pipes)
        mesh.machine.cleanups.enter_context(self.process)
        self._frames, reader = queue.Queue(), threading.Thread(target=self._read, daemon=True)
        mesh.machine.cleanups.callback(reader.join)
        mesh.machine.cleanups.callback(self.process.kill)
        reader.start()
        usual = {"version": "9.9", "oldest_protocol": 1, "newest_protocol": 7, "workspace": "w1", "bus": "b1"}
        self.send("hello", **usual | {"timeout_seconds": 600} | hello)

    def _read(self):
        for line in self.process.stdout:
            if line.strip():
                self._frames.put(json.loads(line))

    def send(self, frame, **fields):
        self.process.stdin.write(json.dumps({"frame": frame, **fields}).encode() + b"\n")

    def next(self, frame, **fields):
        """The next frame that has these fields; any before it are dropped."""
        while not (found := self._frames.get(timeout=PATIENCE)).items() >= {"frame": frame, **fields}.items():
            pass
        return found

    def mail(self, number, summary="Look", **fields):
        """Returns its ref."""
        ref, text = f"mtest{number:05}.00000000", base64.b64encode(f"\n{summary}\n".encode()).decode()
        usual = {
            "ref": ref,
            "kind": "request",
            "sender": "claude-main",
            "to": "codex",
            "summary": summary,
            "text": text,
        }
        self.send("mail", **usual | fields)
        return ref

    def refusal(self, ref):
        return self.next("report", ref=ref, status="failed")["reason"]

    def last_words(self):
        self.process.wait(PATIENCE)
        return self.process.stderr.read().decode()
