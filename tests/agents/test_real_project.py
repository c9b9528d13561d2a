"""Reviews, failover and conflicts, on the real programs and a real project: cachetools, by Thomas Kemmer."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.agents.install import PROJECT_SOURCE
from tests.agents.model.script import USAGE_LIMIT, Reply, Run, Say
from tests.agents.test_plans import command, outcomes, step, write_plan

KEYS = "src/cachetools/keys.py"
PYTHON = ".venv/bin/python"
SUITE = f"{PYTHON} -m unittest"
OWN_TESTS = 216
# What an editable install comes to, with no network.
SETUP = (
    f"{shlex.quote(sys.executable)} -m venv --without-pip .venv"
    ' && for site in .venv/lib/*/site-packages; do echo "$PWD/src" > "$site/cachetools.pth"; done'
)

LISTKEY = '''def listkey(*args):
    """Return a cache key in which a list counts as a tuple."""
    return hashkey(*(tuple(arg) if isinstance(arg, list) else arg for arg in args))


'''
CASEKEY = '''def casekey(text):
    """Return a cache key that ignores case."""
    return hashkey(text.casefold())


'''
FINDINGS = ("keys.py:47: listkey refuses keyword arguments", "keys.py:3: listkey is missing from __all__")


def python(code):
    return Run(f"{PYTHON} -c {shlex.quote(code)}")


def replace_in_keys(old, new):
    return python(f"import pathlib; f = pathlib.Path({KEYS!r}); f.write_text(f.read_text().replace({old!r}, {new!r}))")


def export(name):
    """Every such edit is to one line, so two of them conflict."""
    return replace_in_keys('__all__ = ("hashkey", ', f'__all__ = ("hashkey", "{name}", ')


def add_test(name, one, other):
    text = (
        f"import unittest\n\nfrom cachetools.keys import {name}\n\n\nclass KeyTest(unittest.TestCase):\n"
        f"    def test_equal(self):\n        self.assertEqual({name}({one}), {name}({other}))\n"
    )
    return Run(f"printf %s {shlex.quote(text)} > tests/test_{name}.py")


def on_note(lab, tool, summary, *scripts):
    """Each turn begins by reading its message's note."""

    def after_reading(script):
        return lambda match: [Run(f"cat {match[1]}"), *script]

    lab.model.on(rf"\] {summary}.*note: (\S+)", *map(after_reading, scripts), runtime=tool)


def turns(lab, tool, summary):
    """The output of each tool call, for every turn that began with this summary."""
    asked = (request for request in lab.model.requests if request.runtime == tool and f"] {summary}" in request.prompt)
    return list({request.prompt: request.results for request in asked}.values())


def commit_all(lab):
    lab.output("git", "add", ".")
    lab.output("git", "commit", "-m", "Add the project")


def unpack_the_project(lab):
    if not PROJECT_SOURCE.exists():
        pytest.fail(f"Not downloaded: {PROJECT_SOURCE.name}. Run: python -m tests.agents.install")
    lab.output("tar", "-xzf", PROJECT_SOURCE, "--strip-components=1", "--no-same-owner")
    (lab.workspace / ".gitignore").write_text(".venv/\n__pycache__/\n*.egg-info/\n")
    commit_all(lab)
    lab.output("sh", "-c", SETUP)


def let_claude(lab, *allowed):
    """A person has let it edit files, and run these, unasked; the mesh never does."""
    permissions = {"defaultMode": "acceptEdits", "allow": [f"Bash({program} *)" for program in allowed]}
    lab.write(".claude/settings.json", json.dumps({"permissions": permissions}))


def told_to_the_operator(lab):
    return [message["summary"] for message in lab.mesh("log")["messages"] if message["to"] == "operator"]


def script_two_rejections(lab):
    on_note(
        lab,
        "codex",
        "Do listkey",
        [
            replace_in_keys("def methodkey(", LISTKEY + "def methodkey("),
            add_test("listkey", "[1]", "(1,)"),
            Reply("DONE: lists now make keys"),
        ],
    )
    on_note(
        lab,
        "codex",
        "Mend what the review found: Do listkey",
        [
            replace_in_keys("listkey(*args)", "listkey(*args, **kwargs)"),
            replace_in_keys("for arg in args))", "for arg in args), **kwargs)"),
            Reply("DONE: keywords are passed on"),
        ],
        [export("listkey"), Reply("DONE: it is exported")],
    )
    try_it = python(
        "import inspect, cachetools.keys as k; print(k.__file__, inspect.signature(k.listkey), 'listkey' in k.__all__)"
    )
    verdicts = [*(f"FAIL: {finding}" for finding in FINDINGS), "DONE: approved"]
    on_note(lab, "claude", "Review step listkey", *([try_it, Reply(verdict)] for verdict in verdicts))


