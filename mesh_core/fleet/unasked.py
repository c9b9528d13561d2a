"""The mesh's commands that an agent may run without asking its person."""

from collections.abc import Iterable, Sequence

from mesh_core.fleet.launch_options import fill

# fleet/gemini-policy.toml has the same list. Of a command with subcommands, only those that read are here, each by
# name: a plan's checks are commands.
UNASKED = (
    *("mesh-reply", "mesh-send", "mesh-wait", "mesh-status", "mesh-open", "mesh-inbox"),
    *("mesh-task status", "mesh-task list", "mesh-team status"),
    *(f"agent-mesh {name}" for name in ("show", "log", "trace", "peek", "explain")),
)
# A run's reply is its output. One by `mesh-reply` would close the request before its denials were seen.
UNASKED_IN_A_RUN = tuple(name for name in UNASKED if name != "mesh-reply")


def flags(templates: Sequence[str], commands: Iterable[str] = UNASKED) -> tuple[str, ...]:
    """The templates once for each command, which stands in for `{command}`."""
    return tuple(flag for command in commands for flag in fill(templates, {"command": command}))
