"""The stand-in in a terminal. Like the real programs, it takes whatever is typed, wherever it lands."""

import codecs
import json
import os
import re
import select
import signal
import socket
import sys
import termios
import threading
import time
import tty

from .looks import LOOKS, Look, View, frame

PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
KEY = re.compile(r"\x1b\[[0-9;?]*[@-~]|.", re.DOTALL)
UNFINISHED_KEY = re.compile(r"\x1b\[[0-9;?]*\Z")
CTRL_C, CTRL_D, CTRL_U, CTRL_Z, BACKSPACE = "\x03", "\x04", "\x15", "\x1a", "\x7f"
ESCAPE = "\x1b"
FRESH_COMMANDS = ("/clear", "/new")


class Tui:
    def __init__(self, stage, name, script, log):
        self.script, self.log = script, log
        self.look, self.view = LOOKS.get(name, Look)(), View()
        self.lock = threading.RLock()  # over the state and the terminal
        self.cooked = termios.tcgetattr(0)
        self.box = []  # (text, how it is shown), one for each key or paste
        self.turns = 0
        self.put_off = 0  # orders that wait for their moment
        self.kept_busy = self.collapse = False
        self.swallow = self.deaf = self.interrupts = 0
        self.last_prompt = ""
        self.restores, self.knows_commands = False, True
        self.conversation = f"conversation-{os.getpid()}"
        self.hooks = self.mod = None  # see `set_hooks` and `set_loads_plugins`
        self.upon = {"paste": [], "prompt": [], "command": []}
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(f"{stage}/{log.name}.sock")
        self.listener.listen()

    def run(self):
        signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGWINCH, signal.SIGCONT):
            signal.signal(number, lambda *_: None)
        self.take_terminal()
        for orders in self.script.startup_orders():
            self.obey(orders)
        self.draw()
        self.log.write("ready")
        decode, unread = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
        while True:
            ready = select.select([0, signals, self.listener], [], [])[0]
            with self.lock:
                if signals in ready and signal.SIGCONT in os.read(signals, 64):
                    self.take_terminal()
                if 0 in ready and select.select([0], [], [], 0)[0]:  # a child may have read it since
                    if not (data := os.read(0, 65536)):
                        return 0
                    unread = self.take_input(unread + decode(data))
                if self.listener in ready:
                    in_background(self.serve, self.listener.accept()[0])
                self.draw()

    def take_terminal(self):
        tty.setraw(0, termios.TCSANOW)
        os.write(1, b"\x1b[?2004h" + (b"" if self.look.leaves_its_box else b"\x1b[?1049h"))

    def give_terminal_back(self):
        leave = b"\x1b[999;1H\r\n" if self.look.leaves_its_box else b"\x1b[?1049l"
        os.write(1, b"\x1b[?2004l\x1b[?25h" + leave)
        termios.tcsetattr(0, termios.TCSANOW, self.cooked)

    def draw(self):
        with self.lock:
            self.view.width, self.view.height = os.get_terminal_size(1)
            self.view.box = "".join(shown for _, shown in self.box)
            self.view.busy = self.kept_busy or self.turns > 0
            if self.mod:
                self.mod.report(self.view)
            data = frame(self.look, self.view)
            while data:
                data = data[os.write(1, data) :]

    def state(self):
        view = self.view
        states = {"dialog": view.dialog, "unknown": view.unknown, "busy": self.kept_busy or self.turns}
        states |= {"limited": view.limited, "draft": self.box}
        return next((name for name, holds in states.items() if holds), "idle")

    def take_input(self, text):
        """Act on each whole key or paste, and return the rest."""
        while text and not UNFINISHED_KEY.match(text):
            if text.startswith(PASTE_START):
                pasted, end, rest = text.removeprefix(PASTE_START).partition(PASTE_END)
                if not end:
                    break
                self.paste(pasted.replace("\r", "\n"))
                text = rest
            else:
                key = KEY.match(text)[0]
                self.press(key)
                text = text[len(key) :]
        return text

    def paste(self, text):
        self.log.write("paste", text=text, state=self.state())
        if self.view.dialog:
            self.log.write("dialog_key", key=text, dialog=self.view.dialog)
            return
        self.box.append((text, self.look.collapsed(text) if self.collapse else text))
        self.happened("paste")

    def press(self, key):
        self.log.write("key", key=key, state=self.state())
        if self.view.dialog:
            self.log.write("dialog_key", key=key, dialog=self.view.dialog)
            if key in ("\r", "\x1b", "1", "2"):
                self.view.dialog = None
        elif key == "\r" and self.swallow:
            self.swallow -= 1
        elif key == "\r" and self.box:
            self.submit()
        elif key in (ESCAPE, CTRL_C) and self.state() == "busy" and not self.box:
            self.interrupt()
        elif key in (CTRL_C, CTRL_U):
            self.box = []
        elif key == BACKSPACE and self.box:
            text, shown = self.box.pop()
            self.box += [(text[:-1], text[:-1])] if text == shown and len(text) > 1 else []
        elif key == CTRL_D:
            self.set_exit(0)
        elif key == CTRL_Z:
            self.give_terminal_back()
            os.kill(0, signal.SIGTSTP)
            self.take_terminal()
        elif key.isprintable() or key == "\n":
            self.box.append((key, key))

    def interrupt(self):
        if self.deaf:
            self.deaf -= 1
            return
        self.interrupts += 1
        self.turns, self.kept_busy = 0, False
        self.log.write("interrupted")
        if self.restores:
            self.set_draft(self.last_prompt)

    def start_afresh(self, command):
        if self.knows_commands:
            self.log.write("fresh")
            self.view.transcript = [self.look.banner]
        else:
            self.view.transcript.append(f"Unknown command: {command}")
        self.happened("command")

    def submit(self):
        prompt = "".join(text for text, _ in self.box)
        self.box = []
        if prompt in FRESH_COMMANDS:
            self.start_afresh(prompt)
        else:
            self.take_prompt(prompt)

    def take_orders(self):
        """Those of its channel, which pass the box by."""
        for order in self.mod.orders():
            with self.lock:
                if order["op"] == "find":
                    self.mod.tell("found", order=order["order"], found=self.last_prompt.startswith(order["text"]))
                elif self.view.dialog:
                    self.mod.tell("answer", order=order["order"], outcome="declined", reason="a dialog was open")
                else:
                    self.take_prompt(order["text"])
                    self.draw()
                    self.mod.tell("answer", order=order["order"], outcome="done")

    def take_prompt(self, prompt):
        self.last_prompt = prompt
        self.log.write("prompt", text=prompt, state=self.state())
        self.view.transcript = [*self.view.transcript[-2:], f"  {prompt}"]
        self.view.suggestion = ""
        if self.mod:
            self.mod.tell("turn", prompt=prompt)
        rule = self.script.rule_for(prompt)
        if rule or self.hooks:
            self.turns += 1
            in_background(self.take_turn, rule, prompt, self.interrupts)
        self.happened("prompt")

    def take_turn(self, rule, prompt, interrupts):
        if self.hooks:
            self.hooks.before_a_turn(prompt)
        self.script.work(rule, prompt)
        if interrupts == self.interrupts:
            self.script.reply(rule, prompt)
            if self.hooks:
                self.hooks.after_a_turn(rule.get("say", "Done."))
        with self.lock:
            if interrupts != self.interrupts:
                return
            self.turns -= 1
            self.view.transcript.append(rule.get("say", "Done."))
            self.log.write("turn_end")
            self.obey(rule.get("then", {}))
            if "exit" in rule:
                self.set_exit(rule["exit"])
            self.draw()

    def happened(self, what):
        due, self.upon[what] = self.upon[what], []
        for orders in due:
            self.put_off -= 1
            self.obey(orders)

    def serve(self, connection):
        with connection, connection.makefile("rw", encoding="utf-8") as stream:
            request = json.loads(stream.readline())
            if "run" in request:
                answer = self.script.run(request["run"], {})
            else:
                with self.lock:
                    self.obey(request)
                    self.draw()
                    answer = {"box": "".join(text for text, _ in self.box), "put_off": self.put_off}
            stream.write(json.dumps(answer) + "\n")

    def obey(self, orders):
        """Each key names a `set_` method. `upon` and `after` put the others off."""
        orders = dict(orders)
        self.put_off += "upon" in orders or "after" in orders
        if "upon" in orders:
            self.upon[orders.pop("upon")].append(orders)
        elif "after" in orders:
            in_background(self.obey_later, orders.pop("after"), orders)
        elif orders:
            self.log.write("order", orders=orders)
            for name, value in orders.items():
                getattr(self, f"set_{name}")(value)

    def obey_later(self, seconds, orders):
        time.sleep(seconds)
        with self.lock:
            self.put_off -= 1
            self.obey(orders)
            self.draw()

    def set_then(self, orders):
        self.obey(orders)

    def set_busy(self, busy):
        if self.hooks and busy:
            self.hooks.before_a_turn("a person's prompt")
        elif self.hooks:
            self.hooks.after_a_turn("Done.")
        self.kept_busy = busy

    def set_hooks(self, commands):
        from .hooks import Hooks

        self.hooks = self.hooks or Hooks(self.log, self.conversation)
        for event, command in commands.items():
            self.hooks.add(event, command)

    def set_event(self, facts):
        if self.hooks:
            self.hooks.run(**facts)

    def set_loads_plugins(self, _):
        from .mod import Mod

        for folder in (word.partition("=")[2] for word in sys.argv if word.startswith("--plugin-dir=")):
            with open(f"{folder}/hooks/hooks.json", encoding="utf-8") as file:
                plugin = json.load(file)
            for event, groups in plugin.get("hooks", {}).items():
                for hook in (hook for group in groups for hook in group["hooks"]):
                    self.set_hooks({event: hook["command"]})
            if "modules" in plugin:
                self.mod = Mod(folder, self.conversation)
                in_background(self.take_orders)

    def set_dialog(self, kind):
        self.view.dialog = kind or None

    def set_limited(self, limited):
        self.view.limited = limited

    def set_unknown(self, unknown):
        self.view.unknown = unknown

    def set_suggestion(self, text):
        self.view.suggestion = text

    def set_draft(self, text):
        self.box = [(text, text)] if text else []

    def set_add(self, text):
        self.box.append((text, text))

    def set_foreground(self, argv):
        """Lend the terminal to a child, as agents do for an editor."""
        import subprocess

        self.give_terminal_back()
        subprocess.run(argv)
        self.take_terminal()

    def set_say(self, text):
        self.view.transcript.append(text)

    def set_swallow(self, enters):
        self.swallow = enters

    def set_deaf(self, keys):
        self.deaf = keys

    def set_restores(self, restores):
        self.restores = restores

    def set_knows_commands(self, knows):
        self.knows_commands = knows

    def set_collapse(self, collapse):
        self.collapse = collapse

    def set_freeze(self, seconds):
        time.sleep(seconds)

    def set_exit(self, status):
        self.give_terminal_back()
        self.log.write("exit", status=status)
        os._exit(status)

    def set_crash(self, last_words):
        """Ends with the picture still on the screen and the terminal still raw."""
        os.write(1, last_words.encode())
        self.log.write("exit", status=70)
        os._exit(70)


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()
