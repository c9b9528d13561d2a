"""A plan's detached jobs: its checks, its git work, and the opening of agents for it."""

from collections.abc import Callable
from dataclasses import dataclass

from mesh_core.base import polling
from mesh_core.base.files import Folder
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.base.jobs.runner import JobSpec
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import environment
from mesh_core.work.plans.journal import Journal

OPENING = "open-"  # with a runtime or a profile, names the job that opens an agent
_SHOWN_OUTPUT = 8000
_LOOK_SECONDS = 0.05


@dataclass(frozen=True)
class Command:
    argv: list[str]
    folder: str
    seconds: float = 600.0
    adapt: Callable[[dict[str, str]], dict[str, str]] = dict  # makes its variables from the user's


def shell_command(text: str) -> list[str]:
    """The arguments that run a command line, with its errors among its output, in order."""
    return ["/bin/sh", "-c", 'exec /bin/sh -c "$1" 2>&1', "sh", text]


@dataclass(frozen=True)
class Ending:
    problem: str  # empty if it succeeded
    output: str
    is_lasting: bool = False  # no retry could help


PASSED = Ending("", "")  # of a check that there is no need to run


def exited_with(status: int) -> str:
    """The `problem` of a job that ended with this exit status."""
    return f"it exited with status {status}"


def ending_of(job: Job) -> Ending | None:
    """How a job that is not running has ended. None if it was cut off, or never started."""
    problem = job.problem()
    return None if problem is None else Ending(problem, job.tail(runner.OUTPUT, _SHOWN_OUTPUT))


def folder_of(journal: Journal) -> Folder:
    return journal.private / "runs"


def start(job: Job, workspace: Workspace, command: Command, path: str = "") -> None:
    variables = command.adapt(environment.user_environment(workspace) | ({"PATH": path} if path else {}))
    job.start(JobSpec(command.argv, [], command.folder, workspace.root, command.seconds), variables)


def run_and_wait(workspace: Workspace, folder: Folder, command: Command, path: str = "") -> Ending:
    """For a command, which unlike the dispatcher may wait. If the wait is interrupted, the job is ended first."""
    job = Job(folder)
    _end(job)  # one that a killed command has left
    try:
        start(job, workspace, command, path)
        _wait_for(job)
        return ending_of(job) or Ending("it was cut off", "")
    finally:
        _end(job)


def _wait_for(job: Job) -> None:
    for _ in polling.watch(None, _LOOK_SECONDS):
        if not job.is_running():
            return


def _end(job: Job) -> None:
    job.stop()
    _wait_for(job)
    job.remove()


class PlanJobs:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._folder = journal, folder_of(journal)
        self._wanted: set[str] = set()  # those that have been asked after since the last sweep
        self.any_left = False

    def names(self) -> list[str]:
        return self._folder.names()

    def run(self, name: str, command: Callable[[], Command], again_after: str | None = None) -> Ending | None:
        """Start a job unless it has been started, and return how it ended, or None until then.

        A job whose problem is `again_after` is started again.
        """
        job, workspace = Job(self._folder / name), self._journal.workspace
        self._wanted.add(name)
        if job.is_running():
            return None
        if (ending := ending_of(job)) and ending.problem != again_after:
            self._wanted.remove(name)
            return ending
        if not environment.is_ready(workspace):
            return None
        job.remove()  # if it was cut off, as by a reboot, that is no fault of the step's
        start(job, workspace, command(), self._journal.plan.trusted.path)
        return None

    def keep(self, name: str) -> None:
        """Keep a job that has ended, which the next sweep would otherwise remove."""
        self._wanted.add(name)

    def remove(self, name: str) -> None:
        Job(self._folder / name).remove()

    def sweep(self) -> None:
        """Stop and remove the jobs that nobody has asked after."""
        self.any_left = bool(self._wanted)  # one may not have been started yet
        for name in self.names():
            job, is_opening = Job(self._folder / name), name.startswith(OPENING)
            if name in self._wanted or (is_opening and not self._journal.plan.is_at_rest):
                self.any_left = True
            elif not job.is_running():
                job.remove()
            elif not is_opening:  # an agent that is starting is left to start
                job.stop()
                self.any_left = True
        self._wanted = set()
