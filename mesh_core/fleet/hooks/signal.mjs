import { spawn } from "node:child_process";

let earlier = Promise.resolve();

/** Tell the mesh. Signals go in order, and the agent never waits for one or sees one fail. */
export function signal(facts) {
  const payload = { ...facts, happened_at: Date.now() / 1000 }; // on a busy machine, it may be sent seconds later
  const send = (done) => {
    const hook = spawn(process.env.AGENT_MESH_SIGNAL, [], { stdio: ["pipe", "ignore", "ignore"] });
    hook.on("error", done).on("close", done);
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  };
  earlier = earlier.then(() => new Promise(send)).catch(() => {});
}

/** Tell the mesh what a turn cost, if a message began it. Each of `responses` has the keys of `usage`. */
export function signalUsage(prompt, responses) {
  if (!prompt?.trimStart().startsWith("[mesh ") || !responses.length) return;
  const usage = {};
  for (const [key, value] of responses.flatMap(Object.entries)) if (value !== undefined) usage[key] = (usage[key] ?? 0) + value;
  signal({ spent_on: prompt.slice(0, 64), usage });
}

export function textOf(parts) {
  if (typeof parts === "string") return parts;
  return (parts ?? []).filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n");
}
