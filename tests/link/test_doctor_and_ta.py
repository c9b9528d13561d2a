"""`doctor` and `ta box`, which each dial by themselves."""

from tests.support.hosts import Host
from tests.support.waiting import wait_until


def test_doctor_says_what_each_remote_allows_or_how_to_mend_it(mesh, box):
    Host(mesh, "narrow", accept=["claude"]).force_link("--remote", "desk", "--accept", "codex,reviewer")
    Host(mesh, "nokey").ssh.refuse_key()
    Host(mesh, "stranger").ssh.forget_host_key()
    Host(mesh, "noprogram", program="/nowhere/agent-mesh")
    Host(mesh, "nofolder", workspace="/nowhere")
    earlier = mesh.machine.root / "earlier"
    earlier.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo agent-mesh 0.0.9\n'
        "echo \"agent-mesh: there is no command 'link'.\" >&2; exit 2\n"
    )
    earlier.chmod(0o755)
    Host(mesh, "old", program=str(earlier))
    schedule = {"cron": "0 9 1 1 *", "message": "Hello"}
    mesh.configure(schedules={"good": schedule | {"to": "codex@box"}, "bad": schedule | {"to": "codex@bax"}})

    findings = mesh.json("doctor", code=1)["findings"]

    remotes = {finding["detail"].partition(":")[0]: finding for finding in findings if finding["check"] == "remotes"}
    assert [name for name, finding in remotes.items() if finding["level"] == "ok"] == ["box", "narrow"]
    assert "as laptop, this project may ask any agent there, and run" in remotes["box"]["detail"]
    assert "as desk, this project may ask codex, reviewer there, but not run" in remotes["narrow"]["detail"]
    assert remotes["narrow"]["detail"].endswith("It may ask claude here")
    for name, fix in {
        "nokey": "ssh-copy-id nokey",
        "stranger": "check the host key",
        "noprogram": "remotes.noprogram.program",
        "nofolder": "remotes.nofolder.workspace",
        "old": "upgrade",
    }.items():
        assert fix in remotes[name]["fix"], remotes[name]
    assert "0.0.9" in remotes["old"]["detail"]
    [misspelt] = (finding for finding in findings if finding["check"] == "schedules")
    assert "Did you mean box?" in misspelt["detail"] and "schedules.bad.to" in misspelt["fix"]
    assert not mesh.dispatcher_pid() and not box.dispatcher_pid()


def enters(mesh, far, name, **options):
    far.open("codex")
    person = mesh.terminal("ta", name, **options)
    person.wait_for("Codex")
    wait_until(lambda: far.tmux("list-clients"))
    person.type("\x02d")
    return person.finish()


def test_ta_enters_a_fleet_over_ssh_from_any_folder_unless_the_key_is_forced(mesh, box):
    assert enters(mesh, box, "box", cwd=mesh.home) == 0
    assert not mesh.machine.sockets() and not list(mesh.home.glob(".local/state/agent-mesh/*"))

    box.force_link("--remote", "laptop", "--accept", "all", "--allow-commands")
    assert "is forced" in mesh.json("attach", "box", code=1)["error"]
    box.ssh.refuse_key()
    assert "ssh-copy-id box" in mesh.json("attach", "box", code=4)["error"]


def test_ta_starts_and_enters_the_fleet_of_another_project(mesh, back):
    assert mesh.json("attach", "back") == {"remote": "back", "fleet": True}
    assert back.json("discover")["fleet"] and not mesh.json("discover")["fleet"]

    assert enters(mesh, back, "back") == 0
