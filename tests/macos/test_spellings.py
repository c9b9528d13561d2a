"""One folder is one workspace, in whatever letter case or Unicode form its name was typed."""

import unicodedata

import pytest

from tests.macos import environment
from tests.support.release import Installation, Wheels
from tests.support.waiting import wait_until
from tests.work.plans.support import step
from tests.work.teams.support import run_team, tracked

STORED = "Café"
TYPED = {"case": "cAFÉ", "form": unicodedata.normalize("NFD", STORED)}


@pytest.fixture(params=["macos", "wsl"])
def tools(request, tools_with):
    return tools_with("imitation", "spellings") if request.param == "macos" else tools_with("spellings")


def spell(folder, *names):
    """Gives a folder more spellings, and returns the first."""
    for name in {*names, *map(str.swapcase, (*names, folder.name))} - {folder.name}:
        folder.with_name(name).symlink_to(folder.name)
    return folder.with_name(names[0])


@pytest.fixture
def project(mesh):
    return mesh.another_project(STORED)


@pytest.fixture
def typed(project):
    return spell(project.workspace, TYPED["case"])


def state_folders(mesh):
    return [path.parent for path in mesh.home.glob(".local/state/agent-mesh/*/fleet.json")]


def test_the_imitation_keeps_what_was_typed(project, typed):
    printed = project.execute("python", "-c", "import os, sys; print(os.path.realpath(sys.argv[1]))", typed).out

    assert printed.strip() == str(typed)


def test_two_spellings_have_one_fleet(project, typed):
    opened = project.json("open", "pi", "--workspace", typed)
    seen = project.json("discover")

    assert [(agent["instance"], agent["state"]) for agent in seen["agents"]] == [(opened["instance"], "idle")]
    assert project.json("discover", env={"AGENT_MESH_WORKSPACE": str(typed)})["workspace"] == str(project.workspace)
    assert len(project.machine.sockets()) == len(state_folders(project)) == 1


@pytest.mark.parametrize("tools", ["macos"], indirect=True)
def test_so_have_two_unicode_forms(project):
    project.open("pi")

    assert project.json("discover", "--workspace", spell(project.workspace, TYPED["form"]))["agents"]


def test_a_folder_and_a_schedule_may_be_named_in_another_case(project, typed):
    (project.workspace / "Web").mkdir()
    spell(project.workspace / "Web", "web")
    daily = {"cron": "0 9 1 1 *", "to": "pi", "message": "Go", "workspace": str(typed)}
    project.configure(schedules={"daily": daily}, profiles={"web": {"runtime": "pi", "folder": f"{typed}/web"}})

    assert project.open("web").start["cwd"] == str(project.workspace / "Web")
    assert [schedule["name"] for schedule in project.json("schedule")["schedules"]] == ["daily"]


def test_a_program_in_the_workspace_is_passed_over_under_any_spelling(project, typed):
    (project.workspace / "bin").mkdir()
    planted = project.workspace / "bin/tmux"
    planted.write_text(f"#!/bin/sh\ntouch {project.home}/ran\n")
    planted.chmod(0o755)

    project.json("open", "pi", env={"PATH": f"{typed}/bin:{project.env['PATH']}"})

    assert not (project.home / "ran").exists()


def test_a_team_works_under_a_typed_name(project, typed):
    project.env["AGENT_MESH_WORKSPACE"] = str(typed)
    project.stage.on("Do a", run="echo 1 > a.txt", reply="DONE: ok")

    run_team(project, step("a", "claude"), workers="claude")
    project.json("team", "merge", "fix")

    assert "a.txt" in tracked(project)


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return Wheels.build(tmp_path_factory.mktemp("wheels"))


@pytest.mark.parametrize("has_a_second", [False, True])
def test_a_fleet_that_the_release_started_under_a_typed_name_is_kept(project, typed, wheels, has_a_second):
    release = Installation(project.machine.root / "venv", wheels)
    environment.load_at_start(project.machine.root / "venv", "spellings")

    def released(*words):
        return project.execute(release.bin / "agent-mesh", *words, "--json").json

    released("open", "pi", "--workspace", typed)
    socket = released("discover", "--workspace", typed)["socket"]
    [state], [standin] = state_folders(project), project.stage.all()
    if has_a_second:  # which started later, and has ended
        released("open", "codex")
        project.execute("tmux", "-S", released("discover")["socket"], "kill-server")
    release.upgrade()
    project.kill_dispatcher()

    assert project.socket == socket
    project.wait_for_state(standin, "idle")
    project.send("pi", "Still there?")
    standin.wait_for_prompt("Still there?")
    warnings = [
        finding["detail"] for finding in project.json("doctor", code=None)["findings"] if finding["check"] == "system"
    ]
    assert len(warnings) == has_a_second and all("another spelling" in text for text in warnings)

    if not has_a_second:
        project.kill_server()
        wait_until(lambda: not project.dispatcher_pid())
        assert project.open("pi").alive and state_folders(project) == [state]
