// What opencode's TUI shows: the conversation, the agent and model that are selected, and what is in the way.
// All of it is read from Solid's stores, so an effect that calls these runs again when the answer changes.
import { getOwner } from "solid-js";

const QUOTA = /quota|usage\W+limit|credits?\b/i;
const LIMIT_STATUSES = [402, 429];
// The second of each is Kilo's.
const READING_AGENTS = ["plan", "ask"];
const WRITING_AGENTS = ["build", "code"];

/**
 * The TUI's own record of the selection, which its Enter key reads. Call it while a slot is drawn.
 * The plugin API does not offer it, so it is picked from the slot's contexts by its shape.
 */
export function findSelection() {
  const hasShape = (value) => [value?.agent, value?.model, value?.model?.variant].every((one) => typeof one?.current === "function");
  const contexts = getOwner()?.context ?? {};
  return Object.getOwnPropertySymbols(contexts).map((key) => contexts[key]).find(hasShape);
}

export class View {
  #api;
  #selection;
  #working; // the ids of conversations that are in a turn
  #since = Date.now();

  constructor(api, selection, working) {
    [this.#api, this.#selection, this.#working] = [api, selection, working];
  }

  /** The conversation on screen, which may be a subagent's. Empty on the home screen. */
  get shown() {
    const { name, params } = this.#api.route.current;
    return name === "session" ? params.sessionID : "";
  }

  /** The one that takes prompts. */
  get conversation() {
    return this.#rootOf(this.shown);
  }

  get inTurn() {
    return this.#working().includes(this.conversation);
  }

  /** The agent, model and variant for a prompt. */
  get choice() {
    const { agent, model } = this.#selection;
    const selected = { agent: agent.current().name, model: { ...model.current() }, variant: model.variant.current() };
    // A steer sets the mode of the turn that it joins, and a subagent's view shows none. Neither may end a plan.
    const latest = this.#sessions.get(this.conversation);
    const wouldEndAPlan = READING_AGENTS.includes(latest?.agent) && WRITING_AGENTS.includes(selected.agent);
    const keepsPlan = (this.inTurn || this.shown !== this.conversation) && wouldEndAPlan;
    if (!keepsPlan) return selected;
    const { providerID, id: modelID, variant } = latest.model;
    return { agent: latest.agent, model: { providerID, modelID }, variant: variant === "default" ? undefined : variant };
  }

  /** Why no prompt may be sent, not even a steer; empty if one may. */
  get obstacle() {
    const { agent, model } = this.#selection;
    const { name } = this.#api.route.current;
    if (name !== "home" && name !== "session") return `its ${name} screen is open`;
    if (!agent.current() || !model.current()) return "it has no model";
    // The next prompt drops what was undone, for good.
    if (this.#sessions.get(this.conversation)?.revert) return "a person has undone a message; send it a prompt or /redo there";
    return "";
  }

  /** The state, and the reason for it. */
  get state() {
    const isLoading = !this.#api.state.ready || !this.#selection.model.ready || (this.shown && !this.#sessions.get(this.shown));
    if (isLoading) return ["busy", "it is loading"];
    const blocker = this.#dialog || this.obstacle;
    if (blocker) return ["blocked", blocker];
    if (this.#isLimited) return ["limited", "usage limit"];
    if (this.inTurn) return ["busy", ""];
    const isAtWork = (id) => this.#sessions.status(id)?.type === "busy";
    return this.#working().some(isAtWork) ? ["busy", "a subagent or another conversation is at work"] : ["idle", ""];
  }

  get #sessions() {
    return this.#api.state.session;
  }

  #rootOf(id) {
    const parent = this.#sessions.get(id)?.parentID;
    return parent ? this.#rootOf(parent) : id;
  }

  get #dialog() {
    for (const id of [this.conversation, ...this.#working()]) {
      const where = this.#rootOf(id) === this.conversation ? "" : " in another conversation";
      if (this.#sessions.permission(id).length) return `it waits for an approval${where}`;
      if (this.#sessions.question(id).length) return `it has asked a question${where}`;
    }
    return this.#api.ui.dialog.open ? "a dialog is open" : "";
  }

  get #isLimited() {
    const status = this.#sessions.status(this.conversation);
    if (this.inTurn) return status?.type === "retry" && (!!status.action || QUOTA.test(status.message));
    const last = this.#sessions.messages(this.conversation).at(-1);
    if (!LIMIT_STATUSES.includes(last?.error?.data?.statusCode)) return false;
    const { providerID, modelID } = this.#selection.model.current();
    return last.time.created > this.#since && last.providerID === providerID && last.modelID === modelID;
  }
}
