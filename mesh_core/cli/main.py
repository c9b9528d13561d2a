"""From the words of a command line to one command module, and from its errors to an exit status.

A command module has `EXAMPLE`, `configure(parser)` and `run(args, context)`. One that ends in free text
sets `TAKES_TEXT`, and finds that text in `args.words`; with `TAKES_FLAGS`, those are what follows `--`.
One that gives the `DEFAULTS` of its arguments needs no parser when it is run with none.
Only the module that is asked for is imported. The rule in base/quick_start.py holds here.
"""

from __future__ import annotations

import os
import sys
from types import SimpleNamespace

from mesh_core.base.errors import OK, REFUSED, USAGE, MeshError, NoFleet, TimeUp, UsageError, suggest
from mesh_core.base.quick_start import TYPE_CHECKING, plain_options
from mesh_core.cli.context import Context
from mesh_core.cli.free_text import Options

if TYPE_CHECKING:
    import argparse
    from collections.abc import Callable
    from types import ModuleType

    from mesh_core.cli.context import Table
    from mesh_core.cli.parser import Parser
    from mesh_core.fleet.runtime import AgentSpec

_INTERRUPTED = 130
_COMMON_DEFAULTS = {"json": False, "workspace": None, "socket": None}


def module_of(command: str) -> ModuleType:
    return __import__(f"mesh_core.commands.{command.replace('-', '_')}", fromlist=["run"])


def parser_of(command: str, short: str, about: str) -> Parser:
    from mesh_core.cli.parser import Parser

    module = module_of(command)
    parser = Parser(
        prog=short or f"agent-mesh {command}",
        description=about[0].upper() + about[1:] + ".",
        epilog=f"example: {module.EXAMPLE}",
    )
    add_common_options(parser)
    module.configure(parser)
    return parser


def actions(parser: Parser) -> Callable[..., Parser]:
    """For a command with actions of its own: a function that adds one, for `run_action` to call."""
    group = parser.add_subparsers(metavar="ACTION", required=True, prog=parser.prog)

    def add(name: str, handler: object, about: str, example: str = "") -> Parser:
        epilog = f"example: {parser.prog} {name} {example}".rstrip()
        action = group.add_parser(name, help=about, description=about[0].upper() + about[1:] + ".", epilog=epilog)
        action.set_defaults(handler=handler)
        add_common_options(action)
        parser.actions[name] = action
        return action

    return add


def run_action(args: argparse.Namespace, context: Context) -> int:
    return int(args.handler(args, context))


def add_common_options(parser: Parser) -> None:
    from argparse import SUPPRESS  # so that a subcommand's default does not undo what came before it

    _declare_common(parser, SUPPRESS)


def _declare_common(parser: Parser | Options, quiet: str | None) -> None:
    parser.add_argument("--json", action="store_true", default=quiet, help="print one JSON document")
    parser.add_argument("--workspace", metavar="FOLDER", default=quiet, help="the project (default: the one here)")
    parser.add_argument("--socket", metavar="NAME", default=quiet, help="adopt this tmux socket, by name or path")


def main(
    words: list[str], table: Table, rows: Callable[[], tuple[AgentSpec, ...]], default_fleet: tuple[str, ...]
) -> int:
    context = Context(table, rows, default_fleet)
    context.json = "--json" in words
    return reporting_errors(context, lambda: _run(os.path.basename(words[0]), words[1:], context))


def reporting_errors(context: Context, command: Callable[[], int]) -> int:
    """Run a command, and return its exit status."""
    try:
        return _with_errors_printed(context, command)
    except TimeUp as error:
        if context.status is not None:  # the result is out; at worst, its mail stays unread
            return context.status
        return context.fail(str(error), error.status, error.document)
    finally:
        context.lift_time_limit()
        context.mesh.close()


def _with_errors_printed(context: Context, command: Callable[[], int]) -> int:
    try:
        return command()
    except NoFleet as error:  # most often, this is the wrong folder
        return context.fail(f"{error} The workspace is {context.mesh.workspace.root}", error.status)
    except MeshError as error:
        return context.fail(str(error), error.status)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return REFUSED
    except OSError as error:
        return context.fail(_explain(error), REFUSED)
    except KeyboardInterrupt:
        return _INTERRUPTED


def _run(program: str, words: list[str], context: Context) -> int:
    commands = {row[0]: row for group in context.table.values() for row in group}
    command = next((name for name, short, _ in commands.values() if short == program), None) or _take_command(words)
    if command in (None, "help"):
        return _without_command(words, context, asked=command == "help")
    if command not in commands:
        shorts = [short for _, short, _ in commands.values() if short in (command, f"mesh-{command}")]
        hint = f" Did you mean {shorts[0]}?" if shorts else suggest(str(command), commands)
        raise UsageError(f"there is no command {command!r}.{hint} See agent-mesh --help.")
    context.program = commands[command][1] or f"agent-mesh {command}"
    args = arguments(commands[command], words)
    context.json = args.json
    context.use(args.workspace, args.socket)
    return int(module_of(command).run(args, context))


def arguments(row: tuple[str, str, str], words: list[str]) -> SimpleNamespace:
    module, options, text, values = module_of(row[0]), words, list[str](), None
    if getattr(module, "TAKES_TEXT", False):
        declared = Options()
        _declare_common(declared, None)
        module.configure(declared)
        options, text = declared.split(words, getattr(module, "OPTIONS_AFTER_ID", ()))
        values = plain_options(declared.declared, options)
    elif hasattr(module, "DEFAULTS") and words in ([], ["--json"]):
        values = _COMMON_DEFAULTS | module.DEFAULTS | {"json": bool(words)}
    elif getattr(module, "TAKES_FLAGS", False) and "--" in words:
        options, text = words[: words.index("--")], words[words.index("--") + 1 :]
    args = SimpleNamespace(**values or _COMMON_DEFAULTS)
    if not values:
        parser_of(*row).parse_args(options, args)
    args.words = text or getattr(args, "words", [])
    return args


def _take_command(words: list[str]) -> str | None:
    """Remove the command from the words. The common options may come before it."""
    for number, word in enumerate(words):
        if not word.startswith("-") and words[number - 1 : number] not in (["--workspace"], ["--socket"]):
            return words.pop(number)
    return None


def _without_command(words: list[str], context: Context, asked: bool) -> int:
    if "--version" in words:
        from mesh_core import VERSION

        context.emit({"version": VERSION}, f"agent-mesh {VERSION}")
        return OK
    lines = ["usage: agent-mesh COMMAND [OPTIONS]", "", "Lets CLI coding agents hand work to each other."]
    for heading, group in context.table.items():
        lines += ["", f"{heading}:", *(f"  {name:<11}{short:<13}{about}" for name, short, about in group)]
    lines += ["", "Each takes --help, --json, --workspace and --socket.", ""]
    lines += ['example: ta; mesh-open codex; mesh-send codex "Review the last commit"']
    if not asked and {"-h", "--help"}.isdisjoint(words):
        return context.fail("name a command.\n" + "\n".join(lines), USAGE)
    context.emit({"commands": [row[0] for group in context.table.values() for row in group]}, "\n".join(lines))
    return OK


def _explain(error: OSError) -> str:
    import errno

    fixes = {
        errno.ENOSPC: " Free some space, and run this again.",
        errno.EROFS: " A read-only sandbox can take part through agent-mesh mcp.",
        errno.EACCES: " Check its owner and permissions.",
    }
    return f"{error.filename or 'a file'}: {error.strerror or error}.{fixes.get(error.errno or 0, '')}"
