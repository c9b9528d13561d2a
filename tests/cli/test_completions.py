"""Tab completion in real shells, suggestions, plain output, and the page of commands."""

import json
import re
import runpy
from pathlib import Path

import pytest

from agent_mesh import COMMANDS
from mesh_core.cli import main as cli
from tests.support.waiting import wait_until

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "scripts/commands-page.py"))


def start_shell(mesh, shell):
    rc = f"PS1='ready> '\nalias local=false compgen=false\neval \"$(agent-mesh shell-init {shell})\"\n"
    (mesh.home / f".{shell}rc").write_text(rc)
    person = mesh.terminal(shell)
    person.wait_for("ready> ")
    return person


def completed(person, start):
    """Type the start of a command and Tab, then have the shell print the line instead of running it."""
    seen = len(person.output)
    person.type(f"{start}\t\x01echo RESULT''=\x05 END\r")
    return wait_until(lambda: re.search(r"RESULT=(.*?) *END", person.output[seen:]), f"{start} to complete")[1]


@pytest.mark.parametrize("shell", ["zsh", "bash"])
def test_tab_completes_commands_options_and_live_names(mesh, shell):
    message = mesh.send(mesh.open("codex"), "review it")["id"]
    (mesh.workspace / "plan.toml").touch()
    mesh.configure(remotes={"back": {"workspace": str(mesh.machine.root / "back")}})
    person = start_shell(mesh, shell)

    for start, whole in {
        "agent-mesh doc": "agent-mesh doctor",
        "agent-mesh peek co": "agent-mesh peek codex-cloud",
        "mesh-open he": "mesh-open hermes",
        "mesh-send --wait co": "mesh-send --wait codex-cloud",
        "mesh-send --man": "mesh-send --manual",
        "mesh-reply m": f"mesh-reply {message}",
        "mesh-wait m": f"mesh-wait {message}",
        "mesh-task run pl": "mesh-task run plan.toml",
        "ta --res": "ta --restore",
        "ta b": "ta back",
        "mesh-status b": "mesh-status back",
    }.items():
        assert completed(person, start) == whole


def test_completing_starts_nothing_and_offers_only_live_plain_names(mesh):
    def offered(kind, **options):
        done = mesh.run("shell-init", "bash", "--list", kind, **options)
        assert (done.code, done.err) == (0, "")
        return done.out.split()

    assert offered("agents") == offered("messages") == offered("agents", cwd=mesh.home) == []
    assert (mesh.machine.sockets(), (mesh.workspace / "memory").exists()) == ([], False)

    mesh.open("pi")
    registry = json.loads((mesh.state / "agents.json").read_text())
    registry["agents"].append(registry["agents"][0] | {"id": "$(touch planted)"})
    (mesh.state / "agents.json").write_text(json.dumps(registry))
    assert offered("agents") == ["pi-main"]
    mesh.kill_server()
    wait_until(lambda: offered("agents") == [])


def test_a_mistyped_word_gets_a_suggestion(mesh):
    message = mesh.send(mesh.open("codex"), "review it")["id"]

    for words, meant in {
        ("docter",): "doctor",
        ("task", "stauts"): "status",
        ("open", "codx"): "codex",
        ("peek", "codex-clod"): "codex-cloud",
        ("show", message[:-1]): message,
    }.items():
        assert f"Did you mean {meant}?" in mesh.run(*words).err


@pytest.mark.parametrize("command", ["discover", "doctor"])
def test_colour_is_only_for_a_terminal_that_wants_it(mesh, command):
    def is_green(**env):
        person = mesh.terminal("agent-mesh", command, env=env)
        person.finish()
        return "\x1b[32m" in person.output

    mesh.open("pi")

    assert is_green()
    assert not is_green(NO_COLOR="1")
    assert "\x1b" not in mesh.run(command).out


@pytest.mark.parametrize("row", [row for group in COMMANDS.values() for row in group], ids=lambda row: row[0])
def test_every_help_has_an_example(row):
    for name, parser in GENERATOR["with_subcommands"](cli.parser_of(*row), row[0]):
        assert re.search(r"^example: .*(mesh|\bta\b)", parser.format_help(), re.MULTILINE), name


def test_the_page_of_commands_is_current():
    assert GENERATOR["PAGE"].read_text(encoding="utf-8") == GENERATOR["page"](), "run scripts/commands-page.py"
