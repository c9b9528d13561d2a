"""What the dialling end says when the far end is not what it should be. `ssh` here only runs its command."""

import os
import signal

import pytest

from tests.support.waiting import wait_until

RUN_IT = 'for last; do :; done; exec sh -c "$last"'
GREETING = '{"frame": "hello", "version": "7.0", "oldest_protocol": 5, "newest_protocol": 6}'
EARLIER_RELEASE = """
case "$1" in --version) echo agent-mesh 0.0.9 ;; *) echo "agent-mesh: there is no command 'link'." >&2; exit 2 ;; esac
"""


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def far(mesh):
    script(mesh.bin / "ssh", RUN_IT)
    other = mesh.another_project("it's $(far) 專案")
    mesh.configure(remotes={"box": {"ssh": "box", "workspace": str(other.workspace)}})
    return other


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (
            f"echo '{GREETING}'; cat >/dev/null",
            "it has agent-mesh 7.0, which speaks protocols 5 to 6, and this side has 0.",
        ),
        (EARLIER_RELEASE, "it has agent-mesh 0.0.9, which has no link command, and this side has 0."),
    ],
    ids=["later", "earlier"],
)
def test_a_version_mismatch_holds_mail_and_names_both_versions_until_it_is_mended(mesh, far, program, said):
    mesh.configure(remotes={"box": {"program": script(mesh.home / "agent-mesh", program)}})

    held = mesh.send("operator@box", "Look")

    assert held["status"] == "pending" and said in held["reason"] and "upgrade agent-mesh" in held["reason"]
    mesh.configure(remotes={"box": {"program": ""}})
    mesh.wait_for_status(held, "delivered")


def test_a_folders_name_stays_text_and_the_program_is_found_under_the_home_folder(mesh, far):
    script(mesh.home / "my mesh", 'exec agent-mesh "$@"')
    mesh.configure(remotes={"box": {"program": "~/my mesh"}})

    assert mesh.send("operator@box", "Look")["status"] == "delivered"

    assert far.json("inbox")["messages"][0]["summary"] == "Look"


def test_a_master_that_has_frozen_is_dialled_around(mesh, far):
    through_a_master = "echo $$ > ~/far-end; [ -e ~/frozen ] && exec sleep 600"
    script(mesh.bin / "ssh", f'[ "$1" = -oControlPath=none ] || {{ {through_a_master}; }}; {RUN_IT}')
    mesh.configure(remotes={"box": {"timeout_seconds": 3, "program": str(mesh.machine.tools / "agent-mesh")}})
    mesh.start_fleet()
    mesh.send("operator@box", "before", "--no-reply")
    (mesh.home / "frozen").touch()

    os.killpg(int((mesh.home / "far-end").read_text()), signal.SIGSTOP)

    mesh.wait_for_status(mesh.send("operator@box", "later", "--no-reply"), "delivered")


def test_mail_for_a_remote_that_has_left_the_config_is_held_with_the_way_out(mesh, far):
    sent = mesh.send("operator@box", "Look")
    del mesh.machine.config["remotes"]
    mesh.configure()

    wait_until(lambda: "box is no longer in the config" in mesh.show(sent)["reason"])
    assert mesh.json("cancel", "--force", sent["id"])["status"] == "cancelled"


@pytest.mark.parametrize(
    ("remote", "fix"),
    [
        ({"workspace": "src/app"}, "must be a full path"),
        ({"workspace": "/a", "ssh": "-oProxyCommand=x"}, "Put any options in ~/.ssh/config"),
        ({"workspace": "/a", "accept": ["codex,claude"]}, "Give each its own quotes"),
        ({"ssh": "box"}, "remotes.box.workspace is missing"),
    ],
)
def test_a_wrong_remote_in_the_config_is_refused_with_the_fix(mesh, remote, fix):
    mesh.configure(remotes={"box": remote})

    assert fix in mesh.json("open", "codex@box", code=1)["error"]
    assert fix in mesh.json("discover", "--all", code=1)["error"]


@pytest.mark.parametrize("wrong", [{"workspace": "/no/such/folder"}, {"program": "/no/such/program"}], ids=min)
def test_the_status_of_all_names_the_key_that_is_wrong(mesh, far, wrong):
    mesh.configure(remotes={"box": wrong})

    [remote] = mesh.json("discover", "--all", code=4, cwd=mesh.home)["remotes"]

    assert f"remotes.box.{min(wrong)}" in remote["error"]
