"""The checks that this side runs for a remote's plan. Each is a job, so it runs once, whatever becomes of the link."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

from mesh_core.base import polling
from mesh_core.base.files import Folder
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.base.workspace import Workspace, digest
from mesh_core.fleet import remotes
from mesh_core.fleet.link import Link
from mesh_core.work.plans import jobs
from mesh_core.work.plans.jobs import Command

RUN, STOP = "check", "stop-check"  # the questions
ANSWER_SECONDS = 10.0  # after this, the answer is that it still runs
_KEPT_SECONDS = 30 * 86400.0  # a result waits this long for an asker that has been cut off


@dataclass(frozen=True)
class Check:
    key: str  # the same whenever one attempt is asked about
    command: str
    seconds: float
    worker: str = ""  # in whose worktree it runs; by default, in the workspace

    def __post_init__(self) -> None:
        if "\0" in self.command or self.seconds <= 0:
            raise ValueError("that is no command, or no time limit.")


@dataclass(frozen=True)
class Progress:
    has_ended: bool = False
    problem: str = ""
    output: str = ""
    is_allowed: bool = True


def run(workspace: Workspace, link: Link, key: str, command: Command) -> Progress:
    """Start a check unless it has been started, and wait a little for its end."""
    job = _job(workspace, link, key)
    with remotes.folder(workspace, link).lock("checks.lock"):
        if not job.is_running() and job.problem() is None:
            job.remove()  # if it was cut off, as by a reboot, that is no fault of the step's
            _remove_old(workspace, link)
            jobs.start(job, workspace, command)
    has_ended = any(not job.is_running() for _ in polling.watch(ANSWER_SECONDS))
    if not has_ended or not (ending := jobs.ending_of(job)):
        return Progress()
    return Progress(True, ending.problem, ending.output)


def stop(workspace: Workspace, link: Link, key: str) -> None:
    _job(workspace, link, key).stop()


def running_in(workspace: Workspace, link: Link, folder: str) -> list[Job]:
    started = ((job, job.folder.read_json(runner.JOB)) for job in _all(workspace, link))
    return [job for job, spec in started if spec and spec["folder"] == folder and job.is_running()]


def _folder(workspace: Workspace, link: Link) -> Folder:
    return remotes.folder(workspace, link) / "checks"


def _job(workspace: Workspace, link: Link, key: str) -> Job:
    return Job(_folder(workspace, link) / digest(key)[:32])


def _all(workspace: Workspace, link: Link) -> Iterator[Job]:
    return (Job(_folder(workspace, link) / name) for name in _folder(workspace, link).names())


def _remove_old(workspace: Workspace, link: Link) -> None:
    for job in _all(workspace, link):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - os.lstat(job.folder.path()).st_mtime > _KEPT_SECONDS and not job.is_running():
                job.remove()
