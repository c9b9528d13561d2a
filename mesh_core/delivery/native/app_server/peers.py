"""Who is at the other end of a Unix socket."""

import os
import socket

from mesh_core.base import system


def is_in_group(connection: socket.socket, process_group: int) -> bool:
    try:
        pid = system.peer_pid(connection)
        return pid > 0 and os.getpgid(pid) == process_group
    except OSError:
        return False
