"""Tab completion: shtab's script for every command, and the live names that the script asks for."""

import argparse

from mesh_core.api.handle import Mesh
from mesh_core.base.errors import MeshError
from mesh_core.base.settings import NAME
from mesh_core.cli import main as cli
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

# By metavar:
LISTS = {"ID": "agents", "ID|FILE": "agents", "TOOL": "runtimes", "MSG": "messages", "REMOTE": "remotes"}
_FIRST_WORD = {"send": "ID", "reply": "MSG"}  # of commands that end in free text, which argparse does not see


def script(context: Context, shell: str) -> str:
    import shtab

    root = argparse.ArgumentParser(prog="agent-mesh")
    commands = root.add_subparsers()
    live = {metavar: {"bash": f"_agent_mesh_{kind}", "zsh": f"_agent_mesh_{kind}"} for metavar, kind in LISTS.items()}
    for name, short, about in (row for group in context.table.values() for row in group):
        parser = cli.parser_of(name, short, about)
        if name in _FIRST_WORD:
            parser.add_argument("first", metavar=_FIRST_WORD[name])
            parser.add_argument("text", nargs="*")
        _mark(parser, {**live, "FILE": shtab.FILE, "FOLDER": shtab.DIRECTORY})
        commands.add_parser(name, help=about, parents=[parser], add_help=False)
    return shtab.complete(root, shell)


def _mark(parser: Parser, completers: dict[str, object]) -> None:
    """shtab reads each argument's `complete`."""
    for action in parser.actions.values():
        _mark(action, completers)
    for argument in parser.arguments:
        if isinstance(argument.metavar, str) and argument.metavar in completers:
            vars(argument)["complete"] = completers[argument.metavar]
        elif argument.metavar == "PLAN" and "file" in (argument.help or ""):  # elsewhere it is a plan's id
            vars(argument)["complete"] = completers["FILE"]


def names(mesh: Mesh, kind: str) -> list[str]:
    """From files alone: nothing is started, and tmux is not asked. Only plain words, since a shell gets them."""
    try:
        found = {"agents": _agents, "runtimes": _runtimes, "messages": _messages, "remotes": _remotes}[kind](mesh)
    except (MeshError, OSError):
        return []
    return [name for name in dict.fromkeys(found) if NAME.fullmatch(name)]


def _runtimes(mesh: Mesh) -> list[str]:
    from mesh_core.fleet.fleet import configure

    settings, runtimes = configure(mesh.catalog)
    return [*runtimes, *settings.profiles]


def _agents(mesh: Mesh) -> list[str]:
    from mesh_core.base.processes import server_is_alive
    from mesh_core.fleet import joined, registry

    records = (record for record in registry.load(mesh.workspace) if record.present and record.alive)
    running, settings = (record.id for record in records if server_is_alive(record.server)), mesh.fleet.settings
    return [*running, *settings.headless, *settings.profiles, *joined.names(mesh.workspace)]


def _remotes(mesh: Mesh) -> list[str]:
    from mesh_core.fleet import remotes

    return [link.name for link in remotes.links(mesh.fleet)]


def _messages(mesh: Mesh) -> list[str]:
    """Those that are still open, and those that wait to be sent again."""
    if not mesh.has_bus:
        return []
    return [message.id for message in (*mesh.store.active(), *mesh.store.orphaned())]
