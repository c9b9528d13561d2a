"""Has the kernel refuse `mkfifo` to this process and all that it starts, as WSL's /mnt/c does."""

import ctypes
import errno
import os
import struct

MKNOD = {"x86_64": (133, 259), "aarch64": (33,)}  # the system calls that make a FIFO
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL, ALLOW = 0x00050000 | errno.EOPNOTSUPP, 0x7FFF0000
NO_NEW_PRIVILEGES, SET_SECCOMP, BY_FILTER = 38, 22, 2


def install():
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for number in MKNOD[os.uname().machine]:
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL)]
    steps.append((RETURN, 0, 0, ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    described = struct.pack("HP", len(steps), ctypes.addressof(program))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(SET_SECCOMP, ctypes.c_ulong(BY_FILTER), described) == 0
