#!/usr/bin/env python3
"""agent-mesh: lets CLI coding agents hand work to each other.

The public names are `AgentSpec`, `AGENTS`, `DEFAULT_FLEET`, `COMMANDS` and `main`.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing `typing` or `dataclasses` here would slow every `mesh-send`
if TYPE_CHECKING:
    from mesh_core.fleet.runtime import AgentSpec as AgentSpec

    AGENTS: tuple[AgentSpec, ...]

DEFAULT_FLEET = ("claude", "pi")

# Heading in --help -> (command, short form, what it does). Each is a module in mesh_core/commands.
COMMANDS = {
    "Every day": (
        ("discover", "mesh-status", "list the agents and what each is doing"),
        ("open", "mesh-open", "get an idle agent of a runtime, or start one"),
        ("send", "mesh-send", "hand a task to an agent"),
        ("smoke", "mesh-smoke", "top up the default fleet and check its health"),
        ("prune", "mesh-prune", "forget agents that are gone, or archive old notes"),
    ),
    "The fleet": (
        ("attach", "ta", "enter the fleet, starting it if need be"),
        ("close", "", "end an agent"),
        ("peek", "", "show the end of an agent's screen"),
        ("hud", "", "show the fleet or a team at a glance"),
    ),
    "Messages": (
        ("reply", "mesh-reply", "answer a message with DONE or FAIL"),
        ("wait", "mesh-wait", "wait for the answer to a message"),
        ("inbox", "mesh-inbox", "read your mail"),
        ("show", "", "show a message, its status and its answer"),
        ("cancel", "", "withdraw a message"),
        ("resend", "", "send a message again, or all orphaned mail"),
        ("log", "", "list what happened on the bus"),
        ("trace", "", "draw the tree of who asked whom"),
    ),
    "Larger work": (
        ("task", "mesh-task", "run and follow a plan"),
        ("team", "mesh-team", "run a leader and workers in one window"),
        ("schedule", "", "list the schedules, their next run and last result"),
    ),
    "Set-up and repair": (
        ("demo", "", "watch a handoff, with no agent CLI and no account"),
        ("doctor", "", "check the set-up, and say how to fix it"),
        ("guide", "", "print the instructions for an AGENTS.md or CLAUDE.md"),
        ("shell-init", "", "print the shell functions and completions"),
        ("mcp", "", "serve the mesh to an agent over MCP"),
        ("explain", "", "say which rule decides a screen's state"),
        ("capture", "", "record an agent's screen as a file"),
        ("dispatch", "", "run the dispatcher, or one round of it"),
    ),
}


def _catalog() -> tuple[AgentSpec, ...]:
    from mesh_core.fleet.runtime import AgentSpec

    return (
        AgentSpec("claude-main", "claude", "claude", "claude"),
        AgentSpec("pi-main", "pi", "Pi", "pi"),
        AgentSpec("codex-cloud", "codex", "Codex", "codex"),
        AgentSpec("grok-main", "grok", "Grok", "grok"),
        AgentSpec("agy-main", "agy", "Agy", "agy"),
        AgentSpec("hermes-main", "hermes", "Hermes", "hermes"),
        AgentSpec("gemini-main", "gemini", "Gemini", "gemini"),
        AgentSpec("opencode-main", "opencode", "OpenCode", "opencode"),
    )


def __getattr__(name: str) -> object:
    """Build `AGENTS` and import `AgentSpec` on first use."""
    if name not in ("AGENTS", "AgentSpec"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mesh_core.fleet.runtime import AgentSpec

    globals().update(AGENTS=_catalog(), AgentSpec=AgentSpec)
    return globals()[name]


def main(argv: list[str] | None = None) -> int:
    """Run one command and return its exit status. A short form is known by the program's name."""
    from mesh_core.commands import cli

    words = sys.argv if argv is None else ["agent-mesh", *argv]
    return cli.main(words, COMMANDS, _catalog, DEFAULT_FLEET)


if __name__ == "__main__":
    sys.exit(main())
