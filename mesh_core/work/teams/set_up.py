"""Making a worktree able to run the project: its included files, its submodules, and the plan's setup."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial

from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.base.jobs.job import Job
from mesh_core.fleet.teams import Worker
from mesh_core.work import changes
from mesh_core.work.listing import first_few
from mesh_core.work.plans import jobs
from mesh_core.work.plans.jobs import Command, Ending
from mesh_core.work.plans.plan import Plan
from mesh_core.work.teams import included_files, set_aside, submodule_set_up, variables
from mesh_core.work.teams.records import Placed, Records, WorkerFile
from mesh_core.work.teams.worktrees import Trees

RUNNING = "running the plan's setup"


@dataclass(frozen=True)
class Commands:
    """How a plan's own commands are run."""

    setup: str
    path: str
    seconds: float

    @classmethod
    def of(cls, plan: Plan) -> "Commands":
        return cls(plan.terms.setup, plan.trusted.path, plan.header.timeout_seconds)


def run(trees: Trees, worker: Worker, text: str, commands: Commands, is_setup: bool = False) -> Ending:
    """Run a shell command in a worktree, and wait for it."""
    adapt = partial(variables.adapted, trees.home.tree, worker.worktree, is_setup=is_setup)
    command = Command(jobs.shell_command(text), worker.worktree, commands.seconds, adapt)
    return jobs.run_and_wait(trees.workspace, job_of(trees, worker).folder, command, commands.path)


def job_of(trees: Trees, worker: Worker) -> Job:
    """The job in which `run` runs a worker's commands."""
    return Job(trees.records.private / "waited-for" / worker.id)


def all_worktrees(trees: Trees, commands: Commands, tell: Callable[[str], None]) -> None:
    """Make those that are missing, and finish setting up any other."""
    tell_once = cache(tell)
    for worker in (worker for worker in trees.team.workers if worker.worktree):
        if os.path.lexists(worker.worktree):
            fill(trees, worker, commands, tell_once)
        else:
            set_aside.give_branches(
                trees, worker, accounted=trees.branches().values()
            )  # its reflog goes with its git folder
            new_worktree(trees, worker, trees.target(), commands, tell_once)
    has_own_worktrees = any(worker.worktree and not worker.remote for worker in trees.team.workers)
    if has_own_worktrees and not commands.setup and variables.has_editable_install(trees.home.tree, os.environ):
        tell(
            f"a Python on your PATH has an editable install of {trees.home.tree}, so a worker's tests may run your "
            'code and not its own. Give each worktree its own venv, with a line in the plan such as setup = "uv sync".'
        )


def new_worktree(trees: Trees, worker: Worker, commit: str, commands: Commands, tell: Callable[[str], None]) -> None:
    records = trees.records
    records.forget(worker, WorkerFile.LENT)
    records.placed(worker).write(Placed({}, is_set_up=bool(worker.remote)))  # nothing is run in a mirror
    trees.make(worker, commit)
    fill(trees, worker, commands, tell)


def fill(trees: Trees, worker: Worker, commands: Commands, tell: Callable[[str], None]) -> None:
    """Set a worktree up, once. What is put there is noted even after a failure, so that it can be cleared away."""
    checkout, noted = trees.of(worker), trees.records.placed(worker)
    if not (placed := noted.read()) or placed.is_set_up:
        return
    before = _not_committed(checkout)
    is_set_up = False
    try:
        for notice in (*included_files.copy(trees.home, checkout), *submodule_set_up.populate(trees.home, checkout)):
            tell(notice)
        if commands.setup:
            _set_up(trees, worker, commands, tell)
        is_set_up = True
    finally:
        new = {path: now for path, now in _not_committed(checkout).items() if before.get(path) != now}
        noted.write(Placed(placed.files | new, is_set_up))


def _set_up(trees: Trees, worker: Worker, commands: Commands, tell: Callable[[str], None]) -> None:
    tell(f"{RUNNING} for {worker.id}: {commands.setup}")
    ending = run(trees, worker, commands.setup, commands, is_setup=True)
    if ending.problem:
        raise MeshError(f"The plan's setup failed for {worker.id}: {ending.problem}\n{ending.output}".rstrip())
    if edited := changes.edited(trees.of(worker)):
        tell(f"the plan's setup has changed {first_few(edited)}, which a worker's first step will commit.")


def _not_committed(checkout: Git) -> dict[str, str]:
    tracked = set(checkout.paths("ls-files")).difference(changes.edited(checkout))
    return {path: signature(checkout.tree, path) for path in files_in(checkout.tree) if path not in tracked}


def files_in(tree: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(tree, onerror=refuse):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (os.path.relpath(os.path.join(folder, name), tree) for name in (*files, *links))


def signature(tree: str, path: str) -> str:
    """What changes when a file is written. Empty if the file is not there."""
    try:
        found = os.lstat(os.path.join(tree, path))
    except (FileNotFoundError, NotADirectoryError):
        return ""
    return f"{found.st_size} {found.st_mtime_ns}"


def unchanged(records: Records, worker: Worker, paths: Iterable[str]) -> set[str]:
    """Those of these files that were placed in a worktree, and are as they were."""
    placed = records.placed(worker).read()
    files = placed.files if placed else {}
    return {path for path in paths if path in files and files[path] == signature(worker.worktree, path)}
