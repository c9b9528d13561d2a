"""An agent with a real channel and a real bridge, whose plugin is played by the test."""

from dataclasses import replace

from mesh_core.delivery.agent import AgentTransport
from mesh_core.delivery.native.bridge import Bridge
from mesh_core.delivery.pane.transport import PaneTransport
from mesh_core.dispatch.router import Router
from mesh_core.fleet.channel import Channel
from mesh_core.fleet.screen.reading import Reading
from mesh_core.fleet.states import State
from mesh_core.mail import person
from mesh_core.mail.endpoint import EndpointKind
from tests.support.tables import agent

LAUNCHED = {"ready": "1", "launched": "1", "channel": "1", "person": "no"}


class Plugged:
    """`claude-1`, beside `codex-1` and `pi-1`, which only send."""

    def __init__(self, mail_with):
        self.options, self.keyed_at, self.box = dict(LAUNCHED), 0, ""
        self.screen_lags = False  # it still shows the last turn
        self.others = [agent(tool, ready="1", launched="1") for tool in ("codex", "pi")]
        self.mail = mail_with(agent("claude", **LAUNCHED), *self.others)
        self.store, self.workspace = self.mail.store, self.mail.fleet.workspace
        self.channel, self.orders, self.bridge = Channel.of(self.workspace, "claude"), [], None
        self.start_bridge()

    def start_bridge(self, **report):
        self.end_bridge()
        self.bridge = Bridge(self.workspace, self.workspace.private, "claude", self.orders.append)
        self._fifo = self.bridge.open()
        self.report("idle", **report)

    def end_bridge(self):
        if self.bridge:
            self._fifo.close()
            self.bridge.lock.close()
        self.bridge = None

    def report(self, state, **facts):
        usual = {"conversation": "first", "can": ["steer", "interrupt", "fresh"], "in_turn": state != "idle"}
        self.bridge.hear({"event": "state", "state": state} | usual | facts)

    def answer(self, outcome="done", **facts):
        self.bridge.hear({"event": "answer", "order": self.orders[-1]["order"], "outcome": outcome} | facts)

    def take(self):
        """Begin a turn with the last order's text."""
        self.bridge.hear({"event": "turn", "prompt": self.orders[-1]["text"]})
        self.report("busy")
        self.answer()

    def send(self, text="Do it", by="operator", **fields):
        """`by` is operator, for a person, or a tool, or `sandbox`, which only claims to be the operator."""
        origin = {} if by in ("operator", "sandbox") else {"origin": f"instance {by}"}
        message = self.mail.post(text, **{"to": "claude-1", "kind": "request"} | origin | fields)
        if by == "operator":
            person.leave_mark(self.workspace, message)
        return message

    def working_on(self, text="Work", by="codex"):
        request = self.send(text, by)
        self.run()
        self.take()
        self.run()
        return request

    def see(self, after=0.0):
        report, shown = self.channel.report(), Reading(State.DRAFT if self.box else State.IDLE, "so", self.box)
        state = report.state if report and report.state is not State.IDLE else shown.state
        shown = replace(shown, state=State.BUSY) if self.screen_lags else shown
        seen = agent("claude", state, self.box, keyed_at=self.keyed_at, **self.options)
        self.mail.see(replace(seen, channel=report, shown=shown if report else None), *self.others, after=after)

    def run(self, rounds=4, after=0.0, with_bridge=True):
        for _ in range(rounds):
            self.see(after)
            self.mail.admit()
            self.mail.router.deliver(self.mail.snapshot)
            if self.bridge and with_bridge:
                self.bridge.take_orders()
        assert not self.mail.logged

    def restart_dispatcher(self, is_in_charge=True):
        """One that is not in charge records its intents and then does nothing, as if it were killed there."""
        mail = self.mail
        transports = {EndpointKind.AGENT: AgentTransport(PaneTransport(mail.store), mail.queues)}
        mail.router = Router(transports, mail.queues, mail.writer, mail.faults, lambda: is_in_charge)

    @property
    def ops(self):
        return [order["op"] for order in self.orders]

    @property
    def was_typed(self):
        return any("paste-buffer" in line for call in self.mail.fleet.tmux.calls for line in call)

    def state_of(self, message):
        found = self.store.get(message)
        return found.status, found.via
