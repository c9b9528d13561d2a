import { spawn } from "node:child_process";

let earlier = Promise.resolve();

/** Tell the mesh. Signals go in order, and the agent never waits for one or sees one fail. */
export function signal(payload) {
  const send = (done) => {
    const hook = spawn(process.env.AGENT_MESH_SIGNAL, [], { stdio: ["pipe", "ignore", "ignore"] });
    hook.on("error", done).on("close", done);
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  };
  earlier = earlier.then(() => new Promise(send)).catch(() => {});
}

export function textOf(parts) {
  if (typeof parts === "string") return parts;
  return (parts ?? []).filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n");
}
