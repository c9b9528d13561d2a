"""The dispatcher's part for teams: it brings a closed HUD back, and rearranges a window whose size has changed."""

import contextlib

from mesh_core.fleet import teams
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.fleet.teams import Standing, Team
from mesh_core.mail.faults import Faults
from mesh_core.work.teams import files, layout

# Without a pause, a HUD that cannot start would keep resizing the workers, whose mail waits for a still screen.
_HUD_PAUSE_SECONDS = 20.0


class LayoutWatch:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._arranged: dict[str, object] = {}  # by team: its window's size when it was last seen to
        self._hud_due: dict[str, float] = {}  # by team: when its HUD may next be brought back

    def keep_arranged(self, snapshot: FleetSnapshot) -> None:
        if not (view := snapshot.view):
            return
        before, self._arranged = self._arranged, {}
        self._hud_due = {name: due for name, due in self._hud_due.items() if due > snapshot.now.awake}
        for name in {*before, *(pane.option("team") for pane in view.panes)} - {""}:
            with self._faults.contained(f"the window of team {name}"):
                team = teams.find(snapshot.fleet.workspace, name)
                if team and team.standing is Standing.RUNNING and team.server == view.server:
                    panes = [pane for pane in view.panes if pane.formats["window_id"] == team.window]
                    self._see_to(team, panes, before.get(name), snapshot)

    def _see_to(self, team: Team, panes: list[Pane], size_before: object, snapshot: FleetSnapshot) -> None:
        fleet = snapshot.fleet
        size = {(pane.formats["window_width"], pane.formats["window_height"]) for pane in panes}
        self._arranged[team.name] = size if size_before is None else size_before
        has_hud = any(pane.option("part") == layout.HUD for pane in panes)
        needs_hud = not has_hud and team.name not in self._hud_due
        is_zoomed = any(pane.flag("window_zoomed_flag") for pane in panes)
        was_resized = self._arranged[team.name] != size
        if not panes or is_zoomed or not (needs_hud or was_resized):
            return
        with contextlib.suppress(BlockingIOError), files.lock(fleet.workspace, team.name):
            if teams.find(fleet.workspace, team.name) == team:  # no command has changed it meanwhile
                if not has_hud:
                    self._hud_due[team.name] = snapshot.now.awake + _HUD_PAUSE_SECONDS
                layout.arrange(fleet, team)
                self._arranged[team.name] = size
