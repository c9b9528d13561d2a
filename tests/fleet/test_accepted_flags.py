"""A release that lacks a flag which the mesh adds."""

import os
import sys

import pytest

from mesh_core.base import asking, program_stamp
from mesh_core.fleet import accepted_flags
from tests.support.waiting import wait_until

# It logs each call, lists and refuses what the two files beside it say, and is otherwise the stand-in.
PROGRAM = """#!{python}
import os, pathlib, sys, time
here, words = pathlib.Path({folder!r}), sys.argv[1:]
with open(here / "calls", "a") as calls:
    print(*words[:2], file=calls)
lacked = (here / "lacked").read_text().split()
while "--help" in words and (here / "hang").exists():
    time.sleep(0.05)
if (here / "crash").exists():
    sys.exit("out of memory")
if "--help" in words:
    print((here / "help").read_text())
elif words == ["--version"]:
    print("0.150.0", *lacked)
elif unknown := [word for word in words if word.partition("=")[0] in (*lacked, "--agent-mesh-probe")]:
    sys.exit(f"error: unexpected argument '{{unknown[0]}}' found")
else:
    os.execv(here / "real" / {name!r}, [{name!r}, *words])
"""


class Release:
    def __init__(self, folder, program):
        self.folder, self.program = folder, program
        (folder / "real").mkdir(parents=True)
        (folder / "calls").touch()
        self.install()

    def install(self, lacks="", lists="  -c, --config <key>  Unlike --no-daemon, it is listed"):
        self.swap(lacks, lists)
        self.program.unlink(missing_ok=True)
        self.program.write_text(PROGRAM.format(python=sys.executable, folder=str(self.folder), name=self.program.name))
        self.program.chmod(0o755)

    def swap(self, lacks="", lists=""):
        """As behind a shim."""
        (self.folder / "lacked").write_text(lacks)
        (self.folder / "help").write_text(lists)

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()


@pytest.fixture
def alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Release(tmp_path / "release", tmp_path / "agent")


@pytest.fixture
def codex(mesh):
    release = Release(mesh.machine.root / "release", mesh.bin / "codex")
    mesh.stage.install(release.folder / "real/codex")
    return release


def judge(program, *flags):
    return accepted_flags.judge([str(program)], flags or ["--no-daemon"], "", {"PATH": os.defpath})


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_a_listed_and_a_hidden_flag_are_accepted_and_each_binary_is_asked_once(alone):
    alone.install(lacks="--no-daemon")

    verdicts = [judge(alone.program, "-c", "--hidden", "--no-daemon") for _ in range(2)]

    assert verdicts == [accepted_flags.Verdict(("--no-daemon",))] * 2
    assert alone.calls == ["--help", "--hidden --agent-mesh-probe", "--no-daemon --agent-mesh-probe"]
    alone.install()
    assert judge(alone.program).lacked == ()


@pytest.mark.parametrize("trouble", ["hang", "crash"])
def test_a_program_that_gives_no_answer_keeps_its_flags_and_is_asked_again(alone, monkeypatch, trouble):
    alone.install(lacks="--no-daemon")
    (alone.folder / trouble).touch()
    with monkeypatch.context() as impatient:
        impatient.setattr(asking, "ANSWER_SECONDS", 0.5 if trouble == "hang" else 20)
        verdict = judge(alone.program)

    assert verdict.doubt and verdict.lacked == ()
    (alone.folder / trouble).unlink()
    assert judge(alone.program).lacked == ("--no-daemon",)


def test_an_upgrade_behind_a_wrapper_or_a_shim_is_noticed(alone, tmp_path):
    wrapper = script(tmp_path / "wrapper", f'#!/bin/sh\nexec {alone.program} "$@"\n')
    shim = script(tmp_path / "shim", f'#!/bin/sh\ncurrent={alone.program}\nexec "$current" "$@"\n')
    alone.install(lacks="--no-daemon")
    assert judge(wrapper).lacked == judge(shim).lacked == ("--no-daemon",)
    asked = alone.calls
    assert judge(wrapper).lacked and alone.calls == asked

    alone.swap()
    assert judge(shim).lacked == ()
    alone.install()
    assert judge(wrapper).lacked == ()


@pytest.mark.parametrize("package", ["codex", "codex-linux-x64", "codex/node_modules/@openai/codex-linux-x64"])
def test_an_upgrade_behind_an_unchanged_npm_launcher_is_noticed(tmp_path, package):
    scope = tmp_path / "node_modules/@openai"
    (tmp_path / "codex").symlink_to(script(scope / "codex/bin/codex.js", "#!/usr/bin/env node\n"))
    for name in ("codex", package):
        script(scope / name / "package.json", '{"version": "0.9.0"}')
    before = program_stamp.stamp([str(tmp_path / "codex")])

    script(scope / package / "package.json", '{"version": "0.10.0"}')

    assert program_stamp.stamp([str(tmp_path / "codex")]) != before


@pytest.mark.parametrize("stored", ["{", "[]", '{"stamp": 1}'])
def test_a_damaged_record_is_learnt_again(alone, tmp_path, stored):
    alone.install(lacks="--no-daemon")
    judge(alone.program)
    [record] = tmp_path.glob("state/agent-mesh/.programs/*.json")
    record.write_text(stored)

    assert judge(alone.program).lacked == ("--no-daemon",)


