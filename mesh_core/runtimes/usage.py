"""Where each runtime's headless output has its tokens and its cost. Hermes prints none."""

from mesh_core.fleet.output_signs import UsageSign

CLAUDE = (
    UsageSign(  # by model, since `usage` leaves out subagents
        ("type=result",),
        input_tokens=("modelUsage.*.inputTokens", "modelUsage.*.cacheCreationInputTokens"),
        cached_tokens=("modelUsage.*.cacheReadInputTokens",),
        output_tokens=("modelUsage.*.outputTokens",),
        cost_usd=("total_cost_usd",),
        is_total=True,
    ),
)

CODEX = (
    UsageSign(  # a turn that fails has none
        (r"type=turn\.completed",),
        input_tokens=("usage.input_tokens", "-usage.cached_input_tokens"),
        cached_tokens=("usage.cached_input_tokens",),
        output_tokens=("usage.output_tokens",),
        is_total=True,
    ),
)

GEMINI = (
    UsageSign(
        ("type=result",),
        input_tokens=("stats.input_tokens", "-stats.cached"),
        cached_tokens=("stats.cached",),
        output_tokens=("stats.total_tokens", "-stats.input_tokens"),  # its `output_tokens` leaves out thinking
        is_total=True,
    ),
)

GROK = tuple(
    UsageSign(
        (record,),
        input_tokens=("usage.input_tokens", "usage.cache_creation_input_tokens"),
        cached_tokens=("usage.cache_read_input_tokens",),
        output_tokens=("usage.output_tokens",),
        cost_usd=("total_cost_usd",),
        is_total=is_total,
    )
    # A run that is stopped has only the records of its single responses.
    for record, is_total in (("type=end|error", True), ("type=usage", False))
)

OPENCODE = (
    UsageSign(
        ("type=step_finish",),
        input_tokens=("part.tokens.input", "part.tokens.cache.write"),
        cached_tokens=("part.tokens.cache.read",),
        output_tokens=("part.tokens.output", "part.tokens.reasoning"),
        cost_usd=("part.cost",),
    ),
)

PI = (
    UsageSign(
        ("type=message_end", "message.role=assistant"),
        input_tokens=("message.usage.input", "message.usage.cacheWrite"),
        cached_tokens=("message.usage.cacheRead",),
        output_tokens=("message.usage.output",),
        cost_usd=("message.usage.cost.total",),
    ),
)
