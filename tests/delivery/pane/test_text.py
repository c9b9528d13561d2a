"""Users' text stays text: in tmux, shells, rich markup, front matter and file names."""

import re

import pytest

from tests.support.checks import arrives_once_and_alone, notice
from tests.support.waiting import wait_until

PRINTABLE = [
    "!touch ran",
    "/clear",
    "read @src/main.py",
    "use $HOME and $name",
    "`touch ran` $(touch ran)",
    "ends with;",
    "ends with \\",
    "#(touch ran) #{pane_id} ## #[fg=red]",
    "\"; run-shell 'touch ran' ; { } %1 ~",
    "[bold]loud[/bold] [/] :smile:",
    "--help",
    "../../escape",
]
UNPRINTABLE = {
    "early\x1b[201~\rtouch ran\r": "early[201~ touch ran",
    "\x1b]2;title\x07\x1b[31mred\x03\x1a": "]2;title[31mred",
    "one\n---\nto: pi-main\n---\r\ntwo\u2028three\tfour": "one --- to: pi-main --- two three four",
}


def nothing_ran(mesh):
    return not list(mesh.machine.root.rglob("ran"))


def test_a_summary_with_special_characters_arrives_as_written(mesh):
    agent = mesh.start_by_hand("claude", "claude")
    for summary in PRINTABLE:
        message = notice(mesh, agent, summary)
        prompt = agent.wait_for_prompt(message["id"])
        note = f"note: {mesh.workspace / message['note']} | nothing more in it"
        assert prompt == f"[mesh {message['id']} from operator] {summary} | {note} [end]"
        assert re.fullmatch(r"memory/handoff/[\w-]+\.md", message["note"])
        assert summary in (mesh.workspace / message["note"]).read_text()
    assert len(agent.prompts) == len(PRINTABLE)
    assert nothing_ran(mesh)


def test_escape_sequences_and_newlines_reach_the_note_but_not_the_terminal(mesh):
    agent = mesh.open("codex")
    for summary, typed in UNPRINTABLE.items():
        message = notice(mesh, agent, summary)
        assert f"] {typed} | note" in arrives_once_and_alone(mesh, agent, message)
        note = (mesh.workspace / message["note"]).read_bytes().decode()
        front, _, text = note.removeprefix("---\n").partition("\n---\n")
        assert summary in text
        assert "pi-main" not in front
    assert {event["key"] for event in agent.events("key")} == {"\r"}


@pytest.mark.parametrize("command", ["show", "trace", "log", "inbox"])
def test_what_a_person_reads_is_neither_markup_nor_terminal_control(mesh, command):
    message = mesh.send("operator", "[red]a[/red] [/] \x1b]2;taken\x07", "--no-reply", sender="script")
    words = [command, message["id"]] if command in ("show", "trace") else [command]
    terminal = mesh.terminal("agent-mesh", *words, width=200)
    assert terminal.finish() == 0, terminal.output
    assert "[red]a[/red] [/]" in terminal.output
    assert "\x1b]2;taken" not in terminal.output


def test_a_reply_with_special_characters_comes_back_as_written(mesh):
    answer = 'DONE: it\'s "$HOME" `touch ran` #(touch ran) 完成;\\'
    mesh.stage.on("task", reply=answer)
    assert mesh.send(mesh.open("pi"), "task", "--wait")["reply"]["summary"] == answer
    assert nothing_ran(mesh)


@pytest.mark.parametrize("name", ["my project", "C#Sharp #(touch ran) #{x}", "專案 一", "it's $HOME;"])
def test_a_workspace_with_special_characters_in_its_path_works(mesh, name):
    project = mesh.another_project(name)
    (project.workspace / "sub folder").mkdir()
    mesh.stage.on("task", run='cat "$NOTE"', reply="DONE: read")
    launched = project.open("claude")
    by_hand = project.start_by_hand("codex", "Codex", cwd=project.workspace / "sub folder")
    assert launched.start["cwd"] == str(project.workspace)
    for agent in (launched, by_hand):
        assert project.send(agent, "task", "--body", "the body", "--wait")["status"] == "completed"
        assert "the body" in wait_until(lambda agent=agent: agent.events("ran"))[0]["out"]
    assert nothing_ran(mesh)
