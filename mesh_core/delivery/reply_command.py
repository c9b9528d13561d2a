"""How a prompt spells `mesh-reply` for one agent."""

import os
import shlex

from mesh_core.fleet.agent import Agent
from mesh_core.fleet.environment import commands_folder
from mesh_core.fleet.fleet import Fleet


def reply_command(agent: Agent, fleet: Fleet) -> str:
    has_our_path = agent.option("launched") and not agent.runtime.resets_path
    return "mesh-reply" if has_our_path else shlex.quote(os.path.join(commands_folder(fleet), "mesh-reply"))
