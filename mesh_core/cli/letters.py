"""The text of letters and outcomes, and the exit status that goes with them."""

from collections.abc import Sequence

from mesh_core.api import following
from mesh_core.api.following import Followed
from mesh_core.api.messages import Letter, Outcome
from mesh_core.api.posting import Sent, wait_command
from mesh_core.base.errors import NO_ANSWER, OK, REFUSED, UNREACHABLE
from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.delivery import prompt_text
from mesh_core.mail import waiting
from mesh_core.mail.message import Kind, Message, MessageStatus

_SHOWN_CHARACTERS = 20_000


def report_sent(context: Context, sent: Sent, wait: bool = False) -> int:
    """Follow messages that have just been posted, with `wait` until they are answered, and say how they went."""
    mesh, seconds = context.mesh, context.seconds_left
    for notice in sent.notices:
        context.notice(notice)
    if wait:
        followed = following.delivery_and_answers(mesh, sent.ids, seconds or 0, _on_progress(context), sent.joined)
    else:
        followed = following.delivery(mesh, sent.ids, seconds, sent.joined)
    with followed as result:
        return _report(context, result, sent.to_several, sent.joined)


def report_answers(context: Context, ids: Sequence[str], seconds: float, joined: str = "") -> int:
    with following.answers(context.mesh, ids, seconds, _on_progress(context), joined) as result:
        return _report(context, result, len(ids) > 1, joined)


def _on_progress(context: Context) -> following.OnProgress:
    return lambda report: context.notice(f"{report.sender} reports on {report.reply_to}: {report.summary}")


def _report(context: Context, followed: Followed, as_several: bool, joined: str) -> int:
    document = followed.describe(as_several)
    if trouble := followed.trouble:
        return context.fail(f"{trouble} {_kept(followed.messages)}", trouble.status, document)
    if stranded := followed.stranded:
        reason = stranded[0].reason or "the dispatcher did not answer."
        return context.fail(f"{reason} {_kept(stranded)}", UNREACHABLE, document)
    lines = [outcome_text(context, outcome, with_answer=followed.waited) for outcome in followed.outcomes]
    lines += [letter_text(context, letter) for letter in followed.mail]
    lost = followed.lost
    has_anything_to_read = followed.mail or any(message.reply for message in lost)
    if len(lost) == len(followed.outcomes) and not has_anything_to_read:
        return context.fail("\n".join(lines), REFUSED, document)
    if unanswered := followed.unanswered:
        lines.append(f"No answer yet. To wait again: {wait_command([message.id for message in unanswered], joined)}")
    status_once_answered = REFUSED if lost else OK
    status = NO_ANSWER if unanswered else status_once_answered
    return context.emit(document, lambda: output.say("\n".join(lines)), status)


def _kept(messages: Sequence[Message]) -> str:
    ids = ", ".join(message.id for message in messages)
    return f"The message is kept ({ids}), and goes once the fleet can be reached, if its receiver is there by then."


def outcome_text(context: Context, outcome: Outcome, with_answer: bool = True) -> str:
    """A message's status, with its answer or the way forward."""
    message = outcome.message
    heading = f"{message.id}{' to ' + message.to if message.to else ''}: {message.status_word}"
    answers = [letter_text(context, answer) for answer in outcome.answers] if with_answer else []
    warnings = [f"Note: {message.warning}."] if message.warning else []
    if message.cancelling and message.is_open:
        force = f"To give it up without that: agent-mesh cancel --force {message.id}"
        warnings.append(f"It is being withdrawn, and stays open until the remote has confirmed that. {force}")
    if message.has_stopped_a_turn and message.kind is not Kind.INTERRUPT:  # whose reason says so
        warnings.insert(0, "Its turn was stopped first.")
    if outcome.is_answered:
        return "\n".join([heading, *warnings, *answers])
    lines = [f"{heading}: {message.reason}" if message.reason else heading, *warnings]
    if message.awaits_reply and with_answer:
        lines += answers
        lines += [letter_text(context, outcome.progress)] if outcome.progress else []
        lines += map(waiting.question, outcome.questions)
    if message.status is MessageStatus.FAILED and message.kind is not Kind.INTERRUPT:
        can_be_resent = not message.reply_to and not message.is_question
        options = "[--to ID]" if message.from_instance else "[--to ID] [--from ID]"
        options += " [--no-fresh]" if message.fresh else ""
        again = f" To send it again: agent-mesh resend {message.id} {options}" if can_be_resent else ""
        kept = f"The note is kept: {outcome.note}." if message.has_note else "Its line is kept on the bus."
        lines.append(kept + again)
    return "\n".join(lines)


def letter_text(context: Context, letter: Letter) -> str:
    """A message as its receiver reads it."""
    message = letter.message
    text = letter.text or message.summary
    if len(text) > _SHOWN_CHARACTERS:
        text = f"{text[:_SHOWN_CHARACTERS]}\n[The rest is in {context.mesh.workspace.root}/{letter.note}]"
    answering = f", answering {message.reply_to}" if message.reply_to else ""
    lines = [f"[mesh {message.id} from {message.sender}{answering}] {prompt_text.label(message)}{text}"]
    lines += message.envelope_lines
    if message.awaits_reply:
        lines.append(
            f"When finished run: mesh-reply {message.receiver.from_flag}{message.id} 'DONE: ...' (or 'FAIL: ...')"
        )
    return "\n".join(lines)
