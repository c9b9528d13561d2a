"""Real Claude and pi, with the dispatcher killed at random: `python -m tests.agents.killed [MESSAGES] [SEED]`.

Each gets that many requests, notices and steers. The model's log says how often each arrived.
"""

import contextlib
import os
import random
import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator

from tests.agents.fleet import open_agent
from tests.agents.isolation import isolate
from tests.agents.lab import Lab, open_lab, wait_for
from tests.agents.model.script import Say

TOOLS = ("claude", "pi")
JOB = re.compile(r"job-\d+\b")
KINDS = {(): 7, ("--no-reply",): 2, ("--steer", "--no-reply"): 1}  # and how common each is
MOST_WAITING = 10


@contextlib.contextmanager
def killing(lab: Lab, chance: random.Random) -> Iterator[list[int]]:
    """Half of the kills come as soon as an intent is on the bus, which is when a crash is hardest to go on from."""
    killed: list[int] = []
    over, mesh = threading.Event(), lab.workspace / "memory/mesh"

    def wait_for_an_intent() -> None:
        with (mesh / "bus_queue.jsonl").open("rb") as bus:
            bus.seek(0, os.SEEK_END)
            while b'"starting"' not in bus.read() and not over.is_set():
                time.sleep(0.0005)

    def kill_again_and_again() -> None:
        while not over.wait(chance.uniform(0.5, 2.5)):
            if chance.random() < 0.5:
                wait_for_an_intent()
            with contextlib.suppress(ValueError, ProcessLookupError):  # none has the lock at this moment
                os.kill(pid := int((mesh / "run/dispatcher.lock").read_text()), signal.SIGKILL)
                killed.append(pid)

    killer = threading.Thread(target=kill_again_and_again)
    killer.start()
    try:
        yield killed
    finally:
        over.set()
        killer.join()


def run(lab: Lab, count: int, seed: int) -> tuple[dict[str, Counter[str]], int]:
    """By runtime, how many messages ended each way; and how many dispatchers were killed."""
    chance = random.Random(seed)
    lab.model.on(r"job-\d+", [Say("DONE: ok")])
    agents = [open_agent(lab, tool) for tool in TOOLS]
    agents[0].ask("Warm up <<say DONE: ok>>")

    def wait_until_at_most(waiting: int) -> None:
        wait_for(lambda: all(agent["queued"] <= waiting for agent in lab.mesh("discover")["agents"]), "the queues", 180)

    with killing(lab, random.Random(seed)) as killed:
        for number in range(count):
            [options] = chance.choices(list(KINDS), list(KINDS.values()))
            receivers = ",".join(agent.id for agent in agents)
            lab.run(lab.agent_mesh, "send", "--from=operator", *options, receivers, f"job-{number}")
            if number % MOST_WAITING == 0:
                wait_until_at_most(MOST_WAITING)
        wait_until_at_most(0)
    for agent in agents:
        agent.all_prompts()
    return {agent.tool: judge(lab, agent.tool, agent.id, count) for agent in agents}, len(killed)


def judge(lab: Lab, tool: str, address: str, count: int) -> Counter[str]:
    last = [request for request in lab.model.requests if request.runtime == tool][-1]
    # The last request has the whole conversation. Claude puts a steer among its own reminders.
    arrived = Counter(JOB.findall("\n".join((*last.earlier, last.prompt, last.system))))
    logged = lab.mesh("log", "-n", str(10 * count + 100), "--agent", address)["messages"]
    sent = {message["summary"]: message for message in logged if JOB.fullmatch(message["summary"])}
    outcomes = Counter[str]()
    for job in (f"job-{number}" for number in range(count)):
        status, via = sent[job]["status"], sent[job]["via"]
        is_right = arrived[job] == 1 and status in ("delivered", "completed") and via == "native"
        outcomes["once" if is_right else f"{arrived[job]} times, {status}, {via}"] += 1
    return outcomes


if __name__ == "__main__":
    isolate()
    began, (messages, seed, *_) = time.monotonic(), (*map(int, sys.argv[1:]), *(500, 1)[len(sys.argv) - 1 :])
    with open_lab() as opened:
        found, kills = run(opened, messages, seed)
        events = (opened.workspace / "memory/mesh/bus_queue.jsonl").read_text()
    searches = events.count("it is not in the conversation")
    print({tool: dict(outcomes) for tool, outcomes in found.items()}, f"in {time.monotonic() - began:.0f} s")
    print(f"{kills} dispatchers killed; {searches} messages were looked for in the conversation and then sent")
    sys.exit(any(outcomes["once"] != messages for outcomes in found.values()))
