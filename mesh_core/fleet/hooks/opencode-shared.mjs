// What opencode's two plugins share. One runs in its TUI, and one in its server, which is another thread.

/** The part that carries a message. Its mark never reaches the model. */
export const partFor = ({ message, text }) => ({ type: "text", text, metadata: { agentMesh: message } });

/** The id of the message that these parts carry, if they came through the channel. */
export const messageIn = (parts) => parts.find((part) => part.metadata?.agentMesh)?.metadata.agentMesh;

/**
 * Whether the model was given the prompt for this response, which names the newest prompt that it was given.
 * Being stored is no receipt: a turn that is stopped leaves a stored prompt unread.
 */
export const hasRead = (response, promptId) => response.role === "assistant" && response.parentID >= promptId;

/** Carries the id of each earlier conversation that a person opens, from the TUI to the server. */
export function reopenings() {
  const channel = new BroadcastChannel("agent-mesh-reopenings");
  channel.unref?.(); // it must not keep the agent running
  return channel;
}
