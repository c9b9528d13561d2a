"""One tmux call that lists the fleet's panes and captures some of them, all at one moment."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from mesh_core.base.errors import NoFleet
from mesh_core.base.processes import server_identity
from mesh_core.base.tmux import TARGET, Tmux, command, set_pane_options
from mesh_core.fleet.screen.cells import Screen

# Pane options, each stored as `@mesh_NAME`.
Option = Literal[
    "instance",  # its token
    "pid",  # the process that the token belongs to
    "tool",
    "ordinal",
    "launched",  # when the mesh started it, in seconds since the epoch; unset if started by hand
    "ready",  # set once it has stayed idle
    "flags",  # a digest of the extra flags and the folder that it was opened with
    "handed",  # when `open` last handed it out, and to whom
    "team",
    "name",  # its id, if it is a team's, a profile's, or was opened with one
    "profile",  # the one that it stands for, as `Kind.stamp` had it at the launch
    "account",  # `Kind.account`
    "part",  # in a pane that a team made: leader, hud, or a worker's name
    "pasted",  # the last message pasted, set in the same step as the paste
    "entered",  # the last message that Enter was pressed for, and how many times
    "keyed",  # the last keys sent to interrupt a turn or to start a conversation, and for which message
    "channel",  # set if it was launched with one
    "person",  # whether one has taken part in its conversation: see `participation`
    "chatted",  # set once a person has prompted it in its pane
    "turn",  # what its signals last said: `open`, or `ended` and the message that the turn was about
    "hooks",  # set if it was launched with hooks that signal
    "tells_starts",  # set once they have told of a turn's start
    "turn_ended",  # when they last told of a turn's end, in seconds since the epoch
    "background",  # the work that its last turn left running
    "silence",  # how far the silence breaker has got
]
OPTIONS: tuple[Option, ...] = get_args(Option)
_SCREEN_NUMBERS = ("pane_width", "pane_height", "cursor_x", "cursor_y", "cursor_flag", "alternate_on")
_VARIABLES = (
    *("pid", "start_time", "window_id", "window_index", "window_name", "window_activity"),
    *("window_width", "window_height", "window_zoomed_flag"),
    *("pane_id", "pane_index", "pane_pid", "pane_tty", "pane_dead", "pane_in_mode", "pane_input_off"),
    *("pane_synchronized", "pane_current_path", "pane_current_command", "pane_title"),
    *_SCREEN_NUMBERS,
    *(f"@mesh_{name}" for name in OPTIONS),
)


@dataclass(frozen=True)
class Pane:
    formats: dict[str, str]  # tmux's format variables
    screen: Screen | None = None  # None if it was not captured
    keyed_at: int = 0  # when a person's keys last reached it, in whole seconds since the epoch

    @property
    def id(self) -> str:
        return self.formats["pane_id"]

    @property
    def cwd(self) -> str:
        return self.formats["pane_current_path"]

    @property
    def position(self) -> tuple[int, int]:
        return int(self.formats["window_index"]), int(self.formats["pane_index"])

    def flag(self, variable: str) -> bool:
        return self.formats[variable] not in ("", "0")

    def option(self, name: Option) -> str:
        return self.formats[f"@mesh_{name}"]


def set_options(pane: str, values: Mapping[Option, str]) -> list[str]:
    """As lines of a tmux script."""
    return set_pane_options(pane, **{str(name): value for name, value in values.items()})


@dataclass(frozen=True)
class Listing:
    server: str
    panes: list[Pane] = field(default_factory=list)  # by window and pane index, each once


def list_panes(tmux: Tmux, capture: Iterable[str] = ()) -> Listing:
    # Titles, folders and screens can hold any character, but not a mark that is new for each call.
    between, start = f"|{os.urandom(4).hex()}|", f"<{os.urandom(6).hex()}>"
    pane_format = between.join(("pane", *(f"#{{{name}}}" for name in _VARIABLES)))
    client_format = between.join(("client", "#{pane_id}", "#{window_id}", "#{client_activity}"))
    script = [
        command("list-panes", "-s", "-t", TARGET, "-F", start + pane_format),
        command("list-clients", "-F", start + client_format),
    ]
    for pane in capture:
        script.append(command("display-message", "-p", f"{start}screen{between}{pane[1:]}{between}"))
        script.append(command("capture-pane", "-p", "-e", "-t", pane))

    records: dict[str, list[list[str]]] = {"pane": [], "client": [], "screen": []}
    for record in tmux.run(*script).split(start)[1:]:
        kind, *values = record.removesuffix("\n").split(between)
        records[kind].append(values)
    if not records["pane"]:
        raise NoFleet(server_answered=True)

    screens = {f"%{number}": text[1:] + "\n" for number, text in records["screen"]}
    panes: dict[str, Pane] = {}
    for values in records["pane"]:
        formats = dict(zip(_VARIABLES, values, strict=True))
        pane = formats["pane_id"]
        screen = _screen(formats, screens[pane]) if pane in screens else None
        panes.setdefault(pane, Pane(formats, screen, _keyed_at(formats, records["client"])))
    server = server_identity(formats["pid"], formats["start_time"])
    return Listing(server, sorted(panes.values(), key=lambda pane: pane.position))


def _screen(formats: dict[str, str], text: str) -> Screen:
    width, height, x, y, shown, alternate = (int(formats[name] or 0) for name in _SCREEN_NUMBERS)
    return Screen(text, width, height, x, y, shown, alternate, formats["pane_current_command"], formats["pane_title"])


def _keyed_at(formats: dict[str, str], clients: list[list[str]]) -> int:
    shared = formats["window_id"] if formats["pane_synchronized"] == "1" else None
    return max((int(at) for pane, window, at in clients if pane == formats["pane_id"] or window == shared), default=0)


def last_lines(tmux: Tmux, pane: str, count: int) -> str:
    """The end of a pane as plain text, scrolled-off lines included."""
    text = tmux.run(command("capture-pane", "-p", "-J", "-S", f"-{count}", "-t", pane))
    rows = [row.rstrip() for row in text.split("\n")]
    kept = [row for above, row in zip(["", *rows], rows, strict=False) if row or above]
    return "\n".join("\n".join(kept).rstrip().split("\n")[-count:])
