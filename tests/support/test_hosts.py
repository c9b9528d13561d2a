"""The second machine is what other tests take it for."""

import os

from tests.support.waiting import wait_until


def dial(mesh, *words):
    return mesh.execute("ssh", "-o", "BatchMode=yes", *words)


def test_a_session_has_the_hosts_variables_and_a_short_path(mesh, box):
    variables = dict(line.split("=", 1) for line in dial(mesh, "box", "env").out.splitlines())
    assert (variables["HOME"], variables["TMUX_TMPDIR"]) == (str(box.home), box.env["TMUX_TMPDIR"])
    assert not variables.keys() & {"TERM", "LD_PRELOAD"}
    assert dial(mesh, "box", "id -u; command -v codex").out == f"{os.getuid()}\n"
    assert dial(mesh, "box", "$SHELL -lc 'command -v codex'").out == f"{box.bin}/codex\n"
    assert "/dev/pts/" in dial(mesh, "-tt", "box", "tty").out


def test_keys_are_checked(mesh, box):
    box.ssh.force_command("echo", 'only "this"')
    assert dial(mesh, "box", "id").out == 'only "this"\n'
    box.ssh.refuse_key()
    assert "Permission denied (publickey)" in dial(mesh, "box", "id").err
    box.ssh.forget_host_key()
    assert "Host key verification failed" in dial(mesh, "box", "id").err


def test_a_connection_can_be_frozen_and_cut(mesh, box):
    def connect(*options):
        process = mesh.spawn("ssh", *options, "box", "while echo here; do sleep 0.1; done")
        assert process.stdout.readline() == "here\n"
        return process

    patient, impatient = connect(), connect("-o", "ServerAliveInterval=1", "-o", "ServerAliveCountMax=1")
    box.ssh.freeze()
    assert "not responding" in impatient.communicate(timeout=40)[1]
    box.ssh.thaw()
    wait_until(lambda: len(box.ssh.connections()) == 1)
    assert patient.poll() is None
    box.ssh.cut()
    assert (patient.wait(40), dial(mesh, "box", "true").code) == (255, 255)
    box.ssh.restore()
    assert dial(mesh, "box", "true").code == 0
