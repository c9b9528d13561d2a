"""A check that runs on a remote, and the job here that waits for it. The remote keeps the time limit."""

import contextlib
import json
import math
import signal
import sys
from dataclasses import asdict, dataclass
from typing import NoReturn

from mesh_core.base import bus, polling, schema
from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.installation import own_module, start_detached
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.link import Link
from mesh_core.link import questions
from mesh_core.link.wire import LinkDown
from mesh_core.work.plans import hosted_checks, remote_steps, remote_waits
from mesh_core.work.plans.hosted_checks import Check, Progress
from mesh_core.work.plans.jobs import Command, Ending, exited_with
from mesh_core.work.plans.journal import Journal

_FAILED, _NOT_ALLOWED = 3, 4  # exit statuses; the last line that the job prints is then the problem
_ASKING_SECONDS = hosted_checks.ANSWER_SECONDS + 120
_STOPPING = "stop"


@dataclass(frozen=True)
class RemoteCheck:
    root: str
    plan: str
    attempt: str
    link: str
    asked: Check

    def command(self) -> Command:
        return Command(own_module(__name__, json.dumps(asdict(self))), self.root, math.inf)


def as_it_ended_there(ending: Ending) -> Ending:
    """How the check ended on the remote, read from how the job that waited for it ended."""
    if ending.problem not in (exited_with(_FAILED), exited_with(_NOT_ALLOWED)):
        return ending
    output, _, problem = ending.output.rpartition("\n")
    return Ending(problem, output.strip(), is_lasting=ending.problem == exited_with(_NOT_ALLOWED))


def main() -> None:
    task = schema.build(RemoteCheck, json.loads(sys.argv[1]))
    workspace, link = Workspace(task.root), Link.parse(task.link)
    if sys.argv[2:] == [_STOPPING]:
        _stop_it_there(workspace, link, task.asked)
    else:
        _follow_to_its_end(workspace, link, task)


def _follow_to_its_end(workspace: Workspace, link: Link, task: RemoteCheck) -> None:
    signal.signal(signal.SIGTERM, _on_stop)
    private, progress = Journal(workspace, task.plan).private, Progress()

    def ask() -> Progress:
        answer = questions.ask(workspace, link, hosted_checks.RUN, asdict(task.asked), _ASKING_SECONDS)
        return schema.build_known(Progress, answer)

    try:
        while progress.is_allowed and not progress.has_ended:
            progress = remote_waits.in_a_job(workspace, private, task.attempt, ask)
    except MeshError as error:
        _fail(_FAILED, f"{link.name} could not run it: {error}")
    if not progress.is_allowed:
        why = remote_steps.why_no_commands(workspace, link) or remote_steps.how_to_allow_commands(link.name)
        _fail(_NOT_ALLOWED, f"it was not run, since {why}")
    if progress.problem:
        _fail(_FAILED, f"on {link.name}, {progress.problem}", progress.output)


def _fail(status: int, problem: str, output: str = "") -> NoReturn:
    sys.stdout.buffer.write(encode(f"{output}\n{' '.join(problem.split())[:1000]}"))
    sys.exit(status)


def _on_stop(*_: object) -> None:
    """The step was withdrawn. A job that is stopping cannot wait for a link, so another process tells the remote."""
    start_detached(own_module(__name__, sys.argv[1], _STOPPING))
    sys.exit(1)


def _stop_it_there(workspace: Workspace, link: Link, check: Check) -> None:
    """Keep trying until the check's time limit, after which it has ended anyway."""
    for _ in polling.watch(check.seconds, 10.0, 1.0):
        if not bus.wake(workspace):
            return
        with contextlib.suppress(LinkDown):
            questions.ask(workspace, link, hosted_checks.STOP, asdict(check), _ASKING_SECONDS)
            return
