"""The fleet's JSON files, as another release or an accident may leave them."""

import fcntl
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import registry, relaunch, teams
from tests.work.plans.support import outcomes, run, step, with_headless_agent
from tests.work.teams.support import start

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1"
UNREADABLE = {"of another version": ('{"version": 2}', "Upgrade agent-mesh"), "damaged": ("{ torn", "is damaged")}


def state_folder(mesh):
    [folder] = mesh.home.glob(".local/state/agent-mesh/*/fleet.json")
    return folder.parent


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """It holds the format-1 fixture."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    shutil.copytree(FIXTURE / "memory", tmp_path / "project/memory")
    workspace = Workspace(str(tmp_path / "project"))
    shutil.copytree(FIXTURE / "state", workspace.private.path())
    return workspace


def test_what_is_written_has_just_the_keys_of_format_1(workspace):
    for file in (registry.file(workspace), relaunch.file(workspace), teams.manifest(workspace, "fix")):
        before, value = json.loads(Path(file.path).read_text()), file.read()
        Path(file.path).unlink()

        file.write(value)

        assert json.loads(Path(file.path).read_text()) == before


def test_whether_a_stranger_is_in_an_unreadable_team_is_not_known(workspace):
    team = replace(teams.get(workspace, "fix"), standing=teams.Standing.RUNNING)
    teams.manifest(workspace, "fix").write(team)
    teams.folder(workspace).write("old.json", b'{"version": 2}')

    assert teams.of_member(workspace, "fix-worker-1", "a") == team
    assert teams.of_member(workspace, "claude-main", "b") is None
    with pytest.raises(MeshError, match="team old"):
        teams.full_address(workspace, "leader", "old-worker-1", "c", [])
    with pytest.raises(MeshError, match="fix-worker-1, old-worker-1"):
        teams.full_address(workspace, "worker-1", "claude-main", "b", [])


def test_a_roster_with_an_unknown_key_is_kept_whole_and_restored(mesh):
    mesh.open("claude")
    roster = state_folder(mesh) / "roster.json"
    mesh.kill_dispatcher()
    roster.write_text(json.dumps([row | {"nickname": "ada"} for row in json.loads(roster.read_text())]))

    mesh.open("codex")
    mesh.kill_server()

    assert [row.get("nickname") for row in json.loads(roster.read_text())] == ["ada", None]
    assert [agent["window"] for agent in mesh.json("attach", "--restore")["agents"]] == ["0-claude", "1-Codex"]


def test_a_newer_roster_stops_no_launch_and_is_left_alone(mesh):
    mesh.open("claude")
    roster = state_folder(mesh) / "roster.json"
    mesh.kill_dispatcher()
    roster.write_text(newer := '{"version": 2, "members": []}')

    assert mesh.send(mesh.open("codex"), "hello")["status"] == "delivered"

    assert roster.read_text() == newer
    assert "Upgrade agent-mesh" in mesh.json("attach", "--restore", code=1)["error"]
    assert "roster.json is stored in format version 2" in mesh.run("doctor").out


def test_locks_that_are_never_released_stop_neither_a_launch_nor_mail(mesh):
    mesh.open("claude")
    with (mesh.state / "run/registry.lock").open("w") as one, (state_folder(mesh) / "roster.lock").open("w") as other:
        for lock in (one, other):
            fcntl.flock(lock, fcntl.LOCK_EX)

        assert mesh.send(mesh.open("codex"), "hello")["status"] == "delivered"

        assert "codex" in (state_folder(mesh) / "roster.json").read_text()


@pytest.mark.parametrize("fault", UNREADABLE)
def test_an_unreadable_manifest_fails_only_what_is_about_its_team(mesh, fault):
    text, said = UNREADABLE[fault]
    with_headless_agent(mesh)
    mesh.stage.on("Do ", reply="DONE: ok")
    start(mesh, "pi")
    (manifest := state_folder(mesh) / "teams/old.json").write_text(text)

    assert {"bot", "fix-worker-1"} <= set(mesh.agents())
    assert mesh.json("hud")["agents"] and mesh.json("team", "status", "fix")["standing"] == "running"
    for address in ("bot", "fix-worker-1"):
        mesh.wait_for_status(mesh.send(address, "Do this"), "delivered", "completed")
    assert outcomes(run(mesh, step("a", "bot"))) == {"a": ("completed", 1)}
    assert mesh.json("task", "status")["team"] == "fix"

    assert said in mesh.json("team", "status", "old", code=1)["error"]
    assert "Name one: fix, old" in mesh.json("team", "stop", code=1)["error"]
    [finding] = (finding for finding in mesh.json("doctor")["findings"] if finding["check"] == "teams")
    assert said in finding["detail"]
    assert manifest.read_text() == text


def test_an_agent_that_a_newer_registry_does_not_list_is_still_known_as_a_sender(mesh):
    mesh.start_fleet()
    mesh.kill_dispatcher()
    (mesh.state / "agents.json").write_text(newer := '{"version": 2}')

    sent = mesh.open("codex").run("mesh-send", "--json", "operator", "hello")

    assert json.loads(sent.out).get("from") == "codex-cloud", sent
    assert (mesh.state / "agents.json").read_text() == newer
