"""A simulated runtime's plugin, with the real bridge that it starts."""

import os
import select
from collections import deque

from mesh_core.delivery.native.bridge import Bridge
from tests.simulation.faults import Fault


class Plugin:
    def __init__(self, agent):
        self._agent, self._clock = agent, agent.clock
        self._start_bridge()

    def _start_bridge(self):
        self._lines, self._reported = deque(), None  # those that the bridge has yet to read
        self._reading, self._writing = pipe = os.pipe()
        agent = self._agent
        self._bridge = self._clock.start(f"{agent}'s bridge", self._run_bridge, agent.environment, Fault.BRIDGE_CRASH)
        pause = 20 if self._clock.random.random() < 0.03 else self._clock.between(0.02, 1)
        self._bridge.at_end.append(lambda: agent.later(pause, self._start_bridge))
        self._bridge.at_end.append(lambda: list(map(os.close, pipe)))
        self.report()

    def _run_bridge(self):
        """As `bridge.main`, whose standard input and output are the whole process's."""
        workspace, process = self._agent.host.workspace, self._clock.current
        bridge = Bridge(workspace, workspace.private, self._agent.instance, lambda order: self._hear(order, process))
        fifo = bridge.open()
        while True:
            for descriptor in select.select([self._reading, fifo.number], [], [])[0]:
                os.read(descriptor, 4096)
            for _ in range(len(self._lines)):
                bridge.hear(self._lines.popleft())
            bridge.take_orders()

    def end(self):
        self._clock.kill(self._bridge)

    def tell(self, event, **facts):
        if not self._bridge.has_ended:
            self._lines.append({"event": event, **facts})
            os.writev(self._writing, [b"."])
            self._clock.may_have_input = True

    def report(self):
        agent = self._agent
        state = "blocked" if agent.dialog else "busy" if agent.turn else "idle"
        facts = {"state": state, "conversation": str(agent.conversation), "in_turn": bool(agent.turn)}
        if facts != self._reported:
            self._reported = facts
            self.tell("state", can=["steer", "interrupt", "fresh"], **facts)

    def _hear(self, order, bridge):
        self._clock.before_effect()
        self._agent.later(self._clock.between(0.001, 0.05), self._obey, order, bridge)

    def _obey(self, order, bridge):
        agent, op, outcome = self._agent, order["op"], "done"
        self._clock.note(f"{agent}'s plugin hears {op} {order['message']}")
        if op == "find":
            found = any(order["text"] in prompt for prompt in agent.prompts)
            self._answer(bridge, "found", order=order["order"], found=found)
            return
        if op == "interrupt":
            agent.interrupt()
        elif op == "steer" and agent.turn:
            agent.take(order["text"], steers=True)
        elif agent.turn or agent.dialog:
            outcome = "declined"
        elif op == "fresh":
            agent.start_afresh()
        else:
            agent.take(order["text"])
        if not self._clock.faults.strikes(Fault.LOST_RECEIPT):
            self._answer(bridge, "answer", order=order["order"], outcome=outcome)
        elif self._clock.random.random() < 0.9:  # as when a plugin is reloaded; otherwise, it just says nothing
            self._clock.kill(bridge)

    def _answer(self, bridge, event, **facts):
        if bridge is self._bridge:
            self.tell(event, **facts)
