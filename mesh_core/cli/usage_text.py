"""Tokens and cost in words. Each function takes the JSON of a `Usage`, or of a `Total`."""

from typing import Any

_LEAST_COST_SHOWN = 0.0001


def in_full(usage: dict[str, Any]) -> str:
    """Such as "1,200 tokens in, 30,000 cached, 450 out, $0.0312"."""
    cached = f"{usage['cached_tokens']:,} cached, " if usage["cached_tokens"] else ""
    unit = "token" if usage["input_tokens"] == 1 else "tokens"
    counts = f"{usage['input_tokens']:,} {unit} in, {cached}{usage['output_tokens']:,} out"
    has_only_a_cost = cost(usage) and not _token_count(usage)
    return ", ".join(filter(None, ("" if has_only_a_cost else counts, cost(usage)))) + _what_is_missing(usage)


def tokens(usage: dict[str, Any]) -> str:
    """For a table's cell. A + says that some requests are left out."""
    count = _token_count(usage)
    return f"{count:,}{'+' * (usage['reported'] < usage['requests'])}" if count else ""


def marked_cost(usage: dict[str, Any]) -> str:
    """Likewise."""
    return cost(usage) and cost(usage) + "+" * usage["partial"]


def cost(usage: dict[str, Any]) -> str:
    dollars = usage["cost_usd"]
    if dollars is None:
        return ""
    if 0 < dollars < _LEAST_COST_SHOWN:
        return f"<${_LEAST_COST_SHOWN}"
    return f"${dollars:,.2f}" if dollars >= 1 else f"${dollars:.4f}"


def _token_count(usage: dict[str, Any]) -> int:
    return int(usage["input_tokens"] + usage["cached_tokens"] + usage["output_tokens"])


def _what_is_missing(usage: dict[str, Any]) -> str:
    if not usage.get("partial"):
        return ""
    if usage["reported"] == usage["requests"]:
        return f" (partial: the cost is that of {usage['priced']} of {usage['requests']} requests)"
    with_a_cost = f", {usage['priced']} with a cost" if 0 < usage["priced"] < usage["reported"] else ""
    return f" (partial: {usage['reported']} of {usage['requests']} requests have reported{with_a_cost})"
