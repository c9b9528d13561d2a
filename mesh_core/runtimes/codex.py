"""Codex: how to read its screen and its headless output, and what a launch gives it."""

from dataclasses import replace

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.runtime import Addition, ChannelWiring, Fallback, SignalKeys
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER

_SCREEN = ScreenRules(
    top=r"(─{3}.*)?",  # in some terminals a blank row stands in for each border
    prompt=r"(?:›|(!)) ",
    bottom=r"─{3}.*|\n(?=(?:  .*\n)*  .*\s*\Z)",
    collapsed=r"\[Pasted Content \d+ chars\]( #\d+)?",
    background=r"^  (\d+) background terminals? running",
    stopped=r"^■ .*(\n( .*)?)*\Z",
    paste_limit=1000,
    box_share=0.5,
    rules=(
        ScreenRule("approval in the title", State.BLOCKED, Where.TITLE, r"^\[ . \] Action Required"),
        ScreenRule("it has lost its app server", State.BLOCKED, Where.BELOW, r"^  (\^r reconnect · )?\^c quit\s*\Z"),
        ScreenRule("spinner in the title", State.BUSY, Where.TITLE, rf"^{SPINNER}"),
        ScreenRule("interrupt hint", State.BUSY, Where.BELOW, r"(^ +|· )esc to interrupt.*\Z"),
        ScreenRule(
            "status row", State.BUSY, Where.ABOVE, r"^([•◦] |\w).*\(\d[\dhms ]* • esc", until=r"^\S|^  Worked for"
        ),
        ScreenRule("queued input", State.BUSY, Where.ABOVE, r"^• (Queued|Messages to be).*(\n .*)*\n  ↳ .*(\n .*)*\Z"),
        ScreenRule("no session yet", State.STARTING, Where.BELOW, r"\A +\? for shortcuts\Z"),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, rf"^■ (.+\n)?.*{QUOTA}", until=r"^[›•■]"),
        ScreenRule(
            "box inside a dialog",
            State.BLOCKED,
            Where.BELOW,
            r"\b(enter|esc) (to )?(submit|confirm|back|cancel)\b",
        ),
        ScreenRule("history search", State.BLOCKED, Where.DIALOG, r"^  reverse-i-search:"),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"^ +(enter \w+  |\? help · )"),
    ),
)

_ALLOW_WRITING = add_flag(
    "--sandbox=workspace-write",
    '; .git, other folders and the network need "--sandbox=danger-full-access" in its place',
)
_LOG_LINE = r"^\d{4}-\S+ +(WARN|ERROR) "

_OUTPUT = HeadlessOutput(
    flags=("--json",),
    when=r"^(exec|e)$",
    unless=r"^--((experimental-)?json)?$",
    # A command that the sandbox stops at once leaves no record, only this line of the log.
    variables=("RUST_LOG=${RUST_LOG:-error},codex_sandboxing::violation=warn",),
    hint=f"If it could not write, that is Codex's default in a repository that it does not trust. {_ALLOW_WRITING}",
    signs=(
        Sign(Means.STEP, ("type=thread.started|turn.started",)),
        Sign(Means.ANSWER, ("type=item.completed", "item.type=agent_message"), "item.text"),
        Sign(
            Means.DENIAL,
            ("type=item.completed", "item.type=command_execution", "item.status=failed"),
            "item.aggregated_output",
            "(?P<text>Read-only file system)",
            tool="exec_command",
            fix=_ALLOW_WRITING,
        ),
        Sign(
            Means.DENIAL,
            pattern=rf"{_LOG_LINE}.*sandbox violation: (?P<text>\S+)",
            tool="exec_command",
            fix=_ALLOW_WRITING,
        ),
        Sign(Means.DENIAL, pattern=rf"{_LOG_LINE}(?>.*?error=)(?P<text>\w+) failed.*Rejected\(", fix=_ALLOW_WRITING),
        Sign(
            Means.DENIAL,
            pattern=rf"{_LOG_LINE}.*(?P<text>file change(?= approval is not supported)|patch rejected)",
            tool="apply_patch",
            fix=_ALLOW_WRITING,
        ),
        Sign(Means.ERROR, ("type=turn.failed",), "error.message"),
        Sign(
            Means.ERROR,
            pattern=r"^Not inside a trusted directory.*",
            fix='Run git init, or set headless_flags = ["exec", "--skip-git-repo-check"] under [runtimes.codex].',
        ),
        Sign(Means.LIMIT, ("type=turn.failed",), "error.message", QUOTA),
        Sign(Means.LIMIT, pattern=r"^ERROR: You.ve hit your usage limit.*\s*\Z"),
        Sign(Means.END, ("type=turn.completed",)),
    ),
)

_HOME = "${CODEX_HOME:-~/.codex}"
_OTHER_CONFIGS = ("/etc/codex/*.toml", f"{_HOME}/*.config.toml", ".codex/config.toml")
_ALL_CONFIGS = (*_OTHER_CONFIGS, f"{_HOME}/config.toml")
_READ_ONLY = r"^[^#\n]*read-only"
_MCP_SERVER = (
    'mcp_servers.agent_mesh={command="{bin:json}/agent-mesh",args=["mcp"],default_tools_approval_mode="approve",'
    'env_vars=["AGENT_MESH_INSTANCE","TMUX_TMPDIR","XDG_CONFIG_HOME","XDG_STATE_HOME"],tool_timeout_sec=900}'
)


def _is_set(key: str) -> str:
    return rf"^[^#\n]*\b{key.rpartition('.')[2]}\W?\s*="


