"""What the mesh's mod does inside Claude Code: it starts the real bridge, reports each state, and submits prompts."""

import json
import subprocess


class Mod:
    def __init__(self, folder, conversation):
        self.conversation, self.reported = conversation, None
        self.bridge = subprocess.Popen(
            [f"{folder}/../bridge"], cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def orders(self):
        return map(json.loads, self.bridge.stdout)

    def tell(self, event, **facts):
        print(json.dumps({"event": event, **facts}), file=self.bridge.stdin, flush=True)

    def report(self, view):
        state = "blocked" if view.dialog else "busy" if view.busy else "limited" if view.limited else "idle"
        facts = {"state": state, "reason": view.dialog or "", "in_turn": view.busy}
        if facts != self.reported:
            self.reported = facts
            self.tell("state", conversation=self.conversation, **facts)
