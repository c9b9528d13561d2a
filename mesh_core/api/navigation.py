"""Taking a person to a pane. No key is ever sent to it."""

from dataclasses import dataclass
from typing import Any

from mesh_core.api import board, person
from mesh_core.api.handle import Mesh
from mesh_core.api.looking import AgentInfo
from mesh_core.api.overview import Overview
from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import TARGET, Tmux, command
from mesh_core.work.needs import Need


@dataclass(frozen=True)
class Next:
    need: Need | None
    agent: AgentInfo | None  # whose pane was selected
    waiting: int  # how many needs there are
    attach: tuple[str, ...] = ()  # as `show_pane` returns it

    def describe(self) -> dict[str, Any]:
        need, agent = self.need, self.agent
        return {
            "need": need and need.detail,
            "event": need and need.occasion,
            "agent": (need and need.agent) or None,
            "message": (need and need.message) or None,
            "pane": agent and agent.pane,
            "window_number": agent and agent.window_number,
            "waiting": self.waiting,
        }


def to_next(mesh: Mesh) -> Next:
    """What has waited longest; or if the person is looking at that already, the one after it."""
    if not person.is_a_person(mesh):
        raise MeshError(
            "only a person may go to a window, since their keys go with it. To see the needs: agent-mesh hud"
        )
    glance = Overview(mesh).look()
    agents = {row.agent.instance: row.agent for row in glance.rows}
    found = [(need, agents.get(need.instance) if need.is_in_pane else None) for need in board.all_needs(glance)]
    if not found:
        return Next(None, None, 0)
    _, shown_pane = _persons_client(mesh.fleet.tmux)
    in_that_pane = [number for number, (_, agent) in enumerate(found) if agent and agent.pane == shown_pane]
    need, agent = found[(in_that_pane[-1] + 1) % len(found) if in_that_pane else 0]
    return Next(need, agent, len(found), tuple(show_pane(mesh, agent.pane)) if agent and agent.pane else ())


def show_pane(mesh: Mesh, pane: str) -> list[str]:
    """Select a pane. For a caller outside the fleet's server, returns the command that enters it."""
    tmux = mesh.fleet.tmux
    client, _ = _persons_client(tmux)
    tmux.run(
        command("select-window", "-t", pane),
        command("select-pane", "-t", pane),
        *([command("switch-client", "-c", client, "-t", pane)] if client else []),
    )
    # Without TMUX, tmux nests inside the person's everyday one instead of refusing.
    attach = ["/usr/bin/env", "-u", "TMUX", tmux.program, "-u", "-S", tmux.socket, "attach", "-t", TARGET]
    return [] if tmux.runs_this_process else attach


def _persons_client(tmux: Tmux) -> tuple[str, str]:
    """The tmux client that had the latest key, and the pane that it shows. Both are empty outside the fleet."""
    if not tmux.runs_this_process:
        return "", ""
    listed = tmux.run(command("list-clients", "-F", "#{client_activity} #{client_name} #{pane_id}"))
    _, name, pane = max((row.split() for row in listed.splitlines()), default=("", "", ""))
    return name, pane
