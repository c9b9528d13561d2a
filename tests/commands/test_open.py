import json

import pytest

from tests.support.waiting import wait_until


def test_open_reuses_an_idle_agent_and_otherwise_takes_the_lowest_free_ordinal(mesh):
    first = mesh.json("open", "codex")
    assert (first["id"], first["window"], first["state"], first["reused"]) == ("codex-cloud", "0-Codex", "idle", False)
    again = mesh.json("open", "codex")
    assert (again["pane"], again["reused"]) == (first["pane"], True)

    pi = mesh.open("pi")
    mesh.standin(first).set(busy=True)
    assert mesh.json("open", "codex")["window"] == "2-Codex"
    mesh.json("close", pi.id)
    assert mesh.json("open", "claude")["window"] == "1-claude"


def test_open_never_hands_out_the_caller_or_an_agent_that_owes_a_reply(mesh):
    caller, owing = mesh.open("codex"), mesh.open("codex")
    mesh.send(owing, "work")

    opened = caller.run("mesh-open", "codex", "--json").json

    assert (opened["id"], opened["reused"]) == ("codex-2", False)


def test_an_agent_just_handed_to_one_caller_is_not_handed_to_another(mesh):
    one, other = mesh.open("claude"), mesh.open("pi")
    assert [caller.run("mesh-open", "codex").out for caller in (one, other)] == ["codex-cloud\n", "codex-3\n"]


def test_sixteen_racing_opens_get_the_sixteen_lowest_ordinals(mesh):
    opened = [racer.json for racer in mesh.race([["mesh-open", "codex", "--new", "--json"]] * 16)]

    assert sorted(agent["ordinal"] for agent in opened) == list(range(16))
    assert len(mesh.agents()) == len(mesh.stage.all()) == 16


@pytest.mark.parametrize("row", [0, 1])
def test_a_crash_at_start_is_reported_with_its_last_words_and_leaves_no_window(mesh, row):
    if row == 0 and "3.2" in mesh.execute("tmux", "-V").out:
        pytest.skip("tmux 3.2 scrolls away the top row of a dead pane's alternate screen")
    mesh.stage.at_startup("codex", crash="\r\n" * row + "cannot read auth.json")
    assert "cannot read auth.json" in mesh.json("open", "codex", code=1)["error"]
    assert mesh.agents() == {}


def test_a_start_up_dialog_is_shown_and_no_more_windows_are_opened(mesh):
    mesh.stage.at_startup("claude", dialog="trust")
    assert "trust" in mesh.json("open", "claude", code=1)["error"].split("Its screen:")[1]
    assert "no other claude was opened" in mesh.json("open", "claude", code=1)["error"]
    assert [standin.dialog_keys for standin in mesh.stage.all()] == [[]]


def test_a_launched_agent_has_no_shell_behind_it(mesh):
    codex = mesh.open("codex")
    assert mesh.format(codex.pane, "#{pane_pid}") == str(codex.pid)
    codex.set(exit=0)
    wait_until(lambda: codex.pane not in mesh.tmux("list-panes", "-a", "-F", "#{pane_id}").split())


def test_close_refuses_a_working_agent_unless_forced(mesh):
    codex = mesh.open("codex")
    codex.set(busy=True)
    assert "--force" in mesh.json("close", codex.id, code=1)["error"]
    assert codex.alive
    mesh.json("close", codex.id, "--force")
    wait_until(lambda: not codex.alive)


def test_the_fleet_has_a_limit(mesh):
    mesh.configure(limits={"agents": 1})
    mesh.open("pi")
    assert "limits.agents" in mesh.json("open", "codex", code=1)["error"]


def test_a_program_in_the_workspace_is_never_taken_for_a_runtime(mesh):
    mesh.stage.install(mesh.workspace / "gemini")
    error = mesh.json("open", "gemini", code=1, env={"PATH": f".::{mesh.env['PATH']}"})["error"]
    assert "npm install" in error
    assert mesh.stage.all() == []


def test_peek_capture_and_explain_show_a_live_agent(mesh):
    claude = mesh.open("claude")
    claude.set(draft="half a [bold]thought")
    file = mesh.workspace / "screen.json"
    file.write_text(json.dumps(mesh.json("capture", "claude") | {"state": "idle"}))

    assert "half a [bold]thought" in mesh.run("peek", "claude").out
    assert [reading["state"] for reading in mesh.json("explain", "claude-main", file)] == ["draft", "draft"]
