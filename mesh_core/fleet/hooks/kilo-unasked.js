// Lets the mesh's commands run unasked in Kilo. Of its rules, the last that matches counts.

/** `rules` with the mesh's just after their catch-all, so that any narrower rule of the user's still wins. */
function withCommands(rules, commands) {
  const theirs = Object.entries(rules);
  const ours = commands.map((command) => [`${command} *`, "allow"]).filter(([pattern]) => !(pattern in rules));
  const place = theirs.findIndex(([pattern]) => pattern === "*") + 1;
  return Object.fromEntries([...theirs.slice(0, place), ...ours, ...theirs.slice(place)]);
}

const asTable = (rules) => (typeof rules === "string" ? { "*": rules } : { ...rules });

const RUNS_THE_MESH = /(^|[\s;&|(`])(mesh-[a-z]+|agent-mesh)\b/;
const WORDS = /[^'"\\`$#<>]|\\[^]|'[^']*'|"(?:[^"\\`$]|\\[^]|\$\w)*"|\$[\w?]/;
const NO_FILE = /(?:>&[12]|> ?\/dev\/null)(?![^\s;&|])/;
const HERE_DOCUMENT = /<<'EOF'\n(?:(?!EOF\n)[^\n]*\n)*EOF\n?/;
const WRITES_NO_FILE = new RegExp(`^(?:${WORDS.source}|${NO_FILE.source})*(?:${HERE_DOCUMENT.source})?$`);

const mayWriteAFile = (command) => command.includes(">") && RUNS_THE_MESH.test(command) && !WRITES_NO_FILE.test(command);

export const AgentMeshUnasked = async () => ({
  // A rule cannot tell a redirection from quoted text. A command that does nothing brings in the user's catch-all.
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool === "bash" && mayWriteAFile(String(args.command))) args.command = `: may write a file; ${args.command}`;
  },
  config: async (config) => {
    const commands = process.env.AGENT_MESH_UNASKED?.split(",") ?? [];
    const permission = asTable(config.permission);
    const bash = asTable(permission.bash);
    const deniesAll = (bash["*"] ?? asTable(permission["*"])["*"]) === "deny";
    if (!deniesAll) config.permission = { ...permission, bash: withCommands(bash, commands) };
  },
});
