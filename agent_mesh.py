#!/usr/bin/env python3
"""agent-mesh: lets CLI coding agents hand work to each other.

The public names are `AgentSpec`, `AGENTS`, `DEFAULT_FLEET`, `COMMANDS` and `main`.
"""

from __future__ import annotations

import gc
import sys

if sys.version_info < (3, 11):  # noqa: UP036  # macOS comes with 3.9, which cannot even read the rest
    sys.exit(
        f"agent-mesh needs Python 3.11 or later, and {sys.executable} is {sys.version_info[0]}.{sys.version_info[1]}. "
        "Get a newer one, as with brew install python, and install agent-mesh with that."
    )

from mesh_core.base.quick_start import TYPE_CHECKING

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
        ("interrupt", "", "stop an agent's turn"),
        ("close", "", "end an agent"),
        ("peek", "", "show the end of an agent's screen"),
        ("hud", "", "show the fleet or a team at a glance, or work from it"),
        ("next", "", "go to whatever has waited longest for you"),
    ),
    "Messages": (
        ("reply", "mesh-reply", "answer a message with DONE or FAIL"),
        ("wait", "mesh-wait", "wait for the answer to a message"),
        ("inbox", "mesh-inbox", "read your mail"),
        ("join", "", "get a mailbox, for an agent outside the fleet"),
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
        ("link", "", "be the far end of a remote; ssh runs this"),
        ("dispatch", "", "run the dispatcher, or one round of it"),
    ),
}


def _catalog() -> tuple[AgentSpec, ...]:
    """One row a runtime. Its screen rules, headless output and hooks are in its file in mesh_core/runtimes."""
    from mesh_core.fleet.runtime import AgentSpec
    from mesh_core.runtimes import agy, claude, cline, codex, copilot, gemini, grok, hermes, kilo, opencode, pi, qwen

    return (
        AgentSpec(
            agent_id="claude-main",
            tool="claude",
            window_name="claude",
            launch_command="claude",
            install="npm install -g @anthropic-ai/claude-code",
            tested_version="2.1.358",
            oldest_tested_version="2.1.191",
            **claude.DETAILS,
        ),
        AgentSpec(
            agent_id="pi-main",
            tool="pi",
            window_name="Pi",
            launch_command="pi",
            install="npm install -g @earendil-works/pi-coding-agent",
            tested_version="1.10.0",
            oldest_tested_version="0.79.1",
            **pi.DETAILS,
        ),
        AgentSpec(
            agent_id="codex-cloud",
            tool="codex",
            window_name="Codex",
            launch_command="codex",
            install="npm install -g @openai/codex",
            tested_version="0.177.3",
            oldest_tested_version="0.139.0",
            default_worker=True,
            **codex.DETAILS,
        ),
        AgentSpec(
            agent_id="grok-main",
            tool="grok",
            window_name="Grok",
            launch_command="grok",
            install="npm install -g @xai-official/grok",
            tested_version="1.0.41",
            **grok.DETAILS,
        ),
        AgentSpec(
            agent_id="agy-main",
            tool="agy",
            window_name="Agy",
            launch_command="agy",
            install="curl -fsSL https://antigravity.google/cli/install.sh | bash",
            **agy.DETAILS,
        ),
        AgentSpec(
            agent_id="hermes-main",
            tool="hermes",
            window_name="Hermes",
            launch_command="hermes",
            install="pipx install hermes-agent",
            tested_version="0.19.0",
            **hermes.DETAILS,
        ),
        AgentSpec(
            agent_id="gemini-main",
            tool="gemini",
            window_name="Gemini",
            launch_command="gemini",
            install="npm install -g @google/gemini-cli",
            tested_version="0.72.0",
            oldest_tested_version="0.47.0",
            **gemini.DETAILS,
        ),
        AgentSpec(
            agent_id="opencode-main",
            tool="opencode",
            window_name="OpenCode",
            launch_command="opencode",
            install="npm install -g opencode-ai",
            tested_version="1.19.5",
            **opencode.DETAILS,
        ),
        AgentSpec(
            agent_id="copilot-main",
            tool="copilot",
            window_name="Copilot",
            launch_command="copilot",
            install="npm install -g @github/copilot",
            tested_version="1.0.102",
            gives_way=True,
            **copilot.DETAILS,
        ),
        AgentSpec(
            agent_id="qwen-main",
            tool="qwen",
            window_name="Qwen",
            launch_command="qwen",
            install="npm install -g @qwen-code/qwen-code",
            tested_version="0.24.4",
            gives_way=True,
            **qwen.DETAILS,
        ),
        AgentSpec(
            agent_id="kilo-main",
            tool="kilo",
            window_name="Kilo",
            launch_command="kilo",
            install="npm install -g @kilocode/cli",
            tested_version="7.7.7",
            gives_way=True,
            **kilo.DETAILS,
        ),
        AgentSpec(
            agent_id="cline-main",
            tool="cline",
            window_name="Cline",
            launch_command="cline",
            install="npm install -g cline",
            tested_version="3.0.76",
            gives_way=True,
            **cline.DETAILS,
        ),
    )


def __getattr__(name: str) -> object:
    """Build `AGENTS` and import `AgentSpec` on first use: see mesh_core/base/quick_start.py."""
    if name not in ("AGENTS", "AgentSpec"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mesh_core.fleet.runtime import AgentSpec

    globals().update(AGENTS=_catalog(), AgentSpec=AgentSpec)
    return globals()[name]


def main(argv: list[str] | None = None) -> int:
    """Run one command and return its exit status. A short form is known by the program's name."""
    from mesh_core.cli.main import main as run

    if argv is not None:
        return run(["agent-mesh", *argv], COMMANDS, _catalog, DEFAULT_FLEET)
    status = run(sys.argv, COMMANDS, _catalog, DEFAULT_FLEET)
    gc.freeze()  # the process now ends, and need not first search all that it has loaded for garbage
    return status


if __name__ == "__main__":
    sys.exit(main())
