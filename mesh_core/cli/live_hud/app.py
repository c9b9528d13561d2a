"""The screen and its keys. Looking and acting go on other threads, so that it never waits for tmux or the bus."""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from mesh_core.api import board_actions
from mesh_core.api.board import Item, Section
from mesh_core.api.board_watch import BoardWatch
from mesh_core.base.errors import MeshError
from mesh_core.cli import output
from mesh_core.cli.live_hud import drawing
from mesh_core.cli.live_hud.item_list import ItemList
from mesh_core.cli.live_hud.screens import Confirming, Reading, Writing

T = TypeVar("T")
_POLL_SECONDS = 0.3
_ROOMY_ROWS = 18  # with fewer, there are no headings and no preview
_UNATTENDED_SECONDS = 60.0  # after the last key, the selection goes back to what is most urgent
_WAITING = "One moment…"
_MOST_LINES = 5000  # of a diff or a message
_MOST_PREVIEWED = 5000  # characters


@dataclass(frozen=True)
class _Key:
    key: str
    action: str
    applies_to: Callable[[Item], object]


_KEYS = (
    _Key("g", "go", lambda item: item.pane or item.remote),
    _Key("a", "answer", lambda item: item.question),
    _Key("s", "send", lambda item: item.agent),
    _Key("i", "interrupt", lambda item: item.pane or (item.remote and item.agent)),
    _Key("c", "cancel", lambda item: item.request or item.is_plan_running),
    _Key("d", "diff", lambda item: item.plan),
)


