# The agent-mesh shell functions, for zsh and bash. Load them with
#     eval "$(agent-mesh shell-init zsh)"
# or by sourcing this file. Words are quoted, so that none of your aliases changes them.

if [[ -z ${_agent_mesh_command-} ]]; then
  # Sourced: use the checkout's own environment if there is one, else the installed command.
  _agent_mesh_command=("$(\builtin cd -- "$(\command dirname -- "${BASH_SOURCE[0]:-$0}")/.." >/dev/null && \builtin pwd)/.venv/bin/agent-mesh")
  [[ -x ${_agent_mesh_command[*]} ]] || _agent_mesh_command=(agent-mesh)
fi

# An alias would hide the function of the same name; some tmux plug-ins define `ta`.
\builtin unalias ta mesh-status mesh-open mesh-send mesh-reply mesh-wait mesh-inbox \
  mesh-smoke mesh-prune mesh-task mesh-team 2>/dev/null || \builtin true

function _agent_mesh { \command "${_agent_mesh_command[@]}" "$@"; }

function ta { \_agent_mesh attach "$@"; }
function mesh-status { \_agent_mesh discover "$@"; }
function mesh-open { \_agent_mesh open "$@"; }
function mesh-send { \_agent_mesh send "$@"; }
function mesh-reply { \_agent_mesh reply "$@"; }
function mesh-wait { \_agent_mesh wait "$@"; }
function mesh-inbox { \_agent_mesh inbox "$@"; }
function mesh-smoke { \_agent_mesh smoke "$@"; }
function mesh-prune { \_agent_mesh prune "$@"; }
function mesh-task { \_agent_mesh task "$@"; }
function mesh-team { \_agent_mesh team "$@"; }
