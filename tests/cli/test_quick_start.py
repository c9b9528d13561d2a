"""mesh-send posts before it loads argparse or json, and must behave as if it had loaded them."""

import argparse
import json
import sys

from hypothesis import given
from hypothesis import strategies as st

from agent_mesh import COMMANDS
from mesh_core.base.errors import UsageError
from mesh_core.base.quick_start import json_line, json_without_the_library
from mesh_core.cli import main as cli

ROWS = [row for group in COMMANDS.values() for row in group if row[0] in ("send", "reply")]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=()))
UNTIL_THE_APPEND = """
import os, sys
from agent_mesh import main
from mesh_core.base import bus
bus.has_listener = lambda workspace: True
bus.append = lambda *_: print(*sys.modules, flush=True) or os._exit(0)
main(sys.argv[1:])
"""
UNTIL_THE_END = """
import sys
from agent_mesh import main
main(sys.argv[1:])
print(*sys.modules)
"""


@given(st.recursive(SCALARS, lambda each: st.lists(each) | st.tuples(each) | st.dictionaries(st.text(), each)))
def test_a_line_is_the_json_that_the_library_writes(value):
    assert json_without_the_library(value) == json_line(value) == json.dumps(value, ensure_ascii=False)


def outcome(parse):
    try:
        return vars(parse())
    except UsageError as error:
        return str(error)


@given(st.sampled_from(ROWS), st.data())
def test_options_mean_what_they_mean_to_argparse(row, data):
    parser = cli.parser_of(*row)
    declared = [action for action in parser.arguments if action.dest != "help"]
    options = [
        action.option_strings[0] + ("" if action.nargs == 0 else "=" + data.draw(st.text("a1=, é", max_size=3)))
        for action in data.draw(st.lists(st.sampled_from(declared), max_size=4))
    ]
    common = argparse.Namespace(json=False, workspace=None, socket=None, words=["codex", "hello"])
    ours = outcome(lambda: cli.arguments(row, [*options, "codex", "hello"]))
    assert ours == outcome(lambda: parser.parse_args(options, common))


def test_nothing_slow_is_loaded_before_a_message_is_on_the_bus(mesh):
    mesh.json("join", "editor")  # which is no concern of another sender's
    for words in (["send", "--json", "--wait", "--from", "cron", "codex", "hello"], ["reply", "m123456", "DONE: ok"]):
        loaded = set(mesh.execute(sys.executable, "-c", UNTIL_THE_APPEND, *words).out.split())
        already = set(mesh.execute(sys.executable, "-c", "import sys; print(*sys.modules)").out.split())
        assert "mesh_core.mail.outbox" in loaded
        assert not {"argparse", "collections", "dataclasses", "json", "re", "sqlite3", "typing"} & (loaded - already)


def test_a_send_to_several_resolves_names_first_only_if_two_could_mean_one_agent(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")

    def resolves(to):
        words = ("send", "--from", "cron", to, "hello")
        loaded = mesh.execute(sys.executable, "-c", UNTIL_THE_APPEND, *words).out.split()
        assert "mesh_core.mail.outbox" in loaded
        return "mesh_core.api.names" in loaded

    assert not resolves(f"{codex.id},{pi.id}")
    assert resolves(f"{codex.id},{codex.id}") and resolves(f"{codex.id},codex")


def test_reading_messages_loads_nothing_of_the_fleet(mesh):
    sent = mesh.execute(sys.executable, "-c", UNTIL_THE_END, "send", "--json", "--from", "cron", "operator", "hello")
    message = json.loads(sent.out.splitlines()[0])["id"]
    for words in (["log"], ["show", message], ["trace", message]):
        printed = mesh.execute(sys.executable, "-c", UNTIL_THE_END, *words).out
        assert "hello" in printed and "mesh_core.mail.store" in printed.split()
        assert not {"mesh_core.base.settings", "mesh_core.fleet.registry"} & set(printed.split())
