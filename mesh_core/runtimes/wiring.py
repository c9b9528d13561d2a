"""What a launch gives to several runtimes: the commands that run unasked, and the variables that hooks read."""

from mesh_core.fleet.runtime import Addition

# fleet/gemini-policy.toml has the same list. Of a command with subcommands, only those that read are here, each by
# name: a plan's checks are commands.
UNASKED = (
    *("mesh-reply", "mesh-send", "mesh-wait", "mesh-status", "mesh-open", "mesh-inbox"),
    *("mesh-task status", "mesh-task list", "mesh-team status"),
    *(f"agent-mesh {name}" for name in ("show", "log", "trace", "peek", "explain")),
)
# A run's reply is its output. One by `mesh-reply` would close the request before its denials were seen.
UNASKED_IN_A_RUN = tuple(name for name in UNASKED if name != "mesh-reply")

SIGNAL_VARIABLE = "AGENT_MESH_SIGNAL={signal}"
PRIMER_VARIABLE = "AGENT_MESH_PRIMER={primer}"
HOOK_VARIABLES = (SIGNAL_VARIABLE, PRIMER_VARIABLE)

NAME_THE_CONVERSATION = Addition(("--session-id={conversation}",), unless=r"^(-[crs]$|--(continue|resume|session))")
