"""Antigravity's agy. It has never been run: this comes from public reports alone."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER

_SCREEN = ScreenRules(
    top=r"─{3}.*",
    prompt="> ",
    bottom=r"─{3}.*",
    hides_cursor=True,
    rules=(
        ScreenRule("cancel hint", State.BUSY, Where.BELOW, r"esc to cancel"),
        ScreenRule("spinner row", State.BUSY, Where.ABOVE, rf"^ *{SPINNER} .*(\n.+)*\Z"),
        ScreenRule("usage limit", State.LIMITED, Where.ABOVE, rf"^ *⚠ .*{QUOTA}", until="^> "),
    ),
)

_KEYS = ControlKeys(interrupt=("Escape",), fresh="/clear")

DETAILS = Details(
    screen=_SCREEN,
    control_keys=_KEYS,
    headless_flags=("-p", "{prompt}"),
)
