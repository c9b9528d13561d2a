"""A person at a terminal: a real program on a pseudo-terminal, with keys going in as a keyboard's do."""

import contextlib
import os
import subprocess
import sys
import termios
import threading

from tests.support.waiting import PATIENCE, wait_until

# A suite that a script has put in the background ignores SIGINT, and would pass that on, so that Ctrl-C did nothing.
TAKE_TERMINAL = (
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
    "os.login_tty(os.dup(0)); os.execvp(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    def __init__(self, argv, cwd, env, width=120, height=40):
        self.keyboard, device = os.openpty()
        self.device = os.ttyname(device)
        termios.tcsetwinsize(device, (height, width))
        command = [sys.executable, "-ISc", TAKE_TERMINAL, *argv]
        self.process = subprocess.Popen(command, stdin=device, stdout=device, stderr=device, cwd=cwd, env=env)
        os.close(device)
        self._shown = bytearray()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO
            while data := os.read(self.keyboard, 65536):
                self._shown += data

    @property
    def output(self):
        """Everything written so far, escape sequences included."""
        return bytes(self._shown).decode(errors="replace")

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def wait_for(self, text):
        wait_until(lambda: text in self.output, f"the terminal to show {text!r}")

    def finish(self):
        """Wait for the program to end by itself, and return its exit status."""
        status = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return status

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join(2)
        os.close(self.keyboard)
