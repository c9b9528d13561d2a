"""Reads what a headless run says that it used, by its runtime's signs. Pure."""

from collections.abc import Iterator, Sequence

from mesh_core.delivery.headless import run_output
from mesh_core.fleet.output_signs import UsageSign
from mesh_core.mail.usage import Usage


def read(signs: Sequence[UsageSign], output: str) -> Usage | None:
    """By the first sign that gives any. A runtime prints zeros where it has no figure, so those are no report."""
    totals = dict.fromkeys(signs, Usage())
    try:
        for sign, record in run_output.matching_records(signs, output):
            usage = _in_record(sign, record)
            if usage != Usage():
                totals[sign] = usage if sign.is_total else totals[sign] + usage
        return next((Usage.of(total.describe()) for total in totals.values() if total != Usage()), None)
    except (run_output.TooManyRecords, ValueError, OverflowError):  # no figure is better than a wrong one
        return None


def _in_record(sign: UsageSign, record: object) -> Usage:
    counts = {name: _sum(getattr(sign, name), record) for name in ("input_tokens", "cached_tokens", "output_tokens")}
    return Usage.of(counts | {"cost_usd": round(_sum(sign.cost_usd, record), 9) or None})


def _sum(paths: Sequence[str], record: object) -> float:
    return sum(
        -number if path.startswith("-") else number
        for path in paths
        for number in _numbers(record, path.removeprefix("-").split("."))
    )


def _numbers(value: object, path: Sequence[str]) -> Iterator[float]:
    if not path and isinstance(value, int | float) and not isinstance(value, bool):
        yield value
    elif path and isinstance(value, dict):
        for inside in value.values() if path[0] == "*" else [value.get(path[0])]:
            yield from _numbers(inside, path[1:])
