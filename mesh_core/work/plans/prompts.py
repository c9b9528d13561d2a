"""What the mesh writes for a plan: a step's message, the planner's, and the word on how it ended."""

import json
import re
import shlex

from mesh_core.mail import notes, outbox
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.events import Event
from mesh_core.mail.message import MESH, Kind
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import planfile
from mesh_core.work.plans.plan import REPLAN, Phase, Plan, Step, StepStatus

_ANSWERS_SHOWN = 200_000  # characters, shared by a step's dependencies
_FAILURES_NAMED = 10
_EVIDENCE_LINES = 8
_HOW_TO_REPLAN = """\
Answer with replacement steps, as JSON in the form above or as TOML. For example:

    mesh-reply {token} 'DONE: [{{"id": "ID", "action": "...", "to": "...", "dependencies": []}}]'

- A step with an id from the plan replaces that step. One with a new id is added. Other steps stay as they are.
- A failed step that you leave out is dropped, and its dependents wait for your new steps instead.
- Completed steps are kept. A check stays with its step's id: you cannot add, change or drop one.
- "fresh": true has a step begin a new conversation. Repeat it in a replacement that should keep it.
- If nothing can help, answer FAIL."""


def compose(store: MessageStore, plan: Plan, step: Step, setting: str = "") -> Event:
    """Write the note of a step's attempt, and return the event that posts it. `setting` is its team's part."""
    route = {"to": step.assignee, "to_instance": step.instance, "server": step.server, "parent": plan.header.parent}
    fields: dict[str, object] = {"origin": MESH, "kind": Kind.REQUEST, "from": f"plan:{plan.id}", "owner": plan.owner}
    fields |= {"needs_verdict": step.id != REPLAN, "starter": plan.header.starter}
    fields["fresh"] = step.fresh and step.instance != OPERATOR  # a team's leader may be a person
    parts = _for_planner(plan, step) if step.id == REPLAN else _for_step(store, plan, step, setting)
    return outbox.compose(
        store.workspace, fields | route, step.action, "\n\n".join(filter(None, parts)), step.message_id
    )


def answer(store: MessageStore, step: Step, most: int = _ANSWERS_SHOWN) -> str:
    """All that was replied to a step's latest attempt. The findings may be in one reply, and DONE in the next."""
    workspace, request = store.workspace, store.find(step.message_id)
    remarks = request.remarks if request else ()
    replies = [reply for reply in dict.fromkeys([*remarks, step.reply]) if reply]
    texts = []
    for reply in replies:
        text, room = notes.text(workspace, reply), most // len(replies)
        rest = f"\n[The rest is in {workspace.root}/{notes.place(workspace, reply)}]"
        texts.append(text if len(text) <= room else text[:room] + rest)
    return "\n\n".join(texts)


def how_to_decide(plan: Plan, step: Step) -> str:
    """For a step that was answered with no verdict."""
    end_of_options = ["--"] if step.id.startswith("-") else []
    accept = shlex.join(["mesh-task", "accept", "--plan", plan.id, *end_of_options, step.id])
    return (
        f"{step.assignee} said neither DONE nor FAIL. If the work is done: {accept}. "
        f"If not: mesh-reply {step.message_id} 'FAIL: what to do instead'"
    )


def _fenced(text: str) -> str:
    longest_inside = max(map(len, re.findall(r"`{3,}", text)), default=2)
    fence = "`" * (longest_inside + 1)
    return f"{fence}\n{text}\n{fence}" if text else ""


def _for_step(store: MessageStore, plan: Plan, step: Step, setting: str) -> list[str]:
    parts = [
        step.body,
        f"This is step {step.id} of plan {plan.header.name or plan.id}, attempt {step.attempts}.",
        setting,
    ]
    if check := plan.trusted.checks.get(step.id):
        parts += ["Your DONE counts only if this command then passes:", _fenced(check)]
    if step.problem:
        parts += ["## Why the last attempt failed", step.problem, _fenced(step.evidence)]
    room = _ANSWERS_SHOWN // max(len(step.dependencies), 1)
    for earlier in (plan.steps[name] for name in step.dependencies if name in plan.steps):
        parts += [f"## The answer to step {earlier.id}, from {earlier.assignee}", answer(store, earlier, room)]
    return parts


def _for_planner(plan: Plan, turn: Step) -> list[str]:
    def shown(step: Step) -> str:
        written = planfile.written_fields(step) | {"to": step.to or planfile.ANYONE}
        table = {"id": step.id, **written, "check": plan.trusted.checks.get(step.id)}
        return json.dumps({key: value for key, value in table.items() if value}, ensure_ascii=False)

    parts = []
    for step in plan.to_be_replaced():
        parts += [f"## Step {step.id} failed, at attempt {step.attempts}", step.problem, _fenced(step.evidence)]
    for status in StepStatus:
        if steps := plan.listed(status):
            parts += [f"## Steps that are {status}", _fenced("[" + ",\n ".join(map(shown, steps)) + "]")]
    if plan.header.replan_problem:
        parts += ["## The last replan came to nothing", plan.header.replan_problem]
    return [*parts, "## Your answer", _HOW_TO_REPLAN.format(token=turn.message_id)]


def outcome(plan: Plan) -> str:
    """How a plan that is at rest has ended, and what to do next."""
    title = f"Plan {plan.header.name} ({plan.id})" if plan.header.name else f"Plan {plan.id}"
    done = f"{plan.counts[StepStatus.COMPLETED]} of {plan.counts.total()} steps completed"
    if plan.phase is Phase.COMPLETE:
        return f"{title} is complete: {done}."
    if plan.header.cancelled:
        return f"{title} was cancelled: {done}."
    failed = plan.listed(StepStatus.FAILED)[:_FAILURES_NAMED]
    lines = [f"{title} failed: {done}, {plan.counts[StepStatus.BLOCKED]} blocked."]
    for step in failed:
        lines.append(f"Step {step.id}, attempt {step.attempts}: {step.problem}")
        lines += [f"    {row[:200]}" for row in step.evidence.splitlines()[-_EVIDENCE_LINES:]]
    if plan.header.replan_problem:
        lines.append(f"Replanning failed: {plan.header.replan_problem}")
    again = f"To try the failed steps again: mesh-task resume {plan.id}"
    return "\n".join([*lines, again if plan.phase is Phase.FIX else "It has no fix round left."])
