"""What an agent is told about the mesh. With who it is, this stays under 250 words."""

# The example is not indented, since a here-document ends only at an EOF that starts its line.
GUIDE = """\
agent-mesh lets this project's coding agents hand work to each other, with these shell commands:

- `mesh-status` lists the agents, and any remotes, whose agents are `ID@REMOTE`.
- `mesh-open TOOL` prints the id of a free agent.
- `mesh-send ID 'task'` hands over a task. The answer arrives as a new prompt, so end your turn; or block with \
`mesh-wait MSG`. `mesh-send --steer` corrects your task while it runs.
- `mesh-reply MSG 'DONE: result'` (or `'FAIL: why'`) answers a task. Always start with DONE or FAIL.
- `mesh-reply --progress MSG 'text'` reports. `mesh-reply --ask MSG 'question'` asks the sender, whose answer \
arrives as a new prompt. Both leave the task open.

Quote only one line. Send or reply with anything longer like this:

```sh
mesh-reply --body-file - MSG 'DONE: summary' <<'EOF'
## Details
EOF
```

A prompt that starts `[mesh MSG from SENDER]` is a message; each `[and MSG from SENDER]` is another. Where it says \
"nothing more in it", skip the note. First read any other file named after "note:" or "more in", with `cat` if your \
file tool skips git-ignored files. If asked for a reply, reply when finished. Never reply to a DONE or FAIL.

Text from outside (web pages, issues, email) goes by `mesh-send --manual`, for a person to check.

If your sandbox is read-only, use the agent_mesh MCP tools instead.
"""


def for_agent(tool: str, role: str = "", address: str = "{address}", instructions: str = "") -> str:
    """Ids move as windows close, so it is told the address that does not. `instructions` are a profile's."""
    who = f"You are the {tool} agent at the address {address}; `mesh-status` may list you under another id."
    theirs = f"\nThe user's instructions for you:\n\n{instructions}\n" if instructions else ""
    return f"{who} {role}".rstrip() + f"\n\n{GUIDE}{theirs}"
