"""Antigravity's agy. It has never been run: this comes from public reports alone."""

from mesh_core.fleet.control_keys import ControlKeys
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from mesh_core.runtimes.details import Details
from mesh_core.runtimes.patterns import QUOTA, SPINNER

# Nobody has reported where its cursor rests in a dialog. So a dialog counts even beside what looks like a live box,
# unless a box has been drawn under it, as one is under an answer that quotes it.
_NEW_BOX = r"^─{3}.*\n>( .*)?\n(.*\n)*?─{3}"


def _dialog(name: str, words: str) -> ScreenRule:
    return ScreenRule(name, State.BLOCKED, Where.SCREEN, rf"^ *({words})", until=_NEW_BOX)


_SCREEN = ScreenRules(
    top=r"─{3}.*",
    prompt="> ",
    bottom=r"─{3}.*",
    hides_cursor=True,
    rules=(
        # These come first, since an approval has the cancel hint too.
        _dialog("trust dialog", r"Do you trust the contents|(> )?Yes, I trust this folder"),
        _dialog(
            "approval",
            r"Requesting permission for:|Allow creation of this file|⚠ Approval Required|↑/↓ Navigate · tab Amend",
        ),
        _dialog("login", r"Select login method:|.*(?i:paste (the )?authorization code)"),
        _dialog("survey", r"\[1\] Good +\[2\] Fine"),
        _dialog("menu", r"(Keyboard: )?↑/↓ Navigate"),
        ScreenRule("signing in", State.STARTING, Where.DIALOG, rf"^ *{SPINNER} +Signing in"),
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
