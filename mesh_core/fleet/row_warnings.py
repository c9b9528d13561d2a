"""What a row of the user's own lacks, so that mail for its agents would go wrong."""

from mesh_core.fleet.runtime import AgentSpec
from mesh_core.fleet.states import State


def of(row: AgentSpec) -> tuple[str, str] | None:
    """The trouble and its fix, for an agent in a pane."""
    screen, table = row.screen, f"[runtimes.{row.tool}.screen]"
    borrow = f"or if it is a known runtime, or looks like one, give that as extends under [runtimes.{row.tool}]"
    if not (screen.top or screen.prompt or screen.plain_prompt):
        return "its input box is not described, so nothing can be typed into it", f"set prompt in {table}, {borrow}"
    if not any(rule.state is State.BUSY for rule in screen.in_order()):
        return (
            "no screen rule says busy, so it may read idle while it works, and be typed into mid-turn",
            f'run agent-mesh peek on it while it works, and add a rule with state = "busy" to {table}; {borrow}',
        )
    return None


def at_launch(row: AgentSpec) -> str | None:
    warning = of(row)
    return f"{row.tool}: {warning[0]}. To mend that, {warning[1]}." if warning else None
