"""Who is in the fleet and how each was launched, so that they can come back after its server ends.

It becomes command lines, so it is kept in the state folder, and nothing in it comes from the workspace.
"""

import contextlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from mesh_core.base import json_store
from mesh_core.base.workspace import Workspace
from mesh_core.fleet import later_keys
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.states import State

FILE = "roster.json"
CONVERSATION = re.compile(r"[0-9A-Za-z][0-9A-Za-z_-]{7,127}")  # can pass for no flag and no path


@dataclass(frozen=True)
class Member:
    KEY: ClassVar[str] = "instance"

    instance: str
    tool: str
    ordinal: int
    flags: tuple[str, ...] = ()  # those given to `open`
    conversation: str = ""
    server: str = ""  # where discovery last saw it; empty until it has
    launched: float = 0.0
    name: str = ""
    profile: str = ""  # only its name: what it holds is read from the config at each launch
    folder: str = ""  # that was given to `open`, from the workspace's root

    @property
    def address(self) -> str:
        return f"{self.tool}-{self.ordinal}"

    @property
    def label(self) -> str:
        """What a person knows it by."""
        return self.name or self.address


Members = dict[str, Member]  # by instance


class _Roster(json_store.Rows[Member]):
    def encode_row(self, row: Member, old: Any) -> Any:
        return later_keys.only_if_set(super().encode_row(row, old), "name", "profile", "folder")


def file(workspace: Workspace) -> json_store.Rows[Member]:
    return _Roster(Member, workspace.private, FILE, lock=(workspace.private, "roster.lock"))


def load(workspace: Workspace) -> Members:
    return file(workspace).read()


def _change(workspace: Workspace, change: Callable[[Members], Members]) -> None:
    """A later release's list is left to that release. It must stop no discovery and no launch."""
    with contextlib.suppress(json_store.NewerVersion):
        file(workspace).update(change)


def add(workspace: Workspace, member: Member) -> None:
    _change(workspace, lambda known: known | {member.instance: member})


def forget(workspace: Workspace, instances: Collection[str]) -> None:
    def without_them(known: Members) -> Members:
        return {instance: member for instance, member in known.items() if instance not in instances}

    _change(workspace, without_them)


def note_conversation(workspace: Workspace, instance: str, conversation: str) -> None:
    def noted(known: Members) -> Members:
        if instance not in known:
            return known
        return known | {instance: replace(known[instance], conversation=conversation)}

    if CONVERSATION.fullmatch(conversation):
        _change(workspace, noted)


def take_in(workspace: Workspace, server: str, agents: Sequence[Agent], looked: float) -> None:
    """Take in a discovery that began at `looked`. An agent that ends while its server lives on has quit."""
    running = [agent for agent in agents if agent.alive and agent.recognised and not agent.option("team")]

    def could_not_be_seen(member: Member) -> bool:
        is_of_another_server = member.server not in ("", server)
        was_launched_since = member.launched >= looked
        return is_of_another_server or was_launched_since

    def updated(known: Members) -> Members:
        kept = {instance: member for instance, member in known.items() if could_not_be_seen(member)}
        for agent in running:
            if agent.state is State.FOREIGN and agent.instance not in known:
                continue  # it has never been this workspace's
            member = known.get(agent.instance) or Member(agent.instance, agent.tool, agent.ordinal)
            kept[agent.instance] = replace(member, ordinal=agent.ordinal, server=server)
        return kept

    _change(workspace, updated)
