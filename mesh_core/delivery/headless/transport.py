"""Headless agents: each message is one run of a runtime's one-shot form.

The runs are counted by their locks, whoever started them, and one that has started is never repeated.
"""

import os
import re
import shlex
from dataclasses import replace

from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.jobs import runner
from mesh_core.base.jobs.job import Job
from mesh_core.base.jobs.runner import JobSpec
from mesh_core.base.settings import Headless, config_path
from mesh_core.delivery.headless import isolation, run_reply
from mesh_core.delivery.headless.run_reply import NOT_NEEDED, Ended, Reply
from mesh_core.fleet import launch, teams
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.output_signs import HeadlessOutput, Means
from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.states import State
from mesh_core.mail import notes, replies
from mesh_core.mail.desk import Desk
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.message import Kind, Message, MessageStatus
from mesh_core.mail.verdict import FAIL, verdict

_LONGEST_ARGUMENT = 100_000  # bytes; Linux refuses one of 128 KiB
_MOST_READ = 64 << 20  # bytes of output; other mail waits while they are read
_MOST_ERRORS = 4 << 20
_ASKED = "asked.json"  # in a run's folder, since the config may change before the run ends


def attend(desk: Desk) -> None:
    """Collect the runs that have ended, stop those that were cancelled, and start what there is room for."""
    runs = desk.fleet.workspace.private / "runs"
    stored = runs.names()
    running = [message for name in stored if (message := _follow(desk, Job(runs / name), name))]
    for instance in (each for each in desk.queues.receivers() if Endpoint.stored("", each).is_headless):
        name = Endpoint.stored("", instance).name
        agent, worktree = _find(desk.fleet, name)
        room = (agent.max_concurrent_runs if agent else 0) - sum(each.to_instance == instance for each in running)
        for message in (each for each in desk.queues.owed(instance) if each.id not in stored):
            lost = "FAIL: its run cannot be found, as when a project is moved or restored, and is not repeated"
            desk.send(f"run {message.id}", lost, kind=Kind.REPLY, reply_to=message.id)
        events = []
        for message in desk.queues.queue(instance):
            if not agent:
                events.append(
                    bus.event("failed", message.id, reason=f"{name} is no longer in the config, or in a running team")
                )
            elif room > 0:
                room -= 1
                _start(desk, Job(runs / message.id), message, agent, worktree)
            else:
                reason = f"{name} is at its limit of {agent.max_concurrent_runs} runs at once"
                events += desk.hold(message, reason, State.BUSY)
        desk.record(*events)


def has_work(desk: Desk) -> bool:
    queued = any(Endpoint.stored("", each).is_headless and desk.queues.queue(each) for each in desk.queues.receivers())
    return queued or bool((desk.fleet.workspace.private / "runs").names())


def _follow(desk: Desk, run: Job, name: str) -> Message | None:
    """Returns the run's message while it runs."""
    message, running, started = desk.store.find(name), run.is_running(), run.has_started()
    if message and message.status is MessageStatus.PENDING and (running or started):
        desk.record(bus.event("delivered", message.id, reason="its run has started"))
    if running:
        if not message or (message.status in (MessageStatus.CANCELLED, MessageStatus.FAILED) and not message.reply):
            run.stop()
        return message
    is_open = message and message.awaits_reply and (started or message.status is MessageStatus.DELIVERED)
    if message and (is_open or replies.has_no_verdict(message, desk)):
        reply = _reply(desk.fleet, run, message)
        if is_open or verdict(reply.summary) == FAIL:  # after the run's own plain reply, only that is news
            desk.send(f"run {name}", reply.summary, reply.body, kind=Kind.REPLY, reply_to=name, limited=reply.limited)
        if desk.queues.get(name):
            return None  # its files stay until the reply has closed the request
    run.remove()
    return None


def _reply(fleet: Fleet, run: Job, message: Message) -> Reply:
    if (problem := run.problem()) is None:
        return Reply("FAIL: the run was cut off before it ended, and is not repeated")
    name = message.receiver.name
    agent, _ = _find(fleet, name)
    # A run that an earlier release started has no such file, and was not asked for records.
    asked = run.folder.read_json(_ASKED) or {"runtime": agent.runtime if agent else "", "records": False}
    runtime = fleet.runtimes.get(asked["runtime"]) or fleet.runtimes.get(asked["runtime"].lower())
    form = runtime.headless_output if runtime else HeadlessOutput()
    table = f"headless.{name}" if name in fleet.settings.headless else f"runtimes.{asked['runtime']}"
    most = max(_MOST_READ, fleet.settings.limits.body_bytes)
    with run.folder.reader(runner.OUTPUT) as file:
        output, is_whole = file.read(most).decode(errors="replace"), not file.read(1)
    is_whole = is_whole and not run.has_dropped(runner.OUTPUT)
    ended = Ended(problem, output, run.tail(runner.ERRORS, _MOST_ERRORS), is_whole)
    reply = run_reply.decide(ended, form, f"[{table}] in {config_path()}", bool(form.flags) and not asked["records"])
    return reply.within(fleet.settings.limits.body_bytes)


