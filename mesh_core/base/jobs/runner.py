"""The process that sees one run through. It outlives the dispatcher, and keeps the time limit."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

from mesh_core.base import bus, processes
from mesh_core.base.errors import Sandboxed
from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace

# The files of a run.
JOB, PROMPT, LOCK, STOP = "job.json", "prompt", "lock", "stop"  # from the dispatcher
STARTED, GROUP, OUTPUT, ERRORS, RESULT = "started.json", "group.json", "output", "errors", "result.json"
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class JobSpec:
    argv: list[str]
    stop: list[str]  # ends what a signal cannot reach, such as a container
    folder: str
    workspace: str
    timeout_seconds: float


def boot() -> str:
    """Empty where it cannot be seen. A run goes on without it, but its process group is then never killed later."""
    try:
        return processes.boot_id()
    except Sandboxed:
        return ""


def main() -> None:
    run = Folder(sys.argv[1])
    job = JobSpec(**run.read_json(JOB))
    run.write_json(STARTED, {"boot": boot()})
    run.write_json(RESULT, {"problem": _see_through(run, job)})
    os.closerange(3, 256)  # frees the lock, so that the dispatcher wakes to a run that has ended
    bus.wake(Workspace(job.workspace))


def _see_through(run: Folder, job: JobSpec) -> str:
    """What went wrong, or an empty string."""
    create = os.O_WRONLY | os.O_CREAT
    with run.open(PROMPT) as prompt, run.open(OUTPUT, create) as output, run.open(ERRORS, create) as errors:
        try:
            child = subprocess.Popen(
                job.argv, cwd=job.folder, stdin=prompt, stdout=output, stderr=errors, process_group=0
            )
        except OSError as error:
            return f"it could not be started ({error})"
    run.write_json(GROUP, child.pid)
    deadline = time.monotonic() + job.timeout_seconds
    while child.poll() is None and time.monotonic() < deadline and not os.path.exists(run.path(STOP)):
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.1)
    status = child.returncode
    _end(child, job.stop if status is None else [])
    if status is None:
        return f"it timed out after {job.timeout_seconds:g} s" if time.monotonic() >= deadline else "it was stopped"
    return f"it exited with status {status}" if status else ""


def _end(child: subprocess.Popen[bytes], stop: list[str]) -> None:
    """End the whole process group, whatever the run has left behind included."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if stop:
            subprocess.run(stop, timeout=30)
    for how in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, how)
            child.wait(_GRACE_SECONDS)
