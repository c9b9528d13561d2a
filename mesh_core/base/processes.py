"""What the operating system knows of a pane's processes: by /proc on Linux, by `ps` elsewhere.

A macOS sandbox denies `ps` and `sysctl`. That raises Sandboxed: it is "cannot see", and never "gone".
"""

import fcntl
import functools
import os
import subprocess
import sys
import termios
from collections.abc import Callable
from dataclasses import dataclass

from mesh_core.base.errors import Sandboxed

SHELLS = frozenset(("sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "pwsh", "tcsh", "zsh"))
_INTERACTIVE_FLAGS = frozenset(("-i", "--rcfile", "--init-file"))
_HAS_PROC = os.path.exists("/proc/self/stat")


@dataclass(frozen=True)
class Process:
    pid: int
    foreground: int  # the process group that owns its terminal
    stopped: bool
    argv: tuple[str, ...]

    @property
    def name(self) -> str:
        return os.path.basename(self.argv[0]).lstrip("-") if self.argv else ""

    @property
    def is_prompt(self) -> bool:
        """An interactive shell, unlike a wrapper script, names nothing to run."""
        arguments = self.argv[1:]
        if self.name not in SHELLS or "-c" in arguments:
            return False
        return all(word.startswith("-") for word in arguments) or not _INTERACTIVE_FLAGS.isdisjoint(arguments)


Lookup = Callable[[int], Process | None]


def lookup() -> Lookup:
    """Finds a living process by its id. Good for one discovery only."""
    return _from_proc if _HAS_PROC else listed_by_ps().get


def _from_proc(pid: int) -> Process | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", 0) as status, open(f"/proc/{pid}/cmdline", "rb", 0) as command:
            fields = status.read(1024).rpartition(b")")[2].split()
            argv = os.fsdecode(command.read(4096)).rstrip("\0").split("\0")
    except OSError:
        return None
    state, foreground = fields[0], int(fields[5])
    has_ended = state in (b"Z", b"X")
    return None if has_ended else Process(pid, foreground, stopped=state == b"T", argv=tuple(argv))


def listed_by_ps() -> dict[int, Process]:
    listing = _output("/bin/ps", "-A", "-ww", "-o", "pid=", "-o", "tpgid=", "-o", "state=", "-o", "args=")
    return {
        int(pid): Process(int(pid), int(foreground), state[0] == "T", tuple(argv))
        for pid, foreground, state, *argv in (row.split() for row in listing.strip().split("\n"))
        if state[0] != "Z"
    }


def _output(*argv: str) -> str:
    try:
        printed = subprocess.run(argv, capture_output=True, check=True, timeout=10).stdout
    except (OSError, subprocess.SubprocessError):
        printed = b""
    if not printed.strip():
        raise Sandboxed(
            f"the fleet cannot be seen, since {argv[0]} gives no answer here. Run this outside the sandbox."
        )
    return os.fsdecode(printed)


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
    if sys.platform == "darwin":
        return _output("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid")[:8]
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read(8)


def server_identity(pid: str, started: str) -> str:
    return f"{boot_id()}:{pid}:{started}"


def server_pid(identity: str) -> int:
    pid = identity.partition(":")[2].partition(":")[0]
    return int(pid) if pid.isdecimal() else 0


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
    process = lookup()(server_pid(identity)) if identity.startswith(boot_id()) else None
    return process is not None and process.name.startswith("tmux")