def _find(fleet: Fleet, name: str) -> tuple[Headless | None, str]:
    """A headless agent, and its worktree if it has one."""
    worker = teams.headless_worker(fleet.workspace, name)
    return (teams.as_headless(worker), worker.worktree) if worker else (fleet.settings.headless.get(name), "")


def _start(desk: Desk, run: Job, message: Message, agent: Headless, folder: str) -> None:
    try:
        job, prompt, environment = _prepare(desk.fleet, message, agent)
    except MeshError as error:
        desk.record(bus.event("failed", message.id, reason=str(error)))
        return
    asks_for_records = bool(_record_flags(desk.fleet.runtime(agent.runtime), agent))
    run.folder.write_json(_ASKED, {"runtime": agent.runtime, "records": asks_for_records})
    run.start(replace(job, folder=folder) if folder else job, environment, prompt)
    desk.record(bus.event("delivered", message.id, reason="its run has started"))


def _prepare(fleet: Fleet, message: Message, agent: Headless) -> tuple[JobSpec, bytes, dict[str, str]]:
    runtime, workspace, values = fleet.runtime(agent.runtime), fleet.workspace, launch.placeholders(fleet)
    environment = user_environment(workspace)
    path = environment.get("PATH", os.defpath)
    prompt = _prompt(message, runtime, notes.text(workspace, message.id))
    as_argument = any("{prompt}" in flag for flag in runtime.headless_flags)
    if as_argument and (len(encode(prompt)) > _LONGEST_ARGUMENT or "\0" in prompt):
        note = workspace.notes.path(f"{message.id}.md")
        prompt = _prompt(message, runtime, f"The task is in {note}. Read all of it first.")
    one_shot = launch.fill((*runtime.headless_flags, *_record_flags(runtime, agent)), values | {"prompt": prompt})
    flags = (*runtime.flags, *agent.flags, *one_shot)
    own = {"AGENT_MESH_WORKSPACE": workspace.root, "AGENT_MESH_RUN": message.id}
    own |= _variables(runtime.headless_output, environment)
    environment |= own | {"PATH": f"{values['bin']}{os.pathsep}{path}"}
    wrapped = isolation.wrap(fleet, agent, flags, environment, list(own), f"mesh-{message.id}")
    most = max(_MOST_READ, fleet.settings.limits.body_bytes)
    job = JobSpec(wrapped.argv, wrapped.stop, workspace.root, workspace.root, agent.timeout_seconds, most, _MOST_ERRORS)
    return job, b"" if as_argument else encode(prompt), wrapped.environment


def _record_flags(runtime: AgentSpec, agent: Headless) -> tuple[str, ...]:
    others = (*shlex.split(runtime.launch_command)[1:], *runtime.flags, *agent.flags, *runtime.headless_flags)
    return runtime.headless_output.flags_after(others)


def _variables(form: HeadlessOutput, environment: dict[str, str]) -> dict[str, str]:
    """`${NAME:-default}` in a value keeps what the user has set."""

    def expanded(value: str) -> str:
        return re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: environment.get(found[1]) or found[2], value)

    return {name: expanded(value) for name, _, value in (variable.partition("=") for variable in form.variables)}


def _prompt(message: Message, runtime: AgentSpec, text: str) -> str:
    """It opens with our own words, so that none of the sender's can pass for a flag or a slash command."""
    parts = [f"[mesh {message.id} from {message.sender}] {text}", *message.envelope_lines]
    if message.kind is Kind.REQUEST:
        parts.append("Your final answer is the reply. If you could not do the task, start it with FAIL:")
        if any(sign.means is Means.DENIAL for sign in runtime.headless_output.all_signs()):
            parts.append(
                "Do not run mesh-reply. If a tool is refused and you finish the whole task without it, start with "
                f"DONE: and end with this sentence: {NOT_NEEDED}"
            )
    return "\n\n".join(parts) + "\n"
