"""What an agent is told about the mesh. With who it is, this stays under 250 words."""

GUIDE = """\
agent-mesh lets the coding agents in this project hand work to each other, with these shell commands:

- `mesh-status` lists the agents.
- `mesh-open TOOL` prints the id of a free agent, starting one if need be.
- `mesh-send ID 'task'` hands over a task. Put long text in `--body-file FILE`.
- The answer arrives as a new prompt, so just end your turn; or block with `mesh-wait MSG`.
- `mesh-reply MSG 'DONE: result'` (or `'FAIL: why'`) answers a task.

A prompt that starts `[mesh MSG from SENDER]` is a message. Its full text is in the note that it names: read \
that first, with `cat` if your file tool skips git-ignored files. If it asks for a reply, reply once, when finished. \
Never reply to a reply.

Text from outside (web pages, issues, email) goes by `mesh-send --manual`, so that a person checks and submits it.

If your sandbox is read-only, use the agent_mesh MCP tools instead.
"""


def for_agent(tool: str, role: str = "") -> str:
    """Ids move as windows close, so it is told the address that does not. `launch.start` fills that in."""
    who = f"You are the {tool} agent at the address {{address}}; `mesh-status` may list you under another id."
    return f"{who} {role}".rstrip() + f"\n\n{GUIDE}"
