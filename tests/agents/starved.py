"""Real Claude, Codex and pi with the processor starved: `python -m tests.agents.starved [MESSAGES]`.

Their screens are late and half drawn. Half of the messages are typed, and half go natively. Each one's status is judged
by what the model was sent.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tests.agents.fleet import open_agent
from tests.agents.isolation import isolate
from tests.agents.lab import Lab, open_lab, wait_for
from tests.agents.model.script import Say

TOOLS = ("claude", "codex", "pi")
AGENT_NICENESS, LOOP_NICENESS = 19, 8  # each agent gets under a tenth of a core
ENDINGS = ("completed", "failed", "unconfirmed", "unanswered")
SECONDS_A_MESSAGE = 20  # only a run that is stuck waits this long


def lower_priority(pid: int, niceness: int) -> None:
    """Of a process that leads a session, and of all below it."""
    group = Path(f"/proc/{pid}/autogroup")  # where sessions are scheduled as groups, this is the one that counts
    if group.exists():
        time.sleep(0.2)  # the kernel takes ten such changes a second
        group.write_text(str(niceness))
    _renice(pid, niceness)


def _renice(pid: int, niceness: int) -> None:
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):  # it has just ended
            os.setpriority(os.PRIO_PROCESS, int(task.name), niceness)
            for child in (task / "children").read_text().split():
                _renice(int(child), niceness)


def run(lab: Lab, count: int, busy_loops: int) -> Counter[str]:
    lab.configure()
    lab.model.on(r"\] (job-\d+)", lambda match: [Say(f"DONE: {match[1]}")])
    agents = [open_agent(lab, tool) for tool in TOOLS]
    for agent in agents:
        agent.ask("Warm up <<say DONE: ok>>")
        lower_priority(int(agent.pane.tmux("display", "-p", "-t", agent.pane.id, "#{pane_pid}")), AGENT_NICENESS)
    with contextlib.ExitStack() as load:
        for _ in range(busy_loops):
            loop = subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True)
            load.callback(loop.kill)
            lower_priority(loop.pid, LOOP_NICENESS)
        bus = lab.workspace / "memory/mesh/bus_queue.jsonl"
        with bus.open("a") as file:
            receivers = zip(range(count), itertools.cycle(agents))
            rows = ({"from": "operator", "to": agent.id, "task": f"job-{number}"} for number, agent in receivers)
            file.write("".join(json.dumps(row) + "\n" for row in rows))

        def ended() -> bool:
            events = map(json.loads, bus.read_text().split("\n")[:-1])
            closed = {event["id"] for event in events if event.get("event") in ENDINGS}
            time.sleep(1)
            return len(closed) >= count + len(TOOLS)

        wait_for(ended, "every message to end", SECONDS_A_MESSAGE * count)
    return judge(lab, bus, count)


def judge(lab: Lab, bus: Path, count: int) -> Counter[str]:
    """A message that is neither `right` nor `unconfirmed` has a false status."""
    prompts = (prompt for tool in TOOLS for prompt in lab.model.prompts(tool))
    taken = Counter(re.findall(r"\[mesh (\w+) ", " ".join(prompts)))
    events = [json.loads(line) for line in bus.read_text().splitlines()]
    by_a_person = {event["id"] for event in events if "submitted" in event.get("reason", "")}
    outcomes = Counter[str]()
    for message in lab.mesh("log", "-n", str(4 * count + 100))["messages"]:
        if message["kind"] != "request" or not message["summary"].startswith("job-"):
            continue
        if message["id"] in by_a_person:
            outcomes["said to be submitted by somebody else"] += 1
        elif taken[message["id"]] > 1:
            outcomes["taken twice"] += 1
        elif message["status"] == "unconfirmed":
            outcomes["unconfirmed"] += 1
        elif not taken[message["id"]]:
            outcomes[f"{message['status']}, and never taken"] += 1
        elif (message["reply"] or {}).get("summary") != f"DONE: {message['summary']}":
            outcomes[f"{message['status']}, without its own answer"] += 1
        else:
            outcomes["right"] += 1
            outcomes[f"of those, {message['via']}"] += 1
    return outcomes


def main() -> int:
    isolate()
    count, has_failed = (int(sys.argv[1]) if sys.argv[1:] else 1000) // 2, False
    for delivery in ("typed", "native"):
        began = time.monotonic()
        with open_lab() as lab:
            found = run(replace(lab, delivery=delivery), count, os.cpu_count() or 1)
        print(f"{delivery}: {dict(found)} in {time.monotonic() - began:.0f} s", flush=True)
        has_failed |= found["right"] + found["unconfirmed"] != count
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
