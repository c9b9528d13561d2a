"""What opens over the list: a box to write in, a question to confirm, and a long text."""

from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from mesh_core.cli.live_hud import drawing


class _Box(TextArea):
    class Entered(Message):
        pass

    def on_key(self, event: events.Key) -> None:
        """Not a binding, which would overtake the letters that came just before it."""
        if event.key == "enter":
            event.prevent_default().stop()
            self.post_message(self.Entered())


class Writing(ModalScreen[str | None]):
    """Gives the text, or None. A paste keeps its lines, and sends nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "dismiss", priority=True)]

    def __init__(self, heading: str, draft: str = "") -> None:
        super().__init__()
        self._heading, self._draft = heading, draft

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(drawing.plain(self._heading), classes="heading")
            yield _Box(self._draft, compact=True, highlight_cursor_line=False)
            yield Static(drawing.keys([("Enter", "send"), ("Esc", "back")]), classes="line")

    def on_mount(self) -> None:
        box = self.query_one(TextArea)
        box.cursor_blink = False
        box.move_cursor(box.document.end)
        self.set_focus(box)

    @on(_Box.Entered)
    def send(self) -> None:
        if self.is_active and (text := self.query_one(TextArea).text).strip():
            self.dismiss(text)


class Confirming(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [("y", "dismiss(True)"), ("n,q,escape,ctrl+c", "dismiss(False)")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(drawing.plain(self._question), classes="heading")
            yield Static(drawing.keys([("y", "yes"), ("n", "no")]), classes="line")


class Reading(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("q,escape,enter,ctrl+c", "dismiss"),
        ("j", "move(1)"),
        ("k", "move(-1)"),
    ]

    def __init__(self, text: Text, is_a_screen: bool = False) -> None:
        super().__init__()
        self._text, self._is_a_screen = text, is_a_screen

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(self._text, classes="screen" if self._is_a_screen else "")
        yield Static(drawing.keys([("↑↓ PgUp PgDn", "scroll"), ("q", "back")]), classes="line")

    def on_mount(self) -> None:
        if self._is_a_screen:
            self.query_one(VerticalScroll).anchor()

    def action_move(self, rows: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=rows, animate=False)
