"""Restart this program with an empty environment, no network but loopback, and processes of its own."""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

from tests.agents.install import LAB, REPOSITORY

MARK = "AGENT_MESH_LAB_ISOLATED"
SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
NAMESPACES = ("--map-current-user", "--keep-caps", "--net", "--pid", "--mount-proc", "--fork", "--kill-child")
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL = 47, 4


def is_isolated() -> bool:
    return MARK in os.environ


def isolate() -> None:
    """Return only once isolated. When the program ends, the kernel ends all that it started."""
    if is_isolated():
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        # Only that needed the namespace's privileges, and Codex's sandbox will not start with them.
        ctypes.CDLL(None).prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
        return
    unshare = shutil.which("unshare")
    if not unshare:
        sys.exit("The lab needs Linux and util-linux's `unshare`, to keep the agents off the network.")
    trial = subprocess.run([unshare, *NAMESPACES, "true"], capture_output=True, text=True)
    if trial.returncode:
        sys.exit(f"The lab needs user namespaces; see docs/lab.md. {trial.stderr.strip()}")
    environment = {
        MARK: "1",
        "AGENT_MESH_LAB": str(LAB),
        "PATH": os.pathsep.join(SYSTEM_FOLDERS),
        "PYTHONPATH": str(REPOSITORY),
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
    }
    # The shell stays as process 1, to reap the daemons that would otherwise linger as zombies.
    reaper = ["/bin/sh", "-c", '"$@"; exit $?', "lab"]
    os.execve(unshare, [unshare, *NAMESPACES, *reaper, sys.executable, *sys.orig_argv[1:]], environment)
