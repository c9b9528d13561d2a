"""agent-mesh shell-init"""

import argparse
import shlex

from mesh_core.base import installation
from mesh_core.base.errors import OK
from mesh_core.commands.context import Context

EXAMPLE = 'eval "$(agent-mesh shell-init zsh)"'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("zsh", "bash"), help="your shell")


def run(args: argparse.Namespace, context: Context) -> int:
    script = f"_agent_mesh_command=({shlex.join(installation.own_command())})\n"
    script += installation.shell_file("agent-mesh.sh")
    context.emit({"shell": args.shell, "script": script}, script)
    return OK
