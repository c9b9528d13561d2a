"""The two things that the mesh ever sends to a pane: a paste, and Enter.

Each is one guarded tmux step, which does nothing unless the pane is still as it was when judged: the
same process, alive, in no mode, with its cursor where it was. Both go by a buffer of their own, since
`send-keys` also reaches synchronised panes.
"""

from mesh_core.base.tmux import command, only_if
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Option, set_options

_GUARDED = (
    *("pid", "pane_pid", "pane_dead", "pane_in_mode", "pane_input_off", "pane_current_command"),
    *("cursor_x", "cursor_y", "cursor_flag", "@mesh_pasted", "@mesh_entered"),
)


def paste(agent: Agent, line: str, mark: str) -> str:
    return _send(agent, line, ["-p"], {"pasted": mark})


def enter(agent: Agent, mark: str, press: int) -> str:
    return _send(agent, "\r", [], {"entered": f"{mark} {press}"})


def _send(agent: Agent, text: str, flags: list[str], marks: dict[Option, str]) -> str:
    pane, buffer = agent.pane, f"mesh-{agent.instance}"
    expected = {name: pane.formats[name] for name in _GUARDED} | {"@mesh_instance": agent.instance}
    steps = [
        command("set-buffer", "-b", buffer, "--", text),
        command("paste-buffer", "-d", *flags, "-b", buffer, "-t", pane.id),
        *set_options(pane.id, marks),
    ]
    return only_if(pane.id, expected, steps)
