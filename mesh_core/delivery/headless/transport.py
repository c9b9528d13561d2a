"""Each message to a headless agent is one run: a detached job, named by the message's id.

The runs are counted by their locks, whoever started them, and one that has started is never repeated.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from mesh_core.base.background import Background
from mesh_core.base.errors import MeshError
from mesh_core.base.files import Folder
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.base.settings import config_path
from mesh_core.base.workspace import Workspace
from mesh_core.delivery.headless import command, run_folder, run_reply, run_usage
from mesh_core.delivery.headless.command import RunCommand
from mesh_core.delivery.headless.run_reply import Ended, Reply
from mesh_core.delivery.transport import Decision, Presence
from mesh_core.fleet import addresses, environment, run_flags
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.output_signs import HeadlessOutput
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import events, expiry, outbox, replies
from mesh_core.mail.endpoint import Endpoint, Mode, Via
from mesh_core.mail.events import Event
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.queues import Queues
from mesh_core.mail.usage import Usage
from mesh_core.mail.verdict import FAIL, verdict
from mesh_core.mail.writer import MeshMessage, hold_events

_READ_IN_THE_ROUND = 64 << 10  # bytes
_ENVIRONMENT_PAUSE = 0.5
_ASKED = "asked.json"  # in a run's folder, since the config may change before the run ends
_NOBODY = Endpoint.headless("")  # stands for the receiver of a run whose message is no longer on the bus
_ALLOW_EDITS = (
    "To let its workers edit files with no change of settings, stop the team and start it with --allow-edits."
)
_CUT_OFF = Reply("FAIL: the run was cut off before it ended, and is not repeated")
_LOST = Reply("FAIL: its run cannot be found, as when a project is moved or restored, and is not repeated")


@dataclass(frozen=True)
class Start:
    hands_over: str
    command: RunCommand


@dataclass(frozen=True)
class Stop:
    run: str
    hands_over: str = ""


@dataclass(frozen=True)
class Remove:
    run: str
    hands_over: str = ""


RunAction = Start | Stop | Remove


@dataclass(frozen=True)
class _Result:
    reply: Reply
    usage: Usage | None = None


@dataclass
class _Findings:
    """One receiver's decision, while it is being made."""

    events: list[Event] = field(default_factory=list)
    messages: list[MeshMessage] = field(default_factory=list)
    actions: list[RunAction] = field(default_factory=list)
    running: int = 0


def runs_folder(workspace: Workspace) -> Folder:
    return workspace.private / "runs"


