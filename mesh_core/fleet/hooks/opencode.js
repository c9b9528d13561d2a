// opencode's primer and turn signals.
import { signal, textOf } from "./signal.mjs";

export const AgentMesh = async ({ client }) => {
  if (!process.env.AGENT_MESH_SIGNAL) return {};
  const subagents = new Set();

  async function endTurn(id) {
    const last = (await client.session.messages({ path: { id } })).data.at(-1);
    const answered = last.info.role === "assistant" && last.info.finish === "stop" && !last.info.error;
    signal({ conversation: id, answer: answered ? textOf(last.parts) : "" });
  }

  return {
    "experimental.chat.system.transform": async (_, output) => {
      output.system.push(process.env.AGENT_MESH_PRIMER);
    },
    // An opencode that this one runs as a command inherits the plugin, and must not speak for it.
    "shell.env": async (_, output) => {
      output.env.AGENT_MESH_SIGNAL = "";
      if (process.env.npm_config_fetch_retries === "0") output.env.npm_config_fetch_retries = ""; // for start-up only
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      if (!subagents.has(sessionID)) signal({ conversation: sessionID, prompt: textOf(parts) });
    },
    event: async ({ event: { type, properties } }) => {
      if (type.startsWith("session.") && properties.info?.parentID) subagents.add(properties.info.id);
      if (type === "session.idle" && !subagents.has(properties.sessionID)) endTurn(properties.sessionID).catch(() => {});
    },
  };
};
