// opencode's end of a channel. It is a plugin of the TUI, since the server does not know what is on screen.
import { createEffect, createRoot, createSignal } from "solid-js";
import { openBridge } from "./bridge.mjs";
import { hasRead, messageIn, partFor, reopenings } from "./opencode-shared.mjs";
import { findSelection, View } from "./opencode-view.mjs";
import { textOf } from "./signal.mjs";

const DONE = { outcome: "done" };
const CALL = { throwOnError: true };
const declined = (reason) => ({ outcome: "declined", reason });

const [working, setWorking] = createSignal([]); // the conversations that are in a turn, subagents' too
const [underWay, setUnderWay] = createSignal(0); // prompts that have no answer yet
const [isSwitchedOn, setSwitchedOn] = createSignal(true);
let api, view, tell, reported;

function report() {
  let [state, reason] = isSwitchedOn() ? view.state : ["blocked", "its agent-mesh plugin was switched off; switch it on, or restart it"];
  if (state === "idle" && underWay()) state = "busy";
  const in_turn = view.inTurn || underWay() > 0;
  const facts = { state, reason, conversation: view.conversation, in_turn, can: ["steer", "interrupt", "fresh"] };
  if (JSON.stringify(facts) !== reported) tell("state", facts);
  reported = JSON.stringify(facts);
}

/** An earlier conversation may be a person's own, and is the one to bring back after a reboot. */
function watchForReopening() {
  const server = reopenings();
  let [previous, since] = [view.conversation, Date.now()];
  createEffect(() => {
    const { conversation } = view;
    const created = api.state.session.get(conversation)?.time.created;
    if (conversation === previous || (conversation && !created)) return;
    const beganOnTheHomeScreen = !previous && created >= since;
    [previous, since] = [conversation, Date.now()];
    if (conversation && !beganOnTheHomeScreen) server.postMessage(conversation);
  });
}

/** Resolves once `condition`, which reads the TUI's stores, holds. */
function until(condition) {
  return new Promise((resolve) => createRoot((dispose) => createEffect(() => condition() && (dispose(), resolve()))));
}

function noteStatus({ properties: { sessionID, status } }) {
  const others = working().filter((id) => id !== sessionID);
  if (status.type === "idle") return void setWorking(others);
  if (working().includes(sessionID)) return;
  if (!api.state.session.get(sessionID)?.parentID) {
    const last = api.state.session.messages(sessionID).at(-1);
    tell?.("turn", { prompt: last?.role === "user" ? textOf(api.state.part(last.id)) : "" });
  }
  setWorking([...others, sessionID]);
}

/** Where a message is among `entries`, and whether the model has been given it. */
function locate(entries, message) {
  const carriesIt = ({ info, parts }) => info.role === "user" && (messageIn(parts) === message || textOf(parts).startsWith(`[mesh ${message} `));
  const id = entries.find(carriesIt)?.info.id;
  return { id, wasRead: !!id && entries.some(({ info }) => hasRead(info, id)) };
}

/** Whether the model has been given a message. One that was left unread is taken out, so that it can be sent again. */
async function keepIfRead(sessionID, message) {
  for (;;) {
    const { id, wasRead } = locate((await api.client.session.messages({ sessionID }, CALL)).data, message);
    if (!id || wasRead) return wasRead;
    const { response, error } = await api.client.session.deleteMessage({ sessionID, messageID: id });
    if (!error) return false;
    if (response.status !== 409) throw Error(`an unread prompt could not be taken back (${response.status})`);
    await Bun.sleep(500); // a new turn has begun, and will read it
  }
}

/** Opening a conversation selects its agent and model, but only once its messages have come. */
async function loadShown() {
  const { shown } = view;
  const isLoaded = () => view.shown !== shown || api.state.session.messages(shown).length > 0;
  if (isLoaded() || !(await api.client.session.messages({ sessionID: shown, limit: 1 }, CALL)).data.length) return;
  await until(isLoaded);
}

async function leaveHomeScreen() {
  const sessionID = (await api.client.session.create({}, CALL)).data.id;
  const isStillHome = api.route.current.name === "home";
  if (isStillHome) api.route.navigate("session", { sessionID });
  else await api.client.session.delete({ sessionID });
  return sessionID;
}

async function send(order) {
  let sessionID = view.conversation;
  try {
    if (sessionID) await loadShown();
    else sessionID = await leaveHomeScreen();
  } catch (error) {
    return declined(`its conversation could not be opened: ${error.message}`);
  }
  if (view.conversation !== sessionID) return declined("its conversation changed");
  if (view.obstacle) return declined(view.obstacle);

  let result; // comes when the turn that it began or joined has ended
  const [hasEnded, setEnded] = createSignal(false);
  const call = api.client.session.prompt({ sessionID, ...view.choice, parts: [partFor(order)] });
  call.then((given) => (result = given), (error) => (result = { error })).then(() => setEnded(true));
  const entries = () => api.state.session.messages(sessionID).map((info) => ({ info, parts: api.state.part(info.id) }));
  await until(() => hasEnded() || locate(entries(), order.message).wasRead);

  if (!hasEnded() || (await keepIfRead(sessionID, order.message))) return DONE;
  if (!result.error) return declined("its turn ended first");
  if (!result.response) return { outcome: "unknown", reason: "its server did not answer" };
  return { outcome: "refused", reason: result.error.data?.message ?? "its server gave an error" };
}

async function steer(order) {
  setUnderWay((count) => count + 1);
  try {
    return await send(order);
  } finally {
    setUnderWay((count) => count - 1);
  }
}

const ops = {
  submit: (order) => (["idle", "limited"].includes(view.state[0]) ? steer(order) : declined(`it was ${view.state[0]}`)),
  steer,
  async interrupt() {
    await until(() => view.inTurn || !underWay());
    if (view.state[0] === "blocked") return declined("a dialog was open");
    const sessionID = view.conversation;
    if (view.inTurn) await api.client.session.abort({ sessionID }, CALL);
    await until(() => !working().includes(sessionID) && !underWay());
    return DONE;
  },
  fresh() {
    if (view.inTurn) return declined("it was busy");
    api.route.navigate("home"); // as /new does, which keeps the selection
    return DONE;
  },
  find: ({ message }) => (view.conversation ? keepIfRead(view.conversation, message) : false),
};

async function tui(given) {
  if (!process.env.AGENT_MESH_CHANNEL) return;
  api = given;
  api.event.on("session.status", noteStatus);
  api.lifecycle.onDispose(() => void (setSwitchedOn(false), setWorking([])));
  setSwitchedOn(true);
  // With no selection to read, it never says that it is ready, and the agent is typed into.
  function app() {
    const selection = !view && findSelection();
    if (!selection) return null;
    view = new View(api, selection, working);
    tell = openBridge(ops);
    createRoot(() => {
      watchForReopening();
      createEffect(report);
    });
    return null;
  }
  api.slots.register({ slots: { app } });
}

export default { id: "agent-mesh", tui };
