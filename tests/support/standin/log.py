"""The stand-in's own record of what reached it, by which the tests judge the mesh."""

import fcntl
import json
import os
import time


class Log:
    def __init__(self, stage):
        # In a long run, a pid comes round again.
        earlier = sum(name.startswith(f"{os.getpid()}-") and name.endswith(".jsonl") for name in os.listdir(stage))
        self.name = f"{os.getpid()}-{earlier}"
        self.fd = os.open(f"{stage}/{self.name}.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        fcntl.flock(self.fd, fcntl.LOCK_EX)  # shows that the pid is still ours

    def write(self, event, **fields):
        os.write(self.fd, json.dumps({"event": event, "time": time.time(), **fields}).encode() + b"\n")
