// pi's primer and turn signals. Its --append-system-prompt would hide the user's APPEND_SYSTEM.md.
import { onSettled } from "./pi-release.mjs";
import { signal, signalUsage, textOf } from "./signal.mjs";

export default function (pi) {
  let answer = "";
  let firstPrompt;
  let responses = [];
  const tell = (context, facts) => signal({ conversation: context.sessionManager.getSessionId(), ...facts });

  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt}\n\n${process.env.AGENT_MESH_PRIMER}` }));
  pi.on("session_start", (event, context) => {
    if (event.reason !== "startup") tell(context, { source: event.reason });
  });
  pi.on("message_end", ({ message }, context) => {
    if (message.role === "user" || message.customType === "agent-mesh") {
      firstPrompt ??= textOf(message.content);
      tell(context, { prompt: textOf(message.content) });
    }
    if (message.role === "assistant" && message.usage) {
      const { input, cacheWrite, cacheRead, output, cost } = message.usage;
      // A model that pi has no prices for costs 0, which is no report.
      responses.push({ input_tokens: input + cacheWrite, cached_tokens: cacheRead, output_tokens: output, cost_usd: cost?.total || undefined });
    }
    answer = message.role === "assistant" && message.stopReason === "stop" ? textOf(message.content) : "";
  });
  onSettled(pi, (context) => {
    signalUsage(firstPrompt, responses);
    [firstPrompt, responses] = [undefined, []];
    tell(context, { answer });
  });
}
