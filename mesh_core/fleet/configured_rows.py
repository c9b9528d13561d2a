"""The catalog's rows, with those that the config adds, amends or takes the place of."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mesh_core.base import schema
from mesh_core.base.errors import MeshError, suggest
from mesh_core.base.settings import NAME, Settings
from mesh_core.fleet import addresses
from mesh_core.fleet.runtime import AgentSpec

_EXTENDS = "extends"
_NAMES = ("tool", "agent_id", "window_name")
_BOX_KEYS = {"top", "prompt", "plain_prompt"}


def build(catalog: Sequence[AgentSpec], chosen: Settings, reserved: Sequence[str]) -> dict[str, AgentSpec]:
    built_in = {row.tool: row for row in catalog}
    own = {tool: _row(tool, chosen.runtimes, built_in) for tool in chosen.runtimes}
    kept = {tool: row for tool, row in built_in.items() if tool in own or not _has_given_way(row, own, chosen)}
    rows = kept | own
    for tool in reversed(own):  # of two that share a name, the later is told to change
        _check(tool, rows, reserved)
    return rows


def displaced(catalog: Sequence[AgentSpec], chosen: Settings, rows: dict[str, AgentSpec]) -> dict[str, tuple[str, str]]:
    """The built-in rows that the config has taken the place of: how, and the way to have each back."""
    found = {}
    for row in (row for row in catalog if row.gives_way):
        tool, table = row.tool, chosen.runtimes.get(row.tool, {})
        if tool not in rows:
            found[tool] = (
                "something in your config has one of its names",
                f"rename that, or {under_another_name(row)}",
            )
        elif _EXTENDS not in table and _is_a_definition(table, row):
            fix = f'if you meant only to amend it, add extends = "{tool}" under [runtimes.{tool}]'
            found[tool] = (f"[runtimes.{tool}] is a row of your own", fix)
    return found


def under_another_name(row: AgentSpec) -> str:
    return f'add [runtimes.NAME] with extends = "{row.tool}" and launch_command = "{row.launch_command}"'


def _row(
    tool: str, tables: dict[str, dict[str, Any]], built_in: dict[str, AgentSpec], extenders: tuple[str, ...] = ()
) -> AgentSpec:
    """`extenders` are the rows that extend this one, and wait for it."""
    table, where = dict(tables.get(tool, {})), f"runtimes.{tool}"
    parent = table.pop(_EXTENDS, None)
    known = [*built_in, *(name for name in tables if name not in built_in)]
    if misspelt := next((key for key in table if suggest(key, [_EXTENDS])), None):
        raise MeshError(f"{where}.{misspelt} is not a known key. Did you mean {_EXTENDS}?")
    if parent is None:
        is_amended = tool in built_in and not (built_in[tool].gives_way and _is_a_definition(table, built_in[tool]))
        base = built_in[tool] if is_amended else AgentSpec(f"{tool}-main", tool, tool, tool)
    elif not isinstance(parent, str) or not (name := addresses.pick(parent, known)):
        known = [name for name in known if name != tool or name in built_in]
        hint = suggest(str(parent), known)
        raise MeshError(
            f"{where}.extends: there is no runtime {parent!r:.60}.{hint} The runtimes are: {', '.join(known)}."
        )
    elif name == tool and tool in built_in:
        base = built_in[tool]
    elif name in (tool, *extenders):
        raise MeshError(f"{where}.extends goes in a circle: {' extends '.join((*extenders, tool, name))}. Remove one.")
    else:
        base = _renamed(_row(name, tables, built_in, (*extenders, tool)), tool, built_in.get(tool))
    return schema.build(AgentSpec, table, where, base)


def _renamed(parent: AgentSpec, tool: str, displaced: AgentSpec | None) -> AgentSpec:
    """How a program behaves is inherited. What it is called, and which releases were tested, is not."""
    names = displaced or AgentSpec(f"{tool}-main", tool, tool, tool)
    kept = {key: getattr(names, key) for key in (*_NAMES, "launch_command", "install", "default_worker")}
    return replace(parent, **kept, tested_version="", oldest_tested_version="", gives_way=False)


def _is_a_definition(table: dict[str, Any], row: AgentSpec) -> bool:
    """Whether a table stands by itself, as it had to while the catalog lacked its name."""
    screen = table.get("screen")
    has_a_box = isinstance(screen, dict) and bool(_BOX_KEYS & screen.keys())
    command = str(table.get("launch_command", row.launch_command))
    return has_a_box or "headless_flags" in table or row.launch_command not in command


def _program_name(command: str) -> str:
    try:
        return os.path.basename(shlex.split(command)[0])
    except (ValueError, IndexError):
        return ""


def _has_given_way(row: AgentSpec, own: dict[str, AgentSpec], chosen: Settings) -> bool:
    """To something of the user's that has one of its names. If they also use the row, the clash is an error."""
    used = {agent.runtime for agent in chosen.headless.values()}
    used |= {profile.runtime for profile in chosen.profiles.values()}
    if not row.gives_way or addresses.is_among(row.tool, used - own.keys()):
        return False
    clashes = (addresses.is_among(getattr(row, key), [getattr(other, key)]) for other in own.values() for key in _NAMES)
    is_an_address = (addresses.could_be_agent(name, {row.tool: row}) for name in (*chosen.headless, *chosen.profiles))
    return any(clashes) or any(is_an_address)


def _check(tool: str, rows: dict[str, AgentSpec], reserved: Sequence[str]) -> None:
    row = rows[tool]
    others = [other for name, other in rows.items() if name != tool]
    if row.tool != tool:
        raise MeshError(f"runtimes.{tool}.tool must be the table's own name. Remove it.")
    if namesake := addresses.pick(tool, (other.tool for other in others)):
        raise MeshError(f"runtimes.{tool}: that name is taken. To amend {namesake}, write [runtimes.{namesake}].")
    for key in _NAMES:
        value = getattr(row, key)
        is_taken = addresses.is_among(value, (*reserved, *(getattr(other, key) for other in others)))
        if is_taken or not NAME.fullmatch(value):
            raise MeshError(f"runtimes.{tool}.{key}: {value!r} is taken, or is not one plain word. Choose another.")
    if not _program_name(row.launch_command):
        raise MeshError(f"runtimes.{tool}.launch_command must name a program, and close its quotes.")
