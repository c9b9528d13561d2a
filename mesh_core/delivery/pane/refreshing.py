"""The next step in starting a new conversation by a command. Pure.

- The command is pasted as a message is: into an idle agent's empty box.
- Enter is pressed only while the box holds the command and nothing else. A question that follows is a person's.
- It is done when the screen shows a new conversation.
"""

import re
from dataclasses import replace

from mesh_core.delivery.control import ControlStep, Progress
from mesh_core.delivery.pane import key_steps, keys, typist
from mesh_core.delivery.pane.key_steps import SETTLE_SECONDS, WAIT, Sight, Stage
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.holds import Hold
from mesh_core.fleet.states import State

GIVE_UP_SECONDS = 10.0  # at rest, after Enter
_LIST_SECONDS = 0.3  # for a list of completions to catch up with the box; Enter takes the one that is chosen
_ENTER_AGAIN_SECONDS = (1.0, 2.0, 4.0)  # after each press; the first may only close that list


def next_step(sight: Sight) -> ControlStep:
    agent, stage, command = sight.agent, sight.mark.stage, sight.agent.runtime.control_keys.fresh
    if not command:
        fix = key_steps.config_key(agent, "fresh")
        reason = f"no command is known that starts a new conversation in {agent.tool}. Set {fix}."
        return ControlStep(Progress.FAILED, reason)
    if agent.state not in (State.IDLE, State.DRAFT):
        return key_steps.held_by_state(sight)
    if stage is Stage.NONE:
        return _before_pasting(sight, command)
    if stage is Stage.ERASE_COMMAND:
        return _give_up(sight, command)
    if (agent.box or "").strip() == command:
        return _in_the_box(sight, command)
    if stage is Stage.PASTE and agent.box:
        reason = f"{agent.id}'s input box shows more or less than {command}; a person must submit or clear it"
        return key_steps.held(reason, Hold.BLOCKED) if sight.quiet >= 1 else WAIT
    return _out_of_the_box(sight, command)


def shows_a_new_conversation(agent: Agent) -> bool:
    """By its sign, with no prompt after that."""
    row, screen = agent.runtime.control_keys, agent.pane.screen
    if not row.fresh_sign or not screen:
        return False
    shown = "\n".join(screen.rows()[: screen.cursor_y + 1])
    signs = list(re.finditer(row.fresh_sign, shown, re.MULTILINE))
    above_the_box = "\n".join(key_steps.rows_above_the_cursor(agent))
    return bool(signs) and not _has_a_prompt(above_the_box[signs[-1].end() :], agent)


def _has_a_prompt(text: str, agent: Agent) -> bool:
    row = agent.runtime.control_keys
    is_echoed = row.echo and re.search(f"(?:{row.echo})(?!{re.escape(row.fresh)})", text, re.MULTILINE)
    return "[mesh " in text or bool(is_echoed)


def _was_cleared(sight: Sight) -> bool:
    shown = "\n".join(key_steps.rows_above_the_cursor(sight.agent))
    return _size(sight.agent) * 2 < sight.mark.size and not _has_a_prompt(shown, sight.agent)


def _size(agent: Agent) -> int:
    return sum(map(str.isalnum, "".join(key_steps.rows_above_the_cursor(agent))))


def _before_pasting(sight: Sight, command: str) -> ControlStep:
    agent = sight.agent
    if agent.state is not State.IDLE:
        return key_steps.held_by_state(sight)
    if sight.quiet < agent.runtime.linger_seconds + typist.REPAINT_SECONDS:  # it may have just taken a prompt
        return WAIT
    mark = replace(sight.mark.after(Stage.PASTE), size=_size(agent))
    return key_steps.send(sight, keys.paste_command(agent, command, str(mark)))


def _in_the_box(sight: Sight, command: str) -> ControlStep:
    agent, mark = sight.agent, sight.mark
    presses = min(mark.count, len(_ENTER_AGAIN_SECONDS)) if mark.stage is Stage.ENTER else 0
    pause = _ENTER_AGAIN_SECONDS[presses - 1] if presses else max(agent.runtime.settle_seconds, _LIST_SECONDS)
    if sight.quiet < pause:
        return WAIT
    if presses == len(_ENTER_AGAIN_SECONDS):
        return key_steps.not_reading(sight) if agent.unread_input else _give_up(sight, command)
    return key_steps.send(sight, keys.enter_command(agent, str(mark.after(Stage.ENTER))))


def _give_up(sight: Sight, command: str) -> ControlStep:
    erasing = key_steps.erase(sight, command, Stage.ERASE_COMMAND)
    return erasing or _failed(sight, f"{sight.agent.id} ignored Enter after {command}")


def _out_of_the_box(sight: Sight, command: str) -> ControlStep:
    agent = sight.agent
    if agent.unread_input:
        return key_steps.not_reading(sight)
    is_new = shows_a_new_conversation(agent) or _was_cleared(sight)
    if sight.mark.stage is Stage.PASTE:  # it is yet to show, or a person has submitted or erased it
        was_submitted = is_new and _was_cleared(sight)
        if sight.quiet < (SETTLE_SECONDS if was_submitted else typist.VANISH_SECONDS):
            return WAIT
        if not was_submitted and sight.quiet < typist.SHOW_SECONDS:
            return key_steps.held(f"{command} was pasted, and does not show in {agent.id}'s input box", Hold.BUSY)
        if not is_new:
            reason = f"{command} was pasted, but is not in {agent.id}'s input box; the mesh pressed no Enter"
            return key_steps.ended(sight, Stage.OVER, Progress.FAILED, reason)
    if is_new:
        return key_steps.ended(sight, Stage.OVER, Progress.DONE) if sight.quiet >= SETTLE_SECONDS else WAIT
    if sight.quiet < GIVE_UP_SECONDS:
        return WAIT
    return _failed(sight, f"{agent.id} showed no new conversation {GIVE_UP_SECONDS:.0f} s after {command}")


def _failed(sight: Sight, what: str) -> ControlStep:
    reason = f"{what}, so the message was not sent. Set {key_steps.config_key(sight.agent, 'fresh and fresh_sign')}."
    return key_steps.ended(sight, Stage.OVER, Progress.FAILED, reason)
