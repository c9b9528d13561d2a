"""docs/guide.md is run as it is written, with stand-ins for the agents."""

import re
import shlex

import pytest

from tests.docs.pages import DOCS, ROOT, blocks
from tests.docs.reader import Reader, without_what_varies
from tests.support.harness import Mesh
from tests.support.hosts import Host
from tests.support.native import give_channels
from tests.support.waiting import wait_until

PREFIX = "\x02"  # Ctrl-b
OPENED_FROM_THE_GUIDE = ("messages", "plans", "teams", "worktrees", "remotes")


@pytest.fixture
def mesh(machine):
    """~/app, on a desktop that has Claude and Codex, and the default fleet."""
    give_channels(machine)
    mesh = Mesh(machine, "home/app")
    (mesh.workspace / "login.py").write_text("def login(token):\n    return True\n")
    (mesh.workspace / "Makefile").write_text("test:\n\tgrep -q expired login.py\n")
    mesh.git("add", ".")
    mesh.git("commit", "-qm", "Add a login")
    (mesh.bin / "pi").unlink()
    (mesh.bin / "notify-send").write_text('#!/bin/sh\nshift $(($# - 2))\nprintf "%s\\n" "$@" "" >>~/desktop\n')
    (mesh.bin / "notify-send").chmod(0o755)
    mesh.env["DISPLAY"] = "nowhere"
    del machine.config["default_fleet"]
    mesh.configure(notify={"delay_seconds": 0})
    return mesh


def writing(name, *lines):
    return f"printf '%s\\n' {shlex.join(lines)} >{name}"


def start_the_fleet(reader, mesh):
    person = reader.start(reader.take("sh").text)
    person.wait_for("zsh%")
    mesh.wait_for_state(mesh.standin("claude-main"), "idle")
    wait_until(lambda: mesh.agents()["claude-main"]["via"] == "native")
    reader.run_commands()
    return person


def hand_off(reader, mesh):
    mesh.stage.on("Review the last commit", reply="DONE: login() accepts expired tokens")
    reader.run_commands()
    [codex] = mesh.stage.all("codex")
    reader.see(codex.prompts[0])

    mesh.stage.on(
        "Ask Codex", run="mesh-send --wait codex 'Which tests cover the login?'", reply="DONE: Codex found none"
    )
    mesh.stage.on("Which tests", reply="DONE: none")
    reader.run_commands()
    return codex


def loop_through_review(reader, mesh):
    fix = writing("login.py", "def login(token):", "    return not token.expired")
    test = writing("test_login.py", "def test_expired(token):", "    assert not login(token)")
    mesh.stage.on("from plan:", who="codex", nth=1, run=fix, reply="DONE: expired tokens are refused")
    mesh.stage.on("Review step fix, round 1", reply="FAIL: no test covers it")
    mesh.stage.on("from plan:", who="codex", nth=2, run=test, reply="DONE: expired tokens are refused, with a test")
    mesh.stage.on("Review step fix, round 2", reply="DONE: approved")
    reader.save_file()
    reader.run_commands()
    reader.run_commands()


def work_as_a_team(reader, mesh):
    # A worker's prompt is short, and may have no room for the task or for the command that answers it.
    reply = r"""mesh-reply "$(echo "$PROMPT" | sed -nE 's/^.mesh ([0-9a-z]+).*/\1/p')" """
    code, docs = writing("logout.py", "def logout():", "    pass"), writing("logout.md", "Call logout().")
    mesh.stage.on("", who="codex", nth=1, run=f"{code}; {reply} 'DONE: added logout()'")
    mesh.stage.on("", who="claude", nth=1, run=f"{docs}; {reply} 'DONE: see logout.md'")
    reader.save_file()
    reader.run_commands()
    assert not (mesh.workspace / "logout.py").exists()
    reader.run_commands()
    assert (mesh.workspace / "logout.py").exists()


def walk_away(reader, mesh, person, codex):
    mesh.stage.on("update the changelog", reply="DONE: the changelog lists them")
    reader.run_commands()
    upgrade = mesh.show("last")["id"]
    codex.set(busy=True, dialog="approval")
    mesh.wait_for_state(codex, "blocked")
    reader.run_commands()

    def on_the_desktop():
        notifications = (mesh.home / "desktop").read_text().split("\n\n")[:-1]
        return [text for text in notifications if "codex-cloud is blocked" in text]

    reader.see(wait_until(on_the_desktop)[0])

    person.type(f"{PREFIX}g")
    wait_until(lambda: mesh.format("=agents:", "#{pane_id}") == codex.pane)
    assert codex.dialog_keys == []
    codex.set(dialog=None)
    codex.run("mesh-reply", upgrade, "DONE: three packages are upgraded")
    codex.set(busy=False)
    mesh.wait_for_status(mesh.wait_for_status("last", "completed")["reply"], "delivered")
    reader.run_commands()


def use_a_second_machine(reader, mesh):
    box = Host(mesh, "devbox")
    del mesh.machine.config["remotes"]  # the page's own lines name it
    mesh.configure()
    (box.home / "src").mkdir()
    (box.home / "src/app").symlink_to(box.workspace)
    box.stage.on("GPU tests", reply="DONE: 212 passed")
    reader.save_file()
    reader.run_commands()
    box.wait_for_state(box.standin("codex-cloud"), "idle")
    reader.run_commands()


def test_the_first_day_goes_as_the_guide_shows(mesh):
    reader = Reader(mesh, DOCS / "guide.md")

    person = start_the_fleet(reader, mesh)
    codex = hand_off(reader, mesh)
    loop_through_review(reader, mesh)
    work_as_a_team(reader, mesh)
    walk_away(reader, mesh, person, codex)
    use_a_second_machine(reader, mesh)

    assert reader.unread == []


def test_the_chinese_guide_has_the_same_commands_files_and_output():
    assert blocks(DOCS / "guide.zh-TW.md") == blocks(DOCS / "guide.md")


@pytest.mark.parametrize(
    "page", ["README.md", "README.zh-TW.md", *(f"docs/{name}.md" for name in OPENED_FROM_THE_GUIDE)]
)
def test_a_page_that_opens_with_a_command_of_the_guide_shows_the_same_output(page):
    in_the_guide = dict(command for block in blocks(DOCS / "guide.md") for command in block.commands)
    opening = next(block for block in blocks(ROOT / page) if block.language == "console")

    for command, shown in opening.commands:
        pattern = ".*".join(map(re.escape, without_what_varies(shown).split("...\n")))
        assert re.fullmatch(pattern, without_what_varies(in_the_guide[command]), re.DOTALL), command
