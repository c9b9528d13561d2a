# The agent-mesh shell functions, for zsh and bash. Load them with
#     eval "$(agent-mesh shell-init zsh)"
# or by sourcing this file. Words are quoted, so that none of your aliases changes them.

if [[ -z ${_agent_mesh_command-} ]]; then
  # Sourced: use the checkout's own environment if there is one, else the installed command.
  # No dirname: PATH may lead into a project, where an agent could have put one.
  _agent_mesh_folder=${BASH_SOURCE[0]:-$0}
  [[ $_agent_mesh_folder == */* ]] || _agent_mesh_folder=./$_agent_mesh_folder
  _agent_mesh_command=("$(\builtin cd -- "${_agent_mesh_folder%/*}/.." >/dev/null && \builtin pwd)/.venv/bin/agent-mesh")
  \builtin unset _agent_mesh_folder
  [[ -x ${_agent_mesh_command[*]} ]] || _agent_mesh_command=(agent-mesh)
fi

# An alias would hide the function of the same name; some tmux plug-ins define `ta`.
\builtin unalias ta mesh-status mesh-open mesh-send mesh-reply mesh-wait mesh-inbox \
  mesh-smoke mesh-prune mesh-task mesh-team 2>/dev/null || \builtin true

# Each stands alone: Claude Code copies these into its own shell, without variables or functions that start with _.
function ta { \command "${_agent_mesh_command[@]:-agent-mesh}" attach "$@"; }
function mesh-status { \command "${_agent_mesh_command[@]:-agent-mesh}" discover "$@"; }
function mesh-open { \command "${_agent_mesh_command[@]:-agent-mesh}" open "$@"; }
function mesh-send { \command "${_agent_mesh_command[@]:-agent-mesh}" send "$@"; }
function mesh-reply { \command "${_agent_mesh_command[@]:-agent-mesh}" reply "$@"; }
function mesh-wait { \command "${_agent_mesh_command[@]:-agent-mesh}" wait "$@"; }
function mesh-inbox { \command "${_agent_mesh_command[@]:-agent-mesh}" inbox "$@"; }
function mesh-smoke { \command "${_agent_mesh_command[@]:-agent-mesh}" smoke "$@"; }
function mesh-prune { \command "${_agent_mesh_command[@]:-agent-mesh}" prune "$@"; }
function mesh-task { \command "${_agent_mesh_command[@]:-agent-mesh}" task "$@"; }
function mesh-team { \command "${_agent_mesh_command[@]:-agent-mesh}" team "$@"; }

# Completion. The full script is made at the first Tab, so that it costs a new shell nothing.
_agent_mesh_programs=(agent-mesh ta mesh-status mesh-open mesh-send mesh-reply mesh-wait mesh-inbox
  mesh-smoke mesh-prune mesh-task mesh-team)

function _agent_mesh { \command "${_agent_mesh_command[@]}" "$@"; }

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
function _agent_mesh_remotes { \_agent_mesh_offer remotes "$@"; }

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