class HeadlessTransport:
    modes = frozenset({Mode.QUEUE, Mode.STEER, Mode.FRESH})  # every run is a new conversation
    is_immediate = False

    def __init__(self, queues: Queues) -> None:
        self._queues, self._store, self._folder = queues, queues.store, runs_folder(queues.store.workspace)
        self._runs: dict[str, list[str]] = {}  # by instance: those that have a folder
        self._launched: set[str] = set()  # so that a runner that dies at once is not started for ever
        self._reading: dict[str, Background[_Result]] = {}  # by run

    def presence(self, to: Endpoint, snapshot: FleetSnapshot) -> Presence:
        return Presence.ALIVE

    def begin_round(self, snapshot: FleetSnapshot) -> Iterable[Endpoint]:
        names, self._runs = self._folder.names(), {}
        self._launched &= set(names)
        self._reading = {name: reading for name, reading in self._reading.items() if name in names}
        for name in set(run_folder.message_ids(self._store.workspace)) - set(names):
            self._forget_its_folder(name)  # its message may have ended with no run
        with_runs = []
        for name in names:
            message = self._store.find(name)
            with_runs.append(message.receiver if message and message.receiver.is_headless else _NOBODY)
            self._runs.setdefault(with_runs[-1].instance, []).append(name)
        return [*with_runs, *(to for to in self._queues.receivers() if to.is_headless)]

    def step(self, to: Endpoint, queue: Sequence[Message], snapshot: FleetSnapshot) -> Decision[RunAction]:
        found, runs = _Findings(), self._runs.get(to.instance, [])
        for name in runs:
            self._follow(name, found, snapshot.fleet)
        for request in self._queues.owed(to.instance):
            if request.status is MessageStatus.DELIVERED and request.id not in runs:
                found.messages.append(_as_message(_LOST, request.id))
        unstarted = [message for message in queue if message.id not in runs]
        overdue = [message for message in unstarted if expiry.is_overdue(message, snapshot.now.epoch)]
        found.events += map(expiry.failure, overdue)
        waiting, look_again = [message for message in unstarted if message not in overdue], None
        if waiting and not _is_ready(to.name, snapshot.fleet):
            look_again = snapshot.now.awake + _ENVIRONMENT_PAUSE
        elif waiting:
            _start_what_fits(to.name, waiting, found, snapshot.fleet)
        if any(not isinstance(action, Stop) for action in found.actions):
            look_again = snapshot.now.awake  # to see a run that has started, or to use the room that one has left
        return Decision(found.events, found.messages, found.actions, look_again)

    def perform(self, actions: Sequence[RunAction], fleet: Fleet) -> None:
        for action in actions:
            match action:
                case Start(name, run):
                    job = Job(self._folder / name)
                    asked = {"runtime": run.runtime, "records": run.asks_for_records}
                    job.folder.write_json(_ASKED, asked | {"lacks_edit_flags": run.lacks_edit_flags})
                    job.start(run.job, run.environment, run.stdin)
                    self._launched.add(name)
                case Stop(name):
                    Job(self._folder / name).stop()
                case Remove(name):
                    Job(self._folder / name).remove()
                    self._forget_its_folder(name)

    def _forget_its_folder(self, name: str) -> None:
        """Unless its message is yet to be posted, or to be run, as when a crash came just before its start."""
        if (message := self._store.find(name)) and message.status is not MessageStatus.PENDING:
            run_folder.forget(self._store.workspace, name)

    def _follow(self, name: str, found: _Findings, fleet: Fleet) -> None:
        job, message = Job(self._folder / name), self._store.find(name)
        is_running = job.is_running()
        has_started = is_running or job.has_started() or name in self._launched
        if message and message.status is MessageStatus.PENDING and has_started:
            found.events.append(events.delivered(name, "its run has started", Via.HEADLESS))
        if is_running:
            found.running += 1
            if not message or _was_withdrawn(message):
                found.actions.append(Stop(name))
        elif not message or self._collect(job, message, has_started, found, fleet):
            found.actions.append(Remove(name))

    def _collect(self, job: Job, request: Message, has_started: bool, found: _Findings, fleet: Fleet) -> bool:
        """Record the usage of a run that is over, and send its reply. True once its files are no longer needed.

        The router does those in that order, and removes files last. The usage is the run's total, so recording it
        again after a crash changes nothing.
        """
        is_open = request.awaits_reply and (has_started or request.status is MessageStatus.DELIVERED)
        may_need_a_reply = is_open or replies.has_no_verdict(request, self._store)
        if not may_need_a_reply and (request.usage or not has_started):
            return True
        if self._store.find(outbox.derived_id(_reply_key(request.id))):
            return not is_open  # they stay until the reply has closed the request
        if not (result := self._result_once_read(job, request, fleet)):
            return False
        if result.usage and result.usage != request.usage:
            found.events.append(events.spent(request.id, result.usage))
        is_news = is_open or verdict(result.reply.summary) == FAIL  # after the run's own plain reply, only that is
        if may_need_a_reply and is_news:
            found.messages.append(_as_message(result.reply, request.id))
        return not is_open

    def _result_once_read(self, job: Job, request: Message, fleet: Fleet) -> _Result | None:
        """Much output takes seconds to read, so that is done beside the round, for one run at a time."""
        read = partial(_read_result, job, request.receiver.name, fleet)
        if _printed_bytes(job) <= _READ_IN_THE_ROUND:
            return read()
        if request.id in self._reading:
            return self._reading.pop(request.id).result() if self._reading[request.id].has_ended else None
        if all(reading.has_ended for reading in self._reading.values()):
            self._reading[request.id] = Background(fleet.workspace, read)
        return None


