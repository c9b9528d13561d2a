"""agent-mesh link"""

import argparse

from mesh_core.api import linking, remote_answers
from mesh_core.base.errors import OK, UsageError
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.fleet.grant import Grant

EXAMPLE = "agent-mesh link --workspace ~/src/app --remote laptop --accept codex,reviewer"


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("--remote", metavar="NAME", help="for a forced command: the name of whoever has that key")
    add("--caller", metavar="NAME", help="the same, from one that has a shell here; it is numbered if it is taken")
    add("--accept", metavar="ID,ID", default="", help="the agents, runtimes and profiles that it may ask, or all")
    add("--allow-commands", action="store_true", help="run its plans' setup and checks, which is as much as a shell")
    # For the mesh's own starts:
    add("--dial", help=argparse.SUPPRESS)
    add("--answer", help=argparse.SUPPRESS)


def run(args: argparse.Namespace, context: Context) -> int:
    if args.dial:
        linking.dial(context.mesh, args.dial)
    elif args.answer:
        remote_answers.answer(context.mesh, args.answer)
    elif bool(args.remote) == bool(args.caller):
        raise UsageError(f"give the remote's name with --remote.\nexample: {EXAMPLE}")
    else:
        accept = tuple(filter(None, map(str.strip, args.accept.split(","))))
        linking.serve(context.mesh, args.remote or args.caller, Grant(accept, args.allow_commands, bool(args.caller)))
    return OK
