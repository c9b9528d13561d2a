"""What the mesh writes for a plan: the messages for a step's agent, its reviewers, and the planner."""

import json
import re

from mesh_core.mail import notes, outbox
from mesh_core.mail.endpoint import Endpoint
from mesh_core.mail.events import Event
from mesh_core.mail.message import MESH, Kind
from mesh_core.mail.store import MessageStore
from mesh_core.work.plans import planfile, step_work
from mesh_core.work.plans.assign import Assigner
from mesh_core.work.plans.journal import Journal
from mesh_core.work.plans.plan import Plan
from mesh_core.work.plans.step import FINAL, REPLAN, Step, StepStatus
from mesh_core.work.plans.terms import Conflict

_ANSWERS_SHOWN = 200_000  # characters, shared by a step's dependencies
_DIFF_SHOWN = 60_000
_INTENT_SHOWN = 4000  # of each step's body and answer, in a conflict
_STEPS_OF_A_SIDE = 5
_HOW_TO_REVIEW = """\
Judge whether the work below does its task. Change no file. Your answer must start with one of these:

- DONE: you approve the work as it is.
- FAIL: it needs changes. Give each finding, with its file and line. They go to its author."""
_HOW_TO_SETTLE = """\
Two pieces of finished work do not merge. Git has begun the merge in your worktree, and left these files in conflict:

{files}

Edit them so that both sides' intent holds, and remove every conflict marker. A file with no markers was deleted by \
one side, or is binary: delete it, write it anew, or `touch` it to keep it as it is. Do not abort the merge. You need \
not commit. If both sides cannot be had, answer FAIL and say why."""
_HOW_TO_REPLAN = """\
Answer with replacement steps, as JSON in the form above or as TOML. For example:

    mesh-reply {token} 'DONE: [{{"id": "ID", "action": "...", "to": "...", "dependencies": []}}]'

- A step with an id from the plan replaces that step. One with a new id is added. Other steps stay as they are.
- A failed step that you leave out is dropped, and its dependents wait for your new steps instead.
- Completed steps are kept. A check or a review stays with its step's id: you cannot add, change or drop one.
- "fresh": true has a step begin a new conversation. Repeat it in a replacement that should keep it.
- If nothing can help, answer FAIL."""


def compose(store: MessageStore, journal: Journal, step: Step, assigner: Assigner) -> Event:
    """Write the note of a step's attempt, and return the event that posts it."""
    plan, setting = journal.plan, assigner.setting(step)
    route = assigner.route(step, store) | {"parent": plan.header.parent}
    fields: dict[str, object] = {"origin": MESH, "kind": Kind.REQUEST, "from": f"plan:{plan.id}", "owner": plan.owner}
    fields |= {"needs_verdict": step.id != REPLAN, "starter": plan.header.starter}
    is_for_a_mailbox = Endpoint.stored(step.assignee, step.instance).is_mailbox  # a team's leader may be a person
    fields["fresh"] = step.begins_afresh and not is_for_a_mailbox
    if step.id == REPLAN:
        parts = _for_planner(plan, step)
    elif step.is_review:
        parts = _for_review(store, journal, step, setting)
    else:
        parts = _for_step(store, plan, step, setting)
    summary = f"Mend what the review found: {step.action}" if step.is_rework else step.action
    return outbox.compose(store.workspace, fields | route, summary, "\n\n".join(filter(None, parts)), step.message_id)


def answer(store: MessageStore, step: Step, most: int = _ANSWERS_SHOWN) -> str:
    """All that was replied to a step's latest attempt. The findings may be in one reply, and DONE in the next."""
    request = store.find(step.message_id)
    return _texts(store, [*(request.remarks if request else ()), step.reply], most)


def findings(store: MessageStore, step: Step) -> str:
    """What the reviewers that last rejected a step have said."""
    reviews = list(filter(None, map(store.find, step.findings)))
    room = _ANSWERS_SHOWN // max(len(reviews), 1)
    said = (f"From {review.to}:\n\n{_texts(store, [*review.remarks, review.reply], room)}" for review in reviews)
    return "\n\n".join(said)


def _texts(store: MessageStore, messages: list[str], most: int) -> str:
    """The texts of these messages, in `most` characters together. One that is cut says where the rest is."""
    workspace, distinct = store.workspace, list(filter(None, dict.fromkeys(messages)))
    texts = []
    for message in distinct:
        text, room = notes.text(workspace, message), most // len(distinct)
        rest = f"\n[The rest is in {workspace.root}/{notes.place(workspace, message)}]"
        texts.append(text if len(text) <= room else text[:room] + rest)
    return "\n\n".join(texts)


def _fenced(text: str) -> str:
    longest_inside = max(map(len, re.findall(r"`{3,}", text)), default=2)
    fence = "`" * (longest_inside + 1)
    return f"{fence}\n{text}\n{fence}" if text else ""


