"""Who is in the fleet and how each was launched, so that they can come back after its server ends.

It becomes command lines, so it is kept in the state folder, and nothing in it comes from the workspace.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace

from mesh_core.base import schema
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import Workspace
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.states import State

FILE = "roster.json"
CONVERSATION = re.compile(r"[0-9A-Za-z][0-9A-Za-z_-]{7,127}")  # can pass for no flag and no path


@dataclass(frozen=True)
class Member:
    instance: str
    tool: str
    ordinal: int
    flags: tuple[str, ...] = ()  # those given to `open`
    conversation: str = ""
    server: str = ""  # where discovery last saw it; empty until it has
    launched: float = 0.0

    @property
    def address(self) -> str:
        return f"{self.tool}-{self.ordinal}"


Members = dict[str, Member]  # by instance


def load(workspace: Workspace) -> Members:
    """A damaged roster is an empty one: it must not stop discovery."""
    try:
        return {row["instance"]: schema.build(Member, row) for row in workspace.private.read_json(FILE) or ()}
    except (ValueError, TypeError, KeyError, MeshError):
        return {}


def _change(workspace: Workspace, change: Callable[[Members], Members]) -> None:
    if change(known := load(workspace)) != known:
        with workspace.private.lock("roster.lock"):
            workspace.private.write_json(FILE, [asdict(each) for each in change(load(workspace)).values()])


def add(workspace: Workspace, member: Member) -> None:
    _change(workspace, lambda known: known | {member.instance: member})


def forget(workspace: Workspace, instances: Collection[str]) -> None:
    _change(workspace, lambda known: {instance: each for instance, each in known.items() if instance not in instances})


def note_conversation(workspace: Workspace, instance: str, conversation: str) -> None:
    def noted(known: Members) -> Members:
        return known | {instance: replace(known[instance], conversation=conversation)} if instance in known else known

    if CONVERSATION.fullmatch(conversation):
        _change(workspace, noted)


def keep_up(workspace: Workspace, server: str, agents: Sequence[Agent], looked: float) -> None:
    """Take in a discovery that began at `looked`. An agent that ends while its server lives on has quit."""
    running = [agent for agent in agents if agent.alive and agent.recognised and not agent.option("team")]

    def updated(known: Members) -> Members:
        kept = {instance: m for instance, m in known.items() if m.server not in ("", server) or m.launched >= looked}
        for agent in (each for each in running if each.instance in known or each.state is not State.FOREIGN):
            member = known.get(agent.instance) or Member(agent.instance, agent.tool, agent.ordinal)
            kept[agent.instance] = replace(member, ordinal=agent.ordinal, server=server)
        return kept

    _change(workspace, updated)
