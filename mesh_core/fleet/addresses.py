"""What a name means. This is the one place that compares names, and it minds no letter case.

An agent answers to its id (`codex-cloud`), to `TOOL-ORDINAL` (`codex-2`), to its window's name (`2-Codex`), and to its
runtime's name (`codex`). One that was opened from a profile answers to the profile's name in place of the runtime's,
and one that was given a name of its own to neither.
"""

from collections.abc import Iterable, Mapping, Sequence

from mesh_core.base.errors import MeshError, suggest
from mesh_core.fleet import names
from mesh_core.fleet.registry import Record
from mesh_core.fleet.runtime import AgentSpec

Runtimes = Mapping[str, AgentSpec]  # by tool
ANYONE = "anyone"  # as a step's `to`: it waits to be claimed
_NO_ORDINAL = -1


def pick(given: str, known: Iterable[str]) -> str | None:
    """The known name that is meant, as it is spelled there. Of several that differ only in case, it must be exact."""
    alike = {name for name in known if name.casefold() == given.casefold()}
    if given in alike:
        return given
    return alike.pop() if len(alike) == 1 else None


def is_among(given: str, known: Iterable[str]) -> bool:
    return any(name.casefold() == given.casefold() for name in known)


def answers_to(record: Record, address: str, runtimes: Runtimes) -> bool:
    """Whether an address names this agent, alone or with the others of its runtime."""
    return any_answers_to([record], address, runtimes)


def any_answers_to(records: Sequence[Record], address: str, runtimes: Runtimes) -> bool:
    return bool(_meant(address, records, runtimes))


def resolve(address: str, records: Sequence[Record], runtimes: Runtimes, others: Sequence[str] = ()) -> Record:
    """The one agent that an address names. `others` are further names, only for the error."""
    meant = _meant(address, records, runtimes)
    if len(meant) == 1:
        return meant[0]
    if len({_numbered(record) for record in meant}) > 1:
        raise MeshError(f"{address} has several agents. Name one: {', '.join(record.id for record in meant)}.")
    if meant:
        panes = " and ".join(record.pane for record in meant)
        raise MeshError(f"{address} names more than one pane ({panes}). Give one a window with a free ordinal.")
    ids = [*(record.id for record in records if record.alive), *others]
    live = f"The live agents are: {', '.join(ids)}." if ids else "No agent is running."
    raise MeshError(f"there is no agent {address!r}.{suggest(address, ids)} {live} To start one: mesh-open TOOL.")


def could_be_agent(address: str, runtimes: Runtimes) -> bool:
    """Whether a fleet of these runtimes could ever have an agent at this address."""
    plain_names = [name for row in runtimes.values() for name in (row.tool, row.agent_id)]
    tool, _, ordinal = address.rpartition("-")
    is_numbered = ordinal.isdecimal() and pick(tool, runtimes)
    return bool(pick(address, plain_names) or is_numbered or _from_window_name(address, runtimes))


def means_an_agent(sender: str, records: Sequence[Record], runtimes: Runtimes) -> bool:
    """For a name given with `--from`, where any other word names an outside sender."""
    always_kept = {tool: row for tool, row in runtimes.items() if not row.gives_way}
    return is_kept_for_an_agent(sender, always_kept) or any_answers_to(records, sender, runtimes)


def is_kept_for_an_agent(name: str, runtimes: Runtimes) -> bool:
    """Whether this very spelling is one that the mesh gives out. Any other may name a headless agent or a sender."""
    tool, _, ordinal = name.rpartition("-")
    is_plain_name = any(name in (row.tool, row.agent_id) for row in runtimes.values())
    return is_plain_name or (tool in runtimes and ordinal.isdecimal())


def _meant(address: str, records: Sequence[Record], runtimes: Runtimes) -> list[Record]:
    exact = [record for record in records if address in (record.id, _numbered(record))]
    window = _from_window_name(address, runtimes)
    return exact or _called(address, records) or _called(window, records)


def _called(name: str, records: Sequence[Record]) -> list[Record]:
    by_own_name = [record for record in records if pick(name, (record.id, _numbered(record)))]
    return by_own_name or [record for record in records if record.kind and pick(name, [record.kind])]


def _numbered(record: Record) -> str:
    return f"{record.tool}-{record.ordinal}"


def _from_window_name(address: str, runtimes: Runtimes) -> str:
    """`codex-2` for `2-Codex`, and an empty string for what is no window's name."""
    if not (window := names.parse_window(address, _NO_ORDINAL, runtimes.values())):
        return ""
    runtime, ordinal = window
    return runtime.tool if ordinal == _NO_ORDINAL else f"{runtime.tool}-{ordinal}"
