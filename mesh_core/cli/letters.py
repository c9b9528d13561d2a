"""The text of letters and outcomes."""

import time
from collections.abc import Sequence
from typing import Any

from mesh_core.api.following import SETTLE_SECONDS, nudge_dispatcher, reader, until_settled
from mesh_core.base.errors import NO_ANSWER, OK, REFUSED, UNREACHABLE, MeshError
from mesh_core.cli.context import Context
from mesh_core.delivery import prompt_text
from mesh_core.fleet.holds import Hold
from mesh_core.mail import notes, waiting
from mesh_core.mail.endpoint import OPERATOR
from mesh_core.mail.message import QUEUED, Kind, Message, MessageStatus
from mesh_core.mail.reader import Reader

WAIT_SECONDS = 90.0
_SHOWN_CHARACTERS = 20_000
_LOST = (MessageStatus.FAILED, MessageStatus.CANCELLED, MessageStatus.UNCONFIRMED)


def after_posting(context: Context, ids: Sequence[str], several: bool, wait: bool, seconds: float | None) -> int:
    """Until each is delivered, refused or held, and with `wait` until each is answered."""
    began, own = time.monotonic(), reader(context)
    patience = SETTLE_SECONDS if seconds is None else min(max(seconds, 2), SETTLE_SECONDS)
    try:
        messages = until_settled(context, ids, patience, or_accepted=wait)
    except MeshError as error:
        messages = [context.store.get(each) for each in ids]
        return context.fail(f"{error} {_kept(messages)}", error.status, _document(context, messages, several))
    seconds = (WAIT_SECONDS if seconds is None else seconds) - (time.monotonic() - began)
    if wait and any(each.accepted for each in messages):
        return for_answers(context, own, ids, several, seconds)
    status = _report(context, messages, several, [], waited=False)
    own.mark_seen(failures=messages)
    return status


def for_answers(context: Context, own: Reader, ids: Sequence[str], several: bool, seconds: float | None) -> int:
    """Until each is answered, or one is stalled, or mail comes for the waiter."""
    store, reported = context.store, {""}
    seconds = WAIT_SECONDS if seconds is None else seconds
    store.refresh()
    began = store.index.line
    with own:
        for messages in waiting.watch(store, ids, seconds, lambda: nudge_dispatcher(context)):
            mail = [each for each in waiting.mail_for(store, own.mailbox) if _interrupts(each, ids, began)]
            unfinished = [each for each in messages if not waiting.is_finished(each)]
            if mail or not unfinished or any(map(waiting.is_stalled, unfinished)):
                break
            for progress in filter(None, map(store.find, {each.progress for each in unfinished} - reported)):
                context.notice(f"{progress.sender} reports on {progress.reply_to}: {progress.summary}")
                reported.add(progress.id)
        status = _report(context, messages, several, mail, waited=True)
        printed = {answer.id for each in messages for answer in store.answers(each)}
        answers = [each for each in waiting.mail_for(store, own.mailbox) if each.id in printed]
        own.mark_seen([*mail, *answers], [each for each in messages if each.from_instance == own.mailbox])
    return status


def _interrupts(mail: Message, ids: Sequence[str], began: int) -> bool:
    """The operator's mailbox is shared by every terminal, so old mail and others' answers stay in it."""
    if mail.reply_to in ids:
        return False
    news = mail.number > began and mail.kind is not Kind.REPLY and not mail.about
    return mail.to_instance != OPERATOR or mail.about in ids or news


def _is_stranded(message: Message) -> bool:
    return message.status in QUEUED and (message.hold == Hold.NO_FLEET or not message.accepted)


def _kept(messages: Sequence[Message]) -> str:
    return f"The message is kept ({', '.join(each.id for each in messages)}), and goes once the fleet can be reached."


def _document(context: Context, messages: Sequence[Message], several: bool) -> dict[str, Any]:
    described = [context.store.describe(each) for each in messages]
    return {"messages": described} if several else described[0]


def _report(context: Context, messages: Sequence[Message], several: bool, mail: Sequence[Message], waited: bool) -> int:
    document = _document(context, messages, several)
    if waited:
        document["mail"] = [context.store.describe(each) for each in mail]
    text = "\n".join(
        [*(outcome(context, each, waited) for each in messages), *(letter(context, each) for each in mail)]
    )
    lost = [each for each in messages if each.status in _LOST and (waited or not each.reply)]
    if stranded := [each for each in messages if _is_stranded(each)]:
        reason = stranded[0].reason or "the dispatcher did not answer."
        status = context.fail(f"{reason} {_kept(stranded)}", UNREACHABLE, document)
    elif len(lost) == len(messages) and not any(each.reply for each in lost) and not mail:
        status = context.fail(text, REFUSED, document)
    else:
        unfinished = [each.id for each in messages if waited and not waiting.is_finished(each)]
        again = f"\nNo answer yet. To wait again: mesh-wait {' '.join(unfinished)}" if unfinished else ""
        context.emit(document, text + again)
        status = NO_ANSWER if unfinished else REFUSED if lost else OK
    return status


def outcome(context: Context, message: Message, with_answer: bool = True) -> str:
    """A message's status, with its answer or the way forward."""
    status = "held" if message.status is MessageStatus.PENDING and message.hold else message.status
    text = f"{message.id}{' to ' + message.to if message.to else ''}: {status}"
    if context.store.find(message.reply):
        answers = context.store.answers(message) if with_answer else []
        return "\n".join([text, *(letter(context, each) for each in answers)])
    text += f": {message.reason}" if message.reason else ""
    if message.awaits_reply and with_answer:
        said = [*context.store.answers(message), *filter(None, [context.store.find(message.progress)])]
        text += "".join(f"\n{letter(context, each)}" for each in said)
        text += "".join(f"\n{waiting.question(each)}" for each in context.store.open_questions(message))
    if message.status is MessageStatus.FAILED:
        again = (
            ""
            if message.reply_to or message.is_question
            else f" To send it again: agent-mesh resend {message.id} [--to ID]"
        )
        text += f"\nThe note is kept: {notes.place(context.workspace, message.id)}.{again}"
    return text


def letter(context: Context, message: Message) -> str:
    """A message as its receiver reads it."""
    text = notes.text(context.workspace, message.id) or message.summary
    if len(text) > _SHOWN_CHARACTERS:
        note = f"{context.workspace.root}/{notes.place(context.workspace, message.id)}"
        text = f"{text[:_SHOWN_CHARACTERS]}\n[The rest is in {note}]"
    answering = f", answering {message.reply_to}" if message.reply_to else ""
    text = prompt_text.label(message) + text
    lines = [f"[mesh {message.id} from {message.sender}{answering}] {text}", *message.envelope_lines]
    if message.awaits_reply:
        lines.append(f"When finished run: mesh-reply {message.id} 'DONE: ...' (or 'FAIL: ...')")
    return "\n".join(lines)
