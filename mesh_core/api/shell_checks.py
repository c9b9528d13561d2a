"""Whether the user's shell gives one of the mesh's short commands another meaning."""

import os

from mesh_core.api.findings import Finding, Level
from mesh_core.fleet.environment import ask_interactively, user_environment
from mesh_core.fleet.fleet import Fleet

# What prints a function's text, or an alias's. Running the command itself could do anything.
_DESCRIBE = {
    "zsh": "builtin which {0}",
    "bash": "builtin type {0}",
    "fish": "functions {0}; abbr --show | grep ' {0} '",
}
_SEPARATOR = "agent-mesh-next-name"
_OURS = "_agent_mesh_command"


def examine(fleet: Fleet) -> list[Finding]:
    shell = user_environment(fleet.workspace).get("SHELL", "")
    kind, names = os.path.basename(shell), fleet.catalog.short_forms
    if kind not in _DESCRIBE:
        return []
    script = "; ".join(f"{_DESCRIBE[kind].format(name)}; echo {_SEPARATOR}" for name in names)
    answers = ask_interactively(shell, fleet.workspace.root, script).split(_SEPARATOR)
    meanings = {name: " ".join(answer.split()) for name, answer in zip(names, answers[:-1], strict=False)}
    hidden = {name: meaning for name, meaning in meanings.items() if _is_another(name, meaning)}
    return [_finding(kind, name, names[name], meaning) for name, meaning in hidden.items()]


def _is_another(name: str, meaning: str) -> bool:
    """An alias or a function that does not lead to the mesh."""
    is_a_program_or_nothing = not meaning or meaning.endswith((f"/{name}", f"{name} not found"))
    return not is_a_program_or_nothing and _OURS not in meaning and "agent-mesh " not in meaning


def _finding(shell: str, name: str, command: str, meaning: str) -> Finding:
    take_back = f'end ~/.{shell}rc with eval "$(agent-mesh shell-init {shell})"'
    if shell == "fish":
        take_back = f"end config.fish with functions --erase {name}; abbr --erase {name}"
    detail = f"in {shell}, an alias or function of yours hides {name}: {meaning[:100]}"
    return Finding("shell", Level.WARN, detail, f"use agent-mesh {command} in its place, or {take_back}")
