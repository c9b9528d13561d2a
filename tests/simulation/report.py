"""The sum of many seeds' results, as Markdown."""

import hashlib
from collections import Counter

from tests.simulation.faults import Fault
from tests.simulation.promises import Window


class Report:
    def __init__(self, messages_a_seed):
        self.seeds, self.broken = 0, 0
        self._messages_a_seed, self._digest = messages_a_seed, hashlib.sha256()
        self._counts, self._faults, self._windows = Counter(), Counter(), Counter()

    def add(self, result):
        self.seeds += 1
        self._counts += result.counts
        self._faults += result.faults
        self._windows += result.windows
        self._digest.update(result.digest.encode())
        if result.broken:
            self.broken += 1
            replay = f"python -m tests.simulation --replay --seed {result.seed} --each {self._messages_a_seed}"
            print(f"Seed {result.seed} broke a promise. {result.broken}\n    {replay}", flush=True)

    def __str__(self):
        tables = (
            _table("What happened", {"seeds": self.seeds, "broken promises": self.broken, **self._counts}),
            _table("Fault", {fault: self._faults[fault] for fault in Fault}),
            _table("After the last look", {window: self._windows[window] for window in Window}),
        )
        return "\n\n".join([*tables, f"Digest of all that happened: {self._digest.hexdigest()[:16]}"])


def _table(heading, counts):
    return "\n".join([f"| {heading} | Times |", "|---|---|", *(f"| {name} | {n:,} |" for name, n in counts.items())])