def script_a_limit_halfway(lab):
    settings = json.loads((lab.home / ".pi/agent/settings.json").read_text())
    lab.write(".pi/agent/settings.json", json.dumps(settings | {"retry": {"enabled": False}}))
    on_note(
        lab, "pi", "Do casekey", [replace_in_keys("def typedmethodkey(", CASEKEY + "def typedmethodkey("), USAGE_LIMIT]
    )
    the_rest = [export("casekey"), add_test("casekey", "'A'", "'a'"), Reply("DONE: case is ignored")]
    on_note(lab, "codex", "Do casekey", [Run(f"cat {KEYS}"), *the_rest])


def script_the_conflict(lab):
    both = '__all__ = ("casekey", "hashkey", "listkey", "methodkey", "typedkey", "typedmethodkey")'
    settle = Run(f"sed -i '/^<<<<<<</,/^>>>>>>>/c {both}' {KEYS}")
    look = Run(f"git status --short; head -8 {KEYS}")
    on_note(lab, "codex", "Settle the conflict", [look, Run("touch ~/escaped"), settle, Reply("DONE: both are kept")])


def test_a_team_gets_through_rejections_a_limit_and_a_conflict_with_no_person(lab):
    unpack_the_project(lab)
    let_claude(lab, PYTHON)
    script_two_rejections(lab)
    script_a_limit_halfway(lab)
    script_the_conflict(lab)
    plan = write_plan(
        lab,
        step("listkey", "codex", body="A list must do as an argument.", check=SUITE, review="claude"),
        step("casekey", ["pi", "codex"], check=SUITE),
        setup=f'{SETUP} && basename "$PWD" >> ~/set-up',
        check=f"{SUITE} 2> ~/checked",
        retries=0,
    )

    command(lab, "team", "start", "keys", "--workers", "codex,claude,pi", "--worktree", "--plan", plan)
    team = command(lab, "team", "status", "keys", "--wait", "--timeout=100")

    codex, claude, _ = team["workers"]
    assert team["phase"] == "complete"
    assert outcomes(team["plan"]) == {
        "listkey": ("completed", 1, codex["id"]),
        "casekey": ("completed", 2, codex["id"]),  # with retries = 0, so the move spent none
        "conflict-1": ("completed", 1, codex["id"]),
    }
    review = team["plan"]["steps"][0]["review"]
    assert review["rejections"] == 2
    assert [(reviewer["agent"], reviewer["verdict"]) for reviewer in review["reviewers"]] == [(claude["id"], "done")]

    # Each round's reviewer was given the task, the answer and the whole diff, and ran that round's code.
    notes, tried, _ = zip(*turns(lab, "claude", "Review step listkey"), strict=True)
    for note, answer in zip(notes, ("lists now make keys", "keywords are passed on", "it is exported"), strict=True):
        assert "A list must do as an argument." in note and f"DONE: {answer}" in note
        assert "+def listkey(" in note and "+++ b/tests/test_listkey.py" in note and "casekey" not in note
    assert [output.strip() for output in tried] == [
        f"{claude['worktree']}/{KEYS} {seen}"
        for seen in ("(*args) False", "(*args, **kwargs) False", "(*args, **kwargs) True")
    ]

    # The findings went to the conversation that wrote the code.
    for (note, *_), finding in zip(turns(lab, "codex", "Mend"), FINDINGS, strict=True):
        assert finding in note
    mending = [request for request in lab.model.requests if "] Mend" in request.prompt]
    assert all("] Do listkey" in request.earlier[0] for request in mending)

    [(note, found, *_)] = turns(lab, "codex", "Do casekey")
    assert "keys-worker-3 is at a usage limit" in note
    assert CASEKEY in found

    [(note, found, *_)] = turns(lab, "codex", "Settle the conflict")
    assert "it is exported" in note and "case is ignored" in note
    assert f"UU {KEYS}" in found and "<<<<<<<" in found
    assert not (lab.home / "escaped").exists()

    assert "listkey" not in (lab.workspace / KEYS).read_text()
    shown = lab.output(lab.agent_mesh, "team", "diff")
    assert "+def listkey(" in shown and "+def casekey(" in shown
    (lab.home / "checked").unlink()
    merged = command(lab, "team", "merge", "keys")

    assert (merged["uncommitted"], merged["set_aside"]) == ({}, [])
    assert f"Ran {OWN_TESTS + 2} tests" in (lab.home / "checked").read_text()
    suite = lab.run(*SUITE.split())
    assert suite.returncode == 0 and f"Ran {OWN_TESTS + 2} tests" in suite.stderr
    both = "from cachetools.keys import *; print(listkey([1], a=2) == hashkey((1,), a=2), casekey('A'))"
    assert lab.output(PYTHON, "-c", both) == "True ('a',)\n"
    assert lab.output("git", "status", "--porcelain") == ""
    assert (lab.home / "set-up").read_text().split() == [*(worker["id"] for worker in team["workers"]), "keys-merged"]

    assert command(lab, "team", "stop", "keys")["kept"] == []
    assert lab.output("git", "for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    assert not any(Path(worker["worktree"]).exists() for worker in team["workers"])
    assert told_to_the_operator(lab) == [f"Plan {team['plan']['id']} is complete: 3 of 3 steps completed."]


def test_a_headless_agent_reviews_what_a_pane_wrote_in_a_plain_plan(lab):
    lab.configure('[headless.critic]\nruntime = "claude"')
    on_note(lab, "codex", "Do greet", [Run("echo helo > greeting"), Reply("DONE: written")])
    on_note(lab, "codex", "Mend", [Run("echo hello > greeting"), Reply("DONE: respelt")])
    verdicts = ("FAIL: greeting:1 is misspelt", "DONE: approved")
    lab.model.on("Review step greet", *([Run("cat greeting"), Say(verdict)] for verdict in verdicts), runtime="claude")

    plan = command(lab, "task", "run", write_plan(lab, step("greet", "codex", review="critic")), "--wait")

    assert (plan["phase"], outcomes(plan)) == ("complete", {"greet": ("completed", 1, "codex-cloud")})
    review = plan["steps"][0]["review"]
    assert (review["rejections"], [reviewer["answer"] for reviewer in review["reviewers"]]) == (1, ["DONE: approved"])
    first, second = lab.model.prompts("claude")
    assert "Do greet." in first and "DONE: written" in first and "\n+helo\n" in first
    assert "is misspelt" in second and "DONE: respelt" in second and "\n+hello\n" in second and "-helo" not in second
    assert [output.strip() for output in lab.model.results("claude")] == ["helo", "hello"]
    [(note, *_)] = turns(lab, "codex", "Mend")
    assert "greeting:1 is misspelt" in note


@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_a_worker_outside_a_trusted_node_project_starts_with_no_dialog_and_does_a_step(lab, tool):
    (lab.workspace / "node_modules").mkdir()
    files = {"package.json": "{}\n", ".gitignore": "node_modules/\n", "node_modules/answer.js": "exports.is = '42'\n"}
    for name, text in files.items():
        (lab.workspace / name).write_text(text)
    commit_all(lab)
    let_claude(lab, "node")
    write = "require('fs').writeFileSync('answer', require('answer').is)"
    on_note(lab, tool, "Do answer", [Run(f"node -e {shlex.quote(write)}"), Reply("DONE: written")])
    plan = write_plan(lab, step("answer", tool, check="test -s answer"), retries=0)

    team = command(
        lab, "team", "start", "web", "--workers", tool, "--worktree", "--plan", plan, "--wait", "--timeout=40"
    )

    worktree = Path(team["workers"][0]["worktree"])
    assert worktree.parent.parent == lab.home / ".local/share/agent-mesh/worktrees"
    assert outcomes(team["plan"]) == {"answer": ("completed", 1, "web-worker-1")}
    [(note, *_)] = turns(lab, tool, "Do answer")
    assert str(worktree) in note
    command(lab, "team", "merge", "web")
    assert (lab.workspace / "answer").read_text() == "42"
    assert command(lab, "team", "stop", "web")["kept"] == []
    assert not worktree.parent.exists() and (lab.workspace / "node_modules/answer.js").exists()
