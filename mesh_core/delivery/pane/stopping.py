"""The next step in stopping a turn by keys. Pure.

- A key goes only to an agent that is seen to be in a turn, with its box on show and empty.
- The keys are sent again only if the row allows it, seconds later, and while that still holds.
- It is done when the agent has been seen at rest for a moment, with no line of ours put back in its box.
"""

import re
from dataclasses import replace

from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.delivery.pane import key_steps, keys, typist
from mesh_core.delivery.pane.key_steps import SETTLE_SECONDS, WAIT, Sight, Stage
from mesh_core.fleet.agent import TURN_IS_OPEN, Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.screen.reading import read_screen
from mesh_core.fleet.states import BETWEEN_TURNS, State

STROKE_SECONDS = 0.3  # between strokes; a terminal program takes a key just after Esc for Alt and that key
AGAIN_SECONDS = 3.0  # longer than any runtime's time for a double press
GIVE_UP_SECONDS = 10.0  # after the last stroke
_STILL_SECONDS = 1.5  # a working agent's screen moves more often than this


def next_step(sight: Sight, own_line: str) -> ControlStep:
    """`own_line` is the last that the mesh submitted, which a runtime may put back in its box."""
    sight = replace(sight, agent=_past_limit(sight.agent))
    agent, has_begun = sight.agent, sight.mark.stage is not Stage.NONE
    if agent.box is None or agent.state not in (State.BUSY, *BETWEEN_TURNS):
        return _out_of_reach(sight)
    if has_begun and (erasing := key_steps.erase(sight, own_line, Stage.ERASE_LINE)):
        return erasing
    if agent.reason == TURN_IS_OPEN and sight.still < _STILL_SECONDS:
        keeps_moving = sight.quiet - sight.still > _STILL_SECONDS
        return _in_a_turn(sight) if keeps_moving else WAIT
    if agent.reason == TURN_IS_OPEN and not has_begun:  # it is about to look busy, or the veto is about to end
        return key_steps.held(f"{agent.id} does not look busy, but {TURN_IS_OPEN}", Hold.BUSY)
    if agent.state is State.BUSY and agent.reason not in (TURN_IS_OPEN, *agent.runtime.control_keys.not_a_turn):
        return _in_a_turn(sight)
    return _stopped(sight) if has_begun else _at_rest(sight)


def _past_limit(agent: Agent) -> Agent:
    """A runtime may go on trying while it shows a usage limit."""
    if agent.state is not State.LIMITED or agent.channel or not agent.pane.screen:
        return agent
    reading = read_screen(agent.pane.screen, agent.runtime.screen, past_limit=True)
    return replace(agent, state=reading.state, reason=reading.reason)


def _out_of_reach(sight: Sight) -> ControlStep:
    agent, why = sight.agent, "; an interrupt waits while any dialog is open, since it would dismiss it"
    if agent.state is State.BUSY:  # by its title, say, with a menu on show
        is_half_drawn = sight.quiet < _STILL_SECONDS
        return WAIT if is_half_drawn else key_steps.held(f"{agent.id}'s input box is not on show{why}", Hold.BLOCKED)
    shows_a_dialog = agent.box is None and agent.state in (State.BLOCKED, State.LIMITED)
    return key_steps.held_by_state(sight, why if shows_a_dialog else "")


def _in_a_turn(sight: Sight) -> ControlStep:
    agent, mark, row = sight.agent, sight.mark, sight.agent.runtime.control_keys
    if not row.interrupt:
        fix = key_steps.config_key(agent, "interrupt")
        return ControlStep(Progress.FAILED, f"no keys are known that stop a turn of {agent.tool}. Set {fix}.")
    if agent.box:
        reason = f"{agent.id} has a draft in its input box, which an interrupt could erase"
        return key_steps.held(reason, Hold.DRAFT) if sight.quiet >= typist.REPAINT_SECONDS else WAIT
    if mark.stage is Stage.ERASE_LINE or mark.count >= len(row.interrupt) * row.tries:
        return _after_the_last_stroke(sight)
    next_stroke = mark.count % len(row.interrupt)
    if mark.count and sight.quiet < (STROKE_SECONDS if next_stroke else AGAIN_SECONDS):
        return WAIT
    return key_steps.send(sight, keys.press(agent, row.interrupt[next_stroke], str(mark.after(Stage.STOP))))


def _after_the_last_stroke(sight: Sight) -> ControlStep:
    agent = sight.agent
    if agent.unread_input:
        return key_steps.not_reading(sight)
    if sight.quiet < GIVE_UP_SECONDS:
        return WAIT
    strokes = ", ".join(agent.runtime.control_keys.interrupt)
    reason = (
        f"{agent.id} was still in its turn {GIVE_UP_SECONDS:.0f} s after {strokes}. "
        f"If other keys stop it, set {key_steps.config_key(agent, 'interrupt')}."
    )
    return key_steps.ended(sight, Stage.STOPPED, Progress.FAILED, reason)


def _at_rest(sight: Sight) -> ControlStep:
    """It may have just taken a prompt, ours or a person's."""
    agent = sight.agent
    if not agent.box and typist.person_is_typing(agent, sight.now):
        return key_steps.held_by_typing(agent)
    if agent.unread_input:
        return key_steps.not_reading(sight)
    if sight.quiet < agent.runtime.linger_seconds + SETTLE_SECONDS:
        return WAIT
    return ControlStep(Progress.NEEDLESS, _left_running(agent, was_stopped=False))


def _stopped(sight: Sight) -> ControlStep:
    if sight.quiet < SETTLE_SECONDS or sight.agent.unread_input:
        return key_steps.not_reading(sight)
    return key_steps.ended(sight, Stage.STOPPED, Progress.DONE, _left_running(sight.agent, was_stopped=True))


def _left_running(agent: Agent, was_stopped: bool) -> str:
    row = agent.runtime.control_keys
    if agent.reason in row.not_a_turn:
        return f"work that {agent.id} began in the background is still running"
    screen = agent.pane.screen
    under_the_box = "\n".join(screen.rows()[screen.cursor_y + 1 :]) if screen else ""
    if row.background_sign and re.search(row.background_sign, under_the_box, re.MULTILINE):
        return f"work that {agent.id} began in the background may still be running"
    if agent.background_on_screen or (was_stopped and row.commands_survive):
        return f"a command that {agent.id} began may still be running"
    return ""
