"""Gemini CLI: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import AND_OWN_RULES, add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER
from mesh_core.runtimes.wiring import NAME_THE_CONVERSATION

_SCREEN = ScreenRules(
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
        ScreenRule("usage limit menu", State.LIMITED, Where.DIALOG, r"^│ Usage limit reached", until="^╭"),
        ScreenRule("approval in the title", State.BLOCKED, Where.TITLE, "^✋"),
        ScreenRule("working title", State.BUSY, Where.TITLE, "^[✦⏲]"),
        ScreenRule(
            "spinner row",
            State.BUSY,
            Where.ABOVE,
            rf"^( {SPINNER} |[^✦\s].*\(esc to ).*\n(.*\n){{0,2}}─+(\n.*){{0,3}}\Z",
        ),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, rf"^✕ (.+\n)*?.*{QUOTA}", until=r"^(✦| ?> )"),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"^ ?╰─+╯\Z"),
    ),
)

_RESULT = ("type=result",)
_FAILED = ("type=tool_result", "status=error")
_ALLOW_EDITS = add_flag("--approval-mode=auto_edit")
_ALLOW_ALL = add_flag("--approval-mode=yolo", ", which allows every tool")

_OUTPUT = HeadlessOutput(
    flags=("--output-format=stream-json",),
    when=r"^(-p$|--prompt(=|$))",
    unless=r"^(-o|--output-format|--$)",
    hint=f"Headless Gemini is offered no tool that writes. For edits: {_ALLOW_EDITS} For commands: {_ALLOW_ALL}",
    signs=(
        Sign(Means.STEP, ("type=init|tool_use",)),
        Sign(Means.PIECE, ("type=message", "role=assistant"), "content"),
        Sign(Means.DENIAL, _FAILED, "output", r'\ATool "(?P<text>write_file|replace)" not found', fix=_ALLOW_EDITS),
        Sign(
            Means.DENIAL,
            _FAILED,
            "output",
            r'\ATool "(?P<text>run_shell_command|web_fetch)" not found',
            fix=_ALLOW_ALL,
        ),
        Sign(
            Means.DENIAL,
            (*_FAILED, "error.type=policy_violation"),
            "tool_id",
            r"\A(?P<text>\w+?)(__|$)",
            fix=add_flag("--approval-mode=yolo", AND_OWN_RULES),
        ),
        Sign(Means.ERROR, (*_RESULT, "status=error"), "error.message"),
        Sign(Means.ERROR, pattern=r"^Gemini CLI is not running in a trusted directory", fix=add_flag("--skip-trust")),
        Sign(Means.LIMIT, (*_RESULT, "status=error"), "error.message", rf"\A\[API Error: (.*\n)*?.*{QUOTA}"),
        Sign(Means.LIMIT, pattern=r"^An unexpected critical error occurred: .*\(Status: 429\)\s*\Z"),
        Sign(Means.END, _RESULT),
    ),
)

_KEYS = ControlKeys(
    interrupt=("Escape",),
    tries=2,  # in vim mode the first only leaves INSERT
    commands_survive=False,
    fresh="/clear",
    fresh_sign=r"Gemini CLI v\d|\A\s*\? for shortcuts",  # its banner can be hidden
    echo="^ > ",
)

_USAGE = (
    UsageSign(
        ("type=result",),
        input_tokens=("stats.input_tokens", "-stats.cached"),
        cached_tokens=("stats.cached",),
        output_tokens=("stats.total_tokens", "-stats.input_tokens"),  # its `output_tokens` leaves out thinking
        is_total=True,
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    settle_seconds=0.2,
    linger_seconds=0.5,
    escapes_addresses=True,
    # Naming a policy replaces the user's own folder of them, so that is named too.
    mesh_flags=("--policy=~/.gemini/policies", "--policy={hooks}/gemini-policy.toml"),
    optional_flags=("--session-id", "--policy"),  # without them it is not restored, and asks about commands
    additions=(NAME_THE_CONVERSATION,),
    resume_flags=("--resume={conversation}",),
    headless_flags=("--prompt=",),  # it is added to stdin
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
    edit_flags=("--approval-mode=auto_edit",),
    edit_unless="^(-y$|--(yolo|approval-mode))",
    worktree_flags=("--include-directories={state}",),
)