class Hud(App[None]):
    ENABLE_COMMAND_PALETTE = False
    # With priority, each key has its effect before the next is looked at, even if they come in one burst.
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key.key, f"on_selected('{key.action}')", priority=True) for key in _KEYS),
        Binding("j,down", "move(1)", priority=True),
        Binding("k,up", "move(-1)", priority=True),
        Binding("q,escape,ctrl+c", "quit"),
    ]
    CSS = """
    * { scrollbar-size-vertical: 1; }
    ItemList, ItemList:focus { height: 1fr; background: ansi_default; text-wrap: nowrap; text-overflow: ellipsis; }
    ItemList > .option-list--option-disabled { color: ansi_default; text-style: none; }
    ItemList > .option-list--option-highlighted, ItemList:focus > .option-list--option-highlighted {
        color: ansi_default; background: ansi_default; text-style: none;
    }
    .roomy ItemList, .roomy ItemList:focus { height: auto; max-height: 55%; }
    #preview { display: none; height: 1fr; border-top: solid ansi_default; border-title-color: ansi_default; }
    .screen { text-wrap: nowrap; text-overflow: clip; }
    .roomy #preview { display: block; }
    .line { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    #result { display: none; max-height: 4; text-style: bold; }
    Writing, Confirming { align-vertical: bottom; background: transparent; }
    Reading { background: ansi_default; }
    .box { height: auto; border-top: solid ansi_default; background: ansi_default; }
    .heading { max-height: 4; text-style: bold; }
    TextArea { height: auto; min-height: 2; max-height: 4; }
    """

    def __init__(self, watch: Callable[[], BoardWatch], with_projects: bool = False) -> None:
        super().__init__(ansi_color=True)  # the terminal's own colours; without this, NO_COLOR gives black on black
        self.theme, self.animation_level = "ansi-dark", "none"
        self._new_watch = watch
        self._list = ItemList(with_projects)
        self._preview, self._result, self._keys = Static(id="preview"), Static(id="result"), Static(classes="line")
        self._items: list[Item] | None = None
        self._said: list[str] = []
        self._previewed: object = None
        self._keyed_at = -_UNATTENDED_SECONDS
        self._look_now, self._has_ended = threading.Event(), threading.Event()

    def compose(self) -> ComposeResult:
        yield from (self._list, self._preview, self._result, self._keys)

    def on_mount(self) -> None:
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def on_unmount(self) -> None:
        self._has_ended.set()

    # Drawing

    def _keep_looking(self) -> None:
        watch, at_once = self._new_watch(), True
        try:
            while not self._has_ended.is_set():
                if (items := watch.news(at_once)) is not None:
                    self.call_later(self._show, items)
                if at_once := self._look_now.wait(_POLL_SECONDS):
                    self._look_now.clear()
        except Exception as error:  # or the screen would stay as it was, and pass for the truth
            self.call_later(_raise, error)
        finally:
            watch.close()

    def _show(self, items: list[Item]) -> None:
        self._items, is_roomy = items, self.size.height >= _ROOMY_ROWS
        self.screen_stack[0].set_class(is_roomy, "roomy")
        is_unattended = time.monotonic() - self._keyed_at >= _UNATTENDED_SECONDS
        self._list.show(items, with_headings=is_roomy, to_the_top=is_unattended)
        self.call_after_refresh(self._show_selected)

    def on_resize(self) -> None:
        if self._items is not None:
            self.call_later(self._show, self._items)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown | events.MouseScrollDown):
            self._keyed_at, self._said, self._result.display = time.monotonic(), [], False
            self._look_now.set()  # somebody is watching
        await super().on_event(event)

    def on_option_list_option_highlighted(self) -> None:
        self._show_selected()

    def _show_selected(self) -> None:
        item, height = self._list.selected, self._preview.content_size.height
        offered = [(key.key, key.action) for key in _KEYS if item and key.applies_to(item)]
        shown = (item and (item.screen, item.detail, item.window), height, offered)
        if shown == self._previewed:
            return
        self._previewed = shown
        self._keys.update(drawing.keys([*offered, *([("Enter", "view")] if item else []), ("q", "quit")]))
        is_screen = bool(item and item.screen)
        self._preview.set_class(is_screen, "screen")
        self._preview.border_title = drawing.screen_title(item) if item and is_screen else None
        if item and height:
            self._preview.update(
                drawing.screen(item, height) if is_screen else drawing.plain(item.detail[:_MOST_PREVIEWED])
            )
        else:
            self._preview.update()

    def _say(self, text: str) -> None:
        """It stays until the next key, with any other result that comes by then."""
        self._said = [*(said for said in self._said if said != _WAITING), text][-2:]
        self._result.update(drawing.plain("\n".join(self._said)))
        self._result.display = True

    # Keys

    def _do(self, work: Callable[[], T], then: Callable[[T], object], failed: Callable[[str], object]) -> None:
        def run() -> None:
            try:
                self.call_later(then, work())
            except (MeshError, OSError) as error:
                self.call_later(failed, str(error))
            except Exception as error:
                self.call_later(_raise, error)
            self._look_now.set()

        threading.Thread(target=run, daemon=True).start()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("on_selected", "move") or len(self.screen_stack) == 1

    def action_move(self, rows: int) -> None:
        (self._list.action_cursor_down if rows > 0 else self._list.action_cursor_up)()

    async def action_on_selected(self, action: str) -> None:
        """The item is fixed at the key, so that the list may change under whatever opens."""
        key = next(key for key in _KEYS if key.action == action)
        if not (item := self._list.selected) or not key.applies_to(item):
            return
        match action:
            case "go":
                self._do(partial(board_actions.go, item), self._enter, self._say)
            case "answer":
                heading = f"Answer {item.question}: {output.clipped(item.text)}"
                await self._write(heading, partial(board_actions.answer, item))
            case "send":
                await self._write(f"Send to {item.agent}", partial(board_actions.send, item))
            case "interrupt":
                await self._confirm(f"Stop the turn of {item.agent}?", partial(board_actions.interrupt, item))
            case "cancel" if item.request:
                question = f"Cancel message {item.request}? {output.clipped(item.text)}"
                await self._confirm(question, partial(board_actions.withdraw, item))
            case "cancel":
                question = f"Cancel the whole of plan {item.plan_name or item.plan}?"
                await self._confirm(question, partial(board_actions.cancel_plan, item))
            case "diff":
                self._do(partial(board_actions.diff, item), partial(self._read, drawing.diff), self._say)

    def on_option_list_option_selected(self) -> None:
        """Enter only shows. If it went to a pane, a second press would answer the dialog there."""
        if not (item := self._list.selected):
            return
        if item.screen:
            self.push_screen(Reading(drawing.screen(item, _MOST_LINES), is_a_screen=True))
        elif item.letter:
            before = f"{item.detail}\n\n" if item.section is Section.PLANS else ""
            self._do(lambda: before + board_actions.read(item), partial(self._read, drawing.plain), self._say)
        else:
            self._read(drawing.plain, item.detail)

    def _read(self, draw: Callable[[str], Text], text: str) -> None:
        lines = text.split("\n")
        left_out = [f"[{len(lines) - _MOST_LINES} more lines]"] if len(lines) > _MOST_LINES else []
        self.push_screen(Reading(draw("\n".join([*lines[:_MOST_LINES], *left_out]))))

    async def _write(self, heading: str, post: Callable[[str], str], draft: str = "", trouble: str = "") -> None:
        def written(text: str | None) -> None:
            if text:
                self._say(_WAITING)
                self._do(partial(post, text), self._say, partial(self._write, heading, post, text))

        await self.push_screen(Writing(f"{trouble}\n{heading}".lstrip(), draft), written)

    async def _confirm(self, question: str, work: Callable[[], str]) -> None:
        def answered(is_wanted: bool | None) -> None:
            if is_wanted:
                self._say(_WAITING)
                self._do(work, self._say, self._say)

        await self.push_screen(Confirming(question), answered)

    def _enter(self, attach: list[str]) -> None:
        """From outside the fleet, this comes back when the person detaches. A popup would hide the pane."""
        if attach:
            with self.suspend():
                subprocess.run(attach)
        elif "TMUX_PANE" not in os.environ:
            self.exit()


def _raise(error: Exception) -> None:
    raise error
