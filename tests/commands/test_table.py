"""commands/ holds the commands, and nothing else."""

import pkgutil

from agent_mesh import COMMANDS
from mesh_core import commands

FORWARDERS = {"output"}  # for processes of an earlier release that are still running


def test_the_modules_are_exactly_the_command_table():
    modules = {module.name for module in pkgutil.iter_modules(commands.__path__)}

    assert modules - FORWARDERS == {name.replace("-", "_") for group in COMMANDS.values() for name, _, _ in group}
