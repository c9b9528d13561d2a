"""What a run over links will do, drawn from its seed. Outages last for a time, so its messages have times too."""

import random
from dataclasses import dataclass

ROUTES = (("laptop", "box"), ("laptop", "gpu"), ("box", "gpu"))  # who dials whom
HOSTS = ("laptop", "box", "gpu")
ERASED = "box"  # which both dials and is dialled
AGENTS = 2  # that send on each host; and as many that receive


@dataclass(frozen=True)
class LinkSize:
    seed: int = 1
    messages: int = 2000
    seconds: float = 900  # over which they are sent
    timeout_seconds: float = 45  # of each link


@dataclass(frozen=True)
class LinkJob:
    number: int
    at: float
    route: tuple[str, str]
    sender: tuple[str, int]  # a host, and which of its agents
    receiver: tuple[str, int]
    asks: bool
    kill_link: str | None  # as soon as this host's bus grows
    kill_dispatcher: str | None  # of this host

    @property
    def summary(self):
        return f"job-{self.number}-{'ask' if self.asks else 'tell'}"


@dataclass(frozen=True)
class Outage:
    at: float
    seconds: float
    is_a_freeze: bool  # or a cut


def draw_jobs(size):
    chance, numbers = random.Random(size.seed), range(size.messages)
    asks, links, dispatchers = (set(chance.sample(numbers, -(-size.messages // one_in))) for one_in in (4, 10, 60))
    jobs = []
    for number in numbers:
        route = chance.choice(ROUTES)
        sender, receiver = ((host, chance.randrange(AGENTS)) for host in chance.sample(route, 2))
        kills = (chance.choice(route) if number in chosen else None for chosen in (links, dispatchers))
        at = size.seconds * number / size.messages
        jobs.append(LinkJob(number, at, route, sender, receiver, number in asks, *kills))
    return jobs


def draw_outages(size, route):
    """A long freeze and a long cut, of two to three minutes in a full run, and four short ones of each."""
    chance = random.Random(f"{size.seed} {route}")
    shares = [(chance.uniform(2 / 15, 3 / 15), is_a_freeze) for is_a_freeze in (True, False)]
    shares += [(chance.uniform(0.001, 0.015), is_a_freeze) for is_a_freeze in (True, False) * 4]
    chance.shuffle(shares)
    calm, outages, at = (1 - sum(share for share, _ in shares)) / (len(shares) + 1), [], 0.0
    for share, is_a_freeze in shares:
        outages.append(Outage((at + calm) * size.seconds, share * size.seconds, is_a_freeze))
        at += calm + share
    return outages


def erasure_time(size):
    """Just before the first outage after a third of the run, so that the link from laptop is up, with mail on it."""
    outages = draw_outages(size, ("laptop", ERASED))
    return next(outage.at for outage in outages if outage.at > size.seconds / 3) - size.seconds / 200
