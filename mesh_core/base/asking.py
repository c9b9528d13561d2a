"""Asking a program a short question, such as its version."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence

from mesh_core.base import programs

ANSWER_SECONDS = 20
_LONGEST_ANSWER = 1 << 22  # more than a process's variables can be


class Unanswered(Exception):
    """Its text says what went wrong."""


def output(argv: Sequence[str], root: str, environment: Mapping[str, str], *, with_errors: bool) -> tuple[int, bytes]:
    """A program's exit status, and what it printed. It has no terminal, and nothing of a workspace on its PATH."""
    path = programs.trusted_path(environment.get("PATH", os.defpath), root)
    with tempfile.TemporaryFile() as printed:  # a pipe would be held open by whatever the program leaves behind
        try:
            child = subprocess.Popen(
                argv,
                env={**environment, "PATH": path},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed if with_errors else subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise Unanswered(f"it cannot be run ({error.strerror})") from None
        try:
            status = child.wait(ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            raise Unanswered(f"it did not answer in {ANSWER_SECONDS} s") from None
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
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