def _for_step(store: MessageStore, plan: Plan, step: Step, setting: str) -> list[str]:
    parts = [
        step.body,
        f"This is step {step.id} of plan {plan.name}, attempt {step.attempts}.",
        setting,
    ]
    if check := plan.checks.get(step.id):
        parts += ["Your DONE counts only if this command then passes:", _fenced(check)]
    if step.id in plan.terms.reviews:
        parts.append("A reviewer then gets your answer and your changes, and must approve them.")
    if step.moved or step.findings:
        parts += _done_so_far(store, plan, step)
    if step.findings:
        parts += ["## What the review found", "Mend each finding, or say why it does not hold.", findings(store, step)]
    if step.problem:
        parts += ["## Why the last attempt failed", step.problem, _fenced(step.evidence)]
    room = _ANSWERS_SHOWN // max(len(step.dependencies), 1)
    for earlier in (plan.steps[name] for name in step.dependencies if name in plan.steps):
        parts += [f"## The answer to step {earlier.id}, from {earlier.assignee}", answer(store, earlier, room)]
    return parts


def _done_so_far(store: MessageStore, plan: Plan, step: Step) -> list[str]:
    earlier = (
        store.find(message) for message in reversed(plan.messages.get(step.id, ())) if message != step.message_id
    )
    if not (last := next((request for request in earlier if request and request.is_handed_over), None)):
        return []
    had_it = f"{last.to} had this step until {step.moved}." if step.moved else f"{last.to} has worked on this step."
    reply = store.find(last.reply)
    said = _texts(
        store, [last.progress, *last.remarks, reply.id if reply and not reply.inferred else ""], _INTENT_SHOWN
    )
    go_on = "Whatever it changed is in your tree, so look there first, and go on from that."
    if not plan.terms.is_merged and _remote_of(last.receiver) != _remote_of(_agent_of(step)):
        go_on = "It worked in another workspace, so what it changed is not in your tree."
    return ["## What was done so far", f"{had_it} {go_on}", said and f"It said:\n\n{said}"]


def _agent_of(step: Step) -> Endpoint:
    return Endpoint.stored(step.assignee, step.instance)


def _remote_of(agent: Endpoint) -> str:
    return agent.link.name if agent.link else ""


def _why_no_diff(step: Step, review: Step) -> str:
    if not (remote := _remote_of(_agent_of(step))):
        return "There is none, since git could not tell what this step changed. Read the files."
    if remote == _remote_of(_agent_of(review)):
        return "There is none. The step was done in your workspace, so read the files."
    return f"There is none: the step was done on {remote}, and its files are there, not in your tree. Judge its answer."


def _for_review(store: MessageStore, journal: Journal, review: Step, setting: str) -> list[str]:
    plan = journal.plan
    step = plan.steps[review.reviewed_step]
    rounds = f"round {step.rejections + 1} of {plan.terms.reviews[step.id].rounds}"
    parts = [
        f"This is a review of step {step.id} of plan {plan.name}, {rounds}.",
        _HOW_TO_REVIEW,
        setting,
    ]
    if review.problem:
        parts += ["## Why you are asked again", review.problem]
    parts += ["## The task", step.action, step.body, f"## The answer, from {step.assignee}", answer(store, step)]
    if check := plan.checks.get(step.id):
        parts += ["This check has passed:", _fenced(check)]
    if step.findings:
        parts += ["## What the last round found", findings(store, step)]
    if not (work := step_work.of_attempt(journal.private, step)):
        return [*parts, "## The diff", _why_no_diff(step, review)]
    patch = step_work.patch(journal.private, work)
    whole = f"git diff {work.base} {work.commit}" if work.worker else "git status"
    rest = f"The diff is cut short. For the rest: {whole}" if len(patch) > _DIFF_SHOWN else ""
    return [*parts, f"## The diff: {work.summary}", work.notice, _fenced(patch[:_DIFF_SHOWN]), rest]


def for_conflict(store: MessageStore, conflict: Conflict, ours: list[Step], theirs: list[Step]) -> str:
    parts = [_HOW_TO_SETTLE.format(files=_fenced("\n".join(conflict.files)))]
    for side, commit, steps in (("first", conflict.ours, ours), ("second", conflict.theirs, theirs)):
        parts.append(f"## The {side} side of each conflict: commit {commit[:12]}")
        for step in steps[-_STEPS_OF_A_SIDE:]:
            parts += [f"Step {step.id} was to: {step.action}", step.body[:_INTENT_SHOWN]]
            parts.append(f"{step.assignee} answered: {answer(store, step, _INTENT_SHOWN)}")
        if not steps:
            parts.append(f"No step made this side. For its intent, read: git log -p {commit[:12]} -- FILE")
    return "\n\n".join(filter(None, parts))


def _for_planner(plan: Plan, turn: Step) -> list[str]:
    def shown(step: Step) -> str:
        table = {"id": step.id, **planfile.stored_fields(step), "check": plan.checks.get(step.id)}
        table |= {"to": list(step.choices) if step.fallbacks else step.to or planfile.ANYONE, "fallbacks": None}
        return json.dumps({key: value for key, value in table.items() if value}, ensure_ascii=False)

    parts = []
    if (final := plan.steps.get(FINAL)) and final.problem:
        parts += ["## All steps are completed, but the result is wrong", final.problem, _fenced(final.evidence)]
    for step in plan.to_be_replaced():
        parts += [f"## Step {step.id} failed, at attempt {step.attempts}", step.problem, _fenced(step.evidence)]
    for status in StepStatus:
        if steps := plan.listed(status):
            parts += [f"## Steps that are {status}", _fenced("[" + ",\n ".join(map(shown, steps)) + "]")]
    if plan.header.replan_problem:
        parts += ["## The last replan came to nothing", plan.header.replan_problem]
    return [*parts, "## Your answer", _HOW_TO_REPLAN.format(token=turn.message_id)]
