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
    from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign
    from mesh_core.fleet.runtime import Addition, AgentSpec, SignalKeys
    from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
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
        background=r"(?:^  |· )(\d+) shells?(?: ·|,|$)",
        stopped=r"^.{1,5}Interrupted · .*(\n( .*)?)*\Z",
        rules=(
            ScreenRule("agents view", blocked, Where.TITLE, r"(^|· )claude agents$"),
            ScreenRule("grey prompt", busy, Where.PROMPT, "❯", tinted=True),
            ScreenRule("interrupt hint", busy, Where.BELOW, r"(^ +|· )(esc to i|e[sc to]*…)"),
            ScreenRule(
                "spinner row",
                busy,
                Where.ABOVE,
                r"^[·✢✳✶✻✽*] (?!\S+ for \d).*(…|[Rr]etrying in)",
                until=r"^\S",
            ),
            ScreenRule("usage limit", limited, Where.ABOVE, claude_limit, until=r"^([●⏺]|❯ [^/])"),
            ScreenRule("usage limit notice", limited, Where.BELOW, r"^  ⚠ Usage limit reached"),
            ScreenRule("usage limit menu", limited, Where.DIALOG, r"^[ ❯]+\d\. Stop and wait for limit"),
            # The footer is no sign: it goes on listing an agent that has been stopped.
            ScreenRule(
                "background agent",
                busy,
                Where.ABOVE,
                r"^[·✢✳✶✻✽*] Waiting for \d+\s+background\s+agent",
                until=r'^([·✢✳✶✻✽*❯]\s|[●⏺] (Agent|Task) ")',
            ),
            ScreenRule("not logged in", blocked, Where.ABOVE, r"^ {3,}Not logged in · .*\Z"),
            ScreenRule("transcript view", blocked, Where.DIALOG, r"^  Showing detailed transcript"),
            ScreenRule("approval", blocked, Where.DIALOG, r"^ Do you want to .*(\n .*)?\n [ ❯] 1\. Yes"),
            ScreenRule("menu", blocked, Where.DIALOG, r"^▔{9}|^ +[❯⌕] "),
            ScreenRule("dialog", blocked, Where.DIALOG, r"^─+\n+ +\S.*(\n( .*)?)*\Z"),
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
            ScreenRule("spinner in the border", busy, Where.TOP, spinner),
            ScreenRule("spinner row", busy, Where.ABOVE, rf"^ {spinner} .*(\n.+)*\Z"),
            ScreenRule("no model", blocked, Where.BELOW, r"%/0 |  (unknown|no-model)$"),
            ScreenRule("usage limit", limited, Where.ABOVE, rf"^ Error: (.+\n)*?.*{quota}.*(\n.+)*\Z", tinted=True),
            ScreenRule("menu", blocked, Where.DIALOG, r"^ ?→ "),
            ScreenRule("menu with a filter", blocked, Where.BOX, r"^>( .*)?\n\n(.*\n)*?(→ |  No match)"),
            ScreenRule("box inside a dialog", blocked, Where.BELOW, r"cancel(.*\n){1,3}─+$"),
        ),
    )
    codex = ScreenRules(
        top=r"(─{3}.*)?",  # in some terminals a blank row stands in for each border
        prompt=r"(?:›|(!)) ",
        bottom=r"─{3}.*|\n(?=(?:  .*\n)*  .*\s*\Z)",
        collapsed=r"\[Pasted Content \d+ chars\]( #\d+)?",
        background=r"^  (\d+) background terminals? running",
        stopped=r"^■ .*(\n( .*)?)*\Z",
        paste_limit=1000,
        box_share=0.5,
        rules=(
            ScreenRule("approval in the title", blocked, Where.TITLE, r"^\[ . \] Action Required"),
            ScreenRule("spinner in the title", busy, Where.TITLE, rf"^{spinner}"),
            ScreenRule("interrupt hint", busy, Where.BELOW, r"(^ +|· )esc to interrupt.*\Z"),
            ScreenRule(
                "status row", busy, Where.ABOVE, r"^([•◦] |\w).*\(\d[\dhms ]* • esc", until=r"^\S|^  Worked for"
            ),
            ScreenRule("queued input", busy, Where.ABOVE, r"^• (Queued|Messages to be).*(\n .*)*\n  ↳ .*(\n .*)*\Z"),
            ScreenRule("no session yet", State.STARTING, Where.BELOW, r"\A +\? for shortcuts\Z"),
            ScreenRule("usage limit", limited, Where.ABOVE, rf"^■ (.+\n)?.*{quota}", until=r"^[›•■]"),
            ScreenRule(
                "box inside a dialog",
                blocked,
                Where.BELOW,
                r"\b(enter|esc) (to )?(submit|confirm|back|cancel)\b",
            ),
            ScreenRule("history search", blocked, Where.DIALOG, r"^  reverse-i-search:"),
            ScreenRule("menu", blocked, Where.DIALOG, r"^ +(enter \w+  |\? help · )"),
        ),
    )
    grok = ScreenRules(
        top=r" *╭─.*╮.?",
        prompt=r" *│ (?:❯|([!#])) ",
        bottom=r" *╰─.*╯",
        right_border=1,
        collapsed=r"\[Pasted: [^\]]+\]",
        rules=(
            ScreenRule("approval in the title", blocked, Where.TITLE, "^⚠"),
            ScreenRule("spinner in the title", busy, Where.TITLE, rf"^{spinner}"),
            ScreenRule("cancel hint", busy, Where.BELOW, r"Ctrl\+c:cancel"),
            ScreenRule("status row", busy, Where.ABOVE, rf"^ +{spinner} .*\[stop\]\Z"),
            ScreenRule("usage limit", limited, Where.ABOVE, grok_limit, until=r"^ +(❯ |Worked for)|\d:\d\d [AP]M"),
            ScreenRule("usage limit menu", limited, Where.DIALOG, r"^ *┃ +You(.ve)? hit (your|the) .*(limit|cap)"),
            ScreenRule("trust dialog", blocked, Where.DIALOG, r"Do you trust the"),
            ScreenRule("menu", blocked, Where.DIALOG, r"└─+┘"),
        ),
    )
    agy = ScreenRules(
        top=r"─{3}.*",
        prompt="> ",
        bottom=r"─{3}.*",
        hides_cursor=True,
        rules=(
            ScreenRule("cancel hint", busy, Where.BELOW, r"esc to cancel"),
            ScreenRule("spinner row", busy, Where.ABOVE, rf"^ *{spinner} .*(\n.+)*\Z"),
            ScreenRule("usage limit", limited, Where.ABOVE, rf"^ *⚠ .*{quota}", until="^> "),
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
            ScreenRule("working prompt", busy, Where.PROMPT, rf"⚕|{spinner}"),
            ScreenRule("question prompt", blocked, Where.PROMPT, r"^[^\w❯]"),
            ScreenRule("usage limit", limited, Where.ABOVE, hermes_limit, until="^(● |╭─ ⚕)"),
            ScreenRule("no status bar", blocked, Where.ABOVE, r"(^(?! ⚕ ).*)\Z"),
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
            ScreenRule("usage limit menu", limited, Where.DIALOG, r"^│ Usage limit reached", until="^╭"),
            ScreenRule("approval in the title", blocked, Where.TITLE, "^✋"),
            ScreenRule("working title", busy, Where.TITLE, "^[✦⏲]"),
            ScreenRule(
                "spinner row",
                busy,
                Where.ABOVE,
                rf"^( {spinner} |[^✦\s].*\(esc to ).*\n(.*\n){{0,2}}─+(\n.*){{0,3}}\Z",
            ),
            ScreenRule("usage limit", limited, Where.ABOVE, rf"^✕ (.+\n)*?.*{quota}", until=r"^(✦| ?> )"),
            ScreenRule("menu", blocked, Where.DIALOG, r"^ ?╰─+╯\Z"),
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
            ScreenRule("usage limit", limited, Where.BELOW, opencode_limit),
            ScreenRule("progress bar", busy, Where.BELOW, r"[■⬝]|\[retrying|esc (again to )?interrupt"),
            ScreenRule("approval", blocked, Where.DIALOG, r"^ *┃ +△ "),
            ScreenRule("menu", blocked, Where.DIALOG, r"\S {3,}esc\b"),
        ),
    )

    # The fields are explained in docs/configuration.md.
    step, answer, piece, end = Means.STEP, Means.ANSWER, Means.PIECE, Means.END
    denial, error, limit = Means.DENIAL, Means.ERROR, Means.LIMIT

    def add(flag: str, more: str = "") -> str:
        return f'Add "{flag}" to flags under {{table}}{more}.'

    outside = ', and "--add-dir=FOLDER" for a file outside the workspace'

    result, edits, denied = ("type=result",), "(Write|Edit|MultiEdit|NotebookEdit)$", "permission_denials.tool_name"
    own_rules = ", and remove any rule of yours that denies it"
    claude_output = HeadlessOutput(
        flags=("--output-format=json",),
        when=r"^(-p|--print)$",
        unless=r"^--(output-format|$)",
        signs=(
            Sign(answer, (*result, "is_error=false"), "result"),
            Sign(denial, result, denied, f"^{edits}", fix=add("--permission-mode=acceptEdits", outside)),
            Sign(
                denial,
                (*result, f"{denied}=Bash"),
                "permission_denials.tool_input.command",
                tool="Bash",
                fix=add("--allowedTools=Bash", ', or for one command "--allowedTools=Bash(COMMAND *)"'),
            ),
            Sign(denial, result, denied, f"^(?!{edits}|Bash$)", fix=add("--allowedTools={tool}", own_rules)),
            Sign(error, (*result, "subtype=error.*"), "subtype"),
            Sign(error, (*result, "is_error=true"), "result"),
            Sign(limit, (*result, "is_error=true", "api_error_status=429"), "result"),
            Sign(limit, (*result, "is_error=true"), "result", rf"\A{claude_own_limit}"),
            Sign(limit, pattern=rf"^{claude_own_limit}.*\s*\Z"),
            Sign(end, result),
        ),
    )
    pi_said = ("type=message_end", "message.role=assistant")
    pi_output = HeadlessOutput(
        flags=("--mode", "json"),
        when=r"^(-p|--print)$",
        unless=r"^--(mode\b|$)",
        signs=(
            Sign(step, ("type=session|turn_start",)),
            Sign(answer, pi_said, "message.content.text"),
            Sign(
                denial,
                ("type=message_end", "message.role=toolResult", "message.isError=true"),
                "message.content.text",
                r"\ATool (?P<text>bash|edit|write|read) not found",
                fix="Name {tool} in the --tools that you give pi, or leave that flag out.",
            ),
            Sign(error, (*pi_said, "message.stopReason=error|aborted"), "message.errorMessage"),  # it exits with 0
            Sign(error, (*pi_said, "message.stopReason=length"), "message.stopReason"),
            Sign(limit, (*pi_said, "message.stopReason=error"), "message.errorMessage", quota),
            Sign(limit, pattern=r"^429 .*\s*\Z"),
            Sign(end, ("type=agent_end",)),
        ),
    )
    codex_fix = add(
        "--sandbox=workspace-write",
        '; .git, other folders and the network need "--sandbox=danger-full-access" in its place',
    )
    codex_log = r"^\d{4}-\S+ +(WARN|ERROR) "
    codex_output = HeadlessOutput(
        flags=("--json",),
        when=r"^(exec|e)$",
        unless=r"^--((experimental-)?json)?$",
        # A command that the sandbox stops at once leaves no record, only this line of the log.
        variables=("RUST_LOG=${RUST_LOG:-error},codex_sandboxing::violation=warn",),
        hint=f"If it could not write, that is Codex's default in a repository that it does not trust. {codex_fix}",
        signs=(
            Sign(step, ("type=thread.started|turn.started",)),
            Sign(answer, ("type=item.completed", "item.type=agent_message"), "item.text"),
            Sign(
                denial,
                ("type=item.completed", "item.type=command_execution", "item.status=failed"),
                "item.aggregated_output",
                "(?P<text>Read-only file system)",
                tool="exec_command",
                fix=codex_fix,
            ),
            Sign(denial, pattern=rf"{codex_log}.*sandbox violation: (?P<text>\S+)", tool="exec_command", fix=codex_fix),
            Sign(denial, pattern=rf"{codex_log}(?>.*?error=)(?P<text>\w+) failed.*Rejected\(", fix=codex_fix),
            Sign(
                denial,
                pattern=rf"{codex_log}.*(?P<text>file change(?= approval is not supported)|patch rejected)",
                tool="apply_patch",
                fix=codex_fix,
            ),
            Sign(error, ("type=turn.failed",), "error.message"),
            Sign(
                error,
                pattern=r"^Not inside a trusted directory.*",
                fix='Run git init, or set headless_flags = ["exec", "--skip-git-repo-check"] under [runtimes.codex].',
            ),
            Sign(limit, ("type=turn.failed",), "error.message", quota),
            Sign(limit, pattern=r"^ERROR: You.ve hit your usage limit.*\s*\Z"),
            Sign(end, ("type=turn.completed",)),
        ),
    )
    grok_failed, grok_why = ("type=tool_call_update", "status=failed"), "content.content.text"
    grok_cancelled = r"\AUser cancelled the execution for tool `(?P<text>{})`"
    grok_output = HeadlessOutput(
        flags=("--output-format=streaming-json",),
        when=r"^(-p$|--single|--prompt-)",
        unless=r"^--(output-format|json-schema|$)",
        signs=(
            Sign(Means.RECORD, ("type=available_commands",)),
            Sign(step, ("type=tool_call",)),
            Sign(piece, ("type=text",), "data"),
            Sign(denial, grok_failed, grok_why, grok_cancelled.format("run_terminal_command"), fix=add("--allow=Bash")),
            Sign(denial, grok_failed, grok_why, grok_cancelled.format("write|search_replace"), fix=add("--allow=Edit")),
            Sign(
                denial,
                grok_failed,
                grok_why,
                grok_cancelled.format("(?!run_terminal_command`|write`|search_replace`)[^`]+"),
                fix=add("--always-approve", ", which allows every tool"),
            ),
            Sign(
                denial,
                grok_failed,
                grok_why,
                r"\ATool `(?P<text>[^`]+)` was not executed: Denied",
                fix="Remove the rule of yours that denies it.",
            ),
            Sign(error, ("type=error",), "message"),
            Sign(error, ("type=end", "stopReason=(?!end_turn).*"), "stopReason"),
            Sign(limit, ("type=error",), "message", quota),
            Sign(limit, pattern=r"^Error: (insufficient_quota|rate_limit_\w+):.*\s*\Z"),
            Sign(end, ("type=end",)),
        ),
    )
    hermes_error = r"^(API call failed after \d+ retries|HTTP \d+): "
    hermes_output = HeadlessOutput(  # it has only plain text
        signs=(
            Sign(
                denial,
                pattern=r"^ +⏱ Timeout [—-] (?P<text>denying command)",
                tool="terminal",
                fix=add("--yolo", ", which allows every command"),
            ),
            Sign(error, pattern=rf"{hermes_error}.*"),
            Sign(limit, pattern=rf"{hermes_error}.*{quota}.*\s*\Z"),
        ),
    )
    gemini_failed = ("type=tool_result", "status=error")
    gemini_edits = add("--approval-mode=auto_edit")
    gemini_all = add("--approval-mode=yolo", ", which allows every tool")
    gemini_output = HeadlessOutput(
        flags=("--output-format=stream-json",),
        when=r"^(-p$|--prompt(=|$))",
        unless=r"^(-o|--output-format|--$)",
        hint=f"Headless Gemini is offered no tool that writes. For edits: {gemini_edits} For commands: {gemini_all}",
        signs=(
            Sign(step, ("type=init|tool_use",)),
            Sign(piece, ("type=message", "role=assistant"), "content"),
            Sign(denial, gemini_failed, "output", r'\ATool "(?P<text>write_file|replace)" not found', fix=gemini_edits),
            Sign(
                denial,
                gemini_failed,
                "output",
                r'\ATool "(?P<text>run_shell_command|web_fetch)" not found',
                fix=gemini_all,
            ),
            Sign(
                denial,
                (*gemini_failed, "error.type=policy_violation"),
                "tool_id",
                r"\A(?P<text>\w+?)(__|$)",
                fix=add("--approval-mode=yolo", own_rules),
            ),
            Sign(error, (*result, "status=error"), "error.message"),
            Sign(error, pattern=r"^Gemini CLI is not running in a trusted directory", fix=add("--skip-trust")),
            Sign(limit, (*result, "status=error"), "error.message", rf"\A\[API Error: (.*\n)*?.*{quota}"),
            Sign(limit, pattern=r"^An unexpected critical error occurred: .*\(Status: 429\)\s*\Z"),
            Sign(end, result),
        ),
    )
    opencode_output = HeadlessOutput(
        flags=("--format=json",),
        when=r"^run$",
        unless=r"^--(format|$)",
        signs=(
            Sign(step, ("type=step_start|tool_use",)),
            Sign(piece, ("type=text",), "part.text"),
            Sign(
                denial,
                ("type=tool_use", "part.state.error=The user rejected permission.*"),
                "part.tool",
                fix=add("--auto=true", ", which allows all that your opencode.json does not deny"),
            ),
            Sign(
                denial,
                ("type=tool_use", "part.state.error=The user has specified a rule which prevents.*"),
                "part.tool",
                fix="Remove the rule that denies it from your opencode.json.",
            ),
            Sign(error, ("type=error",), "error.data.message"),
            Sign(limit, ("type=error", "error.data.statusCode=429"), "error.data.message"),
            Sign(limit, pattern=rf"^Error: .*{quota}.*\s*\Z"),
            Sign(end, ("type=text",)),
            Sign(end, ("type=step_finish", "part.reason=stop")),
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
                answer="last_assistant_message",
                conversation="session_id",
                unfinished="background_tasks",
                resumed="<task-notification>",
            ),
            command_seconds=115.0,
            resume_flags=("--resume={conversation}",),
            headless_flags=(claude_allows(unasked_in_a_run), "-p"),
            headless_output=claude_output,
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
            command_seconds=86400.0,  # it never leaves one running
            linger_seconds=0.2,
            headless_flags=("-p",),
            headless_output=pi_output,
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
            headless_output=codex_output,
            worktree_flags=("--add-dir={state}",),
            transcript=f"{codex_home}/sessions/*/*/*/rollout-*-${{CODEX_THREAD_ID:-none}}.jsonl",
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
            headless_output=grok_output,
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
            headless_output=hermes_output,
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
            headless_flags=("--prompt=",),  # it is added to stdin
            headless_output=gemini_output,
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
            headless_output=opencode_output,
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
    from mesh_core.cli.main import main as run

    words = sys.argv if argv is None else ["agent-mesh", *argv]
    return run(words, COMMANDS, _catalog, DEFAULT_FLEET)


if __name__ == "__main__":
    sys.exit(main())
