"""Headless agents: each message is one run of a runtime's one-shot form.

The runs are counted by their locks, whoever started them, and one that has started is never repeated.
"""

import os
from dataclasses import replace

from mesh_core.base import bus
from mesh_core.base.errors import MeshError
from mesh_core.base.files import encode
from mesh_core.base.settings import Headless
from mesh_core.fleet import launch, teams
from mesh_core.fleet.environment import user_environment
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.states import State
from mesh_core.mail import notes
from mesh_core.mail.desk import Desk
from mesh_core.mail.message import HEADLESS, Kind, Message, Status
from mesh_core.mail.verdict import verdict
from mesh_core.work import isolation, runner
from mesh_core.work.runner import Job
from mesh_core.work.runs import Run

_LONGEST_ARGUMENT = 100_000  # bytes; Linux refuses one of 128 KiB
_SHOWN_ERRORS = 8000


def attend(desk: Desk) -> None:
    """Collect the runs that have ended, stop those that were cancelled, and start what there is room for."""
    runs = desk.fleet.workspace.private / "runs"
    running = [message for name in runs.names() if (message := _follow(desk, Run(runs / name), name))]
    for instance in (each for each in desk.board.receivers() if each.startswith(HEADLESS)):
        name = instance.removeprefix(HEADLESS)
        worker = teams.headless_worker(desk.fleet.workspace, name)
        agent = teams.as_headless(worker) if worker else desk.fleet.settings.headless.get(name)
        room = (agent.max_concurrent_runs if agent else 0) - sum(each.to_instance == instance for each in running)
        events = []
        for message in desk.board.queue(instance):
            if not agent:
                events.append(
                    bus.event("failed", message.id, reason=f"{name} is no longer in the config, or in a running team")
                )
            elif room > 0:
                room -= 1
                _start(desk, Run(runs / message.id), message, agent, worker.worktree if worker else "")
            else:
                reason = f"{name} is at its limit of {agent.max_concurrent_runs} runs at once"
                events += desk.hold(message, reason, State.BUSY)
        desk.record(*events)


def has_work(desk: Desk) -> bool:
    queued = any(each.startswith(HEADLESS) and desk.board.queue(each) for each in desk.board.receivers())
    return queued or bool((desk.fleet.workspace.private / "runs").names())


def _follow(desk: Desk, run: Run, name: str) -> Message | None:
    """Returns the run's message while it runs."""
    message, running, started = desk.ledger.find(name), run.is_running(), run.has_started()
    if message and message.status is Status.PENDING and (running or started):
        desk.record(bus.event("delivered", message.id, reason="its run has started"))
    if running:
        if not message or (message.status in (Status.CANCELLED, Status.FAILED) and not message.reply):
            run.stop()
        return message
    if message and message.awaits_reply and (started or message.status is Status.DELIVERED):
        summary, body = _answer(desk.fleet, run)
        desk.send(f"run {name}", summary, body, kind=Kind.REPLY, reply_to=name)
        if desk.board.get(name):
            return None  # its files stay until the reply has closed the request
    run.remove()
    return None


def _answer(fleet: Fleet, run: Run) -> tuple[str, str]:
    if (problem := run.problem()) is None:
        return "FAIL: the run was cut off before it ended, and is not repeated", ""
    with run.folder.reader(runner.OUTPUT) as file:
        output = file.read(fleet.settings.limits.body_bytes).decode(errors="replace").strip()
        output += "\n\n[The rest is past limits.body_bytes.]" if file.read(1) else ""
    if not problem:
        return output if verdict(output) else f"DONE: {output or '(no output)'}", ""
    errors = run.tail(runner.ERRORS, _SHOWN_ERRORS)
    return f"FAIL: {problem}: {(errors or output)[-500:]}".rstrip(": "), f"{errors}\n\n{output}".strip()


def _start(desk: Desk, run: Run, message: Message, agent: Headless, folder: str) -> None:
    try:
        job, prompt, environment = _prepare(desk.fleet, message, agent)
    except MeshError as error:
        desk.record(bus.event("failed", message.id, reason=str(error)))
        return
    run.start(replace(job, folder=folder) if folder else job, environment, prompt)
    desk.record(bus.event("delivered", message.id, reason="its run has started"))


def _prepare(fleet: Fleet, message: Message, agent: Headless) -> tuple[Job, bytes, dict[str, str]]:
    runtime, workspace, values = fleet.runtime(agent.runtime), fleet.workspace, launch.placeholders(fleet)
    environment = user_environment(workspace)
    path = environment.get("PATH", os.defpath)
    prompt = _prompt(message, notes.text(workspace, message.id))
    as_argument = any("{prompt}" in flag for flag in runtime.headless_flags)
    if as_argument and (len(encode(prompt)) > _LONGEST_ARGUMENT or "\0" in prompt):
        prompt = _prompt(message, f"The task is in {workspace.notes.path(f'{message.id}.md')}. Read all of it first.")
    flags = (*runtime.flags, *agent.flags, *launch.fill(runtime.headless_flags, values | {"prompt": prompt}))
    own = {"AGENT_MESH_WORKSPACE": workspace.root, "AGENT_MESH_RUN": message.id}
    environment |= own | {"PATH": f"{values['bin']}{os.pathsep}{path}"}
    wrapped = isolation.wrap(fleet, agent, flags, environment, list(own), f"mesh-{message.id}")
    job = Job(wrapped.argv, wrapped.stop, workspace.root, workspace.root, agent.timeout_seconds)
    return job, b"" if as_argument else encode(prompt), wrapped.environment


def _prompt(message: Message, text: str) -> str:
    """It opens with our own words, so that none of the sender's can pass for a flag or a slash command."""
    parts = [f"[mesh {message.id} from {message.sender}] {text}", *message.envelope_lines]
    if message.kind is Kind.REQUEST:
        parts.append("Your final answer is the reply. If you could not do the task, start it with FAIL:")
    return "\n\n".join(parts) + "\n"
