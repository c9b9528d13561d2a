"""A fleet on a machine with its person's own tmux.conf and shell."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from mesh_core.base.tmux import for_any_shell
from tests.support.checks import arrives_once_and_alone, notice
from tests.support.waiting import wait_until

PLUGINS = Path(__file__).parents[1] / "fixtures/tmux-plugins"
UNATTACHED = ["set -g destroy-unattached on", "set -g exit-unattached on"]


def fish():
    found = shutil.which("fish")
    assert found, "the tests need fish"
    return found


def enter(mesh):
    person = mesh.terminal("ta")
    wait_until(lambda: "0:shell" in person.output or "1:shell" in person.output, "ta to enter the fleet")
    return person


def leave(mesh, person):
    mesh.tmux("detach-client", "-t", person.device)
    assert person.finish() == 0


@pytest.mark.parametrize(
    "settings",
    [
        *UNATTACHED,
        "\n".join(UNATTACHED),
        "set -gq allow-set-title off\nset -g allow-rename on",
        "set -g default-shell {fish}",
        "set -g default-command 'exec sleep 600'\nnew-session -d -s main",
        "set -g exit-unattached on\nnew-session -d -s agents -n shell",
    ],
)
def test_ta_enters_a_fleet_that_outlasts_its_person(mesh, settings):
    (mesh.home / ".tmux.conf").write_text(f"{settings.format(fish=fish())}\nset -g @loaded yes\n")
    mesh.configure(default_fleet=["codex"])
    person = enter(mesh)
    agent = mesh.standin("codex-cloud")
    assert mesh.format(agent.pane, "#{@loaded}") == "yes"

    leave(mesh, person)

    agent.set(busy=True)
    assert "title" in mesh.wait_for_state(agent, "busy")["reason"]
    agent.set(busy=False)
    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


def test_reloading_that_file_does_not_end_the_fleet(mesh):
    (mesh.home / ".tmux.conf").write_text("\n".join(UNATTACHED))
    agent, person = mesh.open("pi"), enter(mesh)

    mesh.tmux("source-file", mesh.home / ".tmux.conf")
    leave(mesh, person)

    arrives_once_and_alone(mesh, agent, notice(mesh, agent))


@pytest.mark.parametrize("path", [".config/tmux/tmux.conf", "elsewhere/tmux/tmux.conf"])
def test_the_file_is_read_once_wherever_tmux_would_find_it(mesh, path):
    file = mesh.home / path
    file.parent.mkdir(parents=True)
    file.write_text("set -ag @loaded x\n")
    if "elsewhere" in path:
        mesh.env["XDG_CONFIG_HOME"] = str(mesh.home / "elsewhere")
        (mesh.home / "elsewhere/agent-mesh").symlink_to(mesh.machine.config_file.parent)
    else:
        (mesh.home / ".tmux.conf").symlink_to(file)

    assert mesh.format(mesh.open("pi").pane, "#{@loaded}") == "x"


def test_anothers_server_keeps_its_settings(mesh):
    socket = mesh.machine.tmux_folder / "theirs"
    (mesh.home / ".tmux.conf").write_text("set -g @continuum-save-interval 15\n")
    assert mesh.execute("tmux", "-S", socket, "new-session", "-d", "-s", "main").code == 0

    mesh.json("open", "pi", "--socket", socket)

    assert mesh.execute("tmux", "-S", socket, "show-options", "-gv", "@continuum-save-interval").out == "15\n"


def test_a_server_with_no_session_has_no_fleet_and_gets_one(mesh):
    (mesh.home / ".tmux.conf").write_text("set -g exit-empty off\n")
    mesh.start_fleet()
    mesh.tmux("kill-session", "-t", "=agents")

    assert "no fleet is running" in mesh.json("discover", code=4)["error"]
    assert mesh.open("pi").id == "pi-main"


def test_a_second_open_waits_for_a_server_that_is_still_reading_that_file(mesh):
    loading, loaded = mesh.home / "loading", mesh.home / "loaded"
    os.mkfifo(loaded)
    (mesh.home / ".tmux.conf").write_text(f"run-shell 'touch {loading}; cat {loaded}'\n")
    first = mesh.spawn("mesh-open", "pi", "--new")
    wait_until(loading.exists)

    assert "no fleet is running" in mesh.json("discover", code=4)["error"]
    second = mesh.spawn("mesh-open", "pi", "--new")
    loaded.write_text("")

    assert (first.wait(), second.wait(), len(mesh.agents())) == (0, 0, 2)


def test_a_server_that_ends_just_before_the_fleet_starts_is_replaced_by_one_of_its_own(mesh):
    socket, tmux = mesh.machine.tmux_folder / "theirs", mesh.machine.tmux_program
    (mesh.home / ".tmux.conf").write_text("set -g @continuum-save-interval 15\n")
    assert mesh.execute("tmux", "-S", socket, "new-session", "-d", "-s", "main").code == 0
    end_theirs = f"until {tmux} -S {socket} kill-server 2>&1 | grep -q 'no server'; do :; done"
    (mesh.bin / "tmux").write_text(f'#!/bin/sh\ncase "$*" in *new-session*) {end_theirs} ;; esac\nexec {tmux} "$@"\n')
    (mesh.bin / "tmux").chmod(0o755)

    mesh.json("open", "pi", "--socket", socket)

    assert mesh.execute("tmux", "-S", socket, "show-options", "-gv", "@continuum-save-interval").out == "0\n"


@pytest.fixture
def saved(mesh):
    """The folder of the stand-ins for resurrect and continuum. A slow plugin is loaded after them."""
    folder = mesh.home / "saved"
    folder.mkdir()
    (folder / "last").write_text("restored\n")
    lines = [
        f"set -g @resurrect-dir {folder}",
        "set -g @continuum-restore on",
        "set -g @continuum-save-interval 1",
        "set -g status-interval 1",
        f"run-shell {shlex.quote(str(PLUGINS / 'load.sh'))}",
        "run-shell 'sleep 0.5'",
    ]
    (mesh.home / ".tmux.conf").write_text("\n".join(lines))
    return folder


def await_two_autosaves(mesh):
    log = mesh.home / "autosave.log"
    log.write_text("")
    wait_until(lambda: len(log.read_text()) >= 2, "the status line to run continuum twice")


def test_those_stand_ins_restore_and_save_in_an_ordinary_server(mesh, saved):
    socket = mesh.machine.tmux_folder / "theirs"
    mesh.terminal("tmux", "-S", socket, "new-session", "-s", "main")

    wait_until(lambda: (saved / "last").read_text().split() == ["main", "restored"])


def test_resurrect_and_continuum_neither_restore_into_a_fleet_nor_save_from_one(mesh, saved):
    enter(mesh)
    await_two_autosaves(mesh)
    assert "resurrect" not in mesh.tmux("list-keys")

    mesh.tmux("source-file", mesh.home / ".tmux.conf")
    await_two_autosaves(mesh)
    for script in ("save.sh", "restore.sh"):
        mesh.tmux("run-shell", f"{shlex.quote(str(PLUGINS / 'resurrect/scripts' / script))} 2>/dev/null; true")

    assert mesh.tmux("list-sessions", "-F", "#{session_name}") == "agents"
    assert (saved / "last").read_text() == "restored\n"


@pytest.mark.parametrize("shell", ["sh", "zsh", "fish"])
def test_a_command_for_tmux_means_the_same_in_each_shell(mesh, shell):
    words = ["it's", "back\\slash\\", "\\'", "$HOME (x) `y` *", "兩\n行", ""]

    done = mesh.execute(shell, "-c", for_any_shell("printf", "%s|", *words))

    assert done.out.split("|")[:-1] == words


def test_the_dispatcher_starts_where_tmux_runs_commands_in_fish(mesh):
    """As tmux 3.5 does."""
    mesh.start_fleet()
    mesh.stop_dispatching()

    mesh.spawn(fish(), "-c", mesh.tmux("show-options", "-v", "-t", "=agents:", "@mesh_dispatcher"))

    assert wait_until(mesh.dispatcher_pid)


def test_with_fish_an_agent_is_found_when_started_by_hand_and_cron_has_its_path(mesh):
    config = mesh.home / ".config/fish/config.fish"
    config.parent.mkdir()
    config.write_text("function fish_prompt; echo 'zsh% '; end\nset -gx FROM_FISH yes\n")
    mesh.env["SHELL"] = fish()
    by_hand = mesh.start_by_hand("codex", "Codex")
    arrives_once_and_alone(mesh, by_hand, notice(mesh, by_hand))
    by_hand.set(exit=0)
    mesh.wait_for_state(by_hand, "exited")
    mesh.kill_server()

    cron = {"TERM": None, "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    done = mesh.execute(shutil.which("mesh-open", path=mesh.env["PATH"]), "pi", env=cron)

    assert mesh.standin(done.out.strip()).run("printenv", "FROM_FISH").out == "yes\n"