@pytest.mark.parametrize(
    ("output", "refused"),
    [
        ("error: unexpected argument '--new' found\n\nUsage: codex --old", ["--new"]),
        ("error: unknown option '--new=x'", ["--new"]),
        ("\x1b[31mError: Unknown options: --new, --old\x1b[0m", ["--new", "--old"]),
        ("Unknown arguments: new, new-one, newOne", ["--new"]),
        ("hermes: error: unrecognized arguments: --new", ["--new"]),
        ("flag provided but not defined: --new", ["--new"]),
        ("error: unknown option '--newer'\n(Did you mean --new?)", []),
        ("error: a value is required for '--new <X>'", []),
    ],
)
def test_a_refusal_is_told_from_other_errors(output, refused):
    assert accepted_flags.refused_in(output, ["--new", "--old"]) == refused


def test_a_flag_is_dropped_with_its_value_and_nothing_more():
    words = ["--a", "1", "--b=2", "x", "--a", "--c", "--a", "exec", "--a", "{prompt}"]

    assert accepted_flags.without(words, ["--a", "--b"], ["exec"]) == ("x", "--c", "exec", "{prompt}")


def test_an_older_codex_starts_without_the_flag_and_a_newer_one_gets_it(mesh, codex):
    codex.install(lacks="--no-daemon")
    older = mesh.open("codex").start["argv"]
    codex.install()
    newer = mesh.open("codex", "--new").start["argv"]

    assert older[:2] == ["-c", "allow_login_shell=false"] and newer[:2] == ["--no-daemon", "-c"]


def test_the_users_own_flag_is_never_dropped_nor_blamed_on_the_mesh(mesh, codex):
    codex.install(lacks="--no-daemon")
    mesh.configure(runtimes={"codex": {"flags": ["--no-daemon"]}})

    error = mesh.json("open", "codex", code=1)["error"]

    assert "unexpected argument '--no-daemon'" in error and "the mesh added" not in error


def test_a_flag_that_only_a_restore_needs_does_not_fail_doctor(mesh, codex):
    codex.install(lacks="--new")
    mesh.configure(runtimes={"codex": {"resume_flags": ["--new={conversation}"]}}, default_fleet=["codex"])

    [finding] = [one for one in mesh.json("doctor")["findings"] if one["check"] == "codex"]

    assert finding["level"] == "warn" and "a restore, a worktree or a subfolder may fail" in finding["detail"]


def test_an_exit_over_a_flag_of_the_meshs_is_explained_and_its_fix_works(mesh, codex):
    codex.install(lacks="--new")
    row = {"mesh_flags": ["--new", "value"]}
    mesh.configure(runtimes={"codex": row}, default_fleet=["codex"])

    error = mesh.json("open", "codex", code=1)["error"]
    [finding] = [one for one in mesh.json("doctor", code=1)["findings"] if one["check"] == "codex"]

    fix = 'optional_flags = ["--no-daemon", "--new"] under [runtimes.codex]'
    assert "does not accept --new, which the mesh added" in error and fix in error
    assert finding["level"] == "fail" and "cannot start" in finding["detail"] and fix in finding["fix"]
    mesh.configure(runtimes={"codex": row | {"optional_flags": ["--no-daemon", "--new"]}})
    assert not {"--new", "value"} & set(mesh.open("codex").start["argv"])
    [finding] = [one for one in mesh.json("doctor")["findings"] if one["check"] == "codex"]
    assert finding["level"] == "ok"
    assert (
        finding["detail"].startswith("0.150.0, within the tested 0.139.0 to") and "without --new" in finding["detail"]
    )


def test_after_a_downgrade_behind_a_shim_the_second_try_works(mesh, codex):
    mesh.open("codex")
    codex.swap(lacks="--no-daemon")

    assert "open it again" in mesh.json("open", "codex", "--new", code=1)["error"]
    assert "--no-daemon" not in mesh.open("codex", "--new").start["argv"]


def test_a_headless_run_drops_the_flag_and_other_mail_does_not_wait_for_the_asking(mesh, codex):
    codex.install(lacks="--new")
    row = {"headless_flags": ["exec", "--new"], "optional_flags": ["--new"]}
    mesh.configure(runtimes={"codex": row}, headless={"builder": {"runtime": "codex"}})
    (codex.folder / "hang").touch()

    mesh.spawn("agent-mesh", "send", "--from", "operator", "builder", "Build it")
    wait_until(lambda: codex.calls)
    slow = next(event for event in mesh.bus_events() if event.get("summary") == "Build it")
    other = mesh.send("operator", "Meanwhile", "--no-reply", sender="script")

    mesh.wait_for_status(other, "delivered")
    assert mesh.show(slow)["status"] == "pending"
    (codex.folder / "hang").unlink()
    mesh.wait_for_status(slow, "completed", "failed")
    assert [run.start["argv"] for run in mesh.stage.all()] == [["exec", "--json"]]
    assert codex.calls[0] == "exec --help"
