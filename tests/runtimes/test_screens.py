"""The catalog's rules, on recordings of the real agents."""

import re
from dataclasses import replace

import pytest

from mesh_core.delivery.prompt_text import box_holds, box_starts
from mesh_core.fleet.screen.reading import fits_box, read_screen
from mesh_core.fleet.screen.rules import ScreenRules
from tests.recordings import TRANSITIONS, load, recordings

EVERYTHING = recordings()


def misread(chosen):
    return [(recording.name, recording.read()) for recording in chosen if recording.read().state != recording.state]


def test_no_screen_is_falsely_idle():
    assert [
        recording.name for recording in EVERYTHING if recording.state != "idle" and recording.read().state == "idle"
    ] == []


def test_enter_is_never_thought_safe_in_a_dialog_or_a_shell():
    unsafe = [recording for recording in EVERYTHING if recording.state in ("blocked", "limited", "exited")]
    assert [recording.name for recording in unsafe if recording.read().state == "draft"] == []


def test_98_percent_of_idle_screens_are_recognised():
    idle = recordings("*/idle--*")
    assert len(misread(idle)) <= 0.02 * len(idle), misread(idle)


@pytest.mark.parametrize("runtime", sorted({recording.runtime for recording in EVERYTHING}))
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
        ("claude/draft--shell-mode-empty-*", "!"),
        ("codex/draft--shell-mode-empty-*", "!"),
        ("pi/draft--shell-mode-empty-*", "!"),
        ("copilot/draft--shell-mode-empty-*", "!Execute shell command"),
        ("[cgp]*/draft--shell-mode-70x22", "!echo hi"),
        ("opencode/draft--shell-mode-70x22", "Shellecho hi"),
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
    assert {recording.read().box for recording in recordings(names)} == {box}


@pytest.mark.parametrize("names", ["[cg]*/draft--collapsed-paste-*", "opencode/draft--multi-line-*"])
def test_a_collapsed_paste_is_known_only_when_it_is_alone(names):
    for recording in recordings(names):
        box = recording.read().box
        assert re.fullmatch(recording.rules.collapsed, box), recording.name
        assert not re.fullmatch(recording.rules.collapsed, f"my draft {box}"), recording.name
        assert not re.fullmatch(recording.rules.collapsed, box + box), recording.name


def shows_its_paste(recording):
    box = recording.read().box or ""
    return box_holds(box, recording.pasted) or bool(re.fullmatch(recording.rules.collapsed, box))


@pytest.mark.parametrize("each", recordings("*/*-paste-capacity-*"), ids=lambda each: each.name)
def test_a_line_that_wraps_badly_fits_and_is_shown_whole(each):
    assert fits_box(each.pasted, each.screen, each.rules)
    assert "".join(each.read().box.split()) == "".join(each.pasted.split())


def test_a_line_that_is_said_to_fit_is_read_back_exactly():
    fitting = [
        recording
        for recording in EVERYTHING
        if recording.pasted and fits_box(recording.pasted, recording.screen, recording.rules)
    ]
    assert {"claude/draft--paste-190-40x24", "pi/draft--paste-300-80x24"} <= {recording.name for recording in fitting}
    assert [recording.name for recording in fitting if not shows_its_paste(recording)] == []


@pytest.mark.parametrize(("height", "rows"), [(9, 1), (11, 2), (12, 3), (16, 3), (18, 4)])
def test_claudes_box_keeps_a_few_rows_in_a_short_pane(height, rows):
    [each] = recordings("claude/draft--paste-190-40x24")
    screen, row = replace(each.screen, height=height), "x" * 30 + " "

    assert fits_box((row * rows).strip(), screen, each.rules)
    assert not fits_box((row * (rows + 1)).strip(), screen, each.rules)


def test_a_scrolled_box_says_that_text_is_out_of_view():
    for recording in (load(f"{name}/draft--paste-700-40x15") for name in ("claude", "pi")):
        box = recording.read().box
        assert box.startswith("…\n") and box.endswith("[end]"), recording.name


def test_a_usage_limit_counts_only_while_it_is_the_latest_news():
    assert misread(recordings("*/*limit*")) == []


@pytest.mark.parametrize(
    "words", ["credit_balance.py", "src/quota.py", "a quotation", "Disk quota exceeded", "app.py:429", "line 429"]
)
@pytest.mark.parametrize(
    ("runtime", "error"), [("claude", "  ⎿  API Error: 400"), ("codex", "■"), ("gemini", "✕ [API Error:")]
)
def test_a_name_in_an_agents_own_error_is_no_usage_limit(runtime, error, words):
    [rule] = (rule for rule in TRANSITIONS[runtime].rules if rule.name == "usage limit")
    assert re.search(rule.pattern, f"{error} You exceeded your current quota.")
    assert not re.search(rule.pattern, f"{error} Cannot read {words}")


def test_codex_without_animations_is_busy_for_the_whole_of_its_turn():
    assert misread(recordings("codex/*--no-animations-*")) == []


def test_claude_is_busy_with_a_background_agent_but_not_with_a_shell_or_once_it_has_finished():
    assert misread(recordings("claude/*--background-*")) == []


