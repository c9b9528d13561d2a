# Copilot's hooks. It needs neither Node nor Python, so this uses neither.
# Its JSON is compact, and a pattern with bare quotes cannot match inside a text, where they are escaped.
export LC_ALL=C
payload=$(cat)

field() {
  printf '%s\n' "$payload" | sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"
}

# The payload has no answer, and the transcript is written late. It is whole once it tells of this very hook.
turn_end() {
  transcript=$(field transcriptPath)
  time=$(printf '%s\n' "$payload" | sed -n 's/.*"timestamp":\([0-9]*\).*/\1/p')
  tries=50
  until tail -n 200 "$transcript" | grep -q "\"hookType\":\"agentStop\".*\"timestamp\":$time"; do
    tries=$((tries - 1))
    if [ "$tries" = 0 ]; then
      transcript=/dev/null # no answer is better than an earlier one
      break
    fi
    sleep 0.1
  done
  awk -v session="$(field sessionId)" -f "$(dirname "$0")/turn_end.awk" "$transcript"
}

case $payload in *'"parentAgentId":"'*) exit 0 ;; esac # a subagent's
case $1 in
  start) printf '{"additionalContext": "<agent_mesh>\\n%s\\n</agent_mesh>"}' "$AGENT_MESH_PRIMER_JSON" ;;
  stop) payload=$(turn_end 2>/dev/null) ;;
esac
printf %s "$payload" | "$AGENT_MESH_SIGNAL"
exit 0
