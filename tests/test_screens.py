"""The catalog's rules, on recordings of the real agents."""

import re
from dataclasses import replace

import pytest

from mesh_core.fleet.reading import read_screen
from mesh_core.fleet.rules import ScreenRules
from tests.recordings import RULES, load, recordings

EVERYTHING = recordings()


def misread(chosen):
    return [(each.name, each.read()) for each in chosen if each.read().state != each.state]


def test_no_screen_is_falsely_idle():
    assert [each.name for each in EVERYTHING if each.state != "idle" and each.read().state == "idle"] == []


def test_enter_is_never_thought_safe_outside_a_draft():
    assert [each.name for each in EVERYTHING if each.state != "draft" and each.read().state == "draft"] == []


def test_98_percent_of_idle_screens_are_recognised():
    idle = recordings("*/idle--*")
    assert len(misread(idle)) <= 0.02 * len(idle), misread(idle)


@pytest.mark.parametrize("runtime", sorted({each.runtime for each in EVERYTHING}))
def test_95_percent_of_each_runtimes_screens_get_their_exact_state(runtime):
    own = recordings(f"{runtime}/*")
    assert len(misread(own)) <= 0.05 * len(own), misread(own)


@pytest.mark.parametrize(
    ("names", "box"),
    [
        ("claude/draft--chinese-*", "请帮我重构解析器"),
        ("claude/draft--multi-line-*", "first line\nsecond line"),
        ("claude/draft--same-as-placeholder-*", 'Try "fix lint errors"'),
        ("claude/busy--streaming-with-draft-*", "my next thought"),
        ("c*/draft--cursor-at-home-*", "please refactor the parser"),
        ("c*/draft--shell-mode-empty-*", "!"),
        ("codex/draft--blank-first-line-*", "\nsecond line"),
        ("[gp]*/draft--multi-line-*", "first line\nsecond line\n第三行"),
        ("[ghop]*/draft--one-line-*", "please fix the login bug"),
        ("[ghop]*/busy--with-draft-*", "and also"),
        ("gemini/draft--shell-mode-120x40", "! Thanks"),
        ("*/busy--first-token-*", ""),
        ("*/blocked--trust-*", None),
        ("*/exited--*", None),
    ],
)
def test_the_box_holds_exactly_what_was_typed(names, box):
    assert {each.read().box for each in recordings(names)} == {box}


@pytest.mark.parametrize("names", ["[cg]*/draft--collapsed-paste-*", "opencode/draft--multi-line-*"])
def test_a_collapsed_paste_is_known_only_when_it_is_alone(names):
    for each in recordings(names):
        box = each.read().box
        assert re.fullmatch(each.rules.collapsed, box), each.name
        assert not re.fullmatch(each.rules.collapsed, f"my draft {box}"), each.name
        assert not re.fullmatch(each.rules.collapsed, box + box), each.name


@pytest.mark.parametrize("command", ["bash", "2.1.358"])
def test_an_agent_under_a_wrapper_or_another_process_name_reads_the_same(command):
    for each in EVERYTHING:
        if each.read().box is not None:
            assert read_screen(replace(each.screen, pane_current_command=command), each.rules) == each.read()


def test_a_pager_that_shows_an_idle_screen_is_not_idle():
    for each in recordings("*/idle--fresh-80x24"):
        assert read_screen(replace(each.screen, pane_current_command="less"), each.rules).state == "blocked"


def test_a_box_that_the_cursor_has_left_is_not_idle():
    for each in recordings("*/idle--*"):
        assert read_screen(replace(each.screen, cursor_y=0), each.rules).state != "idle", each.name


def test_a_typed_space_is_a_draft():
    for each in recordings("*/idle--*"):
        moved = replace(each.screen, cursor_x=each.screen.cursor_x + 1)
        assert read_screen(moved, each.rules).state == "draft", each.name


def test_one_character_under_the_cursor_is_not_a_suggestion():
    each = load("claude/draft--cursor-at-home-80x24")
    screen = replace(each.screen, screen=each.screen.screen.replace("lease refactor the parser", ""))
    assert read_screen(screen, each.rules).box == "p"


def test_a_busy_agent_whose_title_is_switched_off_is_not_idle():
    for each in recordings("*/busy--*"):
        assert read_screen(replace(each.screen, pane_title="host"), each.rules).state != "idle", each.name


def test_without_rules_nothing_is_understood():
    assert {read_screen(each.screen, ScreenRules()).state for each in EVERYTHING} == {"unknown"}


@pytest.mark.parametrize("runtime", RULES)
def test_the_catalog_passes_the_checks_that_a_config_must(runtime):
    rules = RULES[runtime]
    rules.check()
    for rule in rules.in_order():
        rule.check()
    names = [rule.name for rule in rules.in_order()]
    assert len(set(names)) == len(names)
