"""Asking a program a short question, such as its version."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO

from mesh_core.base import programs

ANSWER_SECONDS = 20
_LONGEST_ANSWER = 1 << 22  # more than a process's variables can be


class Unanswered(Exception):
    """Its text says what went wrong."""


def exit_status(
    argv: Sequence[str], environment: Mapping[str, str], printed: IO[bytes], errors: IO[bytes] | None, seconds: float
) -> int | None:
    """Run a program with no terminal. If its time runs out, it is killed with all that it started, and this is None."""
    nothing = subprocess.DEVNULL
    child = subprocess.Popen(
        argv, env=environment, cwd="/", stdin=nothing, stdout=printed, stderr=errors or nothing, start_new_session=True
    )
    try:
        return child.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if child.returncode is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def output(argv: Sequence[str], root: str, environment: Mapping[str, str], *, with_errors: bool) -> tuple[int, bytes]:
    """A program's exit status, and what it printed. It has no terminal, and nothing of a workspace on its PATH."""
    path = programs.trusted_path(environment.get("PATH", os.defpath), root)
    with tempfile.TemporaryFile() as printed:  # a pipe would be held open by whatever the program leaves behind
        errors = printed if with_errors else None
        try:
            status = exit_status(argv, {**environment, "PATH": path}, printed, errors, ANSWER_SECONDS)
        except OSError as error:
            raise Unanswered(f"it cannot be run ({error.strerror})") from None
        if status is None:
            raise Unanswered(f"it did not answer in {ANSWER_SECONDS} s")
        printed.seek(0)
        return status, printed.read(_LONGEST_ANSWER)


def run(argv: Sequence[str], root: str, environment: Mapping[str, str] = os.environ) -> tuple[int, str]:
    """A program's exit status, and its output and errors as text."""
    status, printed = output(argv, root, environment, with_errors=True)
    return status, printed.decode(errors="replace")


def ask(argv: Sequence[str], root: str, environment: Mapping[str, str] = os.environ) -> tuple[bool, str]:
    """Whether a program succeeded in time, and the start of what it printed as one line, or else what went wrong."""
    try:
        status, printed = run(argv, root, environment)
    except Unanswered as error:
        return False, str(error)
    text = " ".join(printed[:4096].split())
    return (False, f"it exited with status {status}: {text[:200]}") if status else (True, text)
