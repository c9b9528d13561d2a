"""What a request cost, as its receiver's runtime reported it. The mesh has no prices of its own."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields

_MOST = 1 << 53


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # all but those that were read from a cache
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None if the runtime gives none

    @classmethod
    def of(cls, reported: object) -> "Usage":
        """From a JSON object with these keys. Raises ValueError for anything else."""
        if not isinstance(reported, dict):
            raise ValueError("usage must be an object")
        given = {field.name: value for field in fields(cls) if (value := reported.get(field.name)) is not None}
        for name, value in given.items():
            is_a_number = type(value) is int or (type(value) is float and name == "cost_usd")
            if not is_a_number or not 0 <= value < _MOST:
                raise ValueError(f"usage has a wrong {name}")
        return cls(**given)

    @classmethod
    def parse(cls, stored: str) -> "Usage":
        return cls.of(json.loads(stored))

    def __str__(self) -> str:
        return json.dumps(self.describe())

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            round(sum(costs), 9) if costs else None,
        )

    def describe(self) -> dict[str, float | None]:
        return asdict(self)


@dataclass(frozen=True)
class Total:
    """What several requests cost, and how many of them that is known of."""

    usage: Usage
    requests: int
    reported: int
    priced: int

    @classmethod
    def of(cls, reports: Iterable[Usage | None]) -> "Total | None":
        """One item for each request, which is None if it has no report. None if none has."""
        listed = list(reports)
        known = [usage for usage in listed if usage]
        priced = sum(usage.cost_usd is not None for usage in known)
        return cls(sum(known, Usage()), len(listed), len(known), priced) if known else None

    @property
    def is_partial(self) -> bool:
        """Whether a figure that it gives leaves a request out."""
        return self.reported < self.requests or 0 < self.priced < self.requests

    def describe(self) -> dict[str, float | None]:
        counts = {"requests": self.requests, "reported": self.reported, "priced": self.priced}
        return self.usage.describe() | counts | {"partial": self.is_partial}


def describe_total(reports: Iterable[Usage | None]) -> dict[str, float | None] | None:
    total = Total.of(reports)
    return total.describe() if total else None
