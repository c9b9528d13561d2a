"""Bringing back the agents that a reboot or a killed tmux server took, and the mail that was waiting for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mesh_core.base import processes
from mesh_core.base.errors import MeshError
from mesh_core.fleet import capacity, launch, names, relaunch, session
from mesh_core.fleet.discovery import discover
from mesh_core.fleet.fleet import Fleet
from mesh_core.fleet.relaunch import Member
from mesh_core.mail import events, notes, outbox, resending
from mesh_core.mail.message import MESH, Kind, Message, MessageStatus
from mesh_core.mail.store import Filter, MessageStore


@dataclass
class Restored:
    members: list[Member] = field(default_factory=list)  # as they are now
    notices: list[str] = field(default_factory=list)


def lost(fleet: Fleet) -> list[Member]:
    """Those whose server is proven to have ended, by ordinal."""
    members = relaunch.load(fleet.workspace).values()
    restorable = (member for member in members if member.server and member.tool in fleet.runtimes)
    ended = (member for member in restorable if not processes.server_is_alive(member.server))
    return sorted(ended, key=lambda member: member.ordinal)


def restore(fleet: Fleet, store: MessageStore, members: Sequence[Member]) -> Restored:
    """Each keeps its instance token, so mail that is still queued needs no moving."""
    done = Restored()
    started = _relaunch(fleet, members, done)
    problems = launch.wait_until_ready(fleet, [member.instance for member in started])
    view = discover(fleet)
    # A runtime exits when told to resume a conversation that it never saved, or has since deleted.
    if refused := [member for member in started if member.conversation and not view.instance(member.instance)]:
        for member in refused:
            done.notices.append(f"{member.address} could not resume {member.conversation}, and starts afresh.")
            problems.pop(member.instance, None)
            started.remove(member)
        afresh = _relaunch(fleet, [replace(member, conversation="", server="") for member in refused], done)
        problems |= launch.wait_until_ready(fleet, [member.instance for member in afresh])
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
            runtime, taken = fleet.runtime(member.tool), {agent.ordinal for agent in view.agents}
            try:
                capacity.refuse_if_full(fleet, view)
                prepared = launch.prepare(
                    fleet,
                    runtime,
                    environment,
                    member.flags,
                    instance=member.instance,
                    conversation=member.conversation,
                )
            except MeshError as error:
                done.notices.append(f"{member.address} was not restored: {error}")
                continue
            ordinal = member.ordinal
            if ordinal in taken:
                ordinal = names.lowest_free(taken | {other.ordinal for other in members})
                done.notices.append(f"{member.address} is now {member.tool}-{ordinal}, as its ordinal was taken.")
            pane = session.new_window(fleet, environment)
            launch.start(fleet, pane, prepared, ordinal, names.window_name(runtime, ordinal))
            resumed = prepared.conversation == member.conversation
            started.append(replace(member, ordinal=ordinal, conversation=member.conversation if resumed else ""))
            view = discover(fleet)
    return started


def _resend_mail(fleet: Fleet, store: MessageStore, members: dict[str, Member], server: str) -> None:
    """What was failed for want of its receiver, and had not been typed or read."""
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
