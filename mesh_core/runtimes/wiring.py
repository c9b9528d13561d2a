"""What a launch gives to several runtimes: the variables that hooks read, and a name for the conversation."""

from mesh_core.fleet.runtime import Addition

SIGNAL_VARIABLE = "AGENT_MESH_SIGNAL={signal}"
PRIMER_VARIABLE = "AGENT_MESH_PRIMER={primer}"
HOOK_VARIABLES = (SIGNAL_VARIABLE, PRIMER_VARIABLE)

NAME_THE_CONVERSATION = Addition(("--session-id={conversation}",), unless=r"^(-[crs]$|--(continue|resume|session))")
