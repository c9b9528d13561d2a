"""Adding to the right-hand side of the fleet's status line. Only this session's options are set."""

from mesh_core.base.tmux import TARGET, Tmux, command

IS_NARROW = "#{&&:#{client_width},#{e|<:#{client_width},120}}"  # a format
_TMUX_DEFAULT = '"#{=21:pane_title}" %H:%M %d-%b-%y'
_CLOCK = "%H:%M"


def put_first(tmux: Tmux, text: str, room: int, unless: str = "", shorten_default: bool = False) -> list[str]:
    """The script that puts a format before the user's own, `unless` some text is there already."""
    right = tmux.run(command("display-message", "-p", "-t", TARGET, "#{status-right-length} #{status-right}"))
    length, _, own = right.removesuffix("\n").partition(" ")
    if (unless and unless in own) or not length.isdecimal():
        return []
    kept = own.replace(_TMUX_DEFAULT, _CLOCK) if shorten_default else own
    return [
        command("set-option", "-t", TARGET, "status-right", text + kept),
        command("set-option", "-t", TARGET, "status-right-length", str(int(length) + room)),
    ]
