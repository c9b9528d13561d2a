"""Going to what needs a person: by `next`, and by the keys that the mesh binds."""

import pytest

from tests.support.harness import Mesh
from tests.support.waiting import wait_until

PREFIX = "\x02"


def looked_at(mesh):
    return mesh.tmux("list-clients", "-F", "#{pane_id}")


def block(mesh, agent):
    """Until the dispatcher has noted since when."""
    agent.set(dialog="approval")
    instance, ages = mesh.wait_for_state(agent, "blocked")["instance"], mesh.state / "run/ages.json"
    wait_until(lambda: ages.exists() and f'"{instance}":["blocked"' in "".join(ages.read_text().split()))


def test_one_key_goes_to_what_has_waited_longest_and_then_to_the_next(machine):
    mesh = Mesh(machine, "it's #{a} 專案;")
    claude, codex = mesh.open("claude"), mesh.open("codex")
    block(mesh, codex)
    block(mesh, claude)
    person = mesh.attach("=agents:shell", width=200)
    person.wait_for("C-b h:HUD g:next")

    for expected in (codex, claude, codex):
        person.type(f"{PREFIX}g")
        wait_until(lambda: looked_at(mesh) == expected.pane)  # noqa: B023

    assert not claude.dialog_keys and not codex.dialog_keys


def test_the_popup_goes_to_an_agent_and_closes(machine):
    mesh = Mesh(machine, "it's #{a} 專案;")
    claude = mesh.open("claude")
    person = mesh.attach("=agents:shell")

    person.type(f"{PREFIX}h")
    person.wait_for("interrupt")
    person.type("g")

    wait_until(lambda: looked_at(mesh) == claude.pane)
    wait_until(lambda: not mesh.execute("pgrep", "-f", f"hud --watch --workspace {machine.root}").out)
    assert not claude.typed


def test_for_a_question_the_key_opens_the_hud_and_the_command_prints_it(mesh):
    mesh.start_fleet()
    assert mesh.run("next").out == "Nothing needs you.\n"
    question = mesh.send("operator", "Deploy now?", sender="cron")["id"]
    assert f"mesh-reply {question}" in mesh.run("next").out
    person = mesh.attach()

    person.type(f"{PREFIX}g")
    person.wait_for("answer")
    person.type("a好, go quick\r")  # in one burst, as over a slow link

    assert mesh.wait_for_status(question, "completed")["reply"]["summary"] == "好, go quick"


def test_from_outside_it_enters_the_fleet_at_that_pane(mesh):
    mesh.open("pi")
    block(mesh, claude := mesh.open("claude"))

    person = mesh.terminal("agent-mesh", "next")

    wait_until(lambda: looked_at(mesh) == claude.pane)
    person.type(f"{PREFIX}d")
    assert person.finish() == 0


def test_an_agent_may_not_move_a_persons_keys(mesh):
    pi = mesh.open("pi")
    block(mesh, mesh.open("claude"))
    before = mesh.format("=agents:", "#{pane_id}")

    result = pi.run("agent-mesh", "next")

    assert result.code == 1 and "only a person" in result.err
    assert mesh.format("=agents:", "#{pane_id}") == before


def test_the_users_own_keys_and_status_line_stay(mesh):
    (mesh.home / ".tmux.conf").write_text("set -g prefix C-a\nbind -r h select-pane -L\nset -g status-right mine\n")

    assert mesh.format("=agents:", "#{T:status-right}") == "C-a H:HUD g:next mine"
    assert mesh.tmux("list-keys", "-T", "prefix", "h").endswith("select-pane -L")


@pytest.mark.parametrize("is_there_already", [True, False])
def test_keys_are_bound_only_on_a_server_that_the_mesh_creates(mesh, is_there_already):
    if is_there_already:
        mesh.execute("tmux", "-L", "mine", "new-session", "-d", "-s", "work")

    mesh.json("open", "pi", "--socket", "mine")

    assert ("agent_mesh" in mesh.execute("tmux", "-L", "mine", "list-keys").out) != is_there_already
