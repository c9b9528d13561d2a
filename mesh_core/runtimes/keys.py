"""The control keys of the runtimes that have a channel."""

from mesh_core.fleet.control_keys import ControlKeys

CLAUDE_KEYS = ControlKeys()
CODEX_KEYS = ControlKeys()
OPENCODE_KEYS = ControlKeys()
PI_KEYS = ControlKeys()
