"""Who is at the other end of a Unix socket."""

import os
import socket
import sys

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS has them, but Python does not name them


def is_in_group(connection: socket.socket, process_group: int) -> bool:
    try:
        if sys.platform == "darwin":
            given = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID, 4)
        else:
            given = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        pid = int.from_bytes(given[:4], sys.byteorder)  # 0 if it is in a namespace that we cannot see into
        return pid > 0 and os.getpgid(pid) == process_group
    except OSError:
        return False
