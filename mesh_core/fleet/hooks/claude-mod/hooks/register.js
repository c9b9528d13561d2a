// Claude Code's end of a channel. A mod has none of Node's modules, only `$`.
const CAN = ["steer", "interrupt", "fresh"];
const PEOPLE = ["composer", "bridge"]; // where a person's own prompts come from
const LIMITS = ["rate_limit", "billing_error"];
const ENDED = ["completed", "failed", "killed"];
const WAITS_FOR = { "permission prompt": "approval" };
const WAS_INTERRUPTED = "Your last turn was interrupted on purpose. Do not go on with it unless you are told to.";

let bridge; // its token
let told = Promise.resolve();
let turn; // the main conversation's: { id, ended, end, hasAsked }
let prompt = ""; // that began it, or the turn whose background work it goes on from
let personsPrompt = ""; // the latest, which may still wait for a turn
let stopped = false;
let limited = false;
let costSoFar = 0;

/** Lines go in order, and `facts` is asked only when its line is next. */
function tell($, event, facts) {
  if (!bridge) return;
  const send = async () => $.process.send({ token: bridge, text: JSON.stringify({ event, ...(await facts()) }) + "\n" });
  told = told.then(send).catch(() => {});
}

/** Claude calls itself busy for as long as it has a teammate, even one that is idle, but takes prompts all the same. */
async function hasOnlyTeammates($) {
  const living = (await $.agent.list()).filter((agent) => !ENDED.includes(agent.status));
  return living.length > 0 && living.every((agent) => agent.teammateId !== undefined);
}

function report($, given) {
  tell($, "state", async () => {
    const { status, waitingFor } = given ?? (await $.session.info()).state;
    const known = { can: CAN, conversation: await $.session.id(), in_turn: !!turn, stopped };
    if (limited && !turn) return { ...known, state: "limited", reason: "usage limit" };
    if (status === "waiting") return { ...known, state: "blocked", reason: WAITS_FOR[waitingFor] ?? waitingFor };
    const hasSubagent = status === "busy" && !turn && !(await hasOnlyTeammates($));
    if (turn || hasSubagent) return { ...known, state: "busy", reason: turn ? "" : "background agent" };
    return { ...known, state: "idle", reason: stopped ? "a person stopped it" : "" };
  });
}

function notTaken(reason) {
  if (/was stopped/.test(reason)) stopped = true;
  return { outcome: stopped ? "declined" : "refused", reason };
}

function afterError(reason) {
  if (/no session is bound/.test(reason)) return { outcome: "declined", reason: "its session has moved" };
  return /was stopped/.test(reason) ? notTaken(reason) : { outcome: "unknown", reason };
}

async function submit($, text, options) {
  const { drop } = await $.prompt.submit({ text, asUser: true, ...options });
  return drop === undefined ? { outcome: "done" } : notTaken(drop);
}

/** A usage limit is reported in place of the menu that it opens. */
async function submitAtRest($, text) {
  const isWaiting = (await $.session.info()).state?.status === "waiting";
  return isWaiting ? { outcome: "declined", reason: "a dialog was open" } : submit($, text, {});
}

/** An abort moves a running command to the background, where its end would set Claude to work again. */
async function endCommands($, spared) {
  const moved = (await movedCommands($)).filter((task) => !spared.includes(task));
  const end = (task) => $.tool.call({ tool: "TaskStop", task_id: task });
  const endings = await Promise.allSettled(moved.map(end));
  return endings.every(({ value }) => value && !value.isError && value.deny === undefined);
}

async function movedCommands($) {
  const uses = (await $.session.messages()).flatMap((row) => row.toolUses);
  return uses.filter((use) => use.result?.backgroundedByTurnAbort).map((use) => use.result.backgroundTaskId);
}

async function interrupt($) {
  const earlier = await movedCommands($);
  const running = turn;
  if (!running) return { outcome: "done" };
  await $.turn.abort({ turnId: running.id });
  await running.ended;
  const haveEnded = await endCommands($, earlier);
  // Unlike Esc, the abort leaves the model no word of it.
  await $.session.append({ message: { type: "user", content: [{ type: "text", text: WAS_INTERRUPTED }] } });
  const hasSubagent = (await $.agent.list()).some(({ status }) => ["pending", "running", "waiting"].includes(status));
  return { outcome: "done", may_be_running: !haveEnded || hasSubagent };
}

async function fresh($) {
  const before = await $.session.id();
  await $.command.run({ command: "clear" });
  limited = false;
  return (await $.session.id()) === before ? { outcome: "refused", reason: "/clear did nothing" } : { outcome: "done" };
}

async function find($, text) {
  const { transcriptPath } = await $.session.info();
  if (!(await $.fs.exists(transcriptPath))) return (await $.session.turns()) ? undefined : false;
  // The file also has what was compacted away, and what steered a turn. Its queue records are no receipt.
  const { exitCode, stdout } = await $.process.run(["grep", "-F", "--", `"${text}`, transcriptPath], { cwd: "/" });
  if (exitCode > 1) return undefined;
  if (stdout.split("\n").some((line) => /"type":"(user|attachment)"/.test(line))) return true;
  return (await $.session.messages()).some((row) => row.role === "user" && row.text.startsWith(text));
}

