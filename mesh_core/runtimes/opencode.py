"""OpenCode: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign, UsageSign
from mesh_core.fleet.runtime import Addition, ChannelWiring, Delivery
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA
from mesh_core.runtimes.wiring import HOOK_VARIABLES

_LIMIT = r"(?is)\A *[■⬝].*(?<![\w/.-])(quota|usage\W+limit|credits?)(?![\w/-]|\.\w)"

_SCREEN = ScreenRules(
    top=r"(?! *┃(  |$)).*\n *┃.*",
    prompt=r" *┃  ",
    bottom=r" *┃.*\n *┃(?:  (Shell)\b)?.*\n *╹▀*",
    right_border=0,
    placeholder=r"Ask anything(…|\.\.\.)\s",
    collapsed=r"\[Pasted ~\d+ lines\]",
    paste_limit=150,
    box_rows=6,
    rules=(
        ScreenRule("usage limit", State.LIMITED, Where.BELOW, _LIMIT),
        ScreenRule("progress bar", State.BUSY, Where.BELOW, r"[■⬝]|\[retrying|esc (again to )?interrupt"),
        ScreenRule("approval", State.BLOCKED, Where.DIALOG, r"^ *┃ +△ "),
        ScreenRule("blank screen", State.STARTING, Where.DIALOG, r"\A\Z"),
        ScreenRule("menu", State.BLOCKED, Where.DIALOG, r"\S {3,}esc\b"),
    ),
)


def headless_output(settings: str) -> HeadlessOutput:
    """`settings` is the name of the file with the user's rules."""
    return HeadlessOutput(
        flags=("--format=json",),
        when=r"^run$",
        unless=r"^--(format|$)",
        signs=(
            Sign(Means.STEP, ("type=step_start|tool_use",)),
            Sign(Means.PIECE, ("type=text",), "part.text"),
            Sign(
                Means.DENIAL,
                ("type=tool_use", "part.state.error=The user rejected permission.*"),
                "part.tool",
                fix=add_flag("--auto=true", f", which allows all that your {settings} does not deny"),
            ),
            Sign(
                Means.DENIAL,
                ("type=tool_use", "part.state.error=The user has specified a rule which prevents.*"),
                "part.tool",
                fix=f"Remove the rule that denies it from your {settings}.",
            ),
            Sign(Means.ERROR, ("type=error",), "error.data.message"),
            Sign(Means.LIMIT, ("type=error", "error.data.statusCode=429"), "error.data.message"),
            Sign(Means.LIMIT, pattern=rf"^Error: .*{QUOTA}.*\s*\Z"),
            Sign(Means.END, ("type=text",)),
            Sign(Means.END, ("type=step_finish", "part.reason=stop")),
        ),
    )


# It loads no plugin until an npm install has ended, and offline that would retry for over a minute.
NO_RETRIES = "npm_config_fetch_retries=0"
_PLUGIN = 'OPENCODE_CONFIG_CONTENT={"plugin":["{hooks:json}/opencode.js"]}'

_KEYS = ControlKeys(
    interrupt=("Escape", "Escape"),
    tries=2,  # it forgets the first Esc after a few seconds
    commands_survive=False,
    fresh="/new",
    fresh_sign=r"┃  Ask anything",
)

_USAGE = (
    UsageSign(
        ("type=step_finish",),
        input_tokens=("part.tokens.input", "part.tokens.cache.write"),
        cached_tokens=("part.tokens.cache.read",),
        output_tokens=("part.tokens.output", "part.tokens.reasoning"),
        cost_usd=("part.cost",),
    ),
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    linger_seconds=0.9,
    additions=(Addition(variables=(_PLUGIN, NO_RETRIES)),),
    delivery=Delivery.NATIVE,
    # That file is merged with the user's own tui.json files, and its plugin is added to theirs.
    channel=ChannelWiring(variables=("OPENCODE_TUI_CONFIG={hooks}/opencode-tui.json",), reports_dialogs=True),
    mesh_variables=HOOK_VARIABLES,
    resume_flags=("--session={conversation}",),
    headless_flags=("run",),
    headless_output=headless_output("opencode.json"),
    headless_usage=_USAGE,
)
