"""Cells, and rules as a user would write them, on drawn screens."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from mesh_core.base.schema import build
from mesh_core.fleet.screen.cells import Screen, Style, cell_width, crop
from mesh_core.fleet.screen.reading import Reading, read_screen
from mesh_core.fleet.screen.rules import ScreenRule, ScreenRules, Where
from mesh_core.fleet.states import State
from tests.recordings import TRANSITIONS, load

LINE = "─" * 40
PLAIN = ScreenRules(prompt="> ")


def draw(*rows, command="agent"):
    """A 40-column screen with its cursor at the `¦`."""
    y = next(index for index, row in enumerate(rows) if "¦" in row)
    x = cell_width(re.sub(r"\x1b\[.*?m", "", rows[y].partition("¦")[0]))
    return Screen("\n".join(rows).replace("¦", "") + "\n", 40, 12, x, y, 1, 0, command, "")


def test_attributes_carry_across_rows_until_they_are_reset():
    screen = draw("\x1b[3ma\x1b[0;2m", "b\x1b[22;31mc", "d\x1b[me¦")
    assert screen.styles(1, 2) == [[Style(dim=True), Style(colour="31")], [Style(colour="31"), Style()]]


@pytest.mark.parametrize("codes", ["48;5;2", "48;2;2;3;31", "58;5;3", "58:2::2:3:2", "4:3"])
def test_a_colours_numbers_are_not_attributes(codes):
    assert draw(f"\x1b[{codes}ma¦").styles(0, 0) == [[Style()]]


def test_a_hyperlink_is_only_its_text():
    assert read_screen(draw("> ¦\x1b]8;;file:///a\x1b\\a.py\x1b]8;;\x1b\\"), PLAIN).box == "a.py"


def test_wide_and_combining_characters_are_measured_in_cells():
    assert cell_width("a請🚀e\u0301") == 6
    assert crop("a請🚀", 4) == "a請"


def test_a_prompt_is_enough_for_a_new_runtime():
    assert read_screen(draw("hello", "> ¦"), PLAIN).state == "idle"
    assert read_screen(draw("> one two", "three¦"), PLAIN).box == "one two\nthree"
    assert read_screen(draw("what now? ¦"), PLAIN).state == "unknown"


def test_an_extra_rule_is_tried_first_and_keeps_the_built_in_ones():
    idle, busy = load("claude/idle--mode-plan-80x24"), load("claude/busy--streaming-80x24")
    rules = replace(idle.rules, extra_rules=(ScreenRule("planning", State.BLOCKED, Where.BELOW, "plan mode"),))
    assert read_screen(idle.screen, rules) == Reading(State.BLOCKED, "planning", "")
    assert read_screen(busy.screen, rules).reason == "grey prompt"


def test_a_skipped_rule_leaves_the_decision_to_the_next():
    busy = load("claude/busy--streaming-80x24")
    rules = replace(busy.rules, skip_rules=("grey prompt",))
    assert read_screen(busy.screen, rules).reason == "interrupt hint"


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [
        (ScreenRules(prompt="("), "`prompt` is not a regular expression"),
        (ScreenRules(skip_rules=("typo",)), "the rules are: list of choices"),
        (ScreenRules(box_share=30), "`box_share`"),
        (ScreenRule("mine", State.BUSY, Where.TITLE, "a", until="["), "`until` is not a regular expression"),
        (ScreenRule("mine", State.IDLE, Where.TITLE, "Ready"), "cannot give idle"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(wrong, advice):
    with pytest.raises(ValueError, match=advice):
        wrong.check()


def test_a_suspended_agent_needs_a_person():
    screen = draw(LINE, "", LINE, "zsh: suspended  pi", "demo % ¦", command="zsh")
    assert read_screen(screen, TRANSITIONS["pi"]).state == "blocked"


def test_blank_rows_at_the_end_of_a_draft_are_not_an_empty_box():
    screen = draw("", "  ┃", "  ┃  my draft", "  ┃", "  ┃  ¦", "  ┃", "  ┃  Build", "  ╹" + "▀" * 35)
    assert read_screen(screen, TRANSITIONS["opencode"]).box == "my draft\n\n"


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        ((LINE, "> ¦", LINE, "? for shortcuts"), "idle"),
        (("It says esc to cancel.", LINE, "> ¦", LINE), "idle"),
        ((LINE, "> ¦", LINE, "esc to cancel"), "busy"),
        (("⣾ Working...", LINE, "> ¦", LINE), "busy"),
        (("Run this command?", "> ¦1. Yes", "  2. No", "esc to cancel"), "blocked"),
    ],
)
def test_agy_is_read_as_its_users_describe_it(rows, state):
    assert read_screen(draw(*rows), TRANSITIONS["agy"]).state == state


def test_the_examples_in_the_docs_load_and_work():
    page = (Path(__file__).parents[3] / "docs" / "screen-rules.md").read_text(encoding="utf-8")
    tables = tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))["runtimes"]
    mine = build(ScreenRules, tables["mine"]["screen"])
    assert read_screen(draw(LINE, "ask> ¦", LINE), mine).state == "idle"
    assert read_screen(draw(LINE, "ask> ¦", LINE, "esc to stop"), mine).state == "busy"
    codex = build(ScreenRules, tables["codex"]["screen"], base=TRANSITIONS["codex"])
    assert read_screen(draw(LINE, "› ¦", LINE, "  Indexing 40%"), codex).reason == "indexing"
    assert read_screen(draw(LINE, "› ¦", LINE, "  ? for shortcuts"), codex).state == "idle"
