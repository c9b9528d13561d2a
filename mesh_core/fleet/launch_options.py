"""What a launch adds to an agent's command, without displacing anything of the user's own."""

import glob
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mesh_core.base.workspace import main_checkout, nearest_checkout, user_folder
from mesh_core.fleet.runtime import Addition, AgentSpec, Fallback

_LONGEST_SETTINGS = 1 << 20


def fill(templates: Sequence[str], values: Mapping[str, object]) -> tuple[str, ...]:
    """Replace each known `{placeholder}`. Other braces stay, and a value is never searched again.

    `{name:json}` is the value as it would stand between the quotes or brackets of JSON or TOML.
    """

    def value(found: re.Match[str]) -> str:
        if found[1] not in values:
            return found[0]
        return json.dumps(values[found[1]], ensure_ascii=False)[1:-1] if found[2] else str(values[found[1]])

    return tuple(re.sub(r"\{(\w+)(:json)?\}", value, template) for template in templates)


def resolve(
    addition: Addition, flags: Sequence[str], folder: str, environment: Mapping[str, str]
) -> dict[str, object] | None:
    """An addition's own placeholders, or None if it is to be left out. `flags` are the user's."""
    if not _applies(addition, flags, folder, environment):
        return None
    if not addition.keeps:
        return {}
    import tomllib

    try:
        kept = _value_at(tomllib.loads(_read(expand_path(addition.keeps_from, environment))), addition.keeps)
    except tomllib.TOMLDecodeError:
        return None  # we cannot tell what would be lost
    can_be_joined = isinstance(kept, str | list) and (kept or not addition.only_joins)
    return {"theirs": kept} if can_be_joined else None


def caller(variable: str, value: str) -> dict[str, object]:
    """The placeholders for what the mesh's commands need of an agent's variables: who calls, and where the mesh is."""
    return {
        "caller_variable": variable,
        "caller": value,
        "state_home": user_folder("XDG_STATE_HOME", "~/.local/state"),
        "config_home": user_folder("XDG_CONFIG_HOME", "~/.config"),
        "tmux_folder": os.environ.get("TMUX_TMPDIR") or "/tmp",
    }


def away_from_the_root(
    runtime: AgentSpec, flags: Sequence[str], folder: str, environment: Mapping[str, str]
) -> tuple[list[str], list[Addition]]:
    """In a worktree or a subfolder: the `worktree_flags` that it is sure to take, and what stands in for the rest."""
    repository = {"repository": re.escape(main_checkout(nearest_checkout(folder) or folder))}

    def applies(fallback: Fallback) -> bool:
        when, unless = fill((fallback.when, fallback.unless), repository)
        return _applies(replace(fallback, when=when, unless=unless), flags, folder, environment)

    taken: list[str] = []
    instead: list[Addition] = []
    for flag in runtime.worktree_flags:
        candidates = (fallback for fallback in runtime.worktree_fallbacks if fallback.flag == flag)
        if fallback := next(filter(applies, candidates), None):
            instead += fallback.instead
        else:
            taken.append(flag)
    return taken, instead


def _applies(rule: Addition | Fallback, flags: Sequence[str], folder: str, environment: Mapping[str, str]) -> bool:
    files = [path for pattern in rule.files for path in glob.glob(expand_path(pattern, environment), root_dir=folder)]
    theirs = "\n".join([*flags, *(_read(os.path.join(folder, path)) for path in files)])
    is_displaced = rule.unless and re.search(rule.unless, theirs, re.MULTILINE)
    return bool(re.search(rule.when, theirs, re.MULTILINE)) and not is_displaced


def _value_at(table: object, key: str) -> object:
    """An empty string if it is not set, and None if what should be a table is something else."""
    if not isinstance(table, dict):
        return None
    first, dot, rest = key.partition(".")
    return _value_at(table.get(first, {}), rest) if dot and key not in table else table.get(key, "")


def expand_path(path: str, environment: Mapping[str, str]) -> str:
    """`~` and `${NAME:-default}`, as a shell would."""
    return os.path.expanduser(re.sub(r"\$\{(\w+):-(.*?)\}", lambda found: environment.get(found[1]) or found[2], path))


def _read(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LONGEST_SETTINGS)
