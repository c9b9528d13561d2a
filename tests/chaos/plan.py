"""What a run will do, drawn from its seed. Faults are tied to messages, so a slow machine gets as many."""

import random
from dataclasses import dataclass

from tests.support.standin.looks import DIALOGS


@dataclass(frozen=True)
class Size:
    seed: int = 1
    senders: int = 32
    messages: int = 2000
    agents: int = 8
    sudden_dialogs: bool = False  # also over an idle box, at any instant


@dataclass(frozen=True)
class Job:
    sender: str
    number: int
    slot: int  # which of the agents it is for
    asks: bool  # for a reply
    orders: dict | None  # for that agent, just before the send
    agent_exits: bool  # just after the send
    kill_dispatcher: bool
    kill_sender: float | None  # at this share of a usual send's time

    @property
    def summary(self):
        return f"job-{self.number}-{'ask' if self.asks else 'tell'}"


def draw(size):
    chance, numbers = random.Random(size.seed), range(size.messages)

    def some(one_in):
        return set(chance.sample(numbers, -(-size.messages // one_in)))

    asks, faults, exits, dispatchers, senders = some(10), some(5), some(100), some(40), some(20)
    return [
        Job(
            sender=f"sender{number % size.senders}",
            number=number,
            slot=chance.randrange(size.agents),
            asks=number in asks,
            orders=_fault(chance, size.sudden_dialogs) if number in faults else None,
            agent_exits=number in exits,
            kill_dispatcher=number in dispatchers,
            kill_sender=chance.random() if number in senders else None,
        )
        for number in numbers
    ]


def _fault(chance, sudden_dialogs):
    over = {"after": chance.uniform(0.1, 1.5), "busy": False, "dialog": None}
    dialog = {"dialog": chance.choice(list(DIALOGS)), "then": over}
    faults = [
        {"busy": True, "then": over},
        {"upon": "prompt", "busy": True, "then": over},
        {"upon": "prompt", "busy": True, "then": {"after": chance.uniform(0, 0.5), **dialog}},
        {"upon": "paste", **dialog},
        {"swallow": chance.randint(1, 2)},
    ]
    return chance.choice(faults + [dialog] * sudden_dialogs)
