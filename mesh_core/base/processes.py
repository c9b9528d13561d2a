"""What the operating system knows of a pane's processes.

A sandbox may deny looking. That raises Sandboxed: it is "cannot see", and never "gone".
"""

import fcntl
import functools
import os
import termios
from dataclasses import dataclass

from mesh_core.base import system
from mesh_core.base.errors import Sandboxed

SHELLS = frozenset(("sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "pwsh", "tcsh", "zsh"))
_INTERACTIVE_FLAGS = frozenset(("-i", "--rcfile", "--init-file"))


@dataclass(frozen=True)
class Process:
    pid: int
    foreground: int  # the process group that owns its terminal
    stopped: bool
    argv: tuple[str, ...]
    hides_arguments: bool = False  # then `argv` is only its name

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0]).lstrip("-") if self.argv else ""

    @property
    def is_prompt(self) -> bool:
        """An interactive shell, unlike a wrapper script, names nothing to run."""
        arguments = self.argv[1:]
        if self.name not in SHELLS or self.hides_arguments or "-c" in arguments:
            return False
        return all(word.startswith("-") for word in arguments) or not _INTERACTIVE_FLAGS.isdisjoint(arguments)


def find(pid: int) -> Process | None:
    """None if it has ended."""
    if not (facts := system.process_facts(pid)):
        return None
    foreground, stopped, program, arguments = facts
    return Process(pid, foreground, stopped, (program, *(arguments or ())), hides_arguments=arguments is None)


@dataclass(frozen=True)
class Terminal:
    line_mode: bool = False  # an agent's interface reads keys, not lines
    unread: bool = False  # input is waiting that the program has not read


def terminal(path: str) -> Terminal:
    try:
        tty = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            waiting = fcntl.ioctl(tty, termios.FIONREAD, bytes(4))
            return Terminal(bool(termios.tcgetattr(tty)[3] & termios.ICANON), any(waiting))
        finally:
            os.close(tty)
    except (OSError, termios.error):  # the pane has just closed
        return Terminal()


@functools.cache
def boot_id() -> str:
    return system.boot_id()


def server_identity(pid: str, started: str) -> str:
    return f"{boot_id()}:{pid}:{started}"


def server_pid(identity: str) -> int:
    pid = identity.partition(":")[2].partition(":")[0]
    return int(pid) if pid.isdecimal() else 0


def server_start(identity: str) -> int:
    """In seconds since the epoch."""
    started = identity.rpartition(":")[2]
    return int(started) if started.isdecimal() else 0


def server_is_alive(identity: str) -> bool:
    """False proves that a tmux server has ended, unless the caller is in a sandbox that hides processes.

    Where looking is denied, nothing proves that, so this is True.
    """
    try:
        return server_is_seen(identity)
    except Sandboxed:
        return True


def server_is_seen(identity: str) -> bool:
    """Raises Sandboxed where looking is denied."""
    if not server_pid(identity):
        return False
    process = find(server_pid(identity)) if identity.startswith(boot_id()) else None
    return process is not None and process.name.startswith("tmux")
