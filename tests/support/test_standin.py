"""Other tests conclude from the stand-in's log that nothing went wrong, so it must show what does."""

import pytest

from tests.support.machine import REAL_AGENTS, STAND_INS
from tests.support.waiting import wait_until


@pytest.fixture(params=STAND_INS)
def bare(mesh, request):
    """A stand-in on a tmux server that the mesh knows nothing of, and a way to call that tmux."""
    path = mesh.machine.tmux_folder / "bare"

    def tmux(*words):
        return mesh.execute("tmux", "-u", "-S", path, *words).out

    tmux("new-session", "-d", "-x", "40", "-y", "12", request.param, "--any-flag")
    return mesh.stage.in_pane(path, "%0"), tmux


def test_a_paste_joins_a_draft_and_enter_submits_both(bare):
    agent, tmux = bare
    agent.set(draft="half a ", swallow=1)
    tmux("set-buffer", "請接手" * 12, ";", "paste-buffer", "-p", ";", "send-keys", "Enter")
    wait_until(lambda: "".join(tmux("capture-pane", "-p").split()).count("請接手") == 12)
    assert agent.prompts == []
    tmux("send-keys", "Enter")
    assert agent.wait_for_prompt() == "half a " + "請接手" * 12


def test_keys_that_reach_a_dialog_are_logged(bare):
    agent, tmux = bare
    agent.set(dialog="approval", upon="paste")
    tmux("set-buffer", "hello", ";", "paste-buffer", "-p", ";", "send-keys", "Enter")
    assert wait_until(lambda: agent.dialog_keys) == ["\r"]
    assert agent.box == "hello"


def test_a_script_answers_through_the_prompts_own_command(mesh, bare):
    agent, tmux = bare
    mesh.stage.on("task", nth=1, reply="FAIL: it's early")
    mesh.stage.on("task", run="echo $MESSAGE > ran", reply="DONE: ok")
    for turns in (1, 2):
        tmux("send-keys", "[mesh m1 from x] task | when finished run: echo m1 'DONE: ...' [end]", "Enter")
        wait_until(lambda turns=turns: len(agent.events("turn_end")) == turns)
    assert [event["out"] for event in agent.events("ran")] == ["m1 FAIL: it's early\n", "", "m1 DONE: ok\n"]
    assert agent.run("cat", "ran").out == "m1\n"


def test_without_a_terminal_it_answers_once(mesh):
    mesh.stage.on("sum", say="42")
    assert mesh.execute("claude", "-p", stdin="sum it").out == "42\n"


@pytest.mark.parametrize("shell", ["zsh", "bash"])
def test_a_login_shell_finds_only_stand_ins(mesh, shell):
    found = mesh.execute(shell, "-lc", "; ".join(f"command -v {name}" for name in REAL_AGENTS)).out.split()
    assert sorted(found) == [str(mesh.bin / name) for name in ("claude", "codex", "pi")]
