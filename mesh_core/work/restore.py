"""Bringing back the agents that a reboot or a killed tmux server took, and the mail that was waiting for them."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mesh_core.base import processes
from mesh_core.base.errors import MeshError
from mesh_core.fleet import capacity, kinds, launch, name_rules, names, relaunch, session, start_up
from mesh_core.fleet.discovery import View, discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.kinds import Kind as AgentKind
from mesh_core.fleet.relaunch import Member
from mesh_core.mail import events, notes, outbox, resending
from mesh_core.mail.message import MESH, Kind, Message, MessageStatus
from mesh_core.mail.store import Filter, MessageStore


@dataclass
class Restored:
    members: list[Member] = field(default_factory=list)  # as they are now
    notices: list[str] = field(default_factory=list)


def lost(fleet: Fleet) -> list[Member]:
    """The agents whose tmux server is proven to have ended, in the order of their ordinals."""
    members = relaunch.load(fleet.workspace).values()
    restorable = (member for member in members if member.server and member.tool in fleet.runtimes)
    ended = (member for member in restorable if not processes.server_is_alive(member.server))
    return sorted(ended, key=lambda member: member.ordinal)


def restore(fleet: Fleet, store: MessageStore, members: Sequence[Member]) -> Restored:
    """Each keeps its instance token, so mail that is still queued needs no moving."""
    done = Restored()
    started = _relaunch(fleet, members, done)
    problems = start_up.wait_until_ready(fleet, [member.instance for member in started])
    view = discover(fleet)
    # A runtime exits when told to resume a conversation that it never saved, or has since deleted.
    if refused := [member for member in started if member.conversation and not view.instance(member.instance)]:
        for member in refused:
            done.notices.append(f"{member.label} could not resume {member.conversation}, and starts afresh.")
            problems.pop(member.instance, None)
            started.remove(member)
        afresh = _relaunch(fleet, [replace(member, conversation="", server="") for member in refused], done)
        problems |= start_up.wait_until_ready(fleet, [member.instance for member in afresh])
        started += afresh
        view = discover(fleet)
    done.notices += problems.values()
    running = (member for member in started if view.instance(member.instance))
    done.members = sorted(running, key=lambda member: member.ordinal)
    _resend_mail(fleet, store, {member.instance: member for member in done.members}, view.server)
    return done


def _relaunch(fleet: Fleet, members: Sequence[Member], done: Restored) -> list[Member]:
    started = []
    with capacity.allocating(fleet) as (view, environment):
        still_lost = lost(fleet)  # another `ta` may have come first
        for member in members:
            if member.server and member not in still_lost:
                continue
            taken = {agent.ordinal for agent in view.agents}
            try:
                capacity.refuse_if_full(fleet, view)
                prepared = launch.prepare(
                    fleet,
                    _kind(fleet, member),
                    environment,
                    member.flags,
                    instance=member.instance,
                    conversation=member.conversation,
                    folder=member.folder,
                )
                name = _name(fleet, member, members, view)
            except MeshError as error:
                done.notices.append(f"{member.label} was not restored: {error}")
                continue
            ordinal = member.ordinal
            if ordinal in taken:
                ordinal = names.lowest_free(taken | {other.ordinal for other in members})
                done.notices.append(f"{member.address} is now {member.tool}-{ordinal}, as its ordinal was taken.")
            if name != member.name:
                done.notices.append(f"{member.name} is now {name}, as its name was taken.")
            pane, window = session.new_window(fleet, environment), names.window_name(prepared.kind.runtime, ordinal)
            launch.start(fleet, pane, prepared, ordinal, window, name=name)
            resumed = prepared.conversation == member.conversation
            conversation = member.conversation if resumed else ""
            started.append(replace(member, ordinal=ordinal, name=name, conversation=conversation))
            view = discover(fleet)
    return started


def _kind(fleet: Fleet, member: Member) -> AgentKind:
    kind = fleet.kinds.get(member.profile or member.tool)
    if not kind or kind.runtime.tool != member.tool:
        raise MeshError(
            f"the config no longer has a profile {member.profile} on {member.tool}. "
            "Put that back and run ta --restore, or forget the agent with ta --no-restore."
        )
    return kind


def _name(fleet: Fleet, member: Member, members: Sequence[Member], view: View) -> str:
    """The name that it had, or if that has been taken meanwhile, the next one that is free."""
    if not member.name:
        return ""
    running = {agent.id for agent in view.agents if agent.alive}
    has_passed_to_a_later_agent = any(
        other.name == member.name and other.launched > member.launched for other in members
    )
    taken = running | {other.name for other in members if other.name != member.name or has_passed_to_a_later_agent}
    if kinds.profile_at(member.name, [member.profile]):
        return kinds.next_name(member.profile, taken) if member.name in taken else member.name
    for stem in (member.name, f"{member.name}-restored"):
        name = kinds.next_name(stem, taken)
        with contextlib.suppress(MeshError):
            name_rules.refuse_if_taken(fleet, name, view.records)
            return name
    raise MeshError("its name is now another address. Free that and run ta --restore, or run ta --no-restore.")


def _resend_mail(fleet: Fleet, store: MessageStore, members: dict[str, Member], server: str) -> None:
    """Send again what failed because its receiver was gone, unless that had been handed over or read."""
    store.refresh()
    for message in store.latest(fleet.settings.limits.queue * len(members), Filter(status=MessageStatus.FAILED)):
        member = members.get(message.to_instance)
        if not member or message.is_handed_over or message.read or message.resent:
            continue
        if message.orphaned and notes.text(fleet.workspace, message.id):
            resending.resend(store, message, fleet.settings.limits, member.address)
        elif message.kind is Kind.REPLY:
            _resend_reply(store, message, member, server)


def _resend_reply(store: MessageStore, reply: Message, member: Member, server: str) -> None:
    """Its request is closed, so it goes from the mesh as a notice: a second reply would be refused."""
    route = {"to": member.address, "to_instance": member.instance, "server": server, "about": reply.reply_to}
    summary = f"{reply.sender} answered {reply.reply_to}: {reply.summary}"
    text = notes.text(store.workspace, reply.id)
    event = outbox.compose(store.workspace, {"origin": MESH, "kind": Kind.NOTICE, **route}, summary, text)
    outbox.post(store.workspace, event, events.resent(reply.id, str(event["id"])))
