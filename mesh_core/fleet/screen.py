"""A pane's picture at one moment."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Screen:
    """The field names are those of a screen file, and of the tmux formats that they come from."""

    screen: str  # `capture-pane -p -e`
    width: int
    height: int
    cursor_x: int
    cursor_y: int
    cursor_flag: int
    alternate_on: int
    pane_current_command: str
    pane_title: str
