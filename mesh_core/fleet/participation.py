"""Whether a person has taken part in an agent's conversation, which is kept on its pane.

Unless the mesh began the conversation itself, it takes it that one has. That a person has chatted with the agent is
never assumed: a prompt of theirs must have been seen in its pane.
"""

from collections.abc import Collection, Iterable

from mesh_core.base.files import Folder
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.panes import Option

NOBODY: dict[Option, str] = {"person": "no", "chatted": ""}
BY_MAIL: dict[Option, str] = {"person": "by mail"}
CHATTED: dict[Option, str] = {"chatted": "1"}


def with_no_prompt(pasted: str) -> dict[Option, str]:
    """For a person's draft, or a conversation that was reopened. `pasted` is the pane's last message at that moment."""
    return {"person": f"after {pasted}"}


def in_its_pane(pasted: str) -> dict[Option, str]:
    """The same, for a prompt of a person's own."""
    return with_no_prompt(pasted) | CHATTED


def has_a_person(agent: Agent) -> bool:
    return agent.option("person") != NOBODY["person"]


def has_chatted(agent: Agent) -> bool:
    return bool(agent.option("chatted"))


def is_a_persons_turn(agent: Agent) -> bool:
    """Whether its latest turn began with a prompt that was no message."""
    if agent.channel:
        return not agent.channel.message
    return not agent.pasted or agent.option("person") == in_its_pane(agent.pasted)["person"]


def _marks(workspace: Workspace) -> Folder:
    return workspace.private / "chatted"


def remember_chats(workspace: Workspace, agents: Iterable[Agent], restorable: Collection[str]) -> None:
    """In the state folder, since a conversation outlives its pane. `restorable` are the roster's instances."""
    marks, chatted = _marks(workspace), {agent.instance: has_chatted(agent) for agent in agents}
    before = set(marks.names())
    now = {instance for instance in restorable if chatted.get(instance, instance in before)}
    for instance in now - before:
        marks.write(instance, b"")
    for instance in before - now:
        marks.remove(instance)


def had_chatted(workspace: Workspace, instance: str) -> bool:
    """For an agent that is being restored."""
    return instance in _marks(workspace).names()
