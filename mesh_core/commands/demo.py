"""agent-mesh demo"""

import argparse

from mesh_core.cli import output
from mesh_core.cli.context import Context
from mesh_core.cli.parser import Parser
from mesh_core.work import demo

EXAMPLE = "agent-mesh demo"


def configure(parser: Parser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace, context: Context) -> int:
    answered = demo.run(lambda text: None if context.json else _narrate(text))
    return context.emit(answered, "The scratch fleet is gone. For your own agents, go to a project and run: ta")


def _narrate(text: str) -> None:
    output.console().print(output.harmless(text), style="bold" if text.startswith("$") else "", soft_wrap=True)
