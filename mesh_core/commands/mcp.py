"""agent-mesh mcp"""

import argparse
import importlib.util

from mesh_core.base import installation
from mesh_core.base.errors import OK, MeshError
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser

EXAMPLE = "claude mcp add agent_mesh -- agent-mesh mcp"


def configure(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    if not importlib.util.find_spec("mcp"):
        raise MeshError(f"this needs the extra agent-mesh[mcp]. Install it: {installation.GET_MCP}")
    from mesh_core.cli import mcp_server

    mcp_server.server(context.mesh.workspace, context.mesh.socket).run("stdio")
    return OK
