"""What a stand-in does about a prompt. `Stage.on` documents the rules."""

import json
import os
import re
import time

MESSAGE_ID = re.compile(r"\[mesh (\S+) from ")
REPLY_COMMAND = re.compile(r".*run: (.+?) 'DONE: \.\.\.'", re.DOTALL)
NOTE_PATH = re.compile(r".*\| note: (.+?)(?: \| | \[end\])", re.DOTALL)


class Script:
    def __init__(self, stage, name, log):
        self.stage, self.name, self.log = stage, name, log

    def _mine(self, section):
        """Read afresh each time, since a test may add rules while the stand-in runs."""
        with open(f"{self.stage}/script.json", encoding="utf-8") as file:
            rules = json.load(file)[section]
        names = (None, self.name, os.environ.get("TMUX_PANE"))
        return [(f"{section}-{n}", rule) for n, rule in enumerate(rules) if rule.get("who") in names]

    def _is_its_turn(self, key, rule):
        """Matches are counted across all stand-ins, as a retry may go to another one."""
        if "nth" not in rule:
            return True
        with open(f"{self.stage}/{key}.count", "ab", buffering=0) as tally:
            tally.write(b".")
            return tally.tell() in rule["nth"]

    def startup_orders(self):
        return [rule["orders"] for key, rule in self._mine("startup") if self._is_its_turn(key, rule)]

    def rule_for(self, prompt):
        matching = [(key, rule) for key, rule in self._mine("prompts") if re.search(rule["pattern"], prompt)]
        due = [rule for key, rule in matching if self._is_its_turn(key, rule)]
        return due[0] if due else {}

    def work(self, rule, prompt):
        if "run" in rule:
            self.shell(rule["run"], prompt)
        if "forward" in rule:
            self.shell('mesh-send "$1" "$2"', prompt, *rule["forward"])
        if "seconds" in rule:
            time.sleep(rule["seconds"])

    def reply(self, rule, prompt):
        if "reply" in rule and (command := REPLY_COMMAND.match(prompt)):
            self.shell(f'{command[1]} "$1"', prompt, rule["reply"])

    def shell(self, command, prompt, *arguments):
        message, note = MESSAGE_ID.search(prompt), NOTE_PATH.match(prompt)
        known = {"PROMPT": prompt, "MESSAGE": message[1] if message else "", "NOTE": note[1] if note else ""}
        return self.run(["sh", "-c", command, "sh", *arguments], known)

    def run(self, argv, variables):
        import subprocess

        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **variables},
        )
        outcome = {"argv": argv, "code": done.returncode, "out": done.stdout, "err": done.stderr}
        self.log.write("ran", **outcome)
        return outcome
