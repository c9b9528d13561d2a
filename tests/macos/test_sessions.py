"""Outside the desktop session the Keychain is shut, so a fleet that started there would be logged out."""

import os
import plistlib
from pathlib import Path

import pytest


def as_cron(mesh, *argv):
    variables = [f"{name}={mesh.env[name]}" for name in ("HOME", "TMUX_TMPDIR")]
    return mesh.execute("env", "-i", *variables, "PATH=/usr/bin:/bin", *argv, cwd="/")


@pytest.fixture
def smoke(mesh, tools):
    mesh.configure(default_fleet=["pi"])
    return tools / "mesh-smoke", "--json", "--workspace", mesh.workspace


def test_cron_starts_no_fleet_and_says_what_would(mesh, macos, smoke):
    (macos / "session").write_text("Background")

    result = as_cron(mesh, *smoke)

    [problem] = result.json["problems"]
    assert result.code == 1 and "Keychain" in problem and "launchd job" in problem
    assert not mesh.machine.sockets() and not mesh.stage.all()


def test_cron_tops_up_a_running_fleet(mesh, macos, smoke):
    mesh.open("codex")
    (macos / "session").write_text("Background")
    (macos / "keychain").touch()

    assert as_cron(mesh, *smoke).json["healthy"]
    assert sorted(mesh.agents()) == ["codex-cloud", "pi-main"]


def test_over_ssh_a_fleet_starts_once_the_keychain_is_unlocked(mesh, macos):
    (macos / "session").write_text("Background")
    (macos / "keychain").touch()

    assert "security unlock-keychain" in mesh.json("open", "pi", code=1)["error"] and not mesh.machine.sockets()
    [finding] = [finding for finding in mesh.json("doctor", code=None)["findings"] if finding["check"] == "system"]
    assert "Keychain is shut" in finding["detail"]

    (macos / "keychain").unlink()
    assert mesh.open("pi").alive


def test_the_launchd_job_that_doctor_prints_starts_a_fleet(mesh):
    project = mesh.another_project("<R&D> 100% 專案")
    project.configure(default_fleet=["pi"])
    project.env["XDG_STATE_HOME"] = str(mesh.home / "my state")
    printed, document = project.run("doctor").out, project.json("doctor", code=None)
    job = plistlib.loads(printed[printed.index("<?xml") : printed.index("Then run")].encode())

    assert job == plistlib.loads(document["launchd"]["plist"].encode())
    assert "crontab" not in printed and document["crontab"].startswith("*/10 ")
    path = mesh.home / f"Library/LaunchAgents/{job['Label']}.plist"
    assert printed.rstrip().endswith(f"launchctl bootstrap gui/{os.getuid()} {path}")
    assert (job["LimitLoadToSessionType"], job["AbandonProcessGroup"], job["StartInterval"]) == ("Aqua", True, 600)

    variables = [f"{name}={value}" for name, value in job["EnvironmentVariables"].items()]
    done = as_cron(project, *variables, *job["ProgramArguments"])  # launchd gives as little, but in the desktop session
    assert (done.code, done.out, done.err) == (0, "", "")
    assert list(project.agents()) == ["pi-main"]


def test_an_agent_with_no_locale_gets_one_that_every_macos_has(mesh):
    agent = mesh.standin(mesh.json("open", "pi", env={"LANG": None, "LC_ALL": "C"}))

    assert b"LC_CTYPE=en_US.UTF-8" in Path(f"/proc/{agent.pid}/environ").read_bytes().split(b"\0")
