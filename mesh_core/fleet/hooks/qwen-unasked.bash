# What Qwen's rules cannot say of the mesh's commands. It uses no other program, and reads a command as JSON spells it.
# - They take each line of a here-document for a command. This allows the primer's form for a long reply.
# - They let a redirection or a substitution through. This has it ask, unless the user's mode asks nothing.
json_text='([^"\]|\\.)*'
input_with_command='^\{("[a-z_]+":("'$json_text'"|[a-z0-9]+),)*"command":"('$json_text')"'
first_line="^mesh-(reply|send) [-A-Za-z0-9_ .:=@]*'[^'\\]*' <<'EOF'(\\\\n.*)\$"
runs_the_mesh='(^|[;&|]|\\n) *([A-Za-z_0-9]+=[^ ]* +)*(mesh-[a-z]+|agent-mesh)( |$)'
in_double_quotes='\\"([^\`$]|\\[nt]|\$[A-Za-z_])*\\"'
no_file='>&[12]|> ?/dev/null( |$)'
only_words="^([^'\\\`\$<>]|'[^']*'|\\\\[nt]|\\\\\\\\'|[\$][A-Za-z_?]|$in_double_quotes|$no_file)*\$"

is_a_long_reply() {
  [[ $command =~ $first_line ]] || return
  local lines=${BASH_REMATCH[2]%'\n'}
  [[ $lines == *'\nEOF' && $lines != *'\nEOF\n'* ]]
}

IFS= read -r payload
[[ ${payload#*\"tool_input\":} =~ $input_with_command ]] || exit 0
command=${BASH_REMATCH[4]}
if [[ $1 == PermissionRequest ]]; then
  is_a_long_reply && echo '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}'
elif [[ $command =~ $runs_the_mesh && ! $command =~ $only_words && $payload != *'"permission_mode":"yolo"'* ]] && ! is_a_long_reply; then
  echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "It does more than run a command of the mesh."}}'
fi
exit 0
