"""Jobs: commands that take too long for the dispatcher's round, and that outlive it.

A job's files are in the user's state folder, and its runner holds a lock on them for as long as it lives.
So a job is known by its lock, whoever started it.
"""

import contextlib
import fcntl
import os
import shutil
import signal
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from mesh_core.base.files import Folder
from mesh_core.base.installation import is_own, own_module, start_detached
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.capped_output import DROPPED
from mesh_core.base.jobs.runner import JobSpec
from mesh_core.base.programs import with_trusted_first


@dataclass(frozen=True)
class Job:
    folder: Folder

    def start(self, spec: JobSpec, environment: Mapping[str, str], prompt: bytes = b"") -> None:
        if is_own(spec.argv):  # as when a plan opens an agent; a check keeps the PATH that it was given
            environment = with_trusted_first(environment, spec.workspace)
        self.folder.write(runner.PROMPT, prompt)
        self.folder.write_json(runner.JOB, asdict(spec))
        with self.folder.lock(runner.LOCK) as lock:  # the runner inherits it, so the job is never seen unlocked
            start_detached(own_module(runner.__name__, self.folder.path()), environment, [lock])

    def is_running(self) -> bool:
        try:
            self.folder.lock(runner.LOCK, fcntl.LOCK_SH | fcntl.LOCK_NB).close()
        except BlockingIOError:
            return True
        return False

    def has_started(self) -> bool:
        return runner.STARTED in self.folder.names()

    def problem(self) -> str | None:
        """Of a job that is over: what went wrong, an empty string if nothing did, or None if it was cut off."""
        result = self.folder.read_json(runner.RESULT)
        return str(result["problem"]) if result else None

    def tail(self, name: str, most: int) -> str:
        """The end of its output or its errors."""
        with self.folder.reader(name) as file:
            file.seek(max(os.fstat(file.fileno()).st_size - most, 0))
            return file.read().decode(errors="replace").strip()

    def has_dropped(self, name: str) -> bool:
        """Whether its output, or its errors, passed the limit. A job that an earlier release ran had no limit."""
        return name + DROPPED in self.folder.names()

    def stop(self) -> None:
        self.folder.write(runner.STOP, b"")

    def remove(self) -> None:
        """Forget a job that is over. If its runner was killed, what that had started is ended too."""
        started, was_cut_off = self.folder.read_json(runner.STARTED), self.problem() is None
        boot = started["boot"] if started else ""
        is_same_boot = boot and boot == runner.boot()  # after a reboot, the number is another's, or was never stored
        if was_cut_off and is_same_boot and (group := self.folder.read_json(runner.GROUP)):
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)
        shutil.rmtree(self.folder.path())
