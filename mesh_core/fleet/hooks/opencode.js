// opencode's primer and turn signals.
import { hasRead, messageIn, reopenings } from "./opencode-shared.mjs";
import { signal, signalUsage, textOf } from "./signal.mjs";

function usageOf({ tokens: { input, output, reasoning, cache }, cost }) {
  // A model that opencode has no prices for costs 0, which is no report.
  return { input_tokens: input + cache.write, cached_tokens: cache.read, output_tokens: output + reasoning, cost_usd: cost || undefined };
}

export const AgentMesh = async () => {
  if (!process.env.AGENT_MESH_SIGNAL) return {};
  const parents = new Map(); // by a subagent's conversation
  const turns = new Map(); // the open ones, by conversation
  const unread = new Map(); // prompts from the channel, by opencode's id: a signal would call them delivered
  let reopened = ""; // a conversation that a person has gone back to, until the mesh is told
  const rootOf = (conversation) => (parents.has(conversation) ? rootOf(parents.get(conversation)) : conversation);

  function takePrompt(conversation, prompt) {
    if (!turns.has(conversation)) turns.set(conversation, { prompt, steps: new Map(), texts: new Map() });
    signal({ conversation, prompt });
  }

  function noteResponse(response) {
    for (const [id, { conversation, prompt }] of unread) {
      if (conversation !== response.sessionID || !hasRead(response, id)) continue;
      unread.delete(id);
      takePrompt(conversation, prompt);
    }
    const turn = turns.get(response.sessionID);
    if (turn) turn.response = response;
  }

  function notePart(part) {
    if (part.type === "text") turns.get(part.sessionID)?.texts.set(part.id, part);
    if (part.type === "step-finish") turns.get(rootOf(part.sessionID))?.steps.set(part.id, usageOf(part));
  }

  // From what the events told: while the server was being asked, the next turn could begin.
  function endTurn(conversation) {
    const { prompt, steps, texts, response } = turns.get(conversation);
    turns.delete(conversation);
    signalUsage(prompt, [...steps.values()]);
    const answered = response?.finish === "stop" && !response.error;
    const lastWords = answered ? [...texts.values()].filter((part) => part.messageID === response.id) : [];
    signal({ conversation, answer: textOf(lastWords) });
    signalReopening();
  }

  // Not in a turn, which this signal would end without its answer.
  function signalReopening() {
    if (!reopened || turns.size) return;
    signal({ conversation: reopened, source: "resume" });
    reopened = "";
  }

  reopenings().onmessage = ({ data }) => {
    reopened = data;
    signalReopening();
  };

  return {
    "experimental.chat.system.transform": async (_, output) => {
      output.system.push(process.env.AGENT_MESH_PRIMER);
    },
    // An opencode that this one runs as a command inherits the plugins, and must not speak for it.
    "shell.env": async (_, output) => {
      output.env.AGENT_MESH_SIGNAL = "";
      output.env.AGENT_MESH_CHANNEL = "";
      if (process.env.npm_config_fetch_retries === "0") output.env.npm_config_fetch_retries = ""; // for start-up only
    },
    "chat.message": async ({ sessionID: conversation }, { message, parts }) => {
      if (messageIn(parts)) unread.set(message.id, { conversation, prompt: textOf(parts) });
      else if (!parents.has(conversation)) takePrompt(conversation, textOf(parts));
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID, messageID } = properties;
      if (type.startsWith("session.") && info?.parentID) parents.set(info.id, info.parentID);
      if (type === "message.updated" && info.role === "assistant") noteResponse(info);
      if (type === "message.part.updated") notePart(part);
      if (type === "message.removed") unread.delete(messageID);
      if (type === "session.idle" && turns.has(sessionID)) endTurn(sessionID);
    },
  };
};
