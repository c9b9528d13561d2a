// pi's end of a channel.
import { openBridge } from "./bridge.mjs";
import { isOlderThan, onSettled, TELLS_WHEN_SETTLED } from "./pi-release.mjs";
import { textOf } from "./signal.mjs";

const NEW_CONVERSATION = "agent-mesh-new"; // only a command may start one
// An earlier release would send that command to the model, so there a new conversation is started by keys.
const CAN = ["steer", "interrupt", ...(isOlderThan("0.84.2") ? [] : ["fresh"])];
const LOOK_MILLISECONDS = 1000; // for what has no event, such as compacting

// pi loads this file anew for each conversation, while the bridge and what waits on it go on.
const shared = (globalThis.agentMeshChannel ??= { awaited: new Map(), dialogs: 0 });

function report() {
  const { context, dialogs, inTurn, limit } = shared;
  if (!context) return;
  const atRest = limit ? ["limited", limit] : ["idle"];
  const [state, reason] = dialogs ? ["blocked", "a dialog is open"] : inTurn || !context.isIdle() ? ["busy"] : atRest;
  const conversation = context.sessionManager.getSessionId();
  const facts = { state, reason, conversation, in_turn: state !== "idle" && !!inTurn, can: CAN };
  facts.has_draft = !!context.ui.getEditorText?.();
  if (JSON.stringify(facts) !== shared.reported) shared.tell("state", facts);
  shared.reported = JSON.stringify(facts);
}

function answerWhen(key, call, more = {}) {
  return new Promise((resolve) => {
    shared.awaited.set(key, { resolve, ...more });
    call();
  });
}

function answer(key, fields) {
  shared.awaited.get(key)?.resolve(fields);
  shared.awaited.delete(key);
}

function submit({ message, text }) {
  if (!shared.context?.isIdle()) return { outcome: "declined", reason: "it was busy" };
  return answerWhen(message, () => shared.pi.sendUserMessage(text, { deliverAs: "followUp" }));
}

function steer(order) {
  if (!shared.inTurn) return submit(order);
  // Not as a user's message, which an abort would move into the person's draft.
  const message = { customType: "agent-mesh", content: order.text, display: true };
  const call = () => shared.pi.sendMessage(message, { triggerTurn: true, deliverAs: "steer" });
  return answerWhen(order.message, call, { steers: true });
}

const ops = {
  submit,
  steer,
  interrupt: () => (shared.inTurn ? answerWhen("interrupt", () => shared.context.abort()) : { outcome: "done" }),
  fresh: () => answerWhen("fresh", () => shared.pi.sendUserMessage(`/${NEW_CONVERSATION}`, { expandPromptTemplates: true })),
  find({ text }) {
    const isPrompt = (entry) => entry.type === "custom_message" || entry.message?.role === "user";
    const prompts = shared.context.sessionManager.getEntries().filter(isPrompt);
    return prompts.some((entry) => textOf((entry.message ?? entry).content).includes(text));
  },
};

function noteReceipts(prompt) {
  for (const key of shared.awaited.keys()) if (prompt.includes(`[mesh ${key}`)) answer(key, { outcome: "done" });
}

function endTurn() {
  shared.inTurn = false;
  report();
  // A turn reads all that steers it before it ends, unless an abort has emptied its queue.
  for (const [key, { steers }] of shared.awaited) if (steers) answer(key, { outcome: "declined", reason: "its turn was stopped" });
  answer("interrupt", { outcome: "done" });
}

function look() {
  try {
    if (shared.inTurn && !isOlderThan(TELLS_WHEN_SETTLED) && shared.context?.isIdle()) endTurn();
    else report();
  } catch {
    // A conversation that is being replaced throws, and an error in a timer would end pi.
  }
}

export default function (pi) {
  pi.registerCommand(NEW_CONVERSATION, {
    description: "Used by mesh-send --fresh",
    async handler(_, context) {
      const { cancelled } = await context.newSession();
      answer("fresh", cancelled ? { outcome: "refused", reason: "an extension kept the conversation" } : { outcome: "done" });
    },
  });
  pi.on("session_start", (_, context) => {
    Object.assign(shared, { pi, context, inTurn: false, limit: "" });
    if (!shared.tell) {
      shared.tell = openBridge(ops);
      setInterval(look, LOOK_MILLISECONDS).unref();
    }
    report();
  });
  pi.on("session_shutdown", () => void (shared.context = undefined));
  pi.on("agent_start", () => {
    shared.hasPrompt = shared.inTurn; // a retry goes on with the same one
    Object.assign(shared, { inTurn: true, limit: "", status: 0 });
    report();
  });
  pi.on("after_provider_response", ({ status }) => void (shared.status = status));
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") {
      const isLimit = message.stopReason === "error" && [402, 429].includes(shared.status);
      shared.limit = isLimit ? "usage limit" : "";
    } else if (message.role === "user" || message.role === "custom") {
      if (!shared.hasPrompt) shared.tell("turn", { prompt: textOf(message.content) });
      shared.hasPrompt = true;
      noteReceipts(textOf(message.content));
    }
  });
  onSettled(pi, endTurn);
  pi.on("ui_prompt_start", () => void (shared.dialogs++, report()));
  pi.on("ui_prompt_end", () => void ((shared.dialogs = Math.max(shared.dialogs - 1, 0)), report()));
}
