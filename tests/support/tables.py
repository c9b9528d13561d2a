"""Agents and the dispatcher's parts for table tests, with no tmux and no process."""

import json
import os
import time
from collections import defaultdict
from dataclasses import replace

from agent_mesh import AGENTS
from mesh_core.base.settings import Settings
from mesh_core.base.workspace import BUS, Workspace
from mesh_core.delivery.agent import AgentTransport
from mesh_core.delivery.headless.transport import HeadlessTransport
from mesh_core.delivery.link import LinkTransport
from mesh_core.delivery.mailbox import MailboxTransport
from mesh_core.delivery.pane.transport import PaneTransport
from mesh_core.dispatch.heartbeat import Heartbeat
from mesh_core.dispatch.intake import Intake
from mesh_core.dispatch.router import Router
from mesh_core.fleet.agent import Agent
from mesh_core.fleet.discovery import View
from mesh_core.fleet.fleet import Catalog, Fleet
from mesh_core.fleet.panes import Pane
from mesh_core.fleet.screen.cells import Screen
from mesh_core.fleet.snapshot import FleetSnapshot, Instant
from mesh_core.fleet.states import State
from mesh_core.mail import outbox
from mesh_core.mail.endpoint import EndpointKind
from mesh_core.mail.faults import Faults
from mesh_core.mail.queues import Queues
from mesh_core.mail.store import MessageStore
from mesh_core.mail.writer import BusWriter

RUNTIMES = {row.tool: row for row in AGENTS}


def agent(tool="codex", state=State.IDLE, box="", rows=(), keyed_at=0, unread=False, **options):
    """Its id is `TOOL-1`, and its instance is its tool's name."""
    formats = defaultdict(str, {f"@mesh_{name}": value for name, value in {"instance": tool, **options}.items()})
    formats["window_activity"] = "0"
    screen = Screen("\n".join(rows) + "\n", 80, 24, 2, len(rows), 1, 1, tool, "")
    pane = Pane(formats, screen, keyed_at)
    return Agent(f"{tool}-1", RUNTIMES[tool], 1, pane, tool, os.getpid(), state, "so", box, unread)


class RecordingTmux:
    socket = "/nowhere"

    def __init__(self):
        self.calls = []

    def run(self, *lines):
        self.calls.append(lines)
        return ""


def fleet_in(folder, **settings):
    return Fleet(Workspace(str(folder)), Catalog((), (), {}), Settings(**settings), RUNTIMES, RecordingTmux())


class Mail:
    """The dispatcher's mail parts on a real bus. The test says what the fleet looks like, and what time it is."""

    def __init__(self, fleet, agents=(), **transports):
        self.fleet, self.logged = fleet, []
        self.store = MessageStore(fleet.workspace)
        self.queues = Queues(self.store)
        self.writer = BusWriter(self.queues)
        self.record = self.writer.record
        self.faults = Faults(self.writer, self.logged.append, "dispatcher.log")
        usual = {
            EndpointKind.AGENT: AgentTransport(PaneTransport(self.store), self.queues),
            EndpointKind.HEADLESS: HeadlessTransport(self.queues),
            EndpointKind.MAILBOX: MailboxTransport(self.store),
            EndpointKind.REMOTE: LinkTransport(self.queues),
        }
        self.router = Router(usual | transports, self.queues, self.writer, self.faults, lambda: True)
        self.intake = Intake(self.router, Heartbeat(), self.queues, self.writer, self.faults)
        self.snapshot = FleetSnapshot(fleet, Instant(0.0, time.time()))
        self.queues.refresh()
        self.see(*agents)

    def see(self, *agents, after=0.0):
        now = Instant(self.snapshot.now.awake + after, self.snapshot.now.epoch + after)
        view = View("server", agents, ())
        self.snapshot = replace(self.snapshot.having_seen(view, now), records=view.records)

    def post(self, text="Do it", **fields):
        """Returns its id. It is the operator's, unless the fields say otherwise."""
        event = outbox.compose(self.fleet.workspace, {"kind": "notice", "from": "operator"} | fields, text)
        self.record(event)
        return event["id"]

    def append(self, *lines):
        """As another program would."""
        with open(self.fleet.workspace.mesh.path(BUS), "a", encoding="utf-8") as file:
            file.writelines((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
        self.queues.refresh()

    def notices(self):
        """What the mesh itself has sent."""
        return [message.summary for message in self.store.latest(100_000) if message.origin.is_mesh]

    def admit(self):
        self.intake.admit(self.intake.choose(self.snapshot), self.snapshot)
