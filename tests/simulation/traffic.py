"""What people and agents send, and the plans that they run."""

import json

from mesh_core.api import plans, posting
from mesh_core.mail.endpoint import OPERATOR
from tests.simulation.faults import Fault

_MOST_QUEUED = 6  # for each agent; more would only lengthen the queues
_PLANS_AT_ONCE = 4
# What is asked for, and its share.
_MODES = (
    ({}, 50),
    ({"no_reply": True}, 40),
    ({"steer": True}, 3),
    ({"interrupt": True}, 1),
    ({"fresh": True}, 1),
    ({"expires": 1.5}, 4),
    ({"manual": True}, 0.3),
)


class Traffic:
    def __init__(self, world):
        self._world, self._clock, self._random = world, world.clock, world.clock.random
        self._plans = 0

    def add_some(self):
        world, promises = self._world, self._world.promises
        queued = promises.queued()
        for receiver in (agent for host in world.hosts for agent in host.agents):
            if queued[receiver.instance] < _MOST_QUEUED and self._random.random() < 0.5:
                self._send(receiver)
        if len(promises.plans.running) < _PLANS_AT_ONCE and self._random.random() < 0.2:
            self._run_plan(world.hosts[0])

    def _send(self, receiver):
        random, there = self._random, receiver.host
        is_remote = random.random() < 0.06
        host = next(host for host in self._world.hosts if (host is not there) == is_remote)
        [mode] = random.choices([mode for mode, _ in _MODES], [share for _, share in _MODES])
        is_an_agents = host.agents and mode in ({}, {"no_reply": True}) and random.random() < 0.5
        sender = random.choice(host.agents) if is_an_agents else None
        address = receiver.address + (f"@{there.name}" if is_remote else "")

        def send(mesh):
            text, name = f"for {receiver.address} on {there.name}", sender.address if sender else OPERATOR
            [message] = posting.send(mesh, [address], text, sender=name, **mode).ids
            self._world.promises.sender_is_answered(host, message)
            if self._clock.faults.strikes(Fault.CANCEL):
                self._clock.after(self._clock.between(0.005, 3), host.person.cancel, message)

        if receiver is not sender:
            host.command("mesh-send", send, sender)

    def _run_plan(self, host):
        random, steps = self._random, []
        if len(host.agents) < 2:
            return
        self._plans += 1
        for number in range(random.randint(3, 8)):
            name, (author, reviewer) = f"s{self._plans}x{number}", random.sample(host.agents, 2)
            step = {"id": name, "action": "Build it", "to": author.address}
            step["dependencies"] = [earlier["id"] for earlier in steps if random.random() < 0.3]
            step |= {"check": f"check {name}"} if random.random() < 0.8 else {}
            step |= {"review": reviewer.address} if random.random() < 0.3 else {}
            steps.append(step)
        self._world.promises.plans.are_written(steps)
        text = json.dumps({"name": f"plan-{self._plans}", "backoff_seconds": 0.1, "steps": steps})
        host.command("mesh-task", lambda mesh: plans.run(mesh, plans.PlanText(text, "plan.json")))
