"""`agent-mesh doctor`."""

import re
import shutil
import signal

from tests.support.machine import kill
from tests.support.waiting import wait_until


def findings(mesh, code=0, **options):
    document = mesh.json("doctor", code=code, **options)
    assert all(finding["fix"] for finding in document["findings"] if finding["level"] != "ok"), document
    return {finding["check"]: finding for finding in document["findings"]}


def program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_a_fresh_project_is_healthy_and_nothing_is_started(mesh):
    mesh.configure(default_fleet=["grok"], runtimes={"claude": {"tested_version": "0.0.0"}})

    found = findings(mesh)

    assert {found[name]["level"] for name in ("tmux", "config", "claude", "reply")} == {"ok"}
    assert [found[name]["level"] for name in ("codex", "grok", "agy")] == ["warn", "warn", "note"]
    assert found["codex"]["detail"].startswith("0.0.0; the tested version is")
    assert "npm install" in found["grok"]["fix"]
    assert mesh.machine.sockets() == []
    assert not (mesh.workspace / "memory").exists()


def test_it_survives_a_broken_config_no_tmux_and_no_workspace(mesh):
    mesh.machine.config_file.write_text("default_fleet = [")
    only_the_mesh = mesh.machine.root / "only"
    only_the_mesh.mkdir()
    (only_the_mesh / "agent-mesh").symlink_to(shutil.which("agent-mesh", path=mesh.env["PATH"]))

    for cwd, more in ((mesh.workspace, set()), (mesh.home, {"workspace"})):
        found = findings(mesh, code=1, env={"PATH": str(only_the_mesh)}, cwd=cwd)
        assert {name for name in found if found[name]["level"] == "fail"} == {"tmux", "config", "runtimes"} | more


def test_an_old_tmux_and_runtimes_that_hang_or_crash_are_reported(mesh):
    program(mesh.bin / "tmux", "echo tmux 3.1c")
    program(mesh.bin / "codex", "sleep 600")
    program(mesh.bin / "pi", "echo node is too old >&2; exit 9")
    impatient = "import agent_mesh, mesh_core.base.asking as a; a.ANSWER_SECONDS = 3; agent_mesh.main(['doctor'])"

    text = mesh.execute("python", "-c", impatient).out

    assert re.search(r"^fail +tmux .*3\.1c\n +fix: install tmux 3\.2a", text, re.MULTILINE)
    assert "did not answer in 3 s" in text
    assert "status 9: node is too old" in text
    assert "\x1b" not in text


def test_a_running_fleet_its_dispatcher_and_its_bus_are_checked(mesh):
    pi = mesh.open("pi")
    mesh.send(pi, "hello")
    found = findings(mesh)
    assert {found[name]["level"] for name in ("socket", "dispatcher", "bus")} == {"ok"}
    pid = wait_until(mesh.dispatcher_pid)
    pi.set(dialog="approval")
    with mesh.bus.open("a") as bus:
        bus.write("not JSON\n")
    assert "1 line(s) cannot be used" in findings(mesh)["bus"]["detail"]

    kill(pid, signal.SIGSTOP)
    mesh.git("add", "-f", mesh.bus)
    found = findings(mesh, code=1)

    assert found["dispatcher"]["fix"] == f"kill -CONT {pid}"
    assert "git tracks the bus" in found["bus"]["detail"]
    assert "pi-main is blocked" in found["agents"]["detail"]


def test_a_shell_that_resets_path_is_found_out(mesh):
    (mesh.home / ".zshenv").write_text("PATH=/nowhere\n")

    assert "take mesh-reply off" in findings(mesh, code=1)["reply"]["detail"]


def test_the_crontab_line_works_as_pasted(mesh):
    project = mesh.another_project("100% o'clock $HOME 專案")
    project.configure(default_fleet=["pi"])
    project.env["XDG_STATE_HOME"] = str(mesh.home / "state 5%")
    document = project.json("doctor", code=None)
    line = document["crontab"]
    assert "launchd" in document or line in project.run("doctor").out.split("\n")

    # Cron takes five fields, ends the command at a bare %, and gives sh next to no environment.
    command = re.split(r"(?<!\\)%", line.split(" ", 5)[5])[0].replace(r"\%", "%")
    done = project.execute("env", "-i", f"HOME={mesh.home}", "PATH=/usr/bin:/bin", "/bin/sh", "-c", command, cwd="/")

    assert (done.code, done.out, done.err) == (0, "", "")
    assert list(project.agents()) == ["pi-main"]
    assert [standin.start["cwd"] for standin in mesh.stage.all()] == [str(project.workspace)]


def test_a_schedule_for_a_misspelt_agent_is_found_before_it_is_due(mesh):
    schedules = {to: {"cron": "0 9 1 1 *", "to": to, "message": "Hello"} for to in ("reveiwer", "reviewer", "codex")}
    mesh.configure(headless={"reviewer": {"runtime": "claude"}}, schedules=schedules)

    [finding] = [finding for finding in mesh.json("doctor")["findings"] if finding["check"] == "schedules"]

    assert "Did you mean reviewer?" in finding["detail"] and "schedules.reveiwer.to" in finding["fix"]


def test_a_profile_that_cannot_be_opened_here_is_named_and_one_that_can_is_an_address(mesh):
    profiles = {"reviewer": {"runtime": "claude"}, "web": {"runtime": "pi", "folder": "packages/web"}}
    mesh.configure(profiles=profiles, schedules={"daily": {"cron": "0 9 * * *", "to": "reviewer", "message": "Go"}})

    found = [finding for finding in mesh.json("doctor")["findings"] if finding["check"] in ("profiles", "schedules")]

    assert [finding["level"] for finding in found] == ["ok", "warn"]
    assert found[1]["detail"].startswith("web: ") and "packages/web does not exist" in found[1]["detail"]


def test_hooks_that_say_nothing_of_a_turn_are_reported(mesh):
    pi = mesh.open("pi")
    assert "no turn yet" in findings(mesh)["hooks"]["detail"]

    mesh.wait_for_status(mesh.send(pi, "hello", "--no-reply"), "delivered")
    mesh.wait_for_state(pi, "idle")

    found = findings(mesh)["hooks"]
    assert found["level"] == "warn" and "no automatic reply" in found["detail"]
