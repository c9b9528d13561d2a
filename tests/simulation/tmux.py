"""A simulated tmux server. It runs the scripts that the mesh really writes, guards included."""

import re
from collections import namedtuple
from weakref import WeakKeyDictionary

from mesh_core.base import processes
from mesh_core.base.errors import NoAnswer
from mesh_core.base.tmux import TIMEOUT
from mesh_core.fleet import panes
from mesh_core.fleet.screen.cells import Screen
from tests.simulation.faults import Fault
from tests.simulation.screens import ShellPrompt

_TOKEN = re.compile(r'"([^"]*)"|([{};])')
_OCTAL = re.compile(r"\\([0-7]{3})")
_CONDITION = re.compile(r"#\{==:([^,]*),(.*)\}", re.DOTALL)
_VARIABLE = re.compile(r"#\{([^}]+)\}")


Look = namedtuple("Look", "frame agent keyed_at")


class Pane:
    def __init__(self, server, window, name):
        world, self.clock, self.server = server.world, server.clock, server
        self.id, self.size = f"%{self.clock.new_pid()}", server.size
        self.formats = dict.fromkeys(panes._VARIABLES, "") | {
            "pid": str(server.pid),
            "start_time": "1",
            "window_id": f"@{window}",
            "window_index": str(window),
            "window_name": name,
            "pane_id": self.id,
            "pane_index": "0",
            "pane_tty": self.id,
            "pane_current_path": server.root,
            "pane_width": str(self.size[0]),
            "pane_height": str(self.size[1]),
            **dict.fromkeys(("pane_dead", "pane_in_mode", "pane_input_off", "pane_synchronized"), "0"),
        }
        self.agent = None  # the one that has its keys
        self.keyed_at = 0
        self.show(ShellPrompt())
        self.last_looks = WeakKeyDictionary()  # by process: one cannot know what another has seen
        world.terminals[self.id] = self

    def show(self, frame):
        self.shown, self.formats["window_activity"] = frame, str(int(self.clock.epoch))
        self._screen = None

    def screen(self):
        if not self._screen:
            picture = self.shown.picture
            x, y, is_shown = picture.cursor
            self.formats.update(cursor_x=str(x), cursor_y=str(y), cursor_flag=f"{is_shown:d}", pane_title=picture.title)
            command = self.formats["pane_current_command"]
            self._screen = Screen(picture.text, *self.size, x, y, int(is_shown), 1, command, picture.title)
        return self._screen

    def capture(self):
        self.last_looks[self.clock.current] = Look(self.shown, self.agent, self.keyed_at)
        return self.screen()

    def terminal(self):
        return processes.Terminal(line_mode=not self.agent, unread=bool(self.agent and self.agent.unread))


class Server:
    def __init__(self, world, root):
        self.world, self.clock, self.root = world, world.clock, root
        self.pid = self.clock.new_pid()
        self.size = self.clock.random.choice(((80, 24), (120, 16), (240, 14), (400, 12)))
        self.panes, self._buffers = {}, {}
        self.silent_until = 0.0
        world.programs[self.pid] = processes.Process(self.pid, 0, False, ("tmux",))

    def list_panes(self, capture):
        """In place of `panes.list_panes`, whose parsing would take most of a run's time."""
        self._connect()
        capture, listed = set(capture), []
        for pane in self.panes.values():
            screen = pane.capture() if pane.id in capture else None
            listed.append(panes.Pane(dict(pane.formats), screen, pane.keyed_at))
        listed.sort(key=lambda pane: pane.position)
        self.clock.sleep(0.001)
        return panes.Listing(processes.server_identity(str(self.pid), "1"), listed)

    def run(self, *lines):
        self.clock.before_effect()
        self._connect()
        return "".join(self._run_commands(_TOKEN.finditer(line)) for line in lines)

    def _connect(self):
        clock = self.clock
        if clock.now > self.silent_until and clock.faults.strikes(Fault.SILENT_TMUX):
            self.silent_until = clock.now + clock.between(0.05, 8)
        wait = max(self.silent_until - clock.now, 0.002)
        clock.sleep(min(wait, TIMEOUT))
        if wait > TIMEOUT:
            raise NoAnswer("the tmux server did not answer")

    def _run_commands(self, tokens, is_skipped=False):
        """Up to the end of a block."""
        words, printed = [], ""
        for token in tokens:
            if token[1] is not None:
                words.append(_OCTAL.sub(lambda code: chr(int(code[1], 8)), token[1]))
                continue
            if token[2] == "{":
                printed += self._run_commands(tokens, is_skipped or not self._holds(*words[3:]))
            elif words and not is_skipped:
                printed += self._run_command(words)
            words = []
            if token[2] == "}":
                break
        return printed + (self._run_command(words) if words and not is_skipped else "")

    def _holds(self, target, condition):
        if not (pane := self.panes.get(target)):
            return False
        pane.screen()
        variables, expected = _CONDITION.fullmatch(condition).groups()
        return _VARIABLE.sub(lambda name: pane.formats[name[1]], variables) == re.sub("#(.)", r"\1", expected)

    def _run_command(self, words):
        pane = self.panes.get(words[words.index("-t") + 1]) if "-t" in words else None
        match words:
            case ["set-buffer", "-b", name, "--", text]:
                self._buffers[name] = text
            case ["set-option", "-p", "-t", _, name, value] if pane:
                pane.formats[name] = value
            case ["paste-buffer", *_, "-b", name, "-t", _] if pane:
                self.world.promises.keys_are_sent(pane, self._buffers.pop(name))
            case ["send-keys", "-t", _, "--", key] if pane:
                self.world.promises.keys_are_sent(pane, {"Escape": "\x1b", "C-c": "\x03", "C-u": "\x15"}[key])
            case ["capture-pane", *_] if pane:
                return pane.shown.picture.text
            case [command, *_]:
                assert command in ("set-option", "display-message", "list-sessions", "capture-pane"), words
        return ""
