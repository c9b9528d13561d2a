"""The prompt that goes through a channel. It has the typed line's shape, but no box to fit."""

import os
from collections.abc import Sequence

from mesh_core.base.workspace import Workspace
from mesh_core.delivery import bundle, prompt_text
from mesh_core.delivery.reply_command import reply_command
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.fleet import Fleet
from mesh_core.mail import notes, outbox
from mesh_core.mail.events import Event
from mesh_core.mail.message import Message

# In characters:
LONGEST_TEXT = 4000  # of one message's summary, body and envelope together; of a longer one, only the summary goes
_ROOM_FOR_BODIES = 16_000  # once a prompt is this long, further riders bring only their summaries
LONGEST_PROMPT = 48_000  # the rest go in the next


def compose(queue: Sequence[Message], agent: Agent, fleet: Fleet) -> tuple[str, list[Event]]:
    """The text for the head of a queue, and the events that say which others ride with it."""
    carrier, workspace = queue[0], fleet.workspace
    text, is_whole = _text(carrier, workspace, may_bring_its_body=True)
    prompt = prompt_text.whole_prompt(carrier, text, _note(carrier, workspace), reply_command(agent, fleet), is_whole)
    riding = []
    for rider in bundle.candidates(queue):
        text, is_whole = _text(rider, workspace, may_bring_its_body=len(prompt) < _ROOM_FOR_BODIES)
        longer = prompt_text.with_rider(prompt, rider, text, _note(rider, workspace), is_whole, on_a_new_line=True)
        if len(longer) > LONGEST_PROMPT:
            break
        prompt = longer
        riding.append(rider)
    return prompt, bundle.boarding(carrier, riding)


def _note(message: Message, workspace: Workspace) -> str:
    return os.path.join(workspace.root, message.note)


def _text(message: Message, workspace: Workspace, may_bring_its_body: bool) -> tuple[str, bool]:
    """What is sent of a message, and whether that is all that its note holds."""
    in_the_note = notes.short_text(workspace, message.id) or ""
    whole = "\n\n".join(filter(None, [in_the_note, "\n".join(message.envelope_lines)])).strip()
    start = message.summary[: outbox.LONGEST_SUMMARY - 1].strip()
    is_its_note = bool(in_the_note) and in_the_note.startswith(start)  # and not one that is missing, huge or edited
    goes_whole = is_its_note and may_bring_its_body and len(whole) <= LONGEST_TEXT
    text = prompt_text.plain_lines(whole if goes_whole else message.summary)
    return text, is_its_note and not message.manual and text == whole.replace("\r\n", "\n")
