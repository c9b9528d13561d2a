"""A plan's file is checked whole, however it was saved, before anything is sent."""

import codecs
import json
from pathlib import Path

import pytest

from tests.work.plans.support import step, write_plan
from tests.work.teams.support import start as start_team

EXAMPLES = Path(__file__).parents[3] / "examples"
CLEAN = """\
[[steps]]
id = 1
action = "研究"
to = "codex"

[[steps]]
id = "遷移"
action = "Write it"
body = '''
two
lines'''
to = "claude"
dependencies = [1]
check = "test -e 遷移.sql"
"""
AS_JSON = [
    {"id": 1, "action": "研究", "to": "codex", "check": None},
    {"id": "遷移", "action": "Write it", "body": "two\nlines", "to": "claude"}
    | {"dependencies": "1", "check": "test -e 遷移.sql"},
]


def dry_run(mesh, data, code=0):
    (path := mesh.home / "plan").write_bytes(data)
    return mesh.json("task", "run", path, "--dry-run", code=code)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        json.dumps({"steps": AS_JSON}).encode(),
        codecs.BOM_UTF8 + json.dumps(AS_JSON, ensure_ascii=False, indent=2).replace("\n", "\r\n").encode(),
    ],
    ids=["toml", "toml from windows", "json", "a bare json list from windows"],
)
def test_a_plan_reads_the_same_however_it_was_saved(mesh, saved):
    plan = dry_run(mesh, saved)

    assert plan["order"] == [["1"], ["遷移"]]
    assert [(step["action"], step["body"], step["dependencies"], step["check"]) for step in plan["steps"]] == [
        ("研究", "", [], None),
        ("Write it", "two\nlines", ["1"], "test -e 遷移.sql"),
    ]
    assert not mesh.bus.exists()


def test_steps_1_1_and_1_10_stay_apart(mesh):
    plan = mesh.json("task", "run", "-", "--dry-run", stdin=CLEAN.replace("1", "1.1").replace('"遷移"', "1.10"))

    assert plan["order"] == [["1.1"], ["1.10"]]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.encode("big5"), "Save it as UTF-8"),
        (CLEAN.replace('"codex"', "“codex”").encode(), "line 4"),
        (b'[steps]\nid = "a"', "[[steps]]"),
        (CLEAN.encode() + b"retries = 1", "Move it above the first step"),
        (b'[{"id": "a", "action": "x", "to": "pi", "to": "codex"}]', "given twice"),
        (b"", "no steps"),
    ],
    ids=["utf-16", "big5", "curly quotes", "single brackets", "misplaced key", "repeated key", "empty"],
)
def test_a_file_that_cannot_be_read_gets_its_cause(mesh, saved, cause):
    assert cause in dry_run(mesh, saved, code=1)["error"]


def test_every_fault_is_reported_at_once_with_its_step_and_nothing_is_sent(mesh):
    steps = [
        step("fine"),
        *(step(name, after=[before]) for name, before in ("ab", "bc", "ca")),
        step("lost", after=["fien"]),
        step("fine"),
        step("stray", "codx"),
        step("typo", dependancies=[]),
    ]

    error = mesh.json("task", "run", write_plan(mesh, *steps), code=1)["error"]

    assert "a → b → c → a" in error
    assert "step lost: it depends on 'fien', which is no step. Did you mean fine?" in error
    assert "step fine: that id is used twice" in error
    assert "step stray: there is no agent or runtime 'codx'. Did you mean codex?" in error
    assert "step typo: dependancies is not a known key. Did you mean dependencies?" in error
    assert not mesh.bus.exists() and not mesh.machine.sockets()


def test_a_plan_past_the_limit_is_refused(mesh):
    chain = [step(f"s{n}", after=[f"s{n - 1}"] if n else []) for n in range(1001)]

    assert len(mesh.json("task", "run", write_plan(mesh, *chain[:1000]), "--dry-run")["order"]) == 1000
    assert "limits.plan_steps" in mesh.json("task", "run", write_plan(mesh, *chain), code=1)["error"]


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("implement-review-fix", [["implement"]]),
        ("second-opinions", [["correctness", "design", "tests"], ["verdict"]]),
    ],
)
def test_the_example_plans_are_valid(mesh, name, order):
    assert mesh.json("task", "run", EXAMPLES / f"{name}.toml", "--dry-run")["order"] == order


def test_the_example_for_a_team_starts_one(mesh):
    team = start_team(mesh, "codex,claude,pi:reviewer", "--worktree", "--plan", EXAMPLES / "team-feature.toml")

    assert [step["id"] for step in team["plan"]["steps"]] == ["interface", "code", "docs", "finish"]
