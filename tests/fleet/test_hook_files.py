"""The paths that a launched agent holds."""

import json
import os
from pathlib import Path

import pytest

import mesh_core
from agent_mesh import AGENTS
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import hook_files

PACKAGE = Path(mesh_core.__file__).parent
HOOKS = ("agent-mesh/hooks/hooks.json", "opencode.js", "pi.js", "signal.mjs")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Workspace(str(tmp_path / "project"))


@pytest.mark.parametrize("path", ["hook.py", "gemini-policy.toml", *(f"hooks/{name}" for name in HOOKS)])
def test_a_file_that_agents_of_the_first_release_hold_stays_where_it_is(path):
    assert (PACKAGE / "fleet" / path).is_file()


def test_no_row_of_the_catalog_names_the_package():
    assert str(PACKAGE) not in repr(AGENTS)


def test_a_launch_points_at_copies_in_the_state_folder(mesh):
    claude, pi = mesh.open("claude"), mesh.open("pi")

    [copies] = mesh.home.glob(".local/state/agent-mesh/*/hooks")
    assert f"--plugin-dir={copies}/agent-mesh" in claude.start["argv"]
    assert f"{copies}/pi.js" in pi.start["argv"]
    assert str(PACKAGE) not in json.dumps([claude.start["argv"], pi.start["argv"]])
    for name in HOOKS:
        assert (copies / name).read_bytes() == (PACKAGE / "fleet/hooks" / name).read_bytes()
    assert (copies / "gemini-policy.toml").read_bytes() == (PACKAGE / "fleet/gemini-policy.toml").read_bytes()


def test_a_headless_run_may_be_given_the_copies_with_no_fleet_running(mesh):
    flags = ["-p", "--extension={hooks}/pi.js"]
    mesh.configure(runtimes={"pi": {"headless_flags": flags}}, headless={"bot": {"runtime": "pi"}})
    mesh.stage.on("work", reply="DONE: ok")

    mesh.send("bot", "work", "--wait")

    [copy] = mesh.home.glob(".local/state/agent-mesh/*/hooks/pi.js")
    assert f"--extension={copy}" in mesh.stage.all()[0].start["argv"]


def test_only_a_copy_that_differs_is_written_again(workspace):
    copies, signal = Path(hook_files.hooks_folder(workspace)), Path(hook_files.signal_program(workspace))
    untouched = {path: path.stat().st_ino for path in (copies / "opencode.js", signal)}
    (copies / "pi.js").write_text("of another release")

    hook_files.hooks_folder(workspace)
    hook_files.signal_program(workspace)

    assert (copies / "pi.js").read_bytes() == (PACKAGE / "fleet/hooks/pi.js").read_bytes()
    assert {path: path.stat().st_ino for path in untouched} == untouched


def test_a_signal_program_that_can_no_longer_be_run_is_written_again(workspace):
    os.chmod(hook_files.signal_program(workspace), 0o600)

    assert os.access(hook_files.signal_program(workspace), os.X_OK)
