// How opencode's two plugins follow a prompt that came through the channel.
// opencode stores a prompt at once, and a turn that is stopped leaves it unread. So being stored is no receipt.

/** The part that carries a message. Its mark never reaches the model. */
export const partFor = ({ message, text }) => ({ type: "text", text, metadata: { agentMesh: message } });

/** The id of the message that these parts carry, if they came through the channel. */
export const messageIn = (parts) => parts.find((part) => part.metadata?.agentMesh)?.metadata.agentMesh;

/** Whether the model was given the prompt for this response. A response names the newest prompt that it was given. */
export const hasRead = (response, promptId) => response.role === "assistant" && response.parentID >= promptId;