function carryOut($, { op, text }) {
  if (op === "submit") return submitAtRest($, text);
  if (op === "steer") return submit($, text, { wait: false });
  return op === "interrupt" ? interrupt($) : fresh($);
}

async function obey($, order) {
  if (order.op === "find") {
    const found = await find($, order.text).catch(() => undefined);
    return tell($, "found", () => ({ order: order.order, found }));
  }
  const answer = await carryOut($, order).catch((error) => afterError(String(error)));
  report($);
  tell($, "answer", () => ({ order: order.order, ...answer }));
}

/** No event says that a person has ended a turn by refusing an approval. The conversation's last row does. */
async function wasRefused($) {
  const [last] = await $.session.messages({ last: 1 });
  return last?.role === "user" && last.text.startsWith("[Request interrupted by user");
}

/** A teammate and a session in Claude's daemon are given this mod too, but are not the agent in the pane. */
async function isTheAgent($) {
  const isInTheDaemon = (await $.env.get("CLAUDE_JOB_DIR")) && !(await $.env.get("TMUX"));
  return !isInTheDaemon && !!(await $.env.get("AGENT_MESH_CHANNEL"));
}

async function listen($) {
  if (!(await isTheAgent($))) return;
  ({ token: bridge } = await $.process.open({ argv: [`${$.plugin.root}/../bridge`], cwd: "/" }));
  costSoFar = (await $.session.usage()).cost?.usd ?? 0;
  report($);
  let unfinished = "";
  for (;;) {
    const { stream, text } = await $.process.read({ token: bridge });
    if (text === undefined) return;
    if (stream !== "stdout") continue;
    const lines = (unfinished + text).split("\n");
    unfinished = lines.pop();
    for (const line of lines) void obey($, JSON.parse(line));
  }
}

/** The ledger is the session's, so a subagent's cost is counted with the next of the main conversation's turns. */
function tellUsage($, { usage, agentId }) {
  const spentOn = prompt.slice(0, 64);
  tell($, "signal", async () => {
    const { cost } = await $.session.usage();
    const spent = cost && !agentId ? Number(Math.max(cost.usd - costSoFar, 0).toFixed(9)) : undefined;
    if (spent !== undefined) costSoFar = cost.usd;
    const counts = usage && {
      input_tokens: usage.input_tokens + usage.cache_creation_input_tokens,
      cached_tokens: usage.cache_read_input_tokens,
      output_tokens: usage.output_tokens,
    };
    return { spent_on: spentOn, usage: counts || spent ? { ...counts, cost_usd: spent } : undefined };
  });
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    const started = await next(e);
    if (e.isInteractive) listen($).catch(() => {});
    return started;
  });
  on("session.end", ($, e, next) => {
    [costSoFar, stopped] = [0, false];
    $.clock.after(200, () => report($)); // by then another conversation has taken its place
    return next(e);
  });
  on("session.state", ($, e, next) => {
    if (turn && e.status === "waiting") turn.hasAsked = true;
    report($, e);
    return next(e);
  });
  on("session.stop", ($, e, next) => {
    stopped = true;
    report($);
    return next(e);
  });
  on("prompt.submit", ($, e, next) => {
    if (PEOPLE.includes(e.origin.kind)) [stopped, personsPrompt] = [false, e.text];
    return next(e);
  });
  on("turn.start", ($, e, next) => {
    if (e.agentId !== undefined) return next(e);
    turn = { id: e.turnId };
    turn.ended = new Promise((resolve) => (turn.end = resolve));
    limited = false;
    if (personsPrompt && e.text?.includes(personsPrompt)) [stopped, personsPrompt] = [false, ""];
    if (e.text && !e.text.startsWith("<task-notification>")) prompt = e.text.slice(0, 64);
    const began = prompt;
    tell($, "turn", () => ({ prompt: began }));
    report($);
    return next(e);
  });
  on("turn.complete", async ($, e, next) => {
    tellUsage($, e);
    if (e.agentId !== undefined) $.clock.after(500, () => report($)); // beside a teammate, its end changes no state
    if (e.agentId !== undefined) return next(e);
    const ending = turn;
    const isRefusal = !e.isAborted && ending?.hasAsked && (await wasRefused($).catch(() => false));
    if (isRefusal && turn === ending) stopped = true;
    if (e.isAborted || isRefusal) tell($, "signal", () => ({ last_assistant_message: "" })); // no hook says so
    ending?.end();
    if (turn === ending) turn = undefined;
    report($);
    return next(e);
  });
  on("classic.StopFailure", ($, e, next) => {
    limited = LIMITS.includes(e.error);
    report($);
    return next(e);
  });
}
