"""The dispatcher's part for teams: it brings a closed HUD back, and rearranges a window whose size has changed."""

import contextlib
import fcntl

from mesh_core.base.files import Descriptor
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import teams
from mesh_core.fleet.teams import Standing
from mesh_core.mail.desk import Desk
from mesh_core.work.teams import layout


def lock(workspace: Workspace, team: str, wait: bool = False) -> Descriptor:
    """Held by whoever changes a team. Without `wait`, may raise BlockingIOError."""
    return teams.folder(workspace).lock(f"{team}.lock", fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


class LayoutWatch:
    def __init__(self) -> None:
        self._arranged: dict[str, object] = {}  # by team: how its window was when last seen to

    def attend(self, desk: Desk) -> None:
        if not (view := desk.view):
            return
        workspace, before = desk.fleet.workspace, self._arranged
        self._arranged = {}
        for name in {*before, *(pane.option("team") for pane in view.panes)} - {""}:
            team = teams.find(workspace, name)
            if not team or team.standing is not Standing.RUNNING or team.server != view.server:
                continue
            panes = [pane for pane in view.panes if pane.formats["window_id"] == team.window]
            shape = {(pane.formats["window_width"], pane.formats["window_height"]) for pane in panes}
            shown = any(pane.option("part") == layout.HUD for pane in panes)
            self._arranged[name] = before.get(name, shape)
            zoomed = any(pane.flag("window_zoomed_flag") for pane in panes)
            if panes and not zoomed and (not shown or self._arranged[name] != shape):
                with contextlib.suppress(BlockingIOError), lock(workspace, name):
                    if teams.find(workspace, name) == team:
                        layout.arrange(desk.fleet, team)
                        self._arranged[name] = shape
