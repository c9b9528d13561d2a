"""agent-mesh shell-init"""

import argparse
import shlex

from mesh_core.base import installation
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = 'eval "$(agent-mesh shell-init zsh)"'


def configure(parser: Parser) -> None:
    parser.add_argument("shell", choices=("zsh", "bash"), help="your shell")
    # For the shell functions themselves, at the first Tab and at each one after.
    parser.add_argument("--completions", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--list", choices=("agents", "runtimes", "messages", "remotes"), help=argparse.SUPPRESS)


def run(args: argparse.Namespace, context: Context) -> int:
    if args.list or args.completions:
        from mesh_core.cli import completion

        script = (
            "\n".join(completion.names(context.mesh, args.list))
            if args.list
            else completion.script(context, args.shell)
        )
    else:
        script = f"_agent_mesh_command=({shlex.join(installation.own_command())})\n"
        script += installation.shell_file("agent-mesh.sh")
    return context.emit({"shell": args.shell, "script": script}, script)
