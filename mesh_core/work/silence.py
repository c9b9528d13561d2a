"""The silence breaker: the user's own prompt, once, for an agent that has done nothing for a set time.

The turn that the prompt itself causes does not end the silence. How far it has got is kept on the pane:
nothing, then `sent ID`, then `after PICTURE` until the agent does something else.
"""

import re
import time
from collections.abc import Callable

from mesh_core.base.tmux import set_pane_options
from mesh_core.base.workspace import digest
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.states import State
from mesh_core.mail.desk import Desk

_TURN_ENDED_SECONDS = 1.0


def _picture(agent: Agent) -> str:
    """Changes with the conversation, even in a turn too short to be seen, but not with a clock or a resize."""
    screen = agent.pane.screen
    above = "".join(screen.rows()[: screen.cursor_y]) if screen else ""
    return digest(re.sub(r"[\W\d]", "", above)[-300:] + agent.pane.option("pasted"))[:12]


class SilenceBreaker:
    def __init__(self) -> None:
        self._still: dict[str, tuple[str, float]] = {}  # by instance: its picture, and since when

    def is_on(self, desk: Desk) -> bool:
        return any(each.silence_seconds for each in desk.fleet.settings.agents.values())

    def observe(self, desk: Desk) -> None:
        now, before, self._still = time.monotonic(), self._still, {}
        for agent in desk.view.agents if desk.view and self.is_on(desk) else ():
            if agent.state is not State.IDLE or desk.queues.queue(agent.instance):
                continue
            picture = _picture(agent)
            seen, since = before.get(agent.instance, ("", now))
            self._still[agent.instance] = picture, since if seen == picture else now
            stage, _, detail = agent.option("silence").partition(" ")
            if stage == "sent" and now - self._still[agent.instance][1] >= _TURN_ENDED_SECONDS:
                own_turn = agent.pane.option("pasted").startswith(detail)
                _set_stage(desk, agent, f"after {picture}" if own_turn else "")
            elif stage == "after" and detail != picture:
                _set_stage(desk, agent, "")

    def prompt(self, desk: Desk, beat_falls_for: Callable[[str], bool]) -> None:
        for agent in desk.view.agents if desk.view else ():
            chosen, still = desk.settings_of(agent.id), self._still.get(agent.instance)
            if not chosen.silence_seconds or not still or agent.option("silence") or not beat_falls_for(agent.id):
                continue
            if time.monotonic() - still[1] >= chosen.silence_seconds:
                message = desk.send(
                    f"silence {agent.instance} {still[0]}", chosen.silence_prompt, **desk.address(agent)
                )
                _set_stage(desk, agent, f"sent {message}")


def _set_stage(desk: Desk, agent: Agent, stage: str) -> None:
    desk.fleet.tmux.run(*set_pane_options(agent.pane.id, silence=stage))