def _setting(key: str, value: str) -> Addition:
    """`-c` replaces the user's value, so it is joined to ours; one from another layer is left to win."""
    return Addition(
        ("-c", f"{key}={value}"),
        unless=_is_set(key),
        files=_OTHER_CONFIGS,
        keeps=key,
        keeps_from=f"{_HOME}/config.toml",
    )


def _mcp_server(when: str, files: tuple[str, ...]) -> Addition:
    """For a Codex whose commands may be unable to write the bus."""
    return Addition(("-c", _MCP_SERVER), when=when, unless=r"mcp_servers\.agent_mesh", files=files)


# Its commands get only the variables that this policy lets through. `set` is applied after `inherit` and `exclude`,
# and before `include_only`. A key of a table is merged with the user's others.
_POLICY = "shell_environment_policy"
_HAS_A_POLICY = rf"^[^#\n]*\b{_POLICY}\b"
_LOSES_PATH = r"""^[^#\n]*(\binherit\W+none|\bexclude\W*=\s*\[[^\]]*["'](\*|\*?(?i:path)\*?)["']|(?i:path)\W+exclude)"""
_NEEDED = ("PATH", "AGENT_MESH_*", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "TMUX_TMPDIR")


def _policy(key: str, value: str, when: str = _HAS_A_POLICY, unless: str = "") -> Addition:
    return Addition(("-c", f"{_POLICY}.{key}={value}"), when=when, unless=unless, files=_ALL_CONFIGS, in_runs=True)


def _joined_to_policy(key: str, value: str) -> Addition:
    return replace(_setting(f"{_POLICY}.{key}", value), only_joins=True, in_runs=True)


def _variable(name: str, value: str, when: str = _HAS_A_POLICY) -> Addition:
    return _policy(f"set.{name}", f'"{value}"', when, unless=rf"""^[^#\n]*\b{name}["']?\s*=(?!\s*["'](in|ex)clude)""")


_THROUGH_ITS_POLICY = (
    _policy("set.{caller_variable}", '"{caller}"'),
    _variable("XDG_STATE_HOME", "{state_home:json}"),
    _variable("XDG_CONFIG_HOME", "{config_home:json}"),
    _variable("TMUX_TMPDIR", "{tmux_folder:json}"),
    _variable("PATH", "{bin:json}:/usr/local/bin:/usr/bin:/bin", when=_LOSES_PATH),
    _joined_to_policy("set.PATH", '"{bin:json}:{theirs:json}"'),
    _joined_to_policy("include_only", "[" + "".join(f'"{name}",' for name in _NEEDED) + "{theirs:json}]"),
    _policy(
        "filters",
        "{" + ",".join(f'"{name}"="include"' for name in _NEEDED) + "}",
        when=rf"""{_HAS_A_POLICY}(?s:.*)=\s*["']include["']""",
    ),
)

_ADD_DIR = "--add-dir={state}"
_ROOTS = "sandbox_workspace_write.writable_roots"
_WITHOUT_ADD_DIR = (
    _setting(_ROOTS, '["{state:json}",{theirs:json}]'),
    _mcp_server(when=_is_set(_ROOTS), files=_OTHER_CONFIGS),  # where those roots are left to win
)
# With --add-dir, it exits if it is read-only. So it is by default, until it is told whether to trust the repository.
_FALLBACKS = (
    Fallback(_ADD_DIR, _WITHOUT_ADD_DIR, when=_READ_ONLY, files=_ALL_CONFIGS),
    Fallback(
        _ADD_DIR,
        _WITHOUT_ADD_DIR,
        # A permission profile does not wait for trust.
        unless=r'^\[projects\."{repository}"\]\s*trust_level|' + _is_set("default_permissions"),
        files=(f"{_HOME}/config.toml",),
    ),
)

_KEYS = ControlKeys(
    interrupt=("Escape",),
    tries=2,  # in vim mode the first only leaves INSERT
    fresh="/clear",  # in a git repository, /new asks where to run
    fresh_sign=">_ OpenAI Codex",
    echo="^› ",
)

_USAGE = (
    UsageSign(  # a turn that fails has none
        (r"type=turn\.completed",),
        input_tokens=("usage.input_tokens", "-usage.cached_input_tokens"),
        cached_tokens=("usage.cached_input_tokens",),
        output_tokens=("usage.output_tokens",),
        is_total=True,
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    # Its daemon would lend it another pane's variables, and a login shell would reset its PATH.
    mesh_flags=("--no-daemon", "-c", "allow_login_shell=false"),
    optional_flags=("--no-daemon",),  # before 0.156 it has none
    additions=(
        _setting("developer_instructions", r'"{primer:json}\n{theirs:json}"'),
        _setting("notify", '["{signal:json}",{theirs:json}]'),
        _mcp_server(when=_READ_ONLY, files=_ALL_CONFIGS),
        *_THROUGH_ITS_POLICY,
    ),
    # Its makers call the app server experimental, so `delivery` stays "typed" unless the user changes it.
    channel=ChannelWiring(wrapper="mesh_core.delivery.native.app_server.wrapper"),
    signal_keys=SignalKeys("input-messages", "last-assistant-message", "thread-id", aside=r'\{\s*"'),
    resume_flags=("resume", "{conversation}"),
    headless_flags=("exec",),
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
    edit_flags=("--sandbox=workspace-write",),  # its default only in a repository that it trusts
    edit_unless=r"^(-s|--(sandbox|yolo|dangerously-bypass-approvals|approve-for-me))|(sandbox_mode|_permissions)\s*=",
    worktree_flags=(_ADD_DIR,),
    worktree_fallbacks=_FALLBACKS,
    transcript=f"{_HOME}/sessions/*/*/*/rollout-*-${{CODEX_THREAD_ID:-none}}.jsonl",
    shares_environment=True,
)
