"""The process that sees one job through. It outlives the dispatcher, and keeps the limits on time and output."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

from mesh_core.base import bus, processes
from mesh_core.base.errors import Sandboxed
from mesh_core.base.files import Folder
from mesh_core.base.jobs.capped_output import CappedOutput
from mesh_core.base.polling import watch
from mesh_core.base.workspace import Workspace

# The files of a job.
JOB, PROMPT, LOCK, STOP = "job.json", "prompt", "lock", "stop"  # from the dispatcher
STARTED, GROUP, OUTPUT, ERRORS, RESULT = "started.json", "group.json", "output", "errors", "result.json"
_GRACE_SECONDS = 2
_LONGEST_PAUSE = 0.05

# A job.json without limits is from an earlier release, which may read this much of either stream.
_LIMITS_IF_UNSTATED = {"most_output_bytes": 64 << 20, "most_error_bytes": 64 << 20}


@dataclass(frozen=True)
class JobSpec:
    argv: list[str]
    stop: list[str]  # ends what a signal cannot reach, such as a container
    folder: str
    workspace: str
    timeout_seconds: float
    most_output_bytes: int = 1 << 20  # on disk; see CappedOutput
    most_error_bytes: int = 1 << 20


def boot() -> str:
    """Empty where it cannot be seen. A job goes on without it, but its process group is then never killed later."""
    try:
        return processes.boot_id()
    except Sandboxed:
        return ""


def main() -> None:
    files = Folder(sys.argv[1])
    spec = JobSpec(**(_LIMITS_IF_UNSTATED | files.read_json(JOB)))
    files.write_json(STARTED, {"boot": boot()})
    files.write_json(RESULT, {"problem": _run(files, spec)})
    os.closerange(3, 256)  # frees the lock, so that the dispatcher wakes to a job that has ended
    bus.wake(Workspace(spec.workspace))


def _run(files: Folder, spec: JobSpec) -> str:
    """What went wrong, or an empty string."""
    with (
        files.open(PROMPT) as prompt,
        CappedOutput(files, OUTPUT, spec.most_output_bytes) as output,
        CappedOutput(files, ERRORS, spec.most_error_bytes) as errors,
    ):
        try:
            child = _start(spec, prompt, output.pipe, errors.pipe)
        except OSError as error:
            return f"it could not be started ({error})"
        files.write(GROUP, str(child.pid).encode(), sync=False)  # until it is there, nobody else can end the child
        problem = _wait(child, files, spec.timeout_seconds)
        _end(child, spec.stop if child.returncode is None else [])
    if not problem and (unstored := output.error or errors.error):
        return f"its output could not be stored ({unstored.strerror})"
    return problem


def _start(spec: JobSpec, prompt: int, output: int, errors: int) -> subprocess.Popen[bytes]:
    environment = os.environ | {"PWD": spec.folder}  # a program that trusts PWD would work in the runner's folder

    def start(argv: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            argv, cwd=spec.folder, env=environment, stdin=prompt, stdout=output, stderr=errors, process_group=0
        )

    try:
        return start(spec.argv)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        return start(["/bin/sh", *spec.argv])  # a script with no #! line, which a shell would run too


def _wait(child: subprocess.Popen[bytes], files: Folder, seconds: float) -> str:
    for _ in watch(seconds, _LONGEST_PAUSE):
        if (status := child.poll()) is not None:
            return f"it exited with status {status}" if status else ""
        if os.path.exists(files.path(STOP)):
            return "it was stopped"
    return f"it timed out after {seconds:g} s"


def _end(child: subprocess.Popen[bytes], stop: list[str]) -> None:
    """End the whole process group, whatever the job has left behind included."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if stop:
            subprocess.run(stop, timeout=30)
    for how in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, how)
            child.wait(_GRACE_SECONDS)
