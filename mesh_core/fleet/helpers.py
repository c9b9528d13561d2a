"""Panes that an agent opens for helpers of its own. They look like agents, but belong to that one."""

import re
from collections.abc import Iterable

from mesh_core.base import processes
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.runtime import AgentSpec


def is_helper(pane: Pane, runtime: AgentSpec) -> bool:
    pattern = runtime.screen.helper_command
    if not pattern or pane.option("launched") or not (root := processes.find(int(pane.formats["pane_pid"]))):
        return False
    front = processes.find(root.foreground) or root
    return any(re.search(pattern, " ".join(process.argv)) for process in (root, front))


def beside(agent: Agent, panes: Iterable[Pane]) -> list[Pane]:
    """The helpers in an agent's window."""
    in_its_window = (pane for pane in panes if pane.position[0] == agent.pane.position[0])
    return [pane for pane in in_its_window if is_helper(pane, agent.runtime)]
