// The plugin's end of a channel, for runtimes whose plugins have Node's modules.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/**
 * Start the bridge, and return the function that tells it things.
 * `ops` has one function for each op. It gets the order, and returns the answer's fields; `find` returns a boolean.
 */
export function openBridge(ops) {
  const bridge = spawn(`${process.env.AGENT_MESH_CHANNEL}/bridge`, [], { stdio: ["pipe", "pipe", "ignore"] });
  bridge.on("error", () => {});
  bridge.stdin.on("error", () => {});
  for (const handle of [bridge, bridge.stdin, bridge.stdout]) handle.unref?.(); // it must not keep the agent running
  const tell = (event, facts) => void bridge.stdin.write(JSON.stringify({ event, ...facts }) + "\n");

  createInterface(bridge.stdout).on("line", async (line) => {
    const order = JSON.parse(line);
    let result;
    try {
      result = await ops[order.op](order);
    } catch (error) {
      result = { outcome: "unknown", reason: String(error) };
    }
    if (order.op === "find") tell("found", { order: order.order, found: result });
    else tell("answer", { order: order.order, ...result });
  });
  return tell;
}
