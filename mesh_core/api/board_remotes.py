"""The live HUD's items for remotes: each link, and under it the agents there."""

from collections.abc import Sequence

from mesh_core.api.board import Item, Section
from mesh_core.api.projects import Project
from mesh_core.api.remote_status import RemoteAgent, RemoteStatus
from mesh_core.mail.message import Message


def items(project: Project, statuses: Sequence[RemoteStatus], mail: Sequence[Message]) -> list[Item]:
    found = []
    for status in statuses:
        name = status.link.name
        its_mail = [message for message in mail if (link := message.receiver.link) and link.name == name]
        found.append(_link(project, status, its_mail))
        found += [_agent(project, name, agent, its_mail) for agent in status.agents]
    return found


def _link(project: Project, status: RemoteStatus, mail: Sequence[Message]) -> Item:
    link = status.link
    return Item(
        project,
        Section.REMOTES,
        key=f"remote {link.name}",
        name=link.name,
        status=link.reach,
        since=link.since,
        text=status.remark,
        detail="\n".join([f"The link to {link.name} is {link.reach}. {status.remark}", *map(_line, mail)]),
        remote=link.name,
        queued=link.queued,
    )


def _agent(project: Project, remote: str, agent: RemoteAgent, mail: Sequence[Message]) -> Item:
    its_mail = [message for message in mail if agent.id in (message.to, message.far_name)]
    owed = next((message for message in reversed(its_mail) if message.owed), None)
    return Item(
        project,
        Section.REMOTES,
        key=f"remote {agent.id}",
        name=agent.id,
        runtime="" if agent.id.startswith(agent.tool) else agent.tool,
        status=agent.state,
        text=agent.task or agent.remark,
        detail="\n".join([f"{agent.id} is {agent.state}. {agent.remark}", *map(_line, its_mail)]),
        agent=agent.id,
        address=agent.address,
        remote=remote,
        window=agent.window_number,
        screen=agent.screen,
        request=next((message.id for message in (owed, *its_mail) if message and not message.untold), ""),
        is_nested=True,
        queued=agent.queued,
    )


def _line(message: Message) -> str:
    return f"{message.id}, from {message.sender} to {message.to}: {message.summary}"
