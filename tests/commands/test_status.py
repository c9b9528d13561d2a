"""What `mesh-status` and a single look of the HUD say, of one project and of all."""

import os
import signal

from tests.support.waiting import wait_until


def row_of(text, agent):
    return next(" ".join(row.split()) for row in text.split("\n") if row.startswith(agent))


def test_it_says_what_each_works_on_and_the_window_as_the_bar_does_and_names_no_rule(mesh):
    mesh.stage.on("審查", then={"busy": True})
    claude, codex, _ = mesh.open("claude"), mesh.open("codex"), mesh.open("pi")
    mesh.tmux("move-window", "-s", claude.pane, "-t", "=agents:7")
    mesh.send(codex, "審查 the\nparser")
    claude.set(dialog="approval")
    mesh.wait_for_state(codex, "busy")

    text = mesh.run("discover").out

    assert row_of(text, "claude-main") == "claude-main 7:0-claude blocked typed needs you in window 7"
    assert row_of(text, "codex-cloud") == "codex-cloud 2:1-Codex busy typed 審查 the parser"
    assert row_of(text, "pi-main") == "pi-main 3:2-Pi idle typed"
    described = mesh.agents()["claude-main"]
    assert (described["window"], described["window_number"], described["reason"]) == ("0-claude", 7, "approval")


def test_all_lists_every_fleet_from_any_folder_and_one_that_hangs_hides_no_other(mesh):
    assert mesh.json("discover", "--all", cwd=mesh.home) == {"fleets": [], "remotes": []}
    other = mesh.another_project("zoo")
    mesh.open("pi"), other.open("codex")

    for command in ("discover", "hud"):
        fleets = mesh.json(command, "--all", cwd=mesh.home)["fleets"]
        assert [(fleet["workspace"], fleet["agents"][0]["id"]) for fleet in fleets] == [
            (str(mesh.workspace), "pi-main"),
            (str(other.workspace), "codex-cloud"),
        ]
    assert not (mesh.home / "memory").exists()

    server = int(mesh.format("=agents:", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        result = other.run("discover", "--all")
    finally:
        os.kill(server, signal.SIGCONT)
    assert result.code == 4 and "did not answer" in result.out and "codex-cloud" in result.out


def test_a_dialog_shows_in_the_status_line_though_no_mail_waits(mesh):
    claude = mesh.open("claude")

    claude.set(dialog="approval")

    wait_until(lambda: "[mesh: 1:claude-main blocked]" in mesh.format(claude.pane, "#{T:status-right}"))


def test_at_80_columns_the_most_urgent_need_and_the_windows_stay_in_the_status_line(mesh):
    for tool in ("claude", "codex", "pi"):
        mesh.open(tool).set(dialog="approval")

    person = mesh.attach("=agents:shell", width=80)

    person.wait_for("[mesh: 1:claude-main blocked; 2:codex-cloud bl…] ")
    assert "0:shell" in person.output


def test_piped_columns_line_up_with_a_chinese_name(mesh):
    mesh.json("join", "編輯"), mesh.json("join", "ab")

    _, wide, narrow = mesh.run("discover").out.splitlines()[:3]

    assert (wide.index("-"), narrow.index("-")) == (4, 6)
