"""Rules for the source that no linter has."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = [ROOT / "agent_mesh.py", *ROOT.glob("mesh_core/**/*.py"), *ROOT.glob("scripts/*.py")]
DOCUMENTED = {"_exit", "_missing_", "_asdict", "_replace", "_fields"}  # public, in spite of the underscore


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in DOCUMENTED


def private_names(text):
    """Those that a module imports, reads from another object, or overrides or reads in a class of argparse."""
    found = []
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Import() | ast.ImportFrom():
                dotted = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
                found += [part for name in dotted for part in name.split(".")]
            case ast.Attribute() if ast.unparse(node.value) not in ("self", "cls"):
                found.append(node.attr)
            case ast.ClassDef() if any("argparse" in ast.unparse(base) for base in node.bases):
                found += [getattr(inner, "attr", None) or getattr(inner, "name", "") for inner in ast.walk(node)]
    return set(filter(is_private, found))


def test_the_rule_finds_each_kind_of_private_use():
    text = "from _json import a\nimport b._c\nparser._actions\nclass P(argparse.A):\n def _check_value(self): self._d"

    assert private_names(text) == {"_json", "_c", "_actions", "_check_value", "_d"}


def test_no_private_name_of_another_module_is_used():
    used = {str(path.relative_to(ROOT)): private_names(path.read_text(encoding="utf-8")) for path in SOURCE}

    assert {path: names for path, names in used.items() if names} == {}


def test_the_api_neither_prints_nor_reads_a_command_line():
    for path in ROOT.glob("mesh_core/api/*.py"):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        imported = {node.name for node in nodes if isinstance(node, ast.alias)}
        assert "print(" not in path.read_text(encoding="utf-8"), path
        assert not imported & {"argparse", "OK", "REFUSED", "USAGE", "NO_ANSWER", "UNREACHABLE"}, path
