"""All that differs between Linux and macOS. No Mac has run it; tests/macos/ imitates one.

What a sandbox denies raises Sandboxed: that is "cannot see", and never "gone". The rule in quick_start.py holds here.
"""

from __future__ import annotations

import fcntl
import os
import sys
import time

from mesh_core.base.errors import Sandboxed
from mesh_core.base.quick_start import TYPE_CHECKING

if TYPE_CHECKING:
    import socket
    import subprocess

    # Its terminal's foreground group; whether it is stopped; its program; and its arguments, unless they are hidden.
    ProcessFacts = tuple[int, bool, str, list[str] | None]

_IS_MACOS = sys.platform == "darwin"

UTF8_LOCALE = "en_US.UTF-8" if _IS_MACOS else "C.UTF-8"  # macOS has C.UTF-8 only from 15 on
DESKTOP_NOTIFIER = "osascript" if _IS_MACOS else "notify-send"
DESKTOP_NEEDS_A_DISPLAY = not _IS_MACOS
HAS_LAUNCHD = _IS_MACOS

# From the headers of macOS. Python names the first two only there, and the others nowhere.
_F_GETPATH, _F_FULLFSYNC, _MAXPATHLEN = 50, 51, 1024
_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
_KERN_PROC_PID = (1, 14, 1)
_KINFO_PROC_BYTES, _PID_AT, _TPGID_AT = 648, 40, 576
_INTERACTION_NOT_ALLOWED = 36  # the exit status of `security` for a Keychain that it cannot ask to have unlocked


# Files


def real_path(path: str) -> str:
    """As `os.path.realpath`, but with each folder's name as it is stored, in whatever case or Unicode form it came."""
    return spelled_as_stored(os.path.realpath(path))


def spelled_as_stored(path: str) -> str:
    """Of a full path with no link in it."""
    return _named_by_the_kernel(path) if _IS_MACOS else _named_as_listed(path)


def ignores_case(folder: str) -> bool:
    """Whether a real path may have other spellings, as under WSL's /mnt/c."""
    parent, name = os.path.split(folder)
    return _IS_MACOS or (bool(name) and (_exists_in_another_case(parent, name) or ignores_case(parent)))


def _named_by_the_kernel(path: str) -> str:
    try:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            return os.fsdecode(fcntl.fcntl(folder, _F_GETPATH, bytes(_MAXPATHLEN)).partition(b"\0")[0])
        finally:
            os.close(folder)
    except OSError:  # it is a file, or missing, or unreadable
        parent, name = os.path.split(path)
        return os.path.join(_named_by_the_kernel(parent), name) if name else path


def _named_as_listed(path: str) -> str:
    found = ""
    for name in path.split("/")[1:]:
        found += "/" + (_listed_name(found or "/", name) if _exists_in_another_case(found, name) else name)
    return found


def _exists_in_another_case(parent: str, name: str) -> bool:
    return name.swapcase() != name and os.access(f"{parent}/{name.swapcase()}", os.F_OK)


def _listed_name(parent: str, name: str) -> str:
    try:
        listed = os.listdir(parent)
    except OSError:
        return name
    return name if name in listed else next((entry for entry in listed if folded(entry) == folded(name)), name)


def folded(text: str) -> str:
    """The same for all spellings of one name."""
    if text.isascii():
        return text.lower()
    import unicodedata

    return unicodedata.normalize("NFD", text).casefold()


def sync(file: int) -> None:
    """Onto the disk itself. On macOS, `fsync` leaves the data in the drive's cache."""
    if _IS_MACOS:
        try:
            fcntl.fcntl(file, _F_FULLFSYNC)
            return
        except OSError:
            pass  # a network's file system may not have it
    os.fsync(file)


def enlarge_pipe(pipe: int, size: int) -> None:
    """As far as the system allows."""
    try:
        if not _IS_MACOS:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, size)
    except OSError:
        pass


# Processes


def process_facts(pid: int) -> ProcessFacts | None:
    """None if it has ended. No other process is looked at."""
    return _from_psutil(pid) if _IS_MACOS else _from_proc(pid)


def load_before_waiting() -> None:
    """What `process_facts` would import on first use."""
    if _IS_MACOS:
        import psutil  # noqa: F401


def _from_proc(pid: int) -> ProcessFacts | None:
    """psutil would take longer to load than a whole `mesh-status` spends here."""
    try:
        fields = _stat_fields(pid)
        with open(f"/proc/{pid}/cmdline", "rb", 0) as command:
            program, *arguments = os.fsdecode(command.read(4096)).rstrip("\0").split("\0")
    except PermissionError:
        if _is_another_users(pid):  # /proc is mounted to hide those
            return None
        raise _cannot_see("/proc") from None
    except OSError:
        return None
    state, foreground = fields[0], int(fields[5])
    return None if state in (b"Z", b"X") else (foreground, state == b"T", program, arguments)


