// What differs between releases of pi.
import { readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";

export const TELLS_WHEN_SETTLED = "0.80.4";
const PAUSE_MILLISECONDS = 250; // for a run that follows by itself to begin
const FIRST_RETRY_MILLISECONDS = 2000; // by default; it doubles each time
const RETRIES = 3;
const LONGEST_COMPACTION_MILLISECONDS = 120_000; // one that fails has no event

/** From the package.json above its script, or beside its binary. An import would fail once pi's package is renamed. */
function findVersion() {
  for (const [program, up] of [[process.argv[1], ".."], [process.argv[1], "../.."], [process.execPath, "."]]) {
    try {
      const { name, version } = JSON.parse(readFileSync(join(dirname(realpathSync(program)), up, "package.json"), "utf8"));
      if (name.endsWith("/pi-coding-agent")) return version;
    } catch {
      // It is in another of those places.
    }
  }
}

const VERSION = findVersion();

/** False if the version is not known. */
export function isOlderThan(version) {
  return !!VERSION && VERSION.localeCompare(version, "en", { numeric: true }) < 0;
}

/**
 * Call `settled` once pi has ended a turn, and will not go on by itself.
 *
 * In an older release, no event says so. There `agent_end` also comes, and pi calls itself idle, ahead of a retry, of a
 * compaction and of a queued prompt. So it counts only if no run follows.
 */
export function onSettled(pi, settled) {
  let timer;
  let errors = 0;
  let compaction;
  const cancel = () => void (clearTimeout(timer), (timer = undefined));
  pi.on("agent_settled", (_, context) => void (cancel(), settled(context)));
  if (VERSION && !isOlderThan(TELLS_WHEN_SETTLED)) return;

  function settleAfter(milliseconds, context) {
    cancel();
    timer = setTimeout(() => {
      try {
        const isCompacting = compaction && !compaction.aborted;
        if (isCompacting || !context.isIdle()) return settleAfter(PAUSE_MILLISECONDS, context);
        [timer, errors] = [undefined, 0];
        settled(context);
      } catch {
        // A conversation that is being replaced throws, and an error in a timer would end pi.
      }
    }, milliseconds).unref();
  }

  pi.on("agent_end", ({ messages }, context) => {
    const hasFailed = messages.findLast(({ role }) => role === "assistant")?.stopReason === "error";
    errors = hasFailed ? errors + 1 : 0;
    const retry = errors && errors <= RETRIES ? FIRST_RETRY_MILLISECONDS * (2 ** (errors - 1) + 0.5) : 0;
    settleAfter(retry + PAUSE_MILLISECONDS, context);
  });
  pi.on("session_before_compact", ({ signal }) => {
    compaction = AbortSignal.any([signal, AbortSignal.timeout(LONGEST_COMPACTION_MILLISECONDS)]);
  });
  pi.on("session_compact", (_, context) => {
    compaction = undefined;
    if (timer) settleAfter(PAUSE_MILLISECONDS, context);
  });
  pi.on("agent_start", () => void (cancel(), (compaction = undefined)));
  pi.on("session_shutdown", cancel);
  // A new prompt during the wait begins a turn of its own.
  pi.on("before_agent_start", (_, context) => {
    if (!timer) return;
    cancel();
    errors = 0;
    settled(context);
  });
}