def _printed_bytes(job: Job) -> int:
    streams = set(job.folder.names()) & {runner.OUTPUT, runner.ERRORS}
    return sum(os.path.getsize(job.folder.path(stream)) for stream in streams)


def _was_withdrawn(message: Message) -> bool:
    return message.status in (MessageStatus.CANCELLED, MessageStatus.FAILED) and not message.reply


def _reply_key(request: str) -> str:
    """A run has one reply, whatever it says."""
    return f"run {request}"


def _as_message(reply: Reply, request: str) -> MeshMessage:
    return MeshMessage(
        _reply_key(request),
        reply.summary,
        reply.body,
        kind=Kind.REPLY,
        reply_to=request,
        limited=reply.limited,
        inferred=reply.inferred,
    )


def _is_ready(name: str, fleet: Fleet) -> bool:
    """The environment and the flags of a run are found on threads."""
    agent = command.find_agent(fleet, name)
    return environment.is_ready(fleet.workspace) and (not agent or run_flags.is_ready(fleet, agent.settings))


def _start_what_fits(name: str, waiting: Sequence[Message], found: _Findings, fleet: Fleet) -> None:
    if not (agent := command.find_agent(fleet, name)):
        reason = f"{name} is no longer in the config, or in a running team"
        found.events += [events.failed(message.id, reason) for message in waiting]
        return
    most = agent.settings.max_concurrent_runs
    for message in waiting:
        if found.running >= most:
            found.events += hold_events(message, f"{name} is at its limit of {most} runs at once", Hold.BUSY)
            continue
        try:
            found.actions.append(Start(message.id, command.prepare(fleet, message, agent)))
        except MeshError as error:
            found.events.append(events.failed(message.id, str(error)))
            continue
        found.running += 1
        if not message.is_handed_over:
            found.events.append(events.starting(message.id, Via.HEADLESS))


def _read_result(job: Job, name: str, fleet: Fleet) -> _Result:
    if not {runner.OUTPUT, runner.ERRORS} <= set(job.folder.names()):
        return _Result(_CUT_OFF)
    if not (asked := job.folder.read_json(_ASKED)):  # an earlier release started it, and asked for no records
        agent = command.find_agent(fleet, name)
        asked = {"runtime": agent.settings.runtime if agent else "", "records": False}
    tool = addresses.pick(asked["runtime"], fleet.runtimes)
    form = fleet.runtimes[tool].headless_output if tool else HeadlessOutput()
    table = f"headless.{name}" if name in fleet.settings.headless else f"runtimes.{asked['runtime']}"
    most = command.most_output(fleet)
    with job.folder.reader(runner.OUTPUT) as file:
        output, is_whole = file.read(most).decode(errors="replace"), not file.read(1)
    is_whole = is_whole and not job.has_dropped(runner.OUTPUT)
    usage = run_usage.read(fleet.runtimes[tool].headless_usage, output) if tool and is_whole else None
    if (problem := job.problem()) is None:
        return _Result(_CUT_OFF, usage)
    ended = Ended(problem, output, job.tail(runner.ERRORS, command.MOST_ERRORS), is_whole)
    user_chose_the_format = bool(form.flags) and not asked["records"]
    advice = _ALLOW_EDITS if asked.get("lacks_edit_flags") else ""
    reply = run_reply.decide(ended, form, f"[{table}] in {config_path()}", user_chose_the_format, advice)
    return _Result(reply.within(fleet.settings.limits.body_bytes), usage)