def _stat_fields(pid: int) -> list[bytes]:
    """Those after the program's name, which may hold spaces and brackets."""
    with open(f"/proc/{pid}/stat", "rb", 0) as status:
        return status.read(1024).rpartition(b")")[2].split()


def _is_another_users(pid: int) -> bool:
    try:
        return os.stat(f"/proc/{pid}").st_uid != os.geteuid()
    except OSError:
        return False


def _from_psutil(pid: int) -> ProcessFacts | None:
    import psutil

    if pid <= 0:  # the foreground of a process with no terminal
        return None
    try:
        process = psutil.Process(pid)
        status, foreground = process.status(), _foreground(pid)
        if status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD) or foreground is None:
            return None
        try:
            argv = process.cmdline()
        except psutil.AccessDenied:  # it is another user's, as `sudo` is, or it is starting or ending
            argv = []
        is_stopped = status == psutil.STATUS_STOPPED
        return (foreground, is_stopped, argv[0], argv[1:]) if argv else (foreground, is_stopped, process.name(), None)
    except psutil.NoSuchProcess:
        return None
    except (psutil.AccessDenied, OSError):
        raise _cannot_see("the list of processes") from None


def _foreground(pid: int) -> int | None:
    """psutil does not give this. None if the process has ended."""
    import ctypes
    import struct

    name = (ctypes.c_int * 4)(*_KERN_PROC_PID, pid)
    record, size = ctypes.create_string_buffer(_KINFO_PROC_BYTES), ctypes.c_size_t(_KINFO_PROC_BYTES)
    failed = ctypes.CDLL(None).sysctl(name, len(name), record, ctypes.pointer(size), None, ctypes.c_size_t(0))
    if not failed and not size.value:
        return None
    if not failed and size.value == _KINFO_PROC_BYTES and struct.unpack_from("i", record, _PID_AT) == (pid,):
        return int(struct.unpack_from("i", record, _TPGID_AT)[0])
    # The record is not as we know it. Our own line shows that `ps` works, when the other is missing.
    rows = _output("/bin/ps", "-o", "pid=", "-o", "tpgid=", "-p", f"{os.getpid()},{pid}").splitlines()
    return next((int(group) for listed, group in map(str.split, rows) if int(listed) == pid), None)


def process_start(pid: int) -> float:
    """In seconds since the epoch, and never later than it was. 0 if that cannot be told."""
    return _start_from_psutil(pid) if _IS_MACOS else _start_from_proc(pid)


def _start_from_proc(pid: int) -> float:
    """psutil would round the time of the boot to a whole second."""
    try:
        ticks = int(_stat_fields(pid)[19])
    except OSError:
        return 0
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def _start_from_psutil(pid: int) -> float:
    import psutil

    try:
        return psutil.Process(pid).create_time()
    except psutil.Error:
        return 0


def boot_id() -> str:
    """It is stored in pane options and files, so it stays as every release has had it."""
    if _IS_MACOS:
        return _output("/usr/sbin/sysctl", "-n", "kern.bootsessionuuid")[:8]
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read(8)
    except OSError:
        raise _cannot_see("/proc") from None


def peer_pid(connection: socket.socket) -> int:
    """Of a Unix socket's other end. 0 if that is in a namespace that we cannot see into."""
    import socket

    if _IS_MACOS:
        given = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID, 4)
    else:
        given = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(given[:4], sys.byteorder)


# Sessions


def keychain_is_shut() -> bool:
    """Whether programs that start from here would find none of the user's logins."""
    if not _IS_MACOS:
        return False
    session = _run("/bin/launchctl", "managername")
    if session and session.stdout.strip() == b"Aqua":
        return False
    if "TERM" not in os.environ:  # cron
        return True
    # A person's own tmux may have left the desktop's session in name only, and over ssh they may have unlocked it.
    keychain = _run("/usr/bin/security", "show-keychain-info")
    return keychain is not None and keychain.returncode == _INTERACTION_NOT_ALLOWED


def _run(*argv: str) -> subprocess.CompletedProcess[bytes] | None:
    import subprocess

    try:
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None


def _output(*argv: str) -> str:
    done = _run(*argv)
    if not done or done.returncode or not done.stdout.strip():
        raise _cannot_see(argv[0])
    return os.fsdecode(done.stdout)


def _cannot_see(source: str) -> Sandboxed:
    return Sandboxed(f"the fleet cannot be seen, since {source} gives no answer here. Run this outside the sandbox.")
