"""agy has never been run. These screens are constructed from the words in public reports, and are no recordings."""

import pytest

from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.screen.reading import read_screen
from tests.recordings import TRANSITIONS

RULE = "─" * 60
BOX = f"{RULE}\n>\n{RULE}\n? for shortcuts"
NOT_SIGNED_IN = " Welcome to the Antigravity CLI. You are currently not signed in.\n"
DIALOGS = [
    (
        "trust dialog",
        "Do you trust the contents of this project?\n\n> Yes, I trust this folder\n  No, exit\n\n"
        "  ↑/↓ Navigate · enter Confirm",
    ),
    (
        "approval",
        f"Command\n{RULE}\nRequesting permission for:\n   make\nRun this command?\n> 1. Yes, run command\n"
        "  2. No, cancel\n  ↑/↓ Navigate · tab Amend\nesc to cancel",
    ),
    ("approval", "> 3. Yes, and always allow\n  4. No\n  ↑/↓ Navigate · tab Amend\nesc to cancel"),
    (
        "approval",
        f"Create file\n{RULE}\nAllow creation of this file?\n> 1. Yes, allow creation\n  2. No, deny creation",
    ),
    ("approval", "⚠ Approval Required\n\n> Yes, just this once\n  No, deny access"),
    ("login", f"{NOT_SIGNED_IN}\n Select login method:\n > 1. Google OAuth\n   2. Use a Google Cloud project"),
    ("login", " If you aren't automatically redirected, paste the authorization code below:"),
    ("survey", " How's the CLI experience so far?\n [1] Good  [2] Fine  [3] Bad  [0] Skip\n\n? for shortcuts"),
    ("menu", "Switch Model\n> One\n  Another\nKeyboard: ↑/↓ Navigate  enter Select  esc Go Back"),
]


def read(text, cursor_y):
    return read_screen(Screen(text, 80, 30, 2, cursor_y, 0, 0, "agy", "host"), TRANSITIONS["agy"])


@pytest.mark.parametrize("before", ["", f"{BOX}\n"], ids=["alone", "under a box"])
@pytest.mark.parametrize(("reason", "dialog"), DIALOGS)
def test_a_dialog_is_blocked_wherever_the_cursor_rests(before, reason, dialog):
    readings = [read(before + dialog, row) for row in range(30)]

    assert {(reading.state, reading.reason) for reading in readings} == {("blocked", reason)}


@pytest.mark.parametrize("dialog", [dialog for _, dialog in DIALOGS])
def test_a_dialog_that_is_quoted_or_answered_leaves_it_idle(dialog):
    text = f"{dialog}\n\n{BOX}"

    assert read(text, text.split("\n").index(">")).state == "idle"


def test_it_is_starting_while_it_signs_in_by_itself():
    assert read(f"{NOT_SIGNED_IN}\n ⣻  Signing in...", 3).state == "starting"
