"""One call of an MCP tool, in a process of its own: an operation of the API, and its result as JSON on stdout.

The arguments are the workspace, the socket, the name of a function here, and its keywords as JSON. A body or a plan
comes on stdin. A server of an earlier release may be calling, so give a new keyword a default, and remove nothing.
"""

import json
import sys
from collections.abc import Callable, Sequence

import agent_mesh
from mesh_core.api import (
    agents,
    fleet_status,
    following,
    joining,
    messages,
    plan_steps,
    plans,
    posting,
    remote_opening,
    remote_status,
)
from mesh_core.base.errors import REFUSED
from mesh_core.cli import bodies, diffs, letters, progress
from mesh_core.cli.context import Context
from mesh_core.cli.main import reporting_errors
from mesh_core.fleet.link import split_address
from mesh_core.mail.store import Filter


def status(context: Context, remote: str = "") -> int:
    if remote:
        return context.emit(remote_status.status(context.mesh, remote).describe())
    return context.emit(fleet_status.status(context.mesh).describe())


def open_agent(context: Context, tool: str, new: bool, name: str = "") -> int:
    open_it = remote_opening.open_agent if split_address(tool) else agents.open_agent
    opened = open_it(context.mesh, tool, new, (), name=name, folder="")
    return context.fail(opened.problem, REFUSED) if opened.problem else context.emit(opened.describe())


def send(
    context: Context,
    to: str,
    summary: str,
    has_body: bool,
    sender: str,
    manual: bool,
    no_reply: bool,
    wait: bool,
    seconds: float,
    steer: bool = False,
    interrupt: bool = False,
    fresh: bool = False,
    open_first: bool = False,
    expires: float | None = None,
) -> int:
    context.limit_time(seconds, waits=wait, undone="nothing was sent")
    body = bodies.read_text("-", context) if has_body else ""
    sent = posting.send(
        context.mesh,
        [to],
        summary,
        body,
        sender=sender,
        manual=manual,
        steer=steer,
        interrupt=interrupt,
        fresh=fresh,
        no_reply=no_reply,
        open_first=open_first,
        expires=expires,
    )
    return letters.report_sent(context, sent, wait)


def interrupt(context: Context, agent: str, sender: str) -> int:
    return letters.report_sent(context, posting.interrupt(context.mesh, agent, sender))


def reply(
    context: Context, message: str, summary: str, has_body: bool, progress: bool, ask: bool, joined: str = ""
) -> int:
    body = bodies.read_text("-", context) if has_body else ""
    sent = posting.reply(context.mesh, message, summary, body, progress=progress, ask=ask, joined=joined)
    return letters.report_sent(context, sent)


def wait(context: Context, message: str, seconds: float, joined: str = "") -> int:
    context.limit_time(seconds, waits=True)
    return letters.report_answers(context, [message], seconds, joined)


def inbox(context: Context, joined: str = "") -> int:
    with following.inbox(context.mesh, joined=joined) as mail:
        return context.emit(mail.describe())


def join(context: Context, name: str, leave: bool) -> int:
    return context.emit((joining.leave if leave else joining.join)(context.mesh, name).describe())


def show(context: Context, message: str, joined: str) -> int:
    letter, outcome = messages.show(context.mesh, message, joined)
    return context.emit(outcome.described | {"text": letter.text})


def log(context: Context, grep: str, status: str, agent: str, limit: int) -> int:
    return context.emit(messages.log(context.mesh, limit, Filter(agent, status, text=grep)).describe())


def task_run(context: Context, dry_run: bool) -> int:
    source = progress.read_plan("-", context)
    if dry_run:
        return context.emit(plans.dry_run(context.mesh, source, refuse_checks=True).describe())
    return progress.report_plan(context, plans.run(context.mesh, source, refuse_checks=True))


def task_status(context: Context, plan: str, wait: bool, seconds: float) -> int:
    context.limit_time(seconds if wait else None, waits=wait)
    return progress.report_plan(context, plans.status(context.mesh, plan), wait)


def task_list(context: Context) -> int:
    return context.emit(plans.latest(context.mesh).describe())


def task_resume(context: Context, plan: str) -> int:
    return progress.report_plan(context, plans.resume(context.mesh, plan))


def task_cancel(context: Context, plan: str, interrupt: bool = False) -> int:
    return progress.report_cancel(context, plans.cancel(context.mesh, plan, interrupt))


def task_add(context: Context, action: str, plan: str, to: str, after: Sequence[str], fresh: bool = False) -> int:
    new = plan_steps.NewStep(action, to=to, after=tuple(after), fresh=fresh)
    return context.emit(plan_steps.add(context.mesh, new, plan).described)


def task_accept(context: Context, step: str, plan: str) -> int:
    return context.emit(plan_steps.accept(context.mesh, step, plan).described)


def task_reassign(context: Context, step: str, to: str, plan: str) -> int:
    return progress.report_reassigned(context, plan_steps.reassign(context.mesh, step, [to], plan))


def team_diff(context: Context, step: str, team: str, stat: bool) -> int:
    return diffs.report(context, team, step or None, stat)


def task_claim(context: Context, step: str, plan: str) -> int:
    return progress.report_claim(context, plan_steps.claim(context.mesh, step, plan))


_CALLS: tuple[Callable[..., int], ...] = (
    *(status, open_agent, send, interrupt, reply, wait, inbox, join, show, log),
    *(task_run, task_status, task_list, task_resume, task_cancel, task_add, task_accept, task_claim),
    *(task_reassign, team_diff),
)


def main() -> int:
    folder, socket, name, keywords = sys.argv[1:]
    context = Context(agent_mesh.COMMANDS, lambda: agent_mesh.AGENTS, agent_mesh.DEFAULT_FLEET)
    context.json = True
    context.use(folder, socket or None)
    call = {call.__name__: call for call in _CALLS}[name]
    return reporting_errors(context, lambda: call(context, **json.loads(keywords)))
