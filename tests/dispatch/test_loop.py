"""Nobody is held up by somebody else's trouble. Whatever is slow here waits until the test lets it go."""

import json
import shlex
import shutil
import signal

import pytest

from tests.support.checks import inbox, notice
from tests.support.machine import kill
from tests.support.waiting import wait_until

CRON = dict.fromkeys(("TERM", "SHELL", "LANG")) | {"PATH": "/usr/bin:/bin"}


class Gate:
    """`script` is shell code that waits while the gate is closed."""

    def __init__(self, mesh):
        self.closed, self.reached = mesh.machine.root / "closed", mesh.machine.root / "reached"
        closed, reached = (shlex.quote(str(path)) for path in (self.closed, self.reached))
        self.script = f"while [ -e {closed} ]; do : >{reached}; sleep 0.05; done\n"

    def is_holding(self):
        self.reached.unlink(missing_ok=True)
        return wait_until(self.reached.exists, timeout=3)


@pytest.fixture
def gate(mesh):
    return Gate(mesh)


def test_a_team_manifest_of_another_version_holds_up_no_mail(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")
    [state] = (path.parent for path in mesh.home.glob(".local/state/agent-mesh/*/fleet.json"))
    (state / "teams").mkdir()
    (state / "teams/later.json").write_text('{"version": 2}')
    codex.set(busy=True)
    queued = [notice(mesh, codex, text) for text in ("one", "two")]
    codex.set(busy=False)

    for message in queued:
        mesh.wait_for_status(message, "delivered")
    assert notice(mesh, pi)["status"] == "delivered"
    assert "mail for codex-cloud" not in inbox(mesh)


def test_a_slow_git_holds_up_no_mail(mesh, gate):
    real = shutil.which("git", path=mesh.env["PATH"])
    (mesh.bin / "git").write_text(f'#!/bin/sh\n{gate.script}exec {real} "$@"\n')
    (mesh.bin / "git").chmod(0o755)
    codex = mesh.open("codex")
    notice(mesh, codex)
    gate.closed.touch()

    (mesh.workspace / "file").touch()
    assert mesh.execute(real, "add", "file").code == 0
    wait_until(gate.reached.exists)
    sent = notice(mesh, codex)

    assert sent["status"] == "delivered" and gate.is_holding()
    gate.closed.unlink()


@pytest.mark.parametrize("has_fleet", [False, True])
def test_a_slow_login_shell_under_cron_holds_up_only_the_run_that_needs_it(mesh, gate, has_fleet):
    mesh.configure(runtimes={"script": {"launch_command": "printenv", "headless_flags": ["FROM_THE_PROFILE"]}})
    mesh.configure(headless={"bot": {"runtime": "script"}})
    other = mesh.open("codex").id
    if has_fleet:
        mesh.stop_dispatching()
    else:
        mesh.kill_server()
        wait_until(lambda: not mesh.kill_dispatcher())
    with (mesh.home / ".zprofile").open("a") as profile:
        profile.write(f"{gate.script}export FROM_THE_PROFILE=yes\n")
    gate.closed.touch()

    def from_cron(to, *flags):
        send = (shutil.which("mesh-send", path=mesh.env["PATH"]), "--json", "--from", "cron", *flags, to, "hello")
        return mesh.execute(*send, env=CRON).json

    run = from_cron("bot", "--timeout", "0")
    wait_until(gate.reached.exists)

    assert from_cron(other if has_fleet else "operator", "--no-reply")["status"] == "delivered"
    assert gate.is_holding() and mesh.show(run)["status"] == "pending"
    gate.closed.unlink()
    assert mesh.wait_for_status(run, "completed")["reply"]["summary"] == "DONE: yes"


def test_mail_arrives_while_a_burst_of_bare_lines_is_worked_off(mesh):
    codex, count = mesh.open("codex"), 50_000
    with mesh.bus.open("a") as bus:
        bus.writelines(json.dumps({"from": "cron", "to": "operator", "task": f"t{n}"}) + "\n" for n in range(count))

    assert notice(mesh, codex)["status"] == "delivered"

    assert mesh.bus.read_bytes().count(b'"event": "failed"') < count / 2
    wait_until(lambda: "limits.messages_per_minute" in mesh.run("inbox", "--keep").out)
    assert mesh.run("inbox").out.count("limits.messages_per_minute") == 1


def test_schedules_of_a_later_release_are_reported_and_hold_up_no_run(mesh):
    mesh.configure(runtimes={"script": {"launch_command": "echo", "headless_flags": ["ran"]}})
    mesh.configure(headless={"bot": {"runtime": "script"}})
    mesh.state.mkdir(parents=True)
    (mesh.state / "schedules.json").write_text('{"version": 2}')

    assert mesh.json("dispatch", "--once") == {"ran": True}

    assert "may hold up the schedules" in inbox(mesh)
    assert mesh.send("bot", "hello", "--wait")["reply"]["summary"] == "DONE: ran"


def test_a_stopped_tmux_server_is_waited_for_once_and_not_in_every_round(mesh):
    calls, real = mesh.machine.root / "calls", shutil.which("tmux", path=mesh.env["PATH"])
    (mesh.bin / "tmux").write_text(
        f'#!/bin/sh\n[ "$4" = source-file ] || exec {real} "$@"\n'
        f'script=$(cat); echo "$script" >>{calls}; exec {real} "$@" <<EOF\n$script\nEOF\n'
    )
    (mesh.bin / "tmux").chmod(0o755)
    codex = mesh.open("codex")
    server = int(mesh.format(codex.pane, "#{pid}"))
    kill(server, signal.SIGSTOP)
    try:
        held = mesh.send(codex, "check the build", "--no-reply", code=4)
        looks = calls.read_text().count("list-panes")
        for _ in range(3):
            assert mesh.send("operator", "hello", sender="cron")["status"] == "delivered"
        assert "did not answer" in held["reason"] and calls.read_text().count("list-panes") == looks
    finally:
        kill(server, signal.SIGCONT)
    mesh.wait_for_status(held, "delivered")
