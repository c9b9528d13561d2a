"""pi: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.runtime import Addition, ChannelWiring, Delivery
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER
from mesh_core.runtimes.wiring import HOOK_VARIABLES

# A dialog takes the editor's place, so one border follows its text. Two follow an answer, or none.
_IN_A_DIALOG = r"(\n(?!─).*)*\n─+(\n(?!─).*)*\Z"

_SCREEN = ScreenRules(
    top=r"──.*─",
    bottom=r"──.*─$",
    hides_cursor=True,
    collapsed=r"\[paste #\d+ (\+\d+ lines|\d+ chars)\]",
    scrolled=r"[↑↓] \d+ more",
    paste_limit=1000,
    rules=(
        ScreenRule("spinner in the border", State.BUSY, Where.TOP, SPINNER),
        ScreenRule("spinner row", State.BUSY, Where.ABOVE, rf"^ {SPINNER} .*(\n.+)*\Z"),
        ScreenRule("no model", State.BLOCKED, Where.BELOW, r"%/0 |  (unknown|no-model)$"),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, rf"^ Error: (.+\n)*?.*{QUOTA}.*(\n.+)*\Z", tinted=True),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, rf"^ ?→ .*{_IN_A_DIALOG}"),
        ScreenRule("dialog", State.BLOCKED, Where.DIALOG, rf"(?i:\besc(ape)?\b).*{_IN_A_DIALOG}"),
        ScreenRule("menu with a filter", State.BLOCKED, Where.BOX, r"^>( .*)?\n\n(.*\n)*?(→ |  No match)"),
        ScreenRule("box inside a dialog", State.BLOCKED, Where.BELOW, r"cancel(.*\n){1,3}─+$"),
        # Ahead of the common rules, which would take an answer or a footer for a dialog.
        ScreenRule("an extension's editor or view", State.UNKNOWN, Where.DIALOG, r"^(.+\n+){4}."),
    ),
)

_SAID = ("type=message_end", "message.role=assistant")

_OUTPUT = HeadlessOutput(
    flags=("--mode", "json"),
    when=r"^(-p|--print)$",
    unless=r"^--(mode\b|$)",
    signs=(
        Sign(Means.STEP, ("type=session|turn_start",)),
        Sign(Means.ANSWER, _SAID, "message.content.text"),
        Sign(
            Means.DENIAL,
            ("type=message_end", "message.role=toolResult", "message.isError=true"),
            "message.content.text",
            r"\ATool (?P<text>bash|edit|write|read) not found",
            fix="Name {tool} in the --tools that you give pi, or leave that flag out.",
        ),
        Sign(Means.ERROR, (*_SAID, "message.stopReason=error|aborted"), "message.errorMessage"),  # it exits with 0
        Sign(Means.ERROR, (*_SAID, "message.stopReason=length"), "message.stopReason"),
        Sign(Means.LIMIT, (*_SAID, "message.stopReason=error"), "message.errorMessage", QUOTA),
        Sign(Means.LIMIT, pattern=r"^429 .*\s*\Z"),
        Sign(Means.END, ("type=agent_end",)),
    ),
)

_KEYS = ControlKeys(
    interrupt=("Escape",),
    commands_survive=False,
    fresh="/new",
    fresh_sign="^ ✓ New session started",
)

_USAGE = (
    UsageSign(
        ("type=message_end", "message.role=assistant"),
        input_tokens=("message.usage.input", "message.usage.cacheWrite"),
        cached_tokens=("message.usage.cacheRead",),
        output_tokens=("message.usage.output",),
        cost_usd=("message.usage.cost.total",),
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    additions=(Addition(("--extension", "{hooks}/pi.js")),),
    delivery=Delivery.NATIVE,
    channel=ChannelWiring(("--extension", "{hooks}/pi-channel.js")),
    mesh_variables=HOOK_VARIABLES,
    resume_flags=("--session", "{conversation}"),
    command_seconds=86400.0,  # it never leaves one running
    linger_seconds=0.2,
    headless_flags=("-p",),
    headless_output=_OUTPUT,
    headless_usage=_USAGE,
)
