"""One project on a scratch machine, driven as a user drives it: through the CLI and tmux."""

import json
import shlex
import subprocess
import tempfile
from pathlib import Path

from tests.support.machine import kill
from tests.support.stage import Result
from tests.support.terminal import Terminal
from tests.support.waiting import LONG_PATIENCE, after_each_change, wait_until

COMMAND_TIMEOUT = LONG_PATIENCE + 10


class Mesh:
    def __init__(self, machine, name="project", git=True):
        self.machine, self.stage, self.configure = machine, machine.stage, machine.configure
        self.home, self.bin, self.env = machine.home, machine.bin, dict(machine.env)
        self.workspace = machine.root / name
        self.state = self.workspace / "memory/mesh"
        self.bus = self.state / "bus_queue.jsonl"
        self._socket = None
        self.workspace.mkdir(parents=True, exist_ok=True)
        machine.cleanups.callback(self.kill_dispatcher)
        if git:
            self.git("init", "-q")
            self.git("commit", "-q", "--allow-empty", "-m", "Start")

    def another_project(self, name, git=True):
        return Mesh(self.machine, name, git)

    # Commands

    def _options(self, cwd, env):
        """A variable set to None is left out."""
        variables = {key: value for key, value in (self.env | (env or {})).items() if value is not None}
        return {"cwd": cwd or self.workspace, "env": variables}

    def execute(self, *argv, stdin="", cwd=None, env=None):
        """Run any program in the workspace, with no terminal."""
        argv = [str(word) for word in argv]
        done = subprocess.run(
            argv,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            start_new_session=True,
            timeout=COMMAND_TIMEOUT,
            **self._options(cwd, env),
        )
        out, err = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
        return Result(argv, done.returncode, out, err)

    def spawn(self, *argv, cwd=None, env=None):
        """The same, in the background: a Popen with text pipes."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = self._options(cwd, env)
        process = subprocess.Popen(argv, encoding="utf-8", start_new_session=True, **pipes, **options)
        self.machine.cleanups.enter_context(process)
        self.machine.cleanups.callback(process.kill)
        return process

    def race(self, commands):
        """Run many commands at once, and return their results in order.

        Linux shares the CPU out by session, or else by priority. So they get one session and a low priority, or they
        would starve the tests that run beside this one.
        """
        folder = Path(tempfile.mkdtemp(dir=self.machine.root))
        stems = [folder / str(number) for number in range(len(commands))]
        script = "".join(
            f"{{ nice {shlex.join(argv)} >{stem}.out 2>{stem}.err; echo $? >{stem}.code; }} &\n"
            for argv, stem in zip(commands, stems, strict=True)
        )
        self.execute("sh", "-c", f"{script}wait")
        printed = ([stem.with_suffix(end).read_text() for end in (".code", ".out", ".err")] for stem in stems)
        return [Result(argv, int(code), out, err) for argv, (code, out, err) in zip(commands, printed, strict=True)]

    def run(self, *words, **options):
        result = self.execute("agent-mesh", *words, **options)
        assert "Traceback (most recent call last)" not in result.err, result.err
        return result

    def json(self, *words, code=0, **options):
        """Run a command with --json, and check its exit status unless `code` is None."""
        at = words.index("--") if "--" in words else len(words)
        result = self.run(*words[:at], "--json", *words[at:], **options)
        assert code in (None, result.code), result
        return result.json

    def git(self, *words, cwd=None):
        result = self.execute("git", *words, cwd=cwd)
        assert result.code == 0, result
        return result.out.strip()

    # Messages

    def send(self, to, summary, *flags, sender="operator", **options):
        address = getattr(to, "id", to)
        return self.json("send", "--from", sender, "--to", address, f"--summary={summary}", *flags, **options)

    def show(self, message):
        return self.json("show", message["id"] if isinstance(message, dict) else message, code=None)

    def wait_for_status(self, message, *statuses):
        def reached():
            shown = self.show(message)
            return shown if shown.get("status") in statuses else None

        return wait_until(after_each_change(reached, self.state), f"{message} to be {' or '.join(statuses)}")

    def bus_events(self):
        return [json.loads(line) for line in self.bus.read_bytes().split(b"\n")[:-1]]

    # Agents

    def agents(self):
        return {agent["id"]: agent for agent in self.json("discover")["agents"]}

    def in_pane(self, pane):
        """What discovery says of a pane, or an empty dict."""
        return next((agent for agent in self.json("discover")["agents"] if agent["pane"] == pane), {})

    def wait_for_state(self, standin, *states):
        def reached():
            found = self.in_pane(standin.pane)
            return found if found.get("state") in states else None

        return wait_until(reached, f"{standin} to be {' or '.join(states)}")

    def standin(self, agent):
        """The stand-in behind an id, or behind an agent as the CLI prints it."""
        agent = self.agents()[agent] if isinstance(agent, str) else agent
        standin = self.stage.in_pane(self.socket, agent["pane"])
        standin.id = agent["id"]
        return standin

    def open(self, tool, *flags):
        """Start a new agent through the mesh."""
        return self.standin(self.json("open", tool, "--new", *flags))

    def start_by_hand(self, command, window, cwd=None):
        """Type a command into the shell of a new window, and wait until the mesh sees it idle."""
        pane = self.new_shell(window, cwd)
        self.type_line(pane, command)
        standin = self.stage.in_pane(self.socket, pane)
        standin.id = self.wait_for_state(standin, "idle", "foreign")["id"]
        return standin

    # tmux

    @property
    def socket(self):
        """Asking for it the first time starts the fleet, if none is running."""
        if not self._socket:
            self._socket = self.json("discover", code=None).get("socket")
        if not self._socket:
            self.start_fleet()
            self._socket = self.json("discover")["socket"]
        return self._socket

    def start_fleet(self):
        self.json("smoke", code=None)

    def tmux(self, *words, cwd=None):
        result = self.execute("tmux", "-u", "-S", self.socket, *words, cwd=cwd)
        assert result.code == 0, result
        return result.out.removesuffix("\n")

    def format(self, pane, text):
        return self.tmux("display-message", "-p", "-t", pane, text)

    def screen(self, pane):
        return self.tmux("capture-pane", "-p", "-J", "-t", pane)

    def new_shell(self, window, cwd=None):
        if self.execute("tmux", "-S", self.socket, "has-session", "-t", "=agents").code:
            self.start_fleet()
        pane = self.tmux("new-window", "-d", "-t", "=agents:", "-n", window, "-PF", "#{pane_id}", cwd=cwd)
        wait_until(lambda: "zsh%" in self.screen(pane))
        return pane

    def type_line(self, pane, line):
        self.tmux("send-keys", "-t", pane, "-l", line + "\r")

    def kill_server(self):
        standins = [s for s in self.stage.all() if s.start["env"].get("TMUX", "").startswith(self.socket)]
        self.tmux("kill-server")
        wait_until(lambda: not any(standin.alive for standin in standins))
        wait_until(lambda: "no server" in self.execute("tmux", "-S", self.socket, "list-sessions").err)

    # People

    def terminal(self, *argv, cwd=None, env=None, **size):
        """Run a program at a terminal of its own."""
        terminal = Terminal([str(word) for word in argv], **self._options(cwd, env), **size)
        self.machine.cleanups.callback(terminal.close)
        return terminal

    def attach(self, pane=None, session="agents", **options):
        """A person attaches to the fleet, and looks at a pane."""
        if pane:
            self.tmux("select-window", "-t", pane, ";", "select-pane", "-t", pane)
        person = self.terminal("tmux", "-u", "-S", self.socket, "attach", "-t", f"={session}", **options)
        wait_until(lambda: person.device in self.tmux("list-clients", "-F", "#{client_tty}").split())
        return person

    # The dispatcher

    def dispatcher_pid(self):
        """None unless it is running. Probing its lock could turn away one that is starting."""
        try:
            pid = int((self.state / "run/dispatcher.lock").read_text())
        except (OSError, ValueError):
            return None
        command = self.execute("ps", "-ww", "-o", "args=", "-p", pid, cwd="/").out
        return pid if "dispatch" in command and str(self.machine.root) in command else None

    def kill_dispatcher(self):
        if pid := self.dispatcher_pid():
            kill(pid)
        return pid

    def stop_dispatching(self):
        """End the fleet's dispatcher, and the loop that would start another."""
        wait_until(self.dispatcher_pid)
        [loop] = self.home.glob(".local/state/agent-mesh/*/restart-loop.pid")
        self.execute("kill", loop.read_text().strip())
        wait_until(lambda: not self.kill_dispatcher())

    def describe(self):
        """What to read when a test has failed."""
        parts = []
        for path in (self.bus, self.state / "run/dispatcher.log", *(s.log for s in self.stage.all())):
            if path.is_file():
                lines = path.read_text(errors="replace").split("\n")[-25:]
                parts += [f"--- {path.name}", *(line[:400] for line in lines)]
        return "\n".join(parts)
