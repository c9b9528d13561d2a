"""A team's window: the leader on the left, workers stacked on the right, and the HUD below.

`arrange` may be called at any time, and changes only what is out of place. The dispatcher calls it too, so this
does without libtmux.
"""

import shlex
from dataclasses import dataclass

from mesh_core.base.installation import own_command
from mesh_core.base.tmux import TARGET, command
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.panes import set_options
from mesh_core.fleet.teams import Team

HUD = "hud"  # as a pane's `part`, beside `leader` and each worker's name
HUD_ROWS = 10
_LEAST_COLUMNS, _LEAST_ROWS = 50, 11  # of a worker's pane
_HOOK = "window-layout-changed[71]"
_FORMATS = "pane_id window_id pane_pid pane_top pane_width pane_height window_zoomed_flag @mesh_team @mesh_part"


@dataclass(frozen=True)
class Place:
    pane: str
    window: str
    pid: int
    top: int
    width: int
    height: int
    zoomed: bool
    part: str  # empty unless the team made this pane


def places(fleet: Fleet, team: Team) -> list[Place]:
    listing = command("list-panes", "-s", "-t", TARGET, "-F", " ".join(f"#{{{name}}}" for name in _FORMATS.split()))
    found = {}
    for row in filter(None, fleet.tmux.run(listing).split("\n")):
        pane, window, pid, top, width, height, zoomed, owner, part = row.split(" ", 8)
        numbers = int(pid), int(top), int(width), int(height)
        found[pane] = Place(pane, window, *numbers, zoomed == "1", part if owner == team.name else "")
    return list(found.values())


def stamp(fleet: Fleet, team: Team, pane: str, part: str) -> None:
    fleet.tmux.run(*set_options(pane, {"team": team.name, "part": part}))


def room_for(columns: int, rows: int) -> int:
    """How many workers can be read beside a leader, in a space that they all share."""
    half_width = (columns - 1) // 2  # less the border between the halves
    if half_width < _LEAST_COLUMNS:
        return 0
    return (rows + 1) // (_LEAST_ROWS + 1)  # the last needs no border below it


def arrange(fleet: Fleet, team: Team) -> None:
    here = [place for place in places(fleet, team) if place.window == team.window]
    if not here or here[0].zoomed:
        return
    if not any(place.part == HUD for place in here):
        _add_hud(fleet, team)
    if script := _stack_workers(team, places(fleet, team)):
        fleet.tmux.run(*script)


def _stack_workers(team: Team, everywhere: list[Place]) -> list[str]:
    """The script that puts as many workers as fit beside the leader, in order and of equal height."""
    here = [place for place in everywhere if place.window == team.window]
    leader = next((place for place in here if place.pane == team.leader_pane), None)
    if not leader:
        return []
    workers = [place for worker in team.workers for place in everywhere if place.part == worker.name]
    stacked = sorted((place for place in workers if place in here), key=lambda place: place.top)
    columns = leader.width + (stacked[0].width + 1 if stacked else 0)
    wanted = workers[: room_for(columns, leader.height)]
    rows = (leader.height + 1) // max(len(wanted), 1) - 1  # a border takes one row between two panes
    script = []
    if stacked != wanted:
        for place in stacked:
            script.append(command("break-pane", "-d", "-s", place.pane, "-n", f"{team.name}-{place.part}"))
        script += _join(wanted, leader, rows)
    return script + [command("resize-pane", "-t", place.pane, "-y", str(rows)) for place in wanted[:-1]]


def _join(workers: list[Place], leader: Place, rows: int) -> list[str]:
    """The script that stacks the workers: the first takes the leader's right half, and each next goes below it."""
    script, before, rows_left = [], leader, leader.height
    for place in workers:
        split = ("-h", "-l", "50%") if before is leader else ("-v", "-l", str(rows_left))
        script.append(command("join-pane", "-d", *split, "-s", place.pane, "-t", before.pane))
        before, rows_left = place, rows_left - (rows + 1)
    return script


def _add_hud(fleet: Fleet, team: Team) -> None:
    where = ("--workspace", fleet.workspace.root, "--socket", fleet.tmux.socket)
    watch = f"cd / && exec {shlex.join(own_command('hud', team.name, '--watch', *where))}"
    below = ("-d", "-f", "-v", "-l", str(HUD_ROWS), "-t", team.window, "-P", "-F", "#{pane_id}")
    pane = fleet.tmux.run(command("split-window", *below, "/bin/sh", "-c", watch)).strip()
    # Resizing would undo a zoom.
    keep_size = f"if-shell -F -t {pane} '#{{window_zoomed_flag}}' '' 'resize-pane -t {pane} -y {HUD_ROWS}'"
    fleet.tmux.run(
        *set_options(pane, {"team": team.name, "part": HUD}),
        command("set-option", "-p", "-t", pane, "remain-on-exit", "off"),
        command("set-hook", "-w", "-t", team.window, _HOOK, keep_size),
    )


def close(fleet: Fleet, team: Team, panes: list[Place], unhook: bool) -> None:
    script = [command("set-hook", "-w", "-u", "-t", team.window, _HOOK.partition("[")[0])] if unhook else []
    fleet.tmux.run(*script, *(command("kill-pane", "-t", place.pane) for place in panes))
