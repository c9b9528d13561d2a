import shlex
from pathlib import Path

import pytest

from tests.support.waiting import wait_until

PACK = Path(__file__).parents[2] / "shell/agent-mesh.sh"


def test_the_day_that_must_work_typed_in_zsh(mesh):
    mesh.configure(default_fleet=["claude", "pi"])
    mesh.stage.on("請接手", reply="DONE: 完成")
    with (mesh.home / ".zshrc").open("a") as profile:
        profile.write('alias ta="echo an alias"\neval "$(agent-mesh shell-init zsh)"\n')
    person = mesh.terminal("zsh")
    person.type("ta\r")
    person.wait_for("0-claude")

    def typed(line):
        person.type(f"clear; {line}; echo status=$?\r")
        wait_until(lambda: "status=0" in (screen := mesh.screen("=agents:shell")) and "clear" not in screen)
        screen = mesh.screen("=agents:shell")
        person.type("clear\r")
        wait_until(lambda: "status=" not in mesh.screen("=agents:shell"))
        return screen

    assert "codex-cloud" in typed("mesh-open codex")
    status = typed("mesh-status")
    assert all(name in status for name in ("claude-main", "pi-main", "codex-cloud"))
    typed('mesh-send codex-cloud "請接手第二階段並完成後回報"')
    assert "from operator] 請接手第二階段並完成後回報" in mesh.standin("codex-cloud").wait_for_prompt()
    wait_until(lambda: mesh.json("inbox", "--keep")["messages"])
    assert "DONE: 完成" in typed("mesh-inbox")
    assert "healthy: configured=3 ok=3 pending=0" in typed("mesh-smoke")
    assert "Nothing is stale" in typed("mesh-prune")


def test_ta_enters_the_fleet_from_inside_a_persons_everyday_tmux(mesh):
    mesh.configure(default_fleet=["gemini", "pi"])
    person = mesh.terminal("tmux", "-L", "everyday", "new-session")
    person.wait_for("zsh%")
    person.type("ta\r")

    person.wait_for("gemini is not installed")
    wait_until(lambda: mesh.tmux("list-clients"))
    assert list(mesh.agents()) == ["pi-main"]


@pytest.mark.parametrize("shell", ["zsh", "bash"])
@pytest.mark.parametrize("load", ['eval "$(agent-mesh shell-init {shell})"', f"source {shlex.quote(str(PACK))}"])
def test_the_functions_pass_text_as_it_is_whatever_the_users_options(mesh, shell, load):
    pi = mesh.open("pi")
    start = f"set -u; alias command=false cd=false\n{load.format(shell=shell)}\n"

    usage = mesh.execute(shell, "-c", start + "typeset -f mesh-send >/dev/null && mesh-send pi")
    sent = mesh.execute(shell, "-c", start + "mesh-send --from operator pi -rf '*' '$HOME' --json is text")

    assert (usage.code, sent.code) == (2, 0)
    assert "usage: mesh-send [OPTIONS] ID TEXT..." in usage.err
    pi.wait_for_prompt("] -rf * $HOME --json is text |")


def test_options_may_follow_text_that_is_one_argument(mesh):
    pi = mesh.open("pi")
    sent = mesh.execute("mesh-send", "pi", "--help me", "--from", "operator", "--json").json
    assert (sent["summary"], sent["status"]) == ("--help me", "delivered")
    assert mesh.json("send", "--from", "operator", "--to", pi.id, "--summary", "-x")["summary"] == "-x"
    assert mesh.json("send", "--from=operator", f"--to={pi.id}", "one argument")["summary"] == "one argument"


def test_an_option_after_several_words_is_text_and_the_sender_is_told(mesh):
    pi = mesh.open("pi")

    assert "--wait was sent as a part" in mesh.execute("mesh-send", "--from=operator", "pi", "say", "hi", "--wait").err
    pi.wait_for_prompt("say hi --wait")


def test_a_short_forms_name_is_suggested_as_a_command(mesh):
    assert "Did you mean mesh-status?" in mesh.run("status").err
