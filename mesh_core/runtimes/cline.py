"""Cline: how to read its screen and its headless output, and what a launch gives it.

It reads hooks only from the user's and the project's folders, and `--system` replaces its own prompt. So it is
given no primer and sends no signals.
"""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER

_NEXT_PROMPT = r"^ ❯ "

_LIMIT = rf"^ \* ?Error: (.+\n)*?.*{QUOTA}"
_OWN_LIMIT = r"^ \* ╭─.*\n +│ (ClinePass limit|Daily free model limit|Cline Credits depleted)"

_SCREEN = ScreenRules(
    top=r" *─{3,}",
    prompt=r" *❯ ",
    bottom=r" *─{3,}$",
    placeholder=r"(What can I do for you\?|Ask anything\.\.\.|Plan something\.\.\.)\Z",
    collapsed=r"\[[^\]]*Pasted\s+\+\d+\s+lines?(\s+#\d+)?\]",
    paste_limit=100_000,  # only a paste of five lines or more is collapsed
    clips_rows=True,
    box_rows=5,
    box_share=0.4,
    hides_turns=True,  # once the first row of an answer has scrolled away, nothing shows that it is being written
    rules=(
        # It marks the entry that is being written, in a column that answers never use.
        ScreenRule("spinner", State.BUSY, Where.ABOVE, rf"^ {SPINNER}(?: |$)"),
        ScreenRule("queued prompts", State.BUSY, Where.ABOVE, r"^│ Queued messages?:"),
        # An answer has the same mark as an error, but not in the colour of its text.
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, _LIMIT, until=_NEXT_PROMPT, one_colour=True),
        ScreenRule("plan's limit", State.LIMITED, Where.ABOVE, _OWN_LIMIT, until=_NEXT_PROMPT),
        ScreenRule("approval", State.BLOCKED, Where.DIALOG, r"Cline needs permission|\[y\] Approve"),
        ScreenRule("question", State.BLOCKED, Where.DIALOG, r"Cline is asking|Type a response\.\.\."),
        ScreenRule("login", State.BLOCKED, Where.DIALOG, r"│ . Sign in with |Connect a model provider"),
        ScreenRule("notice", State.BLOCKED, Where.DIALOG, r"Press Enter to open"),
        # A dialog has no frame. It shows its keys, unless it is so large that it covers part of the box.
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"\bEsc\s+(to|close|back|cancel)\b|↑/↓|Type to search"),
        ScreenRule("dialog over the box", State.BLOCKED, Where.DIALOG, r"^ *─+ +\S.*\n *❯|^ *❯.*\n *─+ +\S"),
    ),
)

_KEYS = ControlKeys(
    interrupt=("Escape",),
    commands_survive=False,
    fresh="/clear",
    fresh_sign=r"What can I do for you\?",
    echo=_NEXT_PROMPT,
)

_RESULT = ("type=run_result",)
_FAILED = (*_RESULT, "finishReason=(?!completed).*")

_OUTPUT = HeadlessOutput(
    flags=("--json",),
    variables=("CLINE_SESSION_BACKEND_MODE=local",),
    signs=(
        Sign(Means.RECORD, ("type=hook_event",)),
        Sign(Means.STEP, ("event.type=iteration_start",)),
        # A run that approves everything ends by calling a tool, whose result is the answer after a preamble.
        Sign(
            Means.ANSWER,
            (*_RESULT, "finishReason=completed"),
            "text",
            r"\A(Submission recorded \([\w ]+\): )?(?P<text>(?s:.+))",
        ),
        Sign(
            Means.DENIAL,
            ("event.type=content_end",),
            "event.output.error",
            r'\ATool "(?P<text>[^"]+)" requires approval',
            fix=add_flag("--auto-approve=true", ", which allows every tool"),
        ),
        Sign(Means.ERROR, _FAILED, "text"),
        Sign(Means.LIMIT, _FAILED, "text", QUOTA),
        Sign(Means.END, _RESULT),
    ),
)

_USAGE = (
    UsageSign(
        ("event.type=usage",),
        input_tokens=("event.inputTokens", "-event.cacheReadTokens"),
        cached_tokens=("event.cacheReadTokens",),
        output_tokens=("event.outputTokens", "event.reasoningTokenCount"),
        cost_usd=("event.cost",),
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    # Its hub daemon would run its commands, with the variables of whichever Cline started that. In a pane it has no
    # switch for this, but it works alone if it can neither find nor record a hub.
    mesh_variables=("CLINE_HUB_DISCOVERY_PATH=/dev/null/no-hub",),
    shares_environment=True,
    headless_flags=("{prompt}",),  # it takes stdin only beside an argument
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
)
