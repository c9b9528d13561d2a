"""What to do next with the message at the head of an agent's queue. Pure.

- Text is pasted only into an idle agent's empty box, where no person has just typed.
- Enter is pressed only while the box holds our text and nothing else, and never for --manual text.
- A paste or an Enter is marked on the pane in the same tmux step. So after a crash the pane itself
  says how far the typing got, and nothing is typed twice.
- A message is delivered only when it is seen to have left the box: after our Enter, or into the conversation.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

from mesh_core.base import clock
from mesh_core.delivery.prompt_text import box_holds, screen_holds
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.states import State
from mesh_core.mail.message import Message, MessageStatus

REPAINT_SECONDS = 0.15  # a screen caught between two frames looks unknown, or like a dialog
PERSON_SECONDS = 3  # of quiet after a person's last key
SHOW_SECONDS = 30.0  # for a paste to show in the box; an agent may read it, and then stall
VANISH_SECONDS = 1.5  # for an agent to look busy after a person has submitted our text
HALF_DRAWN_SECONDS = 5.0  # for a starved agent to finish a frame, in which its box may have shown anything
ENTER_AGAIN_SECONDS = (1.0, 1.0, 2.0, 4.0, 8.0)  # after each press
MOST_PASTES = 3


class Act(Enum):
    WAIT = auto()  # look again at once
    HOLD = auto()  # look again later, and say why
    PASTE = auto()
    ENTER = auto()
    LEAVE = auto()  # in the box, for a person
    DELIVERED = auto()
    UNCONFIRMED = auto()
    DISCARDED = auto()


@dataclass(frozen=True)
class Move:
    act: Act
    reason: str = ""
    hold: Hold = Hold.NONE
    line: str = ""  # to paste


@dataclass(frozen=True)
class Watch:
    """What has been seen since the last paste or Enter."""

    quiet: float  # seconds for which the agent's state and box have not changed
    saw_dialog: bool = False
    saw_busy: bool = False  # with an empty box, since our text was last in it
    saw_key: bool = False  # a person's, in this pane
    may_have_scrolled: bool = False  # since before the paste, so that a prompt may have come and gone unseen


def mark(message: Message) -> str:
    return f"{message.id}.{message.pastes}"


def was_pasted(message: Message, agent: Agent) -> bool:
    return agent.pane.option("pasted") == mark(message)


def presses(message: Message, agent: Agent) -> int:
    marked, _, count = agent.pane.option("entered").partition(" ")
    return int(count) if marked == mark(message) else 0


def next_move(message: Message, agent: Agent, watch: Watch, now: float) -> Move:
    """`now` is in seconds since the epoch."""
    if agent.state in (State.UNKNOWN, State.BLOCKED) and watch.quiet < REPAINT_SECONDS:
        return Move(Act.WAIT)
    if not was_pasted(message, agent):
        return _before_pasting(agent, now)
    collapsed = agent.runtime.screen.collapsed
    box = (agent.box or "").strip()
    if box_holds(agent.box, message.line) or (collapsed and re.fullmatch(collapsed, box, re.DOTALL)):
        return _in_the_box(message, agent, watch, now)
    if agent.box is None:  # whatever else is on show, nobody can tell where our text is
        is_half_drawn = agent.state is State.BUSY and watch.quiet < 1
        return Move(Act.WAIT) if is_half_drawn else _held(agent)
    if f"[mesh{message.id}" in "".join(box.split()):
        return _mixed(agent, watch)
    if presses(message, agent):
        return _after_enter(message, agent, watch)
    return _not_in_the_box(message, agent, watch, now)


def _after_enter(message: Message, agent: Agent, watch: Watch) -> Move:
    """The box is on show, and does not start with our text. Enter may have done nothing, all the same."""
    shown = "".join((agent.box or "").split())
    is_our_end = len(shown) > 8 and shown[-8:] in "".join(message.line.split())  # in a box that is too small
    if is_our_end:
        return _mixed(agent, watch)
    was_touched = watch.saw_key or _was_keyed_since_the_paste(message, agent)
    is_in_the_conversation = shows_in_the_conversation(message, agent)
    # Being busy is no sign: it may be other work, or only follow from our Enter, and the box may be half drawn.
    if is_in_the_conversation and not agent.box:
        return Move(Act.DELIVERED)
    if watch.quiet < (1 if is_in_the_conversation else HALF_DRAWN_SECONDS):
        return Move(Act.WAIT)
    if was_touched and not is_in_the_conversation:
        return Move(Act.UNCONFIRMED, f"it has left {agent.id}'s input box, where a person may have erased it")
    return Move(Act.DELIVERED)


def _was_keyed_since_the_paste(message: Message, agent: Agent) -> bool:
    """By the bus, since an earlier dispatcher may have made the paste. None is made so soon after a key."""
    return agent.pane.keyed_at > max(clock.seconds(message.handed_over) - PERSON_SECONDS, 0)


def shows_in_the_conversation(message: Message, agent: Agent) -> bool:
    return f"[mesh{message.id}" in "".join("".join(above_the_cursor(agent)).split())


def above_the_cursor(agent: Agent) -> list[str]:
    screen = agent.pane.screen
    return screen.rows()[: screen.cursor_y] if screen else []


def _before_pasting(agent: Agent, now: float) -> Move:
    if agent.state is not State.IDLE:
        return _held(agent)
    if person_is_typing(agent, now):
        return Move(Act.HOLD, f"a person is typing in {agent.id}'s pane", Hold.TYPING)
    if agent.unread_input:
        return Move(Act.HOLD, f"{agent.id} is not reading its terminal", Hold.BUSY)
    return Move(Act.PASTE)


def _in_the_box(message: Message, agent: Agent, watch: Watch, now: float) -> Move:
    if message.manual:
        return Move(Act.LEAVE, f"it is in {agent.id}'s input box, for a person to submit or discard", Hold.MANUAL)
    if agent.state is not State.DRAFT:
        return _held(agent)
    if person_is_typing(agent, now):
        return Move(Act.HOLD, f"a person is typing in {agent.id}'s pane", Hold.TYPING)
    pressed = min(presses(message, agent), len(ENTER_AGAIN_SECONDS))
    pause = ENTER_AGAIN_SECONDS[pressed - 1] if pressed else agent.runtime.settle_seconds
    if agent.unread_input or watch.quiet < pause:
        return Move(Act.WAIT)
    if pressed == len(ENTER_AGAIN_SECONDS):
        return Move(Act.UNCONFIRMED, f"{agent.id} ignored Enter {pressed} times; the text is still in its input box")
    return Move(Act.ENTER)


def _mixed(agent: Agent, watch: Watch) -> Move:
    if watch.quiet < 1:
        return Move(Act.WAIT)  # it may still be drawing the paste
    return Move(
        Act.HOLD,
        f"{agent.id}'s input box shows more or less than this message; a person must submit or clear it",
        Hold.BLOCKED,
    )


def _not_in_the_box(message: Message, agent: Agent, watch: Watch, now: float) -> Move:
    """We pasted, and never pressed Enter: a person took the text, or a dialog did, or it is yet to show."""
    seen = message.status is MessageStatus.NOTIFIED
    rows = agent.pane.screen.rows() if agent.pane.screen else []
    if not agent.box and (submitted := _submitted(message, agent, watch, rows)):
        return submitted
    if agent.state is State.DRAFT:
        return _mixed(agent, watch)
    if agent.state is not State.IDLE:
        return _held(agent)
    if watch.quiet < VANISH_SECONDS:
        return Move(Act.WAIT)
    if agent.unread_input or watch.quiet < (HALF_DRAWN_SECONDS if seen or watch.saw_dialog else SHOW_SECONDS):
        return Move(Act.HOLD, f"it was pasted, and does not show in {agent.id}'s input box", Hold.BUSY)
    may_be_taken = watch.saw_busy or f"[mesh{message.id}" in "".join("".join(rows).split())
    if message.manual and seen and not may_be_taken:
        return Move(Act.DISCARDED, "a person discarded it from the input box")
    # A dialog that came and went proves that the agent has drawn since. Without one, the paste may yet show.
    if watch.saw_dialog and not may_be_taken and not watch.may_have_scrolled and message.pastes < MOST_PASTES:
        return _before_pasting(agent, now)
    return Move(
        Act.UNCONFIRMED,
        f"it was pasted, but is not in {agent.id}'s input box; the mesh pressed no Enter",
    )


def _submitted(message: Message, agent: Agent, watch: Watch, rows: list[str]) -> Move | None:
    """For an empty box. A busy agent proves nothing by itself: it may be at work on something else."""
    was_in_the_box = message.status is MessageStatus.NOTIFIED
    has_settled = watch.quiet > VANISH_SECONDS or (was_in_the_box and agent.state is State.BUSY)
    is_in_the_conversation = has_settled and screen_holds(rows, message.line)
    # A runtime may shorten a prompt that it shows. With none of it on show, the key may have erased it.
    began_a_turn = was_in_the_box and watch.saw_key and watch.saw_busy and shows_in_the_conversation(message, agent)
    if not is_in_the_conversation and not began_a_turn:
        return None
    return Move(Act.DELIVERED, "a person submitted it" if watch.saw_key else "it was submitted, though not by the mesh")


def person_is_typing(agent: Agent, now: float) -> bool:
    return 0 <= now - agent.pane.keyed_at < PERSON_SECONDS + 1  # tmux counts whole seconds


def _held(agent: Agent) -> Move:
    return Move(Act.HOLD, why_held(agent), Hold.of(agent.state))


def why_held(agent: Agent) -> str:
    if agent.state is State.DRAFT:
        return f"{agent.id} has a draft in its input box"
    see = f"; see why with: agent-mesh explain {agent.id}" if agent.state is State.UNKNOWN else ""
    return f"{agent.id} is {agent.state} ({agent.reason}){see}"
