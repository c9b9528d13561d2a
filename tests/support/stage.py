"""The test's end of the stand-in agents: install them, script them, order them about, read their logs."""

import fcntl
import json
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.waiting import PATIENCE, wait_until

LAUNCHER = """#!{python} -IS
import sys
sys.path.append({support!r})
import standin
sys.exit(standin.main({stage!r}))
"""


@dataclass
class Result:
    argv: list
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self
        return json.loads(self.out)


def is_locked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class StandIn:
    """One stand-in process, living or not."""

    id = None  # its address when the harness found it

    def __init__(self, log):
        self.log = log
        self.pid = int(log.stem.partition("-")[0])

    def __repr__(self):
        return f"<stand-in {self.id or self.pid}>"

    def events(self, *kinds):
        """start, ready, paste, key, dialog_key, prompt, ran, hook, turn_end, interrupted, fresh, order, exit.

        Each has `time`.
        """
        events = map(json.loads, self.log.read_bytes().split(b"\n")[:-1])
        return [event for event in events if not kinds or event["event"] in kinds]

    @property
    def start(self):
        """name, argv, cwd, env, headless"""
        with self.log.open("rb") as file:
            return json.loads(file.readline())

    @property
    def pane(self):
        return self.start["env"].get("TMUX_PANE")

    @property
    def alive(self):
        return is_locked(self.log)

    @property
    def prompts(self):
        return [event["text"] for event in self.events("prompt")]

    @property
    def dialog_keys(self):
        return [event["key"] for event in self.events("dialog_key")]

    @property
    def typed(self):
        """Every paste and key that reached it."""
        return [event.get("text", event.get("key")) for event in self.events("paste", "key")]

    @property
    def box(self):
        return self.set()["box"]

    def wait_for_prompt(self, text=""):
        found = wait_until(lambda: [p for p in self.prompts if text in p], f"{self} to be given {text!r}")
        return found[0]

    @property
    def identity(self):
        """The variables with which a command counts as its own, although it is not its child."""
        return {"AGENT_MESH_INSTANCE": self.start["env"]["AGENT_MESH_INSTANCE"]}

    def set(self, **orders):
        """Change it, and return once it has drawn the change.

        busy, limited, unknown, collapse: True or False
        dialog: "approval", "trust", "login", "update" or None
        suggestion, draft, add (to the draft), say: text
        foreground: the words of a command to lend the terminal to
        restores: True to put an interrupted prompt back in the box; knows_commands: False to refuse /clear and /new
        deaf: to that many keys that would stop its turn
        swallow: that many Enters; freeze: that many seconds
        hooks: a shell command for each of Claude Code's events; event: the facts of one that no turn gives
        loads_plugins: True, at its start, to use the hooks and the channel that the mesh launches Claude Code with
        exit: a status; crash: its last words
        upon="paste", "prompt" or "command", after=SECONDS: not now, but then
        then: more orders, which may be put off in their turn
        """
        answer = self._ask(orders)
        if orders.keys() & {"exit", "crash"} and not orders.keys() & {"upon", "after"}:
            wait_until(lambda: not self.alive)
        return answer

    def run(self, *argv):
        """Run a command as its child, as an agent's shell tool does."""
        return Result(**self._ask({"run": [str(word) for word in argv]}, timeout=None))

    def _ask(self, request, timeout=PATIENCE):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect(str(self.log.with_suffix(".sock")))
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as stream:
                return json.loads(stream.readline() or "null")


class Stage:
    """A folder, short enough for a socket's path, that the stand-ins of one test share."""

    def __init__(self, folder):
        self.folder = folder
        self.script = {"prompts": [], "startup": []}
        folder.mkdir()
        self._save()

    def install(self, path):
        """The file's name picks the look: claude, codex, pi, or a plain one for any other name."""
        support = str(Path(__file__).parent)
        path.write_text(LAUNCHER.format(python=sys.executable, support=support, stage=str(self.folder)))
        path.chmod(0o755)
        return path

    def on(self, pattern, *, who=None, nth=None, **actions):
        """Say what to do about prompts that match a regular expression. The first rule that fits wins.

        `who` is a program's name or a StandIn; `nth` is a number or a list, counted from 1 across all
        stand-ins. With no rule, or no actions, a stand-in stays silent. It is busy during these, in order:

        run: a shell command, which sees $PROMPT, $MESSAGE (the id) and $NOTE
        forward: (address, text) for mesh-send
        seconds: how long to go on working
        reply: text for the prompt's own reply command, such as "DONE: ok"; printed if headless
        say: the answer on its screen, or on its output if headless
        then: orders, as for `StandIn.set`
        exit: a status
        """
        self._add("prompts", {"pattern": pattern, **actions}, who, nth)

    def at_startup(self, who=None, *, nth=None, **orders):
        """Orders for stand-ins yet to start, obeyed before the first frame unless `after` is given."""
        self._add("startup", {"orders": orders}, who, nth)

    def _add(self, section, rule, who, nth):
        rule["who"] = who.pane if isinstance(who, StandIn) else who
        if nth is not None:
            rule["nth"] = [nth] if isinstance(nth, int) else list(nth)
        self.script[section].append(rule)
        self._save()

    def _save(self):
        draft = self.folder / "script.new"
        draft.write_text(json.dumps(self.script))
        draft.replace(self.folder / "script.json")

    def all(self, name=None):
        """Every stand-in that has started, oldest first."""
        started = [StandIn(log) for log in self.folder.glob("*.jsonl") if log.stat().st_size]
        return sorted((s for s in started if name in (None, s.start["name"])), key=lambda s: s.start["time"])

    def in_pane(self, socket_path, pane):
        def running():
            for standin in self.all():
                here = standin.pane == pane and standin.start["env"]["TMUX"].startswith(f"{socket_path},")
                if here and standin.alive and standin.events("ready"):
                    return standin
            return None

        return wait_until(running, f"a stand-in to start in pane {pane}")
