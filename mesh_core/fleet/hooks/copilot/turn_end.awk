# From Copilot's transcript, one JSON record a line, to the signal for a turn's end: the fields of its last
# message, and the subagents and shells that it has left running.

function after(pattern, value) {
  if (!match($0, pattern "[A-Za-z0-9_-]+")) return ""
  value = substr($0, RSTART, RLENGTH)
  sub(pattern, "", value)
  return value
}

/^[{]"type":"subagent[.]started"/ { running[after("\"toolCallId\":\"")] = 1 }
/^[{]"type":"subagent[.](completed|failed)"/ { delete running[after("\"toolCallId\":\"")] }
/[}],"agentId":"[^"]*","id":"/ { next } # the rest of a subagent's records are not of this conversation

/^[{]"type":"user[.]message"/ { message = ""; split("", running) }
/^[{]"type":"assistant[.]message"/ { message = $0 }

/^[{]"type":"tool[.]execution_complete"/ {
  if (/<command (started in background )?with shellId: / && !/"detached":"true"/) running[after("with shellId: ")] = 1
  if (/<shellId: [^ ]+ completed/) delete running[after("<shellId: ")]
}
/"kind":[{]"type":"shell_completed"|"toolName":"stop_bash"/ { delete running[after("\"shellId\":\"")] }

END {
  for (id in running) if (id != "") ids = ids (ids == "" ? "" : ",") "\"" id "\""
  if (sub(/[}],"id":"[^"]*","timestamp":"[^"]*","parentId":[^,]*[}]$/, "", message)) sub(/^[^:]*:[^:]*:[{]/, "", message)
  else message = "\"content\":\"\""
  printf "{\"sessionId\":\"%s\",\"running\":[%s],%s}", session, ids, message
}
