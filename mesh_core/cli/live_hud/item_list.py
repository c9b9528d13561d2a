"""The list of items. Its selection stays with an item as others come and go."""

from collections.abc import Sequence

from rich.text import Text
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from mesh_core.api.board import Item, Section
from mesh_core.cli.live_hud import drawing

_Row = tuple[Item | None, Text]  # one with no item cannot be selected


class ItemList(OptionList):
    def __init__(self, with_projects: bool) -> None:
        super().__init__(markup=False, compact=True)
        self._with_projects = with_projects
        self._rows: list[_Row] = []

    @property
    def selected(self) -> Item | None:
        return None if self.highlighted is None else self._rows[self.highlighted][0]

    def show(self, items: Sequence[Item], with_headings: bool, to_the_top: bool) -> None:
        before, selected, place = self._rows, _identity(self.selected), self.highlighted or 0
        self._rows = rows = self._laid_out(items, with_headings)
        identities = [_identity(item) for item, _ in rows]
        if identities != [_identity(item) for item, _ in before]:
            self.set_options(Option("", disabled=item is None) for item, _ in rows)
        place = 0 if to_the_top else identities.index(selected) if selected and selected in identities else place
        selectable = [number for number, identity in enumerate(identities) if identity]
        self.highlighted = min(selectable, key=lambda number: abs(number - place), default=None)
        self._draw()
        if to_the_top:
            self.scroll_home(animate=False)

    def on_option_list_option_highlighted(self) -> None:
        self._draw()

    def _draw(self) -> None:
        """Only the rows that have changed. The selected one has a mark, which needs no colour."""
        for number, (item, text) in enumerate(self._rows):
            if item:
                text = Text.assemble(("> ", "bold reverse") if number == self.highlighted else "  ", text)
            if text != self.get_option_at_index(number).prompt:
                self.replace_option_prompt_at_index(number, text)

    def _laid_out(self, items: Sequence[Item], with_headings: bool) -> list[_Row]:
        rows: list[_Row] = []
        for section in Section:
            own = [item for item in items if item.section is section]
            if own and with_headings:
                rows.append((None, Text(section, "underline")))
            rows += zip(own, drawing.rows(own, self._with_projects), strict=True)
            if not own and section is Section.NEEDS and with_headings:
                rows.append((None, Text("Nothing needs you.", "green")))
            if not own and section is Section.AGENTS:
                rows.append((None, Text("No agents. To start one: mesh-open TOOL")))
        return rows


def _identity(item: Item | None) -> object:
    return item and (item.project, item.section, item.key)
