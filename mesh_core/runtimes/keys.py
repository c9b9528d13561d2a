"""The control keys of the runtimes that have a channel."""

from mesh_core.fleet.control_keys import ControlKeys

CLAUDE_KEYS = ControlKeys(
    interrupt=("C-c",),  # Esc can be rebound, and in vim mode it only leaves INSERT
    tries=2,
    commands_survive=False,
    not_a_turn=("background agent", "background agent, read aloud"),
    background_sign="^  ◯ ",
    fresh="/clear",
    fresh_sign=r"Claude Code v\d",
    echo="^(?:❯|you:) ",  # the second in screen-reader mode
)
CODEX_KEYS = ControlKeys(
    interrupt=("Escape",),
    tries=2,  # in vim mode the first only leaves INSERT
    fresh="/clear",  # in a git repository, /new asks where to run
    fresh_sign=">_ OpenAI Codex",
    echo="^› ",
)
OPENCODE_KEYS = ControlKeys(
    interrupt=("Escape", "Escape"),
    tries=2,  # it forgets the first Esc after a few seconds
    commands_survive=False,
    fresh="/new",
    fresh_sign=r"┃  Ask anything",
)
PI_KEYS = ControlKeys(
    interrupt=("Escape",),
    commands_survive=False,
    fresh="/new",
    fresh_sign="^ ✓ New session started",
)
