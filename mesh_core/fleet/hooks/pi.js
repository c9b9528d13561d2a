// pi's primer and turn signals. Its --append-system-prompt would hide the user's APPEND_SYSTEM.md.
import { signal, textOf } from "./signal.mjs";

export default function (pi) {
  let answer = "";
  const tell = (context, facts) => signal({ conversation: context.sessionManager.getSessionId(), ...facts });

  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt}\n\n${process.env.AGENT_MESH_PRIMER}` }));
  pi.on("session_start", (event, context) => {
    if (event.reason !== "startup") tell(context, {});
  });
  pi.on("message_end", ({ message }, context) => {
    if (message.role === "user") tell(context, { prompt: textOf(message.content) });
    answer = message.role === "assistant" && message.stopReason === "stop" ? textOf(message.content) : "";
  });
  pi.on("agent_settled", (_, context) => tell(context, { answer }));
}
