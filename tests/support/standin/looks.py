"""Pictures of a stand-in's state, with the structure of each real program's screen."""

import unicodedata

PLAIN, BOLD, DIM, INVERSE = "\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[7m"
RED, GREY, RULE_GREY = "\x1b[31m", "\x1b[38;5;248m", "\x1b[38;5;244m"

DIALOGS = {
    "approval": ("Do you want to proceed?", "Yes", "No"),
    "trust": ("Trust this folder?", "Yes, I trust this folder", "No, exit"),
    "login": ("Select login method:", "Sign in with an account", "Use an API key"),
    "update": ("Update available!", "Update now", "Skip"),
}


class View:
    """All that a picture depends on."""

    def __init__(self):
        self.width, self.height = 80, 24
        self.transcript = []
        self.box = ""  # as shown: a collapsed paste is its placeholder
        self.suggestion = ""
        self.dialog = None
        self.busy = self.limited = self.unknown = False


def cells(text):
    narrow = (character for character in text if unicodedata.category(character) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in narrow)


def wrap(text, width):
    """Break at spaces where there are any, as the real input boxes do."""
    rows = []
    for line in text.split("\n"):
        row, used = "", 0
        for character in line:
            size = 1 if character.isascii() else cells(character)
            if used + size > width:
                head, space, tail = row.rpartition(" ")
                rows.append(head if space and head else row)
                row = tail if space and head else ""
                used = cells(row)
            row += character if character >= " " else "?"
            used += size
        rows.append(row)
    return rows


class Look:
    """A runtime that the catalog does not know: a prompt, with a status line under it."""

    marker = "ask> "
    pointer = "*"
    shows_cursor = True
    leaves_its_box = False
    banner = "Hello."
    limit = "Out of quota until tomorrow."

    def title(self, view):
        return "working" if view.busy else "plain"

    def above(self, view):
        return []

    def below(self, view):
        return ["[working]" if view.busy else "[ready]"]

    def lead(self, view):
        return self.marker

    def empty_box(self, view):
        return DIM + view.suggestion

    def collapsed(self, text):
        return f"[Pasted text #1 +{text.count(chr(10)) + 1} lines]"

    def dialog(self, view):
        question, yes, no = DIALOGS[view.dialog]
        choices = [f" {self.pointer} 1. {yes}", f"   2. {no}"]
        return ["─" * view.width, f" {BOLD}{question}", *choices, "", " enter to confirm · esc to cancel"]

    def picture(self, view):
        """The rows, and the cursor as (column, row, shown)."""
        if view.unknown:
            return ["~ a new look ~", "", "  nothing here is where it used to be"], (5, 1, False)
        if view.dialog:
            rows = self._under_transcript(view, self.dialog(view))
            return rows, (view.width - 1, len(rows) - 1, False)
        indent, above, below = cells(self.marker), self.above(view), self.below(view)
        room = max(1, view.height - len(above) - len(below))
        typed = wrap(view.box, view.width - indent - 1)[-room:]
        column = indent + cells(typed[-1])
        if not view.box:
            typed = [self.empty_box(view)]
        elif not self.shows_cursor:
            typed[-1] += INVERSE + " "
        box = [self.lead(view) + typed[0], *(" " * indent + row for row in typed[1:])]
        rows = self._under_transcript(view, [*above, *box, *below])
        return rows, (column, len(rows) - len(below) - 1, self.shows_cursor)

    def _under_transcript(self, view, bottom):
        rows = [row for entry in view.transcript[-3:] for row in (*wrap(entry, view.width), "")]
        if view.limited:
            rows += [*(RED + row for row in wrap(self.limit, view.width)), ""]
        return ([""] * view.height + rows + bottom)[-view.height :]


class Claude(Look):
    marker = "❯\xa0"
    pointer = "❯"
    shows_cursor = False
    banner = "Claude Code v0.0.0"
    limit = "  ⎿  You've hit your limit · resets 3pm (UTC)"

    def title(self, view):
        return "✳ Claude Code"

    def above(self, view):
        return [RULE_GREY + "─" * view.width]

    def below(self, view):
        hint = "esc to interrupt" if view.busy else "? for shortcuts"
        mode = "  ⏸ manual mode on" + ("" if view.box else f" · {hint}")
        return [*self.above(view), GREY + mode[: view.width]]

    def lead(self, view):
        return (GREY if view.busy else "") + self.marker + PLAIN

    def empty_box(self, view):
        return INVERSE + (view.suggestion[:1] or " ") + PLAIN + DIM + view.suggestion[1:]


class Codex(Look):
    marker = "› "
    pointer = "›"
    banner = ">_ OpenAI Codex (v0.0.0)"
    limit = "■ You've hit your usage limit. Try again at 3:00 PM."

    def title(self, view):
        if view.dialog == "approval":
            return "[ . ] Action Required | demo"
        return "⠙ demo" if view.busy else "demo"

    def above(self, view):
        return [RULE_GREY + "─" * view.width]

    def below(self, view):
        hint = "esc to interrupt" if view.busy else "? for shortcuts"
        return [*self.above(view), "  stand-in default", "" if view.box else f"  ← for agents · {hint}"]

    def lead(self, view):
        return f"{BOLD}›{PLAIN} "

    def empty_box(self, view):
        return DIM + (view.suggestion or "Ask Codex to do anything")

    def collapsed(self, text):
        return f"[Pasted Content {len(text)} chars]"


class Pi(Look):
    marker = ""
    shows_cursor = False
    leaves_its_box = True
    banner = " ✓ New session started"
    limit = " Error: 429 You have hit your usage limit."

    def title(self, view):
        return "π - demo"

    def above(self, view):
        return [DIM + ("── ⠦ Working " if view.busy else "").ljust(view.width, "─")]

    def below(self, view):
        return [DIM + "─" * view.width, "~/demo", "0.1%/128k (auto)".ljust(view.width - 8) + "stand-in"]

    def empty_box(self, view):
        return INVERSE + " "

    def collapsed(self, text):
        return f"[paste #1 {len(text)} chars]"

    def dialog(self, view):
        question, yes, no = DIALOGS[view.dialog]
        rule, keys = "─" * view.width, " ↑↓ navigate  enter select  escape/ctrl+c cancel"
        return [rule, "", f" {BOLD}{question}", "", f" → {yes}", f"   {no}", "", keys, "", rule, "~/demo"]


LOOKS = {"claude": Claude, "codex": Codex, "pi": Pi}


def frame(look, view):
    """The bytes that replace the whole screen."""
    rows, (column, row, shown) = look.picture(view)
    rows += [""] * (view.height - len(rows))
    body = "".join(f"\x1b[{n};1H{PLAIN}\x1b[2K{text}" for n, text in enumerate(rows, 1))
    cursor = f"\x1b[{row + 1};{column + 1}H\x1b[?25{'h' if shown else 'l'}"
    return f"\x1b]2;{look.title(view)}\x07\x1b[?7l{body}{PLAIN}\x1b[?7h{cursor}".encode()
