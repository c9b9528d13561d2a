"""All that the mesh ever sends to a pane: a paste, Enter, and the control keys of a runtime's row.

Each is one guarded tmux step, which does nothing unless the pane is still as it was when judged: the
same process, alive, in no mode, with its cursor where it was. None reaches a synchronised pane.
"""

from mesh_core.base.tmux import command, only_if
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Option, set_options

_GUARDED = (
    *("pid", "pane_pid", "pane_dead", "pane_in_mode", "pane_input_off", "pane_current_command"),
    *("cursor_x", "cursor_y", "cursor_flag", "@mesh_pasted", "@mesh_entered"),
)
# A person's part in the conversation may have been noticed since the look.
_GUARDED_FOR_CONTROL = (*_GUARDED, "pane_synchronized", "@mesh_keyed", "@mesh_person")


def paste(agent: Agent, line: str, mark: str) -> str:
    return _guarded(agent, _GUARDED, _by_buffer(agent, line, "-p"), {"pasted": mark})


def enter(agent: Agent, mark: str, press: int) -> str:
    return _guarded(agent, _GUARDED, _by_buffer(agent, "\r"), {"entered": f"{mark} {press}"})


def paste_command(agent: Agent, text: str, mark: str) -> str:
    return _guarded(agent, _GUARDED_FOR_CONTROL, _by_buffer(agent, text, "-p"), {"keyed": mark})


def enter_command(agent: Agent, mark: str) -> str:
    return _guarded(agent, _GUARDED_FOR_CONTROL, _by_buffer(agent, "\r"), {"keyed": mark})


def press(agent: Agent, stroke: str, mark: str) -> str:
    """By `send-keys`, which encodes a key as the program has asked. The pane is out of any synchrony meanwhile."""
    pane = agent.pane.id
    steps = [command("send-keys", "-t", pane, "--", *stroke.split())]
    if agent.pane.flag("pane_synchronized"):
        option = ("-t", pane, "synchronize-panes")
        was_its_own_setting = only_if(pane, {"pane_synchronized": "0"}, [command("set-option", "-p", *option, "on")])
        restore = [command("set-option", "-pu", *option), was_its_own_setting]
        steps = [command("set-option", "-p", *option, "off"), *steps, *restore]
    return _guarded(agent, _GUARDED_FOR_CONTROL, steps, {"keyed": mark})


def _by_buffer(agent: Agent, text: str, *flags: str) -> list[str]:
    buffer = f"mesh-{agent.instance}"
    return [
        command("set-buffer", "-b", buffer, "--", text),
        command("paste-buffer", "-d", *flags, "-b", buffer, "-t", agent.pane.id),
    ]


def _guarded(agent: Agent, unchanged: tuple[str, ...], steps: list[str], marks: dict[Option, str]) -> str:
    pane = agent.pane
    expected = {name: pane.formats[name] for name in unchanged} | {"@mesh_instance": agent.instance}
    return only_if(pane.id, expected, [*steps, *set_options(pane.id, marks)])
