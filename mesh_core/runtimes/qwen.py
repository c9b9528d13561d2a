"""Qwen Code: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.runtime import Addition, ChannelWiring, Delivery, SignalKeys
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import AND_OWN_RULES, add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER
from mesh_core.runtimes.wiring import SIGNAL_VARIABLE

# Each item of the conversation has its sign in the third column, and its text from the fifth.
_LATER_TURN = r"^  [>◆]"
_ERROR = r"^  ✕ (.*\n {4})*?.*"

_SCREEN = ScreenRules(
    top=r"─{3}.*",
    prompt=r"(?:[>*]|(!|\(r:\) ?)) ",
    bottom=r"─{3,}$",
    placeholder=r"  \S.*(\n.*)?(@|'Esc')",  # in each of its languages
    right_border=4,
    colours_hints=True,
    collapsed=r"\[Pasted Content \d+ chars\]( #\d+)?",
    paste_limit=1000,
    box_rows=8,  # it shows 10, but wraps at nine tenths of the width
    box_share=1.0,
    spare_rows=6,
    stopped=r"^  ●\S? Request cancelled\..*(\n[ █│]*)*\Z",
    rules=(
        ScreenRule("approval in the title", State.BLOCKED, Where.TITLE, "^✳"),
        ScreenRule(
            "spent quota", State.LIMITED, Where.ABOVE, rf"{_ERROR}(?i:(?<![\w/.-])quota\b(?!\.\w))", until=_LATER_TURN
        ),
        ScreenRule("working title", State.BUSY, Where.TITLE, "^◐"),
        ScreenRule(
            "spinner row",
            State.BUSY,
            Where.ABOVE,
            rf"^  (\.\.?|{SPINNER})( |$)|^  \((\d+[hms]|Esc )",
            until=_LATER_TURN,
        ),
        ScreenRule("steering hint", State.BUSY, Where.BELOW, r"^  (Enter|Return) .*Ctrl\+Q|⏳ \d"),
        ScreenRule("start-up spinner", State.STARTING, Where.BELOW, rf"^  (\.\.?|{SPINNER}) "),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, _ERROR + QUOTA, until=_LATER_TURN),
        ScreenRule("approval", State.BLOCKED, Where.DIALOG, r"^  ⠏ .*\Z"),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"^ *[│╰└].*[│╯┘]\Z"),
    ),
)

_RESULT = ("type=result",)
_ALLOW_EDITS = add_flag("--approval-mode=auto-edit")
_ALLOW_ALL = add_flag("--approval-mode=yolo", AND_OWN_RULES)
_EDIT_TOOLS = "(write_file|edit)$"
_DENIED = "permission_denials.tool_name"

_OUTPUT = HeadlessOutput(
    flags=("--output-format=json",),
    when=r"^(-p$|--prompt(=|$))",
    unless=r"^(-o|--output-format|--$)",
    hint=f"Headless Qwen is offered no tool that writes. For edits: {_ALLOW_EDITS} For commands: {_ALLOW_ALL}",
    signs=(
        Sign(Means.ANSWER, (*_RESULT, "is_error=false"), "result"),
        Sign(Means.DENIAL, _RESULT, _DENIED, f"^{_EDIT_TOOLS}", fix=_ALLOW_EDITS),
        Sign(Means.DENIAL, _RESULT, _DENIED, f"^(?!{_EDIT_TOOLS})", fix=_ALLOW_ALL),
        Sign(Means.ERROR, (*_RESULT, "is_error=true"), "error.message"),
        Sign(Means.LIMIT, (*_RESULT, "is_error=true"), "error.message", QUOTA),
        Sign(Means.END, _RESULT),
    ),
)

_KEYS = ControlKeys(
    interrupt=("Escape",),
    tries=2,  # in vim mode the first only leaves INSERT
    commands_survive=False,
    fresh="/clear",
    fresh_sign=r">_ Qwen Code",
    echo="^  > ",
)

_USAGE = (
    UsageSign(
        _RESULT,
        input_tokens=("usage.input_tokens", "-usage.cache_read_input_tokens"),
        cached_tokens=("usage.cache_read_input_tokens",),
        output_tokens=("usage.output_tokens",),
        is_total=True,
    ),
)

# Its hooks go in the lowest layer of its settings, which is left alone where an administrator uses it.
_HOOKS = Addition(
    variables=("QWEN_CODE_SYSTEM_DEFAULTS_PATH={hooks}/qwen-settings.json",),
    unless=r"^\s*\{$|^\s*\{\s*\"(?!mcpServers)",  # any JSON but that of --mcp-config
    files=("/etc/qwen-code/system-defaults.json", "/Library/Application Support/QwenCode/system-defaults.json"),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    settle_seconds=0.2,
    allow_flags=("--allowed-tools=Bash({command} *)",),
    additions=(Addition(("--append-system-prompt", "{primer}"), unless="^--append-system-prompt"), _HOOKS),
    delivery=Delivery.NATIVE,
    channel=ChannelWiring(
        flags=("--input-file={channel}/input.jsonl", "--json-file={channel}/events.jsonl"),
        wrapper="mesh_core.delivery.native.input_file.wrapper",
        reports_state=False,
        other_mode="!",
    ),
    optional_flags=("--input-file", "--json-file"),
    # Its commands have QWEN_CODE set, by which the hooks of a Qwen that it runs know to keep silent.
    mesh_variables=(SIGNAL_VARIABLE, "AGENT_MESH_HOOKS={hooks}", "QWEN_CODE="),
    signal_keys=SignalKeys(answer="last_assistant_message", conversation="session_id", unfinished="background_tasks"),
    resume_flags=("--resume={conversation}",),
    # A run is offered no shell. A rule for the mesh's commands would give it one, and so allow more than those.
    headless_flags=("--prompt=",),  # it is added to stdin
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
    edit_flags=("--approval-mode=auto-edit",),
    edit_unless="^(-y$|--(yolo|approval-mode))",
    worktree_flags=("--include-directories={state}",),
)
