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

# Completion. The full script is made at the first Tab, so that it costs a new shell nothing.
_agent_mesh_programs=(agent-mesh ta mesh-status mesh-open mesh-send mesh-reply mesh-wait mesh-inbox
  mesh-smoke mesh-prune mesh-task mesh-team)

function _agent_mesh_long_form {
  case ${1##*/} in
    ta) \builtin echo attach ;;
    mesh-status) \builtin echo discover ;;
    mesh-*) \builtin echo "${1##*mesh-}" ;;
  esac
}

function _agent_mesh_agents { \_agent_mesh_offer agents "$@"; }
function _agent_mesh_runtimes { \_agent_mesh_offer runtimes "$@"; }
function _agent_mesh_messages { \_agent_mesh_offer messages "$@"; }

if [[ -n ${ZSH_VERSION-} ]]; then
  function _agent_mesh_offer { \builtin compadd -- $(\_agent_mesh shell-init zsh --list "$1" 2>/dev/null); }

  function _agent_mesh_complete {
    \builtin setopt local_options no_aliases
    \builtin typeset -f _shtab_agent_mesh >/dev/null || \builtin eval "$(\_agent_mesh shell-init zsh --completions)"
    \builtin local long="$(\_agent_mesh_long_form "${words[1]}")"
    if [[ -n $long ]]; then
      words=(agent-mesh "$long" "${words[@]:1}")
      ((CURRENT += 1))
    fi
    \_shtab_agent_mesh "$@"
  }

  # At the first prompt, since .zshrc may start zsh's completion system after this, or not at all.
  function _agent_mesh_register {
    \builtin emulate -L zsh
    \add-zsh-hook -d precmd _agent_mesh_register
    \builtin typeset -f compdef >/dev/null || { \builtin autoload -Uz compinit && \compinit -i; }
    \compdef _agent_mesh_complete "${_agent_mesh_programs[@]}"
  }
  \builtin autoload -Uz add-zsh-hook && \add-zsh-hook precmd _agent_mesh_register
else
  function _agent_mesh_offer { \builtin compgen -W "$(\_agent_mesh shell-init bash --list "$1" 2>/dev/null)" -- "${2-}"; }

  function _agent_mesh_complete {
    \builtin local restore_aliases="$(\builtin shopt -p expand_aliases)"
    \builtin shopt -u expand_aliases
    \builtin declare -F _shtab_agent_mesh >/dev/null || \builtin eval "$(\_agent_mesh shell-init bash --completions)"
    \builtin local long="$(\_agent_mesh_long_form "${COMP_WORDS[0]}")"
    if [[ -n $long ]]; then
      COMP_WORDS=(agent-mesh "$long" "${COMP_WORDS[@]:1}")
      ((COMP_CWORD += 1))
    fi
    \_shtab_agent_mesh "$@"
    \builtin eval "$restore_aliases"
  }
  \builtin complete -o bashdefault -F _agent_mesh_complete "${_agent_mesh_programs[@]}"
fi
