"""Claude Code's hooks: shell commands that it runs at an event, and waits for, with the facts as JSON on stdin."""

import json
import subprocess


class Hooks:
    def __init__(self, log, conversation):
        self.log, self.conversation = log, conversation
        self.commands = {}  # by event

    def add(self, event, command):
        self.commands.setdefault(event, []).append(command)

    def run(self, event, **facts):
        """Returns what they printed."""
        payload = json.dumps({"hook_event_name": event, "session_id": self.conversation, **facts})
        printed = ""
        for command in self.commands.get(event, ()):
            done = subprocess.run(["sh", "-c", command], input=payload, capture_output=True, encoding="utf-8")
            self.log.write("hook", name=event, code=done.returncode, out=done.stdout, err=done.stderr)
            printed += done.stdout
        return printed

    def before_a_turn(self, prompt):
        self.run("UserPromptSubmit", prompt=prompt)

    def after_a_turn(self, answer):
        """A hook that blocks the end gives the turn more to do, and is asked again after that."""
        while '"block"' in self.run("Stop", last_assistant_message=answer, background_tasks=[]):
            pass
