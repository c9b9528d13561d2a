"""Agents and a desk for table tests, with no tmux and no process."""

from collections import defaultdict

from agent_mesh import AGENTS
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.states import State

RUNTIMES = {row.tool: row for row in AGENTS}


def agent(tool="codex", state=State.IDLE, box="", rows=(), keyed_at=0, unread=False, **options):
    """Its id is `TOOL-1`, and its instance is its tool's name."""
    formats = defaultdict(str, {f"@mesh_{name}": value for name, value in {"instance": tool, **options}.items()})
    screen = Screen("\n".join(rows) + "\n", 80, 24, 2, len(rows), 1, 1, tool, "")
    return Agent(f"{tool}-1", RUNTIMES[tool], 1, Pane(formats, screen, keyed_at), tool, 1, state, "so", box, unread)
