"""Has mesh_core/base/system.py take Linux for macOS. A .pth file loads this in every Python of one environment.

That module alone gets other `sys`, `fcntl`, `ctypes`, `subprocess` and `psutil`, and no /proc. They answer as Apple's
headers and manuals say, from Linux's own facts. What a test chooses, or is told, is in the folder `.macos` of its home:

    session   Aqua, the default, or Background       keychain  there if it is locked
    layout    there if kinfo_proc has another size    calls     if it is there, each call adds a line

Every Python of the suite loads this, so it imports little.
"""

import builtins
import errno
import os
import sys
import time

SYSTEM = "mesh_core.base.system"
DENIAL = "MESH_TEST_DENIAL"  # `exec`: the programs cannot be started; `status`: they fail; `none`: no sandbox
F_GETPATH, F_FULLFSYNC = 50, 51
# What agents may run unasked, and so from their sandboxes. The rest, and hooks and servers, run outside.
AGENTS_COMMANDS = {
    "discover",
    "status",
    "open",
    "peek",
    "send",
    "reply",
    "wait",
    "inbox",
    "show",
    "log",
    "trace",
    "task",
}


class Altered:
    """A module with some names replaced."""

    def __init__(self, module, **replaced):
        self.__dict__.update(replaced, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


def chosen(name):
    try:
        with open(os.path.expanduser(f"~/.macos/{name}")) as file:
            return file.read()
    except OSError:
        return None


def note(*words):
    if os.path.exists(path := os.path.expanduser("~/.macos/calls")):
        with open(path, "a") as file:
            file.write(" ".join(map(str, words)) + "\n")


def denial():
    if told := os.environ.get(DENIAL):
        return "" if told == "none" else told
    program = os.path.basename(sys.argv[0])
    command = program.removeprefix("mesh-") if program.startswith("mesh-") else "".join(sys.argv[1:2])
    is_outside = os.environ.get("AGENT_MESH_RELAYED") or not os.environ.get("AGENT_MESH_INSTANCE")
    return "exec" if command in AGENTS_COMMANDS and not is_outside else ""


def fcntl_module(fcntl):
    def call(file, command, argument=0):
        if command == F_GETPATH:
            assert len(argument) == 1024
            return os.readlink(b"/proc/self/fd/%d" % file).ljust(1024, b"\0")
        if command == F_FULLFSYNC:
            note("F_FULLFSYNC", os.readlink(f"/proc/self/fd/{file}"))
            return os.fsync(file) or 0
        raise OSError(errno.EINVAL, "Invalid argument")

    return Altered(fcntl, fcntl=call)


def ctypes_module(ctypes):
    def sysctl(name, length, record, size, new, new_size):
        *kind, pid = name[:length]
        assert kind == [1, 14, 1] and size.contents.value == len(record) and new is None
        if denial() or chosen("layout") is not None:
            return -1
        try:
            with open(f"/proc/{pid}/stat", "rb") as file:
                foreground = int(file.read().rpartition(b")")[2].split()[5])
        except OSError:
            size.contents.value = 0
            return 0
        record[40:44] = pid.to_bytes(4, sys.byteorder)
        record[576:580] = max(foreground, 0).to_bytes(4, sys.byteorder)
        return 0

    return Altered(ctypes, CDLL=lambda _: Altered(None, sysctl=sysctl))


def psutil_module(psutil):
    class Process(psutil.Process):
        def status(self):
            if denial():
                raise psutil.AccessDenied(self.pid)
            return super().status()

        def cmdline(self):
            if self.uids().effective != os.geteuid():
                raise psutil.AccessDenied(self.pid)
            return super().cmdline()

        def create_time(self):
            """A Mac gives it exactly. Linux's is off by as much as its time of boot, which is in whole seconds."""
            booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
            return super().create_time() - psutil.boot_time() + booted

    return Altered(
        None, **{name: getattr(psutil, name) for name in psutil.__all__ if is_of_one(name)} | {"Process": Process}
    )


def is_of_one(name):
    """Whatever lists all processes is left out."""
    return name.startswith("STATUS_") or name in ("AccessDenied", "Error", "NoSuchProcess")


def subprocess_module(subprocess):
    def run(argv, **options):
        note(*argv)
        if denial() == "exec":
            raise PermissionError(errno.EPERM, "Operation not permitted", argv[0])
        if denial():
            return subprocess.CompletedProcess(argv, 1, b"", b"Operation not permitted\n")
        if argv[0] == "/bin/ps":
            return subprocess.run(argv, **options)
        status, printed = answer(*argv)
        return subprocess.CompletedProcess(argv, status, f"{printed}\n".encode(), b"")

    return Altered(subprocess, run=run)


def answer(*argv):
    match argv:
        case "/usr/sbin/sysctl", "-n", "kern.bootsessionuuid":
            with open("/proc/sys/kernel/random/boot_id") as file:
                return 0, file.read().strip()
        case "/bin/launchctl", "managername":
            return 0, chosen("session") or "Aqua"
        case "/usr/bin/security", "show-keychain-info":
            return (0 if chosen("keychain") is None else 36), ""
    raise AssertionError(f"no answer is known to {argv}")


def socket_module(socket):
    def getsockopt(self, level, option, *size):
        asked = (socket.SOL_SOCKET, socket.SO_PEERCRED) if (level, option) == (0, 2) else (level, option)
        return socket.SocketType.getsockopt(self, *asked, *size)

    socket.socket.getsockopt = getsockopt
    return Altered(None)


MODULES = {
    "sys": lambda module: Altered(module, platform="darwin"),
    "fcntl": fcntl_module,
    "ctypes": ctypes_module,
    "psutil": psutil_module,
    "subprocess": subprocess_module,
    "socket": socket_module,
}
altered = {}


def import_altered(name, *more, **options):
    module = builtins.__import__(name, *more, **options)
    if name in MODULES and name not in altered:
        altered[name] = MODULES[name](module)
    return altered.get(name, module)


def open_outside_proc(path, *more, **options):
    assert not path.startswith("/proc"), "macOS has no /proc"
    return open(path, *more, **options)


class Finder:
    def find_spec(self, name, path, target=None):
        if name != SYSTEM:
            return None
        from importlib.machinery import PathFinder

        if spec := PathFinder.find_spec(name, path):
            execute = spec.loader.exec_module

            def execute_altered(module):
                module.__builtins__ = vars(builtins) | {"__import__": import_altered, "open": open_outside_proc}
                execute(module)

            spec.loader.exec_module = execute_altered
        return spec


def install():
    sys.meta_path.insert(0, Finder())
