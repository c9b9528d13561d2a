"""Hermes: how to read its screen and its headless output, and what a launch gives it."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.output_signs import HeadlessOutput, Means, Sign
from mesh_core.fleet.runtime import Addition
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.advice import add_flag
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER

_LIMIT = rf"^(❌| ─  ⚕ Hermes .*\n[─\s]*API call failed)(.+\n)*?.*{QUOTA}"

_SCREEN = ScreenRules(
    top=r"─{3,}",
    prompt=r"(?:[^\w\s─] ❯|(?:[\w-]+ )?❯|[⚕⚠]) ",
    bottom=r"─{3,}$|\s*\Z",
    collapsed=r"\[Pasted text #\d+: \d+ lines → [^\]]+\]",
    box_rows=8,
    box_share=0.5,
    rules=(
        ScreenRule("working prompt", State.BUSY, Where.PROMPT, rf"⚕|{SPINNER}"),
        ScreenRule("question prompt", State.BLOCKED, Where.PROMPT, r"^[^\w❯]"),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, _LIMIT, until="^(● |╭─ ⚕)"),
        ScreenRule("no status bar", State.BLOCKED, Where.ABOVE, r"(^(?! ⚕ ).*)\Z"),
    ),
)

_ERROR = r"^(API call failed after \d+ retries|HTTP \d+): "

_OUTPUT = HeadlessOutput(  # it has only plain text
    signs=(
        Sign(
            Means.DENIAL,
            pattern=r"^ +⏱ Timeout [—-] (?P<text>denying command)",
            tool="terminal",
            fix=add_flag("--yolo", ", which allows every command"),
        ),
        Sign(Means.ERROR, pattern=rf"{_ERROR}.*"),
        Sign(Means.LIMIT, pattern=rf"{_ERROR}.*{QUOTA}.*\s*\Z"),
    ),
)

_KEYS = ControlKeys(
    # With an empty box, C-q and C-c quit it if the turn has just ended or is yet to begin. With a space, they do not.
    interrupt=("Space C-q C-u",),
    tries=5,  # they do nothing while its first turn is being set up
    commands_survive=False,
    fresh="/new now",  # without `now`, it asks
    fresh_sign="New session started",
    echo="^● ",
)

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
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
    headless_output=_OUTPUT,
)