def test_a_limit_that_has_been_waited_out_leaves_an_idle_agent_but_not_an_open_menu():
    for name in ("claude", "codex", "grok", "hermes", "pi"):
        assert load(f"{name}/limited--usage-limit-120x40").read(past_limit=True).state == "idle"
    assert load("gemini/limited--usage-limit-120x40").read(past_limit=True).state == "limited"
    assert load("opencode/limited--usage-limit-40x20").read(past_limit=True).state == "busy"


@pytest.mark.parametrize("command", ["bash", "2.1.358"])
def test_an_agent_under_a_wrapper_or_another_process_name_reads_the_same(command):
    for recording in EVERYTHING:
        if recording.read().box is not None:
            assert (
                read_screen(replace(recording.screen, pane_current_command=command), recording.rules)
                == recording.read()
            )


def test_a_pager_that_shows_an_idle_screen_is_not_idle():
    for recording in recordings("*/idle--fresh-80x24"):
        assert read_screen(replace(recording.screen, pane_current_command="less"), recording.rules).state == "blocked"


def test_a_box_that_the_cursor_has_left_is_not_idle():
    for recording in recordings("*/idle--*"):
        assert read_screen(replace(recording.screen, cursor_y=0), recording.rules).state != "idle", recording.name


def test_a_typed_space_is_a_draft():
    assert load("claude/draft--screen-reader-space-160x50").read().box == " "  # there, it also changes the prompt
    for recording in (recording for recording in recordings("*/idle--*") if "screen-reader" not in recording.name):
        moved = replace(recording.screen, cursor_x=recording.screen.cursor_x + 1)
        assert read_screen(moved, recording.rules).state == "draft", recording.name


def test_one_character_under_the_cursor_is_not_a_suggestion():
    recording = load("claude/draft--cursor-at-home-80x24")
    screen = replace(recording.screen, screen=recording.screen.screen.replace("lease refactor the parser", ""))
    assert read_screen(screen, recording.rules).box == "p"


def test_a_busy_agent_whose_title_is_switched_off_is_not_idle():
    for recording in recordings("*/busy--*"):
        assert read_screen(replace(recording.screen, pane_title="host"), recording.rules).state != "idle", (
            recording.name
        )


def test_without_rules_nothing_is_understood():
    assert {read_screen(recording.screen, ScreenRules()).state for recording in EVERYTHING} == {"unknown"}


@pytest.mark.parametrize("runtime", TRANSITIONS)
def test_the_catalog_passes_the_checks_that_a_config_must(runtime):
    rules = TRANSITIONS[runtime]
    rules.check()
    for rule in rules.in_order():
        rule.check()
    names = [rule.name for rule in rules.in_order()]
    assert len(set(names)) == len(names)


def test_a_box_that_addresses_a_subagent_stops_keys_but_not_a_channel():
    readings = [recording.read() for recording in recordings("claude/*subagent-*")]
    assert {(reading.state, reading.stops_channels) for reading in readings} == {("blocked", False)}


def test_claudes_screen_reader_mode_is_read_or_else_not_understood():
    [(name, reading)] = misread(recordings("claude/*--screen-reader-*"))
    assert (name, reading.state) == ("claude/busy--screen-reader-statusline-streaming-160x50", "unknown")
    assert load("claude/draft--screen-reader-one-line-160x50").read().box == "my draft"


def test_a_dollar_sign_in_an_answer_or_a_shell_is_no_box():
    approval, idle = (
        load("claude/blocked--screen-reader-approval-160x50"),
        load("claude/idle--screen-reader-fresh-160x50"),
    )
    quoted = replace(approval.screen, screen=approval.screen.screen.replace("> touch x", "$"))
    assert read_screen(quoted, approval.rules).box is None
    assert read_screen(replace(idle.screen, cursor_x=2, pane_current_command="sh"), idle.rules).state == "exited"


def test_a_line_is_known_in_clines_box_although_a_full_row_hides_a_character():
    each = load("cline/draft--clipped-row-50x24")
    box = each.read().box

    assert "".join(box.split()) != "".join(each.pasted.split())
    assert box_holds(box, each.pasted) and box_starts(box, f"{each.pasted} more")
    assert not box_holds(box, each.pasted.replace("-", "--")) and not box_holds(box, each.pasted[:-1])
    assert not box_holds(box, each.pasted.replace("parser", "parsers"))


def test_a_hint_after_a_slash_command_is_not_part_of_the_draft():
    each = load("copilot/draft--usage-hint-80x24")
    at_the_end = replace(each.screen, cursor_x=len("❯ /clear [prompt]"))

    assert each.read().box == "/clear"
    assert read_screen(at_the_end, each.rules).box == "/clear [prompt]"


@pytest.mark.parametrize("size", ["120x40", "80x24", "40x15"])
def test_one_screen_cannot_tell_that_cline_is_writing_a_long_answer_and_its_rules_say_so(size):
    each = load(f"cline/looks-idle/busy--long-streaming-{size}")

    assert each.read().state == "idle" and each.rules.hides_turns


def test_clines_error_is_told_from_an_answer_with_the_same_words_by_its_colour():
    error, answer = load("cline/limited--usage-limit-80x24"), load("cline/idle--quotes-usage-limit-80x24")

    assert all(any(row.startswith(" * Error: ") for row in recording.screen.rows()) for recording in (error, answer))
    assert (error.read().state, answer.read().state) == ("limited", "idle")
