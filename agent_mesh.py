#!/usr/bin/env python3
"""agent-mesh: lets CLI coding agents hand work to each other.

The public names are `AgentSpec`, `AGENTS`, `DEFAULT_FLEET`, `COMMANDS` and `main`.
"""

from __future__ import annotations

import os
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
    from mesh_core import fleet
    from mesh_core.fleet.rules import Rule, ScreenRules, Where
    from mesh_core.fleet.runtime import Addition, AgentSpec, SignalKeys
    from mesh_core.fleet.states import State

    # The fields are explained in docs/screen-rules.md.
    busy, blocked, limited = State.BUSY, State.BLOCKED, State.LIMITED
    spinner = "[⠁-⣿]"
    # Sought only in a runtime's own error. Part of a name or a path, a line's number and a full disk do not count.
    quota = (
        r"(?i:(?<![\w/.#-])(?<!\w:)(?<!disk\s)(?<!line\s)"
        r"((usage|rate|weekly|credit|spending)\s+(limit(s|ed)?|cap|balance)|out\s+of\s+credits|quota(?!\s+project)"
        r"|(rate|usage)_limit_(error|exceeded|reached)|insufficient_quota|resource_exhausted|429)"
        r"(?![\w/-]|[.,]\w))"
    )
    claude_own_limit = (
        r"(You.(ve\s+(hit|reached)\s+your\s[^.·]*limit|re\s+out\s+of\s)|(?!Context)[\w -]+ limit reached"
        rf"|Credit balance|API Error:(.+\n)*?.*{quota})"
    )
    claude_limit = rf"^(  ⎿|∷)\s++{claude_own_limit}"
    grok_limit = rf"^ *┃ +(Retry failed|Rate limited|You.ve (hit|reached))(.*\n *┃)*?.*{quota}"
    opencode_limit = r"(?is)\A *[■⬝].*(?<![\w/.-])(quota|usage\W+limit|credits?)(?![\w/-]|\.\w)"
    hermes_limit = rf"^(❌| ─  ⚕ Hermes .*\n[─\s]*API call failed)(.+\n)*?.*{quota}"

    claude = ScreenRules(
        top=r"─{3}.*─",
        prompt=r"(?:❯|(!))\xa0",
        bottom=r"─{3}.*",
        hides_cursor=True,
        collapsed=r"\[Pasted text #\d+( \+\d+ lines)?\]",
        scrolled=r"[↑↓] \d+ more",
        paste_limit=800,
        box_share=0.5,
        spare_rows=5,
        least_rows=3,
        rules=(
            Rule("agents view", blocked, Where.TITLE, r"(^|· )claude agents$"),
            Rule("grey prompt", busy, Where.PROMPT, "❯", tinted=True),
            Rule("interrupt hint", busy, Where.BELOW, r"(^ +|· )(esc to i|e[sc to]*…)"),
            Rule(
                "spinner row",
                busy,
                Where.ABOVE,
                r"^[·✢✳✶✻✽*] (?!\S+ for \d).*(…|[Rr]etrying in)",
                until=r"^\S",
            ),
            Rule("usage limit", limited, Where.ABOVE, claude_limit, until=r"^([●⏺]|❯ [^/])"),
            Rule("usage limit notice", limited, Where.BELOW, r"^  ⚠ Usage limit reached"),
            Rule("usage limit menu", limited, Where.DIALOG, r"^[ ❯]+\d\. Stop and wait for limit"),
            # The footer is no sign: it goes on listing an agent that has been stopped.
            Rule(
                "background agent",
                busy,
                Where.ABOVE,
                r"^[·✢✳✶✻✽*] Waiting for \d+\s+background\s+agent",
                until=r'^([·✢✳✶✻✽*❯]\s|[●⏺] (Agent|Task) ")',
            ),
            Rule("not logged in", blocked, Where.ABOVE, r"^ {3,}Not logged in · .*\Z"),
            Rule("transcript view", blocked, Where.DIALOG, r"^  Showing detailed transcript"),
            Rule("approval", blocked, Where.DIALOG, r"^ Do you want to .*(\n .*)?\n [ ❯] 1\. Yes"),
            Rule("menu", blocked, Where.DIALOG, r"^▔{9}|^ +[❯⌕] "),
            Rule("dialog", blocked, Where.DIALOG, r"^─+\n+ +\S.*(\n( .*)?)*\Z"),
        ),
    )
    pi = ScreenRules(
        top=r"──.*─",
        bottom=r"──.*─$",
        hides_cursor=True,
        collapsed=r"\[paste #\d+ (\+\d+ lines|\d+ chars)\]",
        scrolled=r"[↑↓] \d+ more",
        paste_limit=1000,
        rules=(
            Rule("spinner in the border", busy, Where.TOP, spinner),
            Rule("spinner row", busy, Where.ABOVE, rf"^ {spinner} .*(\n.+)*\Z"),
            Rule("no model", blocked, Where.BELOW, r"%/0 |  (unknown|no-model)$"),
            Rule("usage limit", limited, Where.ABOVE, rf"^ Error: (.+\n)*?.*{quota}.*(\n.+)*\Z", tinted=True),
            Rule("menu", blocked, Where.DIALOG, r"^ ?→ "),
            Rule("menu with a filter", blocked, Where.BOX, r"^>( .*)?\n\n(.*\n)*?(→ |  No match)"),
            Rule("box inside a dialog", blocked, Where.BELOW, r"cancel(.*\n){1,3}─+$"),
        ),
    )
    codex = ScreenRules(
        top=r"(─{3}.*)?",  # in some terminals a blank row stands in for each border
        prompt=r"(?:›|(!)) ",
        bottom=r"─{3}.*|\n(?=(?:  .*\n)*  .*\s*\Z)",
        collapsed=r"\[Pasted Content \d+ chars\]( #\d+)?",
        paste_limit=1000,
        box_share=0.5,
        rules=(
            Rule("approval in the title", blocked, Where.TITLE, r"^\[ . \] Action Required"),
            Rule("spinner in the title", busy, Where.TITLE, rf"^{spinner}"),
            Rule("interrupt hint", busy, Where.BELOW, r"(^ +|· )esc to interrupt.*\Z"),
            Rule("status row", busy, Where.ABOVE, r"^([•◦] |\w).*\(\d[\dhms ]* • esc", until=r"^\S|^  Worked for"),
            Rule("queued input", busy, Where.ABOVE, r"^• (Queued|Messages to be).*(\n .*)*\n  ↳ .*(\n .*)*\Z"),
            Rule("no session yet", State.STARTING, Where.BELOW, r"\A +\? for shortcuts\Z"),
            Rule("usage limit", limited, Where.ABOVE, rf"^■ (.+\n)?.*{quota}", until=r"^[›•■]"),
            Rule(
                "box inside a dialog",
                blocked,
                Where.BELOW,
                r"\b(enter|esc) (to )?(submit|confirm|back|cancel)\b",
            ),
            Rule("history search", blocked, Where.DIALOG, r"^  reverse-i-search:"),
            Rule("menu", blocked, Where.DIALOG, r"^ +(enter \w+  |\? help · )"),
        ),
    )
    grok = ScreenRules(
        top=r" *╭─.*╮.?",
        prompt=r" *│ (?:❯|([!#])) ",
        bottom=r" *╰─.*╯",
        right_border=1,
        collapsed=r"\[Pasted: [^\]]+\]",
        rules=(
            Rule("approval in the title", blocked, Where.TITLE, "^⚠"),
            Rule("spinner in the title", busy, Where.TITLE, rf"^{spinner}"),
            Rule("cancel hint", busy, Where.BELOW, r"Ctrl\+c:cancel"),
            Rule("status row", busy, Where.ABOVE, rf"^ +{spinner} .*\[stop\]\Z"),
            Rule("usage limit", limited, Where.ABOVE, grok_limit, until=r"^ +(❯ |Worked for)|\d:\d\d [AP]M"),
            Rule("usage limit menu", limited, Where.DIALOG, r"^ *┃ +You(.ve)? hit (your|the) .*(limit|cap)"),
            Rule("trust dialog", blocked, Where.DIALOG, r"Do you trust the"),
            Rule("menu", blocked, Where.DIALOG, r"└─+┘"),
        ),
    )
    agy = ScreenRules(
        top=r"─{3}.*",
        prompt="> ",
        bottom=r"─{3}.*",
        hides_cursor=True,
        rules=(
            Rule("cancel hint", busy, Where.BELOW, r"esc to cancel"),
            Rule("spinner row", busy, Where.ABOVE, rf"^ *{spinner} .*(\n.+)*\Z"),
            Rule("usage limit", limited, Where.ABOVE, rf"^ *⚠ .*{quota}", until="^> "),
        ),
    )
    hermes = ScreenRules(
        top=r"─{3,}",
        prompt=r"(?:[^\w\s─] ❯|(?:[\w-]+ )?❯|[⚕⚠]) ",
        bottom=r"─{3,}$|\s*\Z",
        collapsed=r"\[Pasted text #\d+: \d+ lines → [^\]]+\]",
        box_rows=8,
        box_share=0.5,
        rules=(
            Rule("working prompt", busy, Where.PROMPT, rf"⚕|{spinner}"),
            Rule("question prompt", blocked, Where.PROMPT, r"^[^\w❯]"),
            Rule("usage limit", limited, Where.ABOVE, hermes_limit, until="^(● |╭─ ⚕)"),
            Rule("no status bar", blocked, Where.ABOVE, r"(^(?! ⚕ ).*)\Z"),
        ),
    )
    gemini = ScreenRules(
        top=r"▄{3,}|╭─+╮|─{3,}",
        prompt=r"│? (?:[>*]|(!)) ",
        bottom=r"▀{3,}|╰─+╯|─{3,}",
        right_border=1,
        hides_cursor=True,
        placeholder=r"  (?:Type your|Press '(Esc|i)' for)",
        collapsed=r"\[Pasted Text: \d+ (lines|chars)( #\d+)?\]",
        paste_limit=500,
        box_rows=10,
        box_share=0.5,
        rules=(
            Rule("usage limit menu", limited, Where.DIALOG, r"^│ Usage limit reached", until="^╭"),
            Rule("approval in the title", blocked, Where.TITLE, "^✋"),
            Rule("working title", busy, Where.TITLE, "^[✦⏲]"),
            Rule(
                "spinner row",
                busy,
                Where.ABOVE,
                rf"^( {spinner} |[^✦\s].*\(esc to ).*\n(.*\n){{0,2}}─+(\n.*){{0,3}}\Z",
            ),
            Rule("usage limit", limited, Where.ABOVE, rf"^✕ (.+\n)*?.*{quota}", until=r"^(✦| ?> )"),
            Rule("menu", blocked, Where.DIALOG, r"^ ?╰─+╯\Z"),
        ),
    )
    opencode = ScreenRules(
        top=r"(?! *┃(  |$)).*\n *┃.*",
        prompt=r" *┃  ",
        bottom=r" *┃.*\n *┃(?:  (Shell)\b)?.*\n *╹▀*",
        right_border=0,
        placeholder=r"Ask anything(…|\.\.\.)\s",
        collapsed=r"\[Pasted ~\d+ lines\]",
        paste_limit=150,
        box_rows=6,
        rules=(
            Rule("usage limit", limited, Where.BELOW, opencode_limit),
            Rule("progress bar", busy, Where.BELOW, r"[■⬝]|\[retrying|esc (again to )?interrupt"),
            Rule("approval", blocked, Where.DIALOG, r"^ *┃ +△ "),
            Rule("menu", blocked, Where.DIALOG, r"\S {3,}esc\b"),
        ),
    )

    # What an agent may run unasked; gemini-policy.toml has the same list. Of a command with subcommands, only those
    # that read are here, each by name: a plan's checks are commands.
    unasked = (
        *("mesh-reply", "mesh-send", "mesh-wait", "mesh-status", "mesh-open", "mesh-inbox"),
        *("mesh-task status", "mesh-task list", "mesh-team status"),
        *(f"agent-mesh {name}" for name in ("show", "log", "trace", "peek", "explain")),
    )
    # A run's reply is its output. One by `mesh-reply` would close the request before its denials were seen.
    unasked_in_a_run = tuple(name for name in unasked if name != "mesh-reply")

    def claude_allows(names: tuple[str, ...]) -> str:
        return "--allowedTools=" + ",".join(f"Bash({name} *)" for name in names)

    def grok_allows(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"--allow=Bash({name}{arguments})" for name in names for arguments in ("", " *"))

    gemini_policy = os.path.join(os.path.dirname(fleet.__file__), "gemini-policy.toml")

    # These are explained in docs/runtimes.md.
    hook_variables = ("AGENT_MESH_SIGNAL={signal}", "AGENT_MESH_PRIMER={primer}")
    name_the_conversation = Addition(("--session-id={conversation}",), unless=r"^(-[crs]$|--(continue|resume|session))")
    opencode_plugin = 'OPENCODE_CONFIG_CONTENT={"plugin":["{hooks:json}/opencode.js"]}'
    codex_home = "${CODEX_HOME:-~/.codex}"
    codex_layers = ("/etc/codex/*.toml", f"{codex_home}/*.config.toml", ".codex/config.toml")
    codex_mcp = (
        'mcp_servers.agent_mesh={command="{bin:json}/agent-mesh",args=["mcp"],default_tools_approval_mode="approve",'
        'env_vars=["AGENT_MESH_INSTANCE","TMUX_TMPDIR","XDG_CONFIG_HOME","XDG_STATE_HOME"],tool_timeout_sec=900}'
    )

    def codex_setting(key: str, value: str) -> Addition:
        """`-c` replaces the user's value, so it is joined to ours; one from another layer is left to win."""
        return Addition(
            ("-c", f"{key}={value}"),
            unless=rf"^[^#\n]*\b{key}\W?\s*=",
            files=codex_layers,
            keeps=key,
            keeps_from=f"{codex_home}/config.toml",
        )

    return (
        AgentSpec(
            "claude-main",
            "claude",
            "claude",
            "claude",
            install="npm install -g @anthropic-ai/claude-code",
            tested_version="2.1.358",
            screen=claude,
            linger_seconds=0.0,
            mesh_flags=(claude_allows(unasked),),
            additions=(
                Addition(("--append-system-prompt", "{primer}"), unless="^--append-system-prompt"),
                Addition(variables=hook_variables[1:], when="^--append-system-prompt"),  # then a hook prints it
                # Hooks by a plugin, since of two --settings only one counts.
                Addition(("--plugin-dir={hooks}/agent-mesh",)),
            ),
            mesh_variables=hook_variables[:1],
            signal_keys=SignalKeys(
                answer="last_assistant_message", conversation="session_id", unfinished="background_tasks"
            ),
            resume_flags=("--resume={conversation}",),
            headless_flags=(claude_allows(unasked_in_a_run), "-p"),
            worktree_flags=("--add-dir={state}",),
        ),
        AgentSpec(
            "pi-main",
            "pi",
            "Pi",
            "pi",
            install="npm install -g @earendil-works/pi-coding-agent",
            tested_version="1.10.0",
            screen=pi,
            additions=(Addition(("--extension", "{hooks}/pi.js")),),
            mesh_variables=hook_variables,
            resume_flags=("--session", "{conversation}"),
            linger_seconds=0.2,
            headless_flags=("-p",),
        ),
        AgentSpec(
            "codex-cloud",
            "codex",
            "Codex",
            "codex",
            install="npm install -g @openai/codex",
            tested_version="0.177.3",
            screen=codex,
            # Its daemon would lend it another pane's variables, and a login shell would reset its PATH.
            mesh_flags=("--no-daemon", "-c", "allow_login_shell=false"),
            additions=(
                codex_setting("developer_instructions", r'"{primer:json}\n{theirs:json}"'),
                codex_setting("notify", '["{signal:json}",{theirs:json}]'),
                Addition(
                    ("-c", codex_mcp),
                    when=r"^[^#\n]*read-only",
                    unless=r"mcp_servers\.agent_mesh",
                    files=(*codex_layers, f"{codex_home}/config.toml"),
                ),
            ),
            signal_keys=SignalKeys("input-messages", "last-assistant-message", "thread-id", aside=r'\{\s*"'),
            resume_flags=("resume", "{conversation}"),
            headless_flags=("exec",),
            worktree_flags=("--add-dir={state}",),
            default_worker=True,
            shares_environment=True,
        ),
        AgentSpec(
            "grok-main",
            "grok",
            "Grok",
            "grok",
            install="npm install -g @xai-official/grok",
            tested_version="1.0.41",
            screen=grok,
            linger_seconds=0.0,
            mesh_flags=grok_allows(unasked),
            additions=(
                Addition(("--rules={primer}",), unless="^--(rules|append-system-prompt)"),
                name_the_conversation,
            ),
            resume_flags=("--resume={conversation}",),
            headless_flags=(*grok_allows(unasked_in_a_run), "--prompt-file=/dev/stdin"),
        ),
        AgentSpec(
            "agy-main",
            "agy",
            "Agy",
            "agy",
            install="curl -fsSL https://antigravity.google/cli/install.sh | bash",
            screen=agy,
            headless_flags=("-p", "{prompt}"),
        ),
        AgentSpec(
            "hermes-main",
            "hermes",
            "Hermes",
            "hermes",
            install="pipx install hermes-agent",
            tested_version="0.19.0",
            screen=hermes,
            linger_seconds=0.2,
            resets_path=True,
            additions=(
                Addition(
                    variables=("HERMES_EPHEMERAL_SYSTEM_PROMPT={primer}\nThe commands are in {bin}.",),
                    unless=r"^  system_prompt: *(?!''|\"\")\S",
                    files=("${HERMES_HOME:-~/.hermes}/config.yaml", "~/.hermes/profiles/*/config.yaml"),
                ),
            ),
            headless_flags=("chat", "--quiet", "--query={prompt}"),  # --oneshot would approve everything
        ),
        AgentSpec(
            "gemini-main",
            "gemini",
            "Gemini",
            "gemini",
            install="npm install -g @google/gemini-cli",
            tested_version="0.72.0",
            screen=gemini,
            settle_seconds=0.2,
            linger_seconds=0.5,
            # Naming a policy replaces the user's own folder of them, so that is named too.
            mesh_flags=("--policy=~/.gemini/policies", f"--policy={gemini_policy}"),
            additions=(name_the_conversation,),
            resume_flags=("--resume={conversation}",),
            headless_flags=("--output-format=text",),
            worktree_flags=("--include-directories={state}",),
        ),
        AgentSpec(
            "opencode-main",
            "opencode",
            "OpenCode",
            "opencode",
            install="npm install -g opencode-ai",
            tested_version="1.19.5",
            screen=opencode,
            linger_seconds=0.9,
            # It loads no plugin until an npm install has ended, and offline that would retry for over a minute.
            additions=(Addition(variables=(opencode_plugin, "npm_config_fetch_retries=0")),),
            mesh_variables=hook_variables,
            resume_flags=("--session={conversation}",),
            headless_flags=("run",),
        ),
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
    from mesh_core.commands.cli import main as run

    words = sys.argv if argv is None else ["agent-mesh", *argv]
    return run(words, COMMANDS, _catalog, DEFAULT_FLEET)


if __name__ == "__main__":
    sys.exit(main())
