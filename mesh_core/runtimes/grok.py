"""Grok: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet import unasked
from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.runtime import Addition
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER
from mesh_core.runtimes.wiring import NAME_THE_CONVERSATION

_LIMIT = rf"^ *┃ +(Retry failed|Rate limited|You.ve (hit|reached))(.*\n *┃)*?.*{QUOTA}"

_SCREEN = ScreenRules(
    top=r" *╭─.*╮.?",
    prompt=r" *│ (?:❯|([!#])) ",
    bottom=r" *╰─.*╯",
    right_border=1,
    collapsed=r"\[Pasted: [^\]]+\]",
    rules=(
        ScreenRule("approval in the title", State.BLOCKED, Where.TITLE, "^⚠"),
        ScreenRule("spinner in the title", State.BUSY, Where.TITLE, rf"^{SPINNER}"),
        ScreenRule("cancel hint", State.BUSY, Where.BELOW, r"Ctrl\+c:cancel"),
        ScreenRule("status row", State.BUSY, Where.ABOVE, rf"^ +{SPINNER} .*\[stop\]\Z"),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, _LIMIT, until=r"^ +(❯ |Worked for)|\d:\d\d [AP]M"),
        ScreenRule("usage limit menu", State.LIMITED, Where.DIALOG, r"^ *┃ +You(.ve)? hit (your|the) .*(limit|cap)"),
        ScreenRule("trust dialog", State.BLOCKED, Where.DIALOG, r"Do you trust the"),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"└─+┘"),
    ),
)

_FAILED = ("type=tool_call_update", "status=failed")
_REASON = "content.content.text"
_CANCELLED = r"\AUser cancelled the execution for tool `(?P<text>{})`"

_OUTPUT = HeadlessOutput(
    flags=("--output-format=streaming-json",),
    when=r"^(-p$|--single|--prompt-)",
    unless=r"^--(output-format|json-schema|$)",
    signs=(
        Sign(Means.RECORD, ("type=available_commands",)),
        Sign(Means.STEP, ("type=tool_call",)),
        Sign(Means.PIECE, ("type=text",), "data"),
        Sign(Means.DENIAL, _FAILED, _REASON, _CANCELLED.format("run_terminal_command"), fix=add_flag("--allow=Bash")),
        Sign(Means.DENIAL, _FAILED, _REASON, _CANCELLED.format("write|search_replace"), fix=add_flag("--allow=Edit")),
        Sign(
            Means.DENIAL,
            _FAILED,
            _REASON,
            _CANCELLED.format("(?!run_terminal_command`|write`|search_replace`)[^`]+"),
            fix=add_flag("--always-approve", ", which allows every tool"),
        ),
        Sign(
            Means.DENIAL,
            _FAILED,
            _REASON,
            r"\ATool `(?P<text>[^`]+)` was not executed: Denied",
            fix="Remove the rule of yours that denies it.",
        ),
        Sign(Means.ERROR, ("type=error",), "message"),
        Sign(Means.ERROR, ("type=end", "stopReason=(?!end_turn).*"), "stopReason"),
        Sign(Means.LIMIT, ("type=error",), "message", QUOTA),
        Sign(Means.LIMIT, pattern=r"^Error: (insufficient_quota|rate_limit_\w+):.*\s*\Z"),
        Sign(Means.END, ("type=end",)),
    ),
)


_ALLOW = ("--allow=Bash({command})", "--allow=Bash({command} *)")


_KEYS = ControlKeys(
    interrupt=("C-c",),
    commands_survive=False,
    fresh="/new",
    fresh_sign=r"^ +Session [\da-f-]{36}",
    echo="^ +❯ ",
)

_USAGE = tuple(
    UsageSign(
        (record,),
        input_tokens=("usage.input_tokens", "usage.cache_creation_input_tokens"),
        cached_tokens=("usage.cache_read_input_tokens",),
        output_tokens=("usage.output_tokens",),
        cost_usd=("total_cost_usd",),
        is_total=is_total,
    )
    # A run that is stopped has only the records of its single responses.
    for record, is_total in (("type=end|error", True), ("type=usage", False))
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    linger_seconds=0.0,
    mesh_flags=unasked.flags(_ALLOW),
    additions=(
        Addition(("--rules={primer}",), unless="^--(rules|append-system-prompt)"),
        NAME_THE_CONVERSATION,
    ),
    resume_flags=("--resume={conversation}",),
    headless_flags=(*unasked.flags(_ALLOW, unasked.UNASKED_IN_A_RUN), "--prompt-file=/dev/stdin"),
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
    edit_flags=("--allow=Edit(./**)",),  # a bare Edit allows any path, and headless it ignores acceptEdits
)
