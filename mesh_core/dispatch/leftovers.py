"""Clearing the state folder of what only a queued message or a running agent needed."""

import os

from mesh_core.fleet import channel_files, handed_variables, relaunch
from mesh_core.fleet.snapshot import FleetSnapshot
from mesh_core.mail import person
from mesh_core.mail.message import QUEUED
from mesh_core.mail.store import MessageStore

_POSTING_SECONDS = 3600  # a mark is left before its message is on the bus


def clear(store: MessageStore, snapshot: FleetSnapshot) -> None:
    workspace = store.workspace
    marks = person.marks(workspace)
    for name in marks.names():
        message = store.find(name)
        has_left_the_queue = message and message.status not in QUEUED
        was_never_posted = not message and snapshot.now.epoch - os.path.getmtime(marks.path(name)) > _POSTING_SECONDS
        if has_left_the_queue or was_never_posted:
            marks.remove(name)
    handed_variables.remove_untaken(workspace, snapshot.now.epoch)
    if snapshot.view:
        running = [agent.instance for agent in snapshot.agents if agent.alive]
        channel_files.remove_all_but(workspace, [*running, *relaunch.load(workspace)])
