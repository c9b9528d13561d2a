"""What the plan engine adds to the delivery of a step."""

import json
import time

from benchmarks import rig
from benchmarks.report import HEADINGS, Table, duration, times, verdict
from tests.support.waiting import wait_until


def _chain(steps: int, native: bool = True) -> tuple[float, float]:
    """Seconds a step: in all, and less the time that the agent took over its turns."""
    with rig.scratch(native) as mesh:
        (agent,) = rig.open_agents(mesh, 1)
        if native:
            rig.wait_for_channels(mesh)
        mesh.stage.on("Do it", reply="DONE: done")
        rows = [{"id": n, "action": "Do it", "to": agent.id, "dependencies": [n - 1] * bool(n)} for n in range(steps)]
        (file := mesh.home / "plan.json").write_text(json.dumps(rows))
        started = time.monotonic()
        document = json.loads(mesh.spawn("mesh-task", "run", file, "--wait", "--json").communicate()[0])
        took = time.monotonic() - started
        assert (document["phase"], len(agent.prompts)) == ("complete", steps)
        wait_until(lambda: len(agent.events("turn_end")) == steps)  # the plan can end before the last turn has
        turns = zip(agent.events("prompt"), agent.events("turn_end"), strict=True)
        return took / steps, (took - sum(end["time"] - start["time"] for start, end in turns)) / steps


def chain() -> Table:
    """A plan whose steps run one after another, on one agent"""
    (short, short_added), (long, added) = _chain(100), _chain(1000)
    rows = [
        ("a step, of 100 and of 1,000", f"{duration(short)} and {duration(long)}", ""),
        (
            "less the agent's own turn",
            f"{duration(short_added)} and {duration(added)}",
            verdict("under 100 ms", added < 0.1),
        ),
        ("growth of a step's cost", times(long / short), verdict("linear (within 20%)", long <= 1.2 * short)),
        ("typed, no hooks: a step of 100, less the agent's own turn", duration(_chain(100, native=False)[1]), ""),
    ]
    return Table(HEADINGS, rows)
