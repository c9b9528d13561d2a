"""One workspace: its real dispatcher and commands, its simulated fleet, and its bus as a reader sees it."""

import contextlib
import json
import os

from agent_mesh import AGENTS
from mesh_core.api.handle import Mesh
from mesh_core.base import processes
from mesh_core.base.errors import MeshError
from mesh_core.base.workspace import BUS, Workspace
from mesh_core.dispatch.autostart import RunMode
from mesh_core.dispatch.loop import Dispatcher
from mesh_core.fleet import fleet, names
from mesh_core.fleet.fleet import Catalog
from mesh_core.mail.events import EventName
from mesh_core.mail.fold import fold
from tests.simulation.agent import Agent, Launch
from tests.simulation.faults import Fault
from tests.simulation.person import Person
from tests.simulation.tmux import Pane, Server

TOOLS = ("claude", "codex", "pi")
CATALOG = Catalog(tuple(row for row in AGENTS if row.tool in TOOLS), (), {})
_EVENTS_OF_MESSAGES = frozenset(EventName)


class Host:
    runtimes = {row.tool: row for row in CATALOG.rows}  # noqa: RUF012

    def __init__(self, world, name):
        self.world, self.clock, self.name, self.environment = world, world.clock, name, world.environment
        self.workspace = Workspace(os.path.join(world.folder, name))
        self.tmux, self.person = Server(world, self.workspace.root), Person(self)
        self.agents, self.all_agents = [], []  # those that live; and those that ever did
        self.messages = {}  # by id
        self.dispatcher_began = 0.0
        self._bus, self._unfinished, self._line = self.workspace.mesh.open(BUS, os.O_RDONLY | os.O_CREAT), b"", 0
        self.fleet = fleet.load(self.workspace, CATALOG, None)

    def start(self, agents):
        for window in range(agents):
            self._launch(window, self.clock.random.choice(TOOLS))
        self._start_dispatcher()

    def _start_dispatcher(self):
        """As the tmux server's restart loop does."""

        def run():
            self.dispatcher_began = self.clock.now
            dispatcher = Dispatcher(self.fleet, RunMode.FOREGROUND)
            with contextlib.closing(dispatcher.queues.store.index):
                dispatcher.run()

        name, delay = f"{self.name}'s dispatcher", self.clock.between(0.05, 2)
        process = self.clock.start(name, run, self.environment, Fault.DISPATCHER_CRASH, delay)
        process.at_end.append(self._start_dispatcher)

    def mesh(self):
        mesh = Mesh(lambda: CATALOG)
        mesh._workspace, mesh._fleet = self.workspace, self.fleet
        return mesh

    def command(self, name, call, agent=None):
        """Run an operation of the API in a process of its own: an agent's, or else the operator's."""

        def run():
            with contextlib.closing(self.mesh()) as mesh:
                try:
                    call(mesh)
                except MeshError as error:
                    self.clock.note(f"{name} says: {error}")

        environment = agent.environment if agent else self.environment
        return self.clock.start(name, run, environment, Fault.COMMAND_CRASH)

    def replace(self, agent):
        """It exits, and another takes its name: in the same shell, if it had one."""
        agent.exit()
        self.agents.remove(agent)
        pane = agent.pane
        if agent.launch is Launch.BY_HAND:
            self._put_in_front(pane, int(pane.formats["pane_pid"]))
            self.clock.after(self.clock.between(0.01, 3), self._start_by_hand, pane, agent.tool, agent.address)
        else:
            pane.formats["pane_dead"] = "1"
            self.clock.after(self.clock.between(0.01, 3), self._reopen, pane, agent.tool)

    def _reopen(self, pane, tool):
        self._launch(int(pane.formats["window_index"]), tool)
        del self.tmux.panes[pane.id]

    def _launch(self, window, tool):
        pane = Pane(self.tmux, window, names.window_name(self.runtimes[tool], window))
        self.tmux.panes[pane.id], address = pane, f"{tool}-{window}"
        launch = self.clock.random.choice((*Launch, Launch.WITH_A_CHANNEL))
        if launch is Launch.BY_HAND:
            pane.formats["pane_pid"] = str(self.clock.new_pid())
            self._start_by_hand(pane, tool, address)
            return
        stamps = {"instance": os.urandom(6).hex(), "tool": tool, "ordinal": str(window), "hooks": "1", "person": "no"}
        stamps |= {"launched": str(self.clock.epoch), "channel": "1" * (launch is Launch.WITH_A_CHANNEL)}
        pane.formats |= {f"@mesh_{name}": value for name, value in stamps.items()}
        agent = self._add(Agent(self, pane, tool, launch, address))
        pane.formats["pane_pid"] = pane.formats["@mesh_pid"] = str(agent.pid)

    def _start_by_hand(self, pane, tool, address):
        self._put_in_front(pane, self._add(Agent(self, pane, tool, Launch.BY_HAND, address)).pid)

    def _put_in_front(self, pane, pid):
        shell = int(pane.formats["pane_pid"])
        self.world.programs[shell] = processes.Process(shell, pid, False, ("zsh",))

    def _add(self, agent):
        self.clock.note(f"{agent} starts {agent.launch}")
        self.agents.append(agent)
        self.all_agents.append(agent)
        return agent

    def agent_with(self, instance):
        return next((agent for agent in reversed(self.all_agents) if agent.instance == instance), None)

    def read_bus(self):
        """Hold each new event to the promises."""
        while more := os.read(self._bus.number, 1 << 20):
            *lines, self._unfinished = (self._unfinished + more).split(b"\n")
            for line in lines:
                self._line += 1
                with contextlib.suppress(json.JSONDecodeError, UnicodeDecodeError):  # it was torn
                    self._take(json.loads(line))

    def _take(self, event):
        details = (event.get(key) for key in ("kind", "to", "step", "hold", "reason", "summary"))
        self.clock.note(f"{self.name}: {event['id']} {event['event']} {' '.join(filter(None, details))}")
        if event["event"] not in _EVENTS_OF_MESSAGES:
            return
        before = self.messages.get(event["id"])
        if after := fold(before, event, self._line):
            self.messages[after.id] = after
            self.world.promises.message_changes(self, before, after)
