"""The commands that agents may run without an approval."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

import mesh_core
from agent_mesh import AGENTS, COMMANDS
from mesh_core.cli import main as cli

ROWS = {row.tool: row for row in AGENTS}
SOURCE = Path(mesh_core.__file__).parent
MESSAGING = {"mesh-reply", "mesh-send", "mesh-wait", "mesh-open", "mesh-inbox"}
READING = {
    *("mesh-status", "mesh-task status", "mesh-task list", "mesh-team status"),
    *(f"agent-mesh {name}" for name in ("show", "log", "trace", "peek", "explain", "hud", "capture", "schedule")),
}


def allowed(tool):
    flags = ROWS[tool].mesh_flags
    if tool == "gemini":
        policy = tomllib.loads((SOURCE / "fleet" / flags[-1].removeprefix("--policy={hooks}/")).read_text())
        return {name for rule in policy["rule"] for name in rule.get("commandPrefix", ())}
    return {rule.removesuffix(" *") for rule in re.findall(r"Bash\((.*?)\)", " ".join(flags))}


def recommended():
    """The reading commands in any text of the layers that write primers, instructions, notes and notices."""
    files = [path for layer in ("fleet", "mail", "work", "dispatch") for path in (SOURCE / layer).rglob("*.py")]
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return {name for name in READING if re.search(rf"{name}\b", texts)}


@pytest.mark.parametrize("tool", ["claude", "gemini", "grok"])
def test_every_reading_command_that_an_agent_is_told_of_runs_unasked(tool):
    assert {"mesh-status", "mesh-task status", "agent-mesh explain"} <= recommended() <= allowed(tool)


@pytest.mark.parametrize("tool", ["claude", "gemini", "grok"])
def test_only_messaging_and_reading_commands_run_unasked_and_each_by_its_exact_name(tool):
    assert MESSAGING <= allowed(tool) <= MESSAGING | READING
    assert allowed(tool) == allowed("claude")


@pytest.mark.parametrize("name", sorted(allowed("claude") - MESSAGING - {"mesh-status"}))
def test_no_argument_turns_a_reading_command_into_another(name):
    program, word = name.split()
    wanted = word if program == "agent-mesh" else program
    [row] = (row for group in COMMANDS.values() for row in group if wanted in row[:2])
    parser = cli.parser_of(*row)
    if program != "agent-mesh":
        parser = parser.actions[word]

    # A flag that is added here runs unasked, so it must only read.
    harmless = "help json workspace socket wait timeout limit follow lines agent status since until grep joined"
    assert not parser.actions
    assert {action.dest for action in parser.arguments if action.option_strings} <= set(harmless.split())
