"""Whether a person has taken part in an agent's conversation, which is kept on its pane.

Unless the mesh began the conversation itself, it takes it that one has.
"""

from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Option

NOBODY: dict[Option, str] = {"person": "no"}
BY_MAIL: dict[Option, str] = {"person": "by mail"}


def in_its_pane(pasted: str) -> dict[Option, str]:
    """For a prompt of a person's own. `pasted` is the pane's last message at that moment."""
    return {"person": f"after {pasted}"}


def has_a_person(agent: Agent) -> bool:
    return agent.option("person") != NOBODY["person"]


def is_a_persons_turn(agent: Agent) -> bool:
    """Whether its latest turn began with a prompt that was no message."""
    if agent.channel:
        return not agent.channel.message
    return not agent.pasted or agent.option("person") == in_its_pane(agent.pasted)["person"]
