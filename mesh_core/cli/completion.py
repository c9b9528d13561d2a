"""Tab completion: shtab's script for every command, and the live names that the script asks for."""

import argparse
import os

from mesh_core.base.errors import MeshError
from mesh_core.base.settings import NAME
from mesh_core.base.workspace import BUS
from mesh_core.cli import main as cli
from mesh_core.cli.context import Context

LISTS = {"ID": "agents", "ID|FILE": "agents", "TOOL": "runtimes", "MSG": "messages"}  # by metavar
_FIRST_WORD = {"send": "ID", "reply": "MSG"}  # of commands that end in free text, which argparse does not see


def script(context: Context, shell: str) -> str:
    import shtab

    root = argparse.ArgumentParser(prog="agent-mesh")
    commands = root.add_subparsers()
    for name, short, about in (row for group in context.table.values() for row in group):
        parser = commands.add_parser(name, help=about, parents=[cli.parser_of(name, short, about)], add_help=False)
        if name in _FIRST_WORD:
            parser.add_argument("first", metavar=_FIRST_WORD[name])
            parser.add_argument("text", nargs="*")
    live = {metavar: {"bash": f"_agent_mesh_{kind}", "zsh": f"_agent_mesh_{kind}"} for metavar, kind in LISTS.items()}
    _mark(root, {**live, "FILE": shtab.FILE, "FOLDER": shtab.DIRECTORY})
    return shtab.complete(root, shell)


def _mark(parser: argparse.ArgumentParser, completers: dict[str, object]) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for below in action.choices.values():
                _mark(below, completers)
        elif isinstance(action.metavar, str) and action.metavar in completers:
            vars(action)["complete"] = completers[action.metavar]
        elif action.metavar == "PLAN" and "file" in (action.help or ""):  # elsewhere it is a plan's id
            vars(action)["complete"] = completers["FILE"]


def names(context: Context, kind: str) -> list[str]:
    """From files alone: nothing is started, and tmux is not asked. Only plain words, since a shell gets them."""
    try:
        found = {"agents": _agents, "runtimes": _runtimes, "messages": _messages}[kind](context)
    except (MeshError, OSError):
        return []
    return [name for name in dict.fromkeys(found) if NAME.fullmatch(name)]


def _runtimes(context: Context) -> list[str]:
    from mesh_core.fleet.fleet import configure

    return list(configure(context.catalog)[1])


def _agents(context: Context) -> list[str]:
    from mesh_core.base.processes import server_is_alive
    from mesh_core.fleet import registry

    records = (each for each in registry.load(context.workspace) if each.present and each.alive)
    return [*(each.id for each in records if server_is_alive(each.server)), *context.fleet.settings.headless]


def _messages(context: Context) -> list[str]:
    """Those that are still open, and those that wait to be sent again."""
    if not os.path.exists(context.workspace.mesh.path(BUS)):
        return []
    return [each.id for each in (*context.store.active(), *context.store.orphaned())]
